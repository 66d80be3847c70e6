#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/base/text.hpp"
#include "core/store/context.hpp"
#include "sandbox/process/policy.hpp"

// The variables that a workspace itself marks as secret.
namespace opkit {

/// The names in the `secrets` of the manifest's ops, and those of the stored secrets.
Result<Strings> declared_secret_names(const Context& context);

/// One of the caller's variables, as a hidden file assigns it.
struct Assignment {
  std::string file;
  bool may_be_source = false;  ///< Else the file gives another value, so the caller has chosen this one.
};

using Assignments = std::map<std::string, Assignment, std::less<>>;

/// People `source .env`. Reads the workspace's files that `policy` hides, and `~/.env`.
Result<Assignments> assignments_in_hidden_files(const Context& context, const Policy& policy);

}  // namespace opkit
