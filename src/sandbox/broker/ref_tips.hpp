#pragma once

#include <string>

#include "core/base/files.hpp"
#include "core/base/text.hpp"
#include "sandbox/broker/setting.hpp"

namespace opkit::broker {

/// Tells the commits that the user's refs have pointed to from those that confined calls put there. A call
/// leaves a mark before its first write to a ref. A new tip is the user's if it is seen while no mark exists,
/// and a confined call's if it is seen as a mark is taken away. So a doubt never counts for the command.
class RefTips {
 public:
  explicit RefTips(const Setting& setting);

  /// Gives 0, or the errno with which the write must be refused.
  int begin_writing();
  void end_writing();

  /// The object names of the user's tips, past and present.
  Strings users_tips();

 private:
  [[nodiscard]] Fd take_turn() const;
  /// During a turn.
  void sort_new_tips();

  const Setting& setting_;
  std::string data_;    ///< The repository's common folder.
  std::string folder_;  ///< One for all worktrees of a repository. Empty where nothing is stored.
  Fd mark_;
};

}  // namespace opkit::broker
