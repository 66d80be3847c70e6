#include "sandbox/policy/named_descriptors.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <set>

#include "core/base/files.hpp"
#include "sandbox/os/descriptors.hpp"

namespace opkit {
namespace {

// A path may stand anywhere in a word, as in `--file=PATH`, `@PATH` or a script.
std::set<int> descriptor_numbers_in(const Strings& argv) {
  std::set<int> numbers;
  for (const std::string_view word : argv) {
    for (const auto folder : descriptor_folders) {
      for (auto at = word.find(folder); at != std::string_view::npos; at = word.find(folder, at + 1)) {
        const auto rest = word.substr(at + folder.size());
        const auto number = parse_number<int>(rest.substr(0, rest.find_first_not_of("0123456789")));
        if (number > STDERR_FILENO) numbers.insert(*number);
      }
    }
  }
  return numbers;
}

}  // namespace

NamedDescriptors named_descriptors(const Strings& argv) {
  NamedDescriptors named;
  for (const int fd : descriptor_numbers_in(argv)) {
    FileStatus status{};
    // Descriptors that opkit opened close on exec, so any other was inherited.
    if (fcntl(fd, F_GETFD) != 0 || fstat(fd, &status) != 0) continue;
    (S_ISFIFO(status.st_mode) || S_ISREG(status.st_mode) ? named.passable : named.refused).push_back(fd);
  }
  return named;
}

}  // namespace opkit
