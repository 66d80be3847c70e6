#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sandbox/policy/environment.hpp"

// An ad hoc command gets its caller's variables on top of the built ones, less those that it must not have.
namespace opkit {

/// A variable of the caller's that the command did not get.
struct Withheld {
  /// In the order in which a result names them.
  enum class Reason : std::uint8_t {
    overridden,   ///< A hidden file assigns the name, but another value.
    credential,   ///< By its name or value, or as a declared secret.
    hidden_file,  ///< It may come from one.
    socket,       ///< It leads to a socket of the host.
    unseen,       ///< It names a place outside, and programs use the sandbox's own instead.
    unwritable,   ///< The same, for a place that they write.
    interactive,  ///< A pager, an editor or a prompt.
    proxy,        ///< The command has no way to it.
    shell_state,  ///< A shell hook's copy of the whole environment.
  };

  std::string name;
  Reason reason;
  std::string path;  ///< The hidden file, the socket or the place.
};

struct Inheritance {
  const Context& context;
  const Op& op;
  const Policy& policy;
  const std::string& cwd;
  const Strings& secret_names;  ///< Beside those that the workspace declares.
};

/// The caller's PATH. Unlike `search_path` it keeps relative entries, as the caller's shell does.
std::string callers_search_path(const Context& context);

/// Adds to `variables`. What opkit has put there stays, unless it is only a default.
Result<std::vector<Withheld>> inherit_environment(const Inheritance& inheritance, Variables& variables);

/// The real path, if `path` exists and the command sees neither it nor anything below it.
std::optional<std::string> unseen_place(const Policy& policy, std::string_view path);

}  // namespace opkit
