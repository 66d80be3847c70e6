#pragma once

#include <string_view>

#include "core/base/files.hpp"
#include "core/base/text.hpp"

// The program that doctor runs, confined and not: it tries one thing and exits.
namespace opkit::doctor {

/// The first argument that makes opkit's own program a probe.
inline constexpr std::string_view probe_word = "--doctor-probe";
/// The exit code where the try failed. Any code but this and 0 says that the probe itself did.
inline constexpr int probe_refused = 77;

/// `words` are an action and its target.
[[noreturn]] void run_probe(const Strings& words);

/// Names this process, also to one that counts processes in another namespace.
std::string own_process_target();

/// Gives the path of a new pseudo-terminal, which lasts while `master` is open. Empty on failure.
std::string open_new_terminal(Fd& master);

}  // namespace opkit::doctor
