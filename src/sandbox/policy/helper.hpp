#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "core/base/units.hpp"
#include "sandbox/policy/environment.hpp"

namespace opkit {

/// A program that opkit runs for its own needs, such as git. It is confined like any other, since a
/// repository's settings can make git run anything, but it leaves no record.
struct HelperCall {
  Strings argv;
  std::string cwd = "/";
  Strings read;  ///< Real paths, beside the system's folders. Nothing within them is hidden.
  Strings write;
  Variables environment;
  std::map<std::string, std::string> home_files;  ///< Content by name.
  std::optional<std::string> input;
  Duration timeout = std::chrono::minutes(1);
  std::size_t max_output = 256 * mib;
  std::stop_token stop;
  bool confined = true;  ///< False only for what reads nothing of the workspace, such as Slurm's clients.
};

struct HelperOutput {
  int exit_code = 0;
  std::string out;
  std::string err;
};

/// Any end but an exit of the program's own is an error, with the outcome that says why.
Result<HelperOutput> run_helper(const Context& context, const HelperCall& call);

}  // namespace opkit
