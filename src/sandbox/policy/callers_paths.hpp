#pragma once

#include <string>

#include "core/store/context.hpp"
#include "sandbox/process/child.hpp"

namespace opkit {

/// `cwd` as the caller's shell spells it in PWD, which may be through links.
std::string callers_cwd(const Context& context, const std::string& cwd);

/// Adds the links through which the launch's words and variables reach what its policy shows. It shows no
/// more files than before.
void show_callers_links(Launch& launch);

}  // namespace opkit
