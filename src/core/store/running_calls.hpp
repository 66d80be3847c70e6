#pragma once

#include <string>
#include <vector>

#include "core/store/open_page.hpp"
#include "opkit/json.hpp"

// A call has no record until it ends. Meanwhile a file in `running/` says what it is, for any process to
// read.
namespace opkit {

/// Lists a call as running while this lasts, and its process lives. A failure only leaves it unlisted.
class RunningNote {
 public:
  /// `account` has the keys of a record.
  RunningNote(const Context& context, const Json& account);
  RunningNote(const RunningNote&) = delete;
  RunningNote& operator=(const RunningNote&) = delete;
  ~RunningNote();

 private:
  std::string path_;
  Claim claim_;
};

/// Their ids, sorted. Removes the notes of processes that were killed.
std::vector<std::string> running_calls(const Context& context);

/// Null where that call does not run.
Json running_account(const Context& context, const std::string& id);

}  // namespace opkit
