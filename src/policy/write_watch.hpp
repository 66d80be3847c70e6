#pragma once

#include <string>
#include <utility>
#include <vector>

#include "policy/reach.hpp"

namespace opkit {

bool needs_placeholder(const PathGrant& grant);
Result<void> make_placeholder(const std::string& path, bool is_file);
bool is_untouched_placeholder(const std::string& path);

/// Creates the granted paths that are missing, since only what exists can be opened to a command.
/// A file made so goes again if the command leaves it untouched.
class Placeholders {
 public:
  Placeholders() = default;
  Placeholders(const Placeholders&) = delete;
  Placeholders& operator=(const Placeholders&) = delete;
  ~Placeholders();

  Result<void> create(const Reach& reach);

 private:
  Strings files_;
};

/// Moves the protected paths that a command has created into the state folder. Returns a note on each.
Strings quarantine(const Site& site, const Strings& absent_protected, const std::string& call_id);

}  // namespace opkit
