#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/base/files.hpp"
#include "features/shell/shell.hpp"

namespace opkit::shell {

/// A pipeline that has run.
struct PipeEnding {
  std::vector<int> codes;  ///< Of each stage.
  Strings commands;        ///< Those of its stages that the shell has named, in order.
};

/// Has the shell itself tell how its pipelines end, through traps that the line does not notice.
class PipeWatch {
 public:
  explicit PipeWatch(Dialect dialect);

  /// Whether the script looks at or sets what the watch relies on.
  static bool would_disturb(Dialect dialect, std::string_view script);

  /// The shell must inherit it. Negative where there is none, and then nothing is watched.
  [[nodiscard]] int descriptor() const { return file_.get(); }
  /// `argv` ends in the line.
  void install(Strings& argv, std::map<std::string, std::string>& environment) const;
  /// So far. Any process of the line could have written them.
  [[nodiscard]] std::vector<PipeEnding> endings() const;

 private:
  Dialect dialect_;
  Fd file_;
};

}  // namespace opkit::shell
