#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/base/files.hpp"
#include "opkit/call.hpp"
#include "sandbox/policy/reach.hpp"

namespace opkit {

bool needs_placeholder(const PathGrant& grant);
/// Whether a missing path's kind is a guess, and a wider grant lets the command make the path itself.
/// That holds wherever new entries can be made beside protected ones: not at the basic level.
bool is_left_to_the_command(const Reach& reach, const PathGrant& grant);
/// Makes files of the missing paths that `argv` copies, moves or links onto. Given a folder in a file's
/// place, those programs would not fail, but put the file inside it.
void mark_copy_targets(Reach& reach, const Strings& argv, const std::string& cwd);
Result<void> make_placeholder(const std::string& path, bool is_file);
bool is_untouched_placeholder(const std::string& path);

/// Creates the granted paths that are missing, since only what exists can be opened to a command.
/// A file made so goes again with the last call that is granted it, if it is still untouched.
class Placeholders {
 public:
  explicit Placeholders(const Site& site) : site_(site) {}
  Placeholders(const Placeholders&) = delete;
  Placeholders& operator=(const Placeholders&) = delete;
  ~Placeholders();

  Result<void> create(const Reach& reach, SandboxLevel level);

 private:
  void hold(const std::string& path);

  const Site& site_;
  Fd holds_;
  Strings files_;
};

}  // namespace opkit
