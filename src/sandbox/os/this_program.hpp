#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.hpp"
#include "opkit/outcome.hpp"

// The executable that this process runs. Where opkit is a library, that is the host program.
namespace opkit {

/// `unavailable` once the file has been removed or replaced.
Result<std::string> this_program_path();
/// The path that `exec` was given, with its links still in. Unlike argv[0], the caller cannot choose it.
std::string path_as_started();

inline constexpr int first_passed_fd = 3;

enum class Inherited : std::uint8_t { environment, nothing };

/// Runs this program again in `folder`, in a session of its own, and waits for it to exit with 0.
/// It reads `input` from memory, so that no file or command line holds it. It gets no output streams, and of
/// all other descriptors only `passed`, from `first_passed_fd` on. Only the opkit executable may call this.
Result<void> run_this_program(const std::string& folder, const Strings& arguments, std::string_view input,
                              const std::vector<int>& passed, Inherited inherited = Inherited::environment);

}  // namespace opkit
