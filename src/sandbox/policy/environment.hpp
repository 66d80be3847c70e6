#pragma once

#include <map>
#include <string>

#include "core/base/text.hpp"
#include "core/store/context.hpp"
#include "opkit/op.hpp"
#include "sandbox/process/child.hpp"

namespace opkit {

using Variables = std::map<std::string, std::string>;

/// The absolute entries of the caller's PATH. A relative one would let the workspace supply any program.
Strings search_path(const Context& context);

/// All that a declared op inherits, secrets aside: where its toolchains are, the locale, and settings that
/// keep programs from paging, prompting or colouring.
Variables build_environment(const Context& context, const Grants& grants);

/// The names that `build_environment` may take from any caller, beside PATH, HOME and TMPDIR.
Strings inheritable_variables();

/// The file that `name` stands for. Nothing where there is none; it may still not be executable.
std::optional<std::string> find_program(const std::string& name, const std::string& cwd,
                                        std::string_view path_variable);

/// The first of the op's names for its program that is installed, else `name`, which is the one in `run`.
std::string installed_name(const Context& context, const Op& op, const std::string& name,
                           const std::string& cwd);

/// Reads OPKIT_SANDBOX and OPKIT_LANDLOCK_ABI too.
Result<Isolation> isolation_for(const Context& context, const Grants& grants);

Ceilings ceilings_for(const Limits& limits);

}  // namespace opkit
