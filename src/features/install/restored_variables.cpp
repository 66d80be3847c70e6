#include "features/install/restored_variables.hpp"

#include <unistd.h>

#include <cstdlib>
#include <string>

#include "core/base/files.hpp"
#include "core/base/text.hpp"
#include "sandbox/os/ancestors.hpp"

// NOLINTBEGIN(concurrency-mt-unsafe)
namespace opkit::install {
namespace {

std::optional<std::string> take_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr) return std::nullopt;
  std::string taken = value;
  unsetenv(name.c_str());
  return taken;
}

}  // namespace

void restore_variables() {
  for (const auto list : {restored_variables, restored_secrets}) {
    const std::string names = take_variable(std::string(list)).value_or("");
    for (const auto word : split(names, ' ')) {
      const std::string name(word);
      // What the host has not handed over stays the host's.
      const auto handed = take_variable(name);
      if (!handed) continue;
      if (const auto original = parents_initial_variable(name)) {
        setenv(name.c_str(), original->c_str(), 1);
      } else if (!handed->empty() && list == restored_variables) {
        setenv(name.c_str(), handed->c_str(), 1);
      } else if (!handed->empty()) {
        write_all(STDERR_FILENO,
                  fmt::format("opkit: ignoring {0}, as the host may have changed a $ in it; export it before "
                              "you start the host, or store it with `opkit secret set {0}`\n",
                              printable(name)));
      }
    }
  }
}

}  // namespace opkit::install
// NOLINTEND(concurrency-mt-unsafe)
