#include "sandbox/process/script_line.hpp"

#include <unistd.h>

#include <array>

namespace opkit {

Strings script_line(const Fd& file) {
  constexpr std::string_view blanks = " \t";
  std::array<char, 256> start{};  // As much as the kernel reads.
  if (pread(file.get(), start.data(), start.size() - 1, 0) < 0) return {};
  std::string_view line(start.data());
  if (!line.starts_with("#!")) return {};
  line = line.substr(2, line.find('\n') - 2);
  line = line.substr(0, line.find_last_not_of(blanks) + 1);
  Strings words;
  while (!line.empty()) {
    line.remove_prefix(line.find_first_not_of(blanks));
    words.emplace_back(words.empty() ? line.substr(0, line.find_first_of(blanks)) : line);
    line.remove_prefix(words.back().size());
  }
  return words;
}

}  // namespace opkit
