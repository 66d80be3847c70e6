#include "sandbox/os/ancestors.hpp"

#include <unistd.h>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace opkit {
namespace {

// Linux allows a program at most 6 MiB of arguments and variables.
constexpr std::size_t most_start_bytes = 8 * mib;

}  // namespace

std::optional<std::string> parents_initial_variable(std::string_view name) {
  const auto variables = read_file(fmt::format("/proc/{}/environ", getppid()), most_start_bytes);
  if (!variables) return std::nullopt;
  for (auto entry : split(*variables, '\0')) {
    if (take_until(entry, '=') == name) return std::string(entry);
  }
  return std::nullopt;
}

std::string first_process_name() {
  const std::string words = read_file("/proc/1/cmdline", most_start_bytes).value_or("");
  return std::string(name_of(std::string_view(words).substr(0, words.find('\0'))));
}

}  // namespace opkit
