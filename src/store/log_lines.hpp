#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "base/files.hpp"

// The log as text. Parsing a million records would take seconds, so searches judge lines without that. A
// quote inside a value is always escaped, so a value cannot pass for a field.
namespace opkit {

/// Bytes of the log. Both ends are at the start of a line.
struct LogRange {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

/// Gets whole lines and their offset, and says whether to go on.
using LinesVisitor = std::function<bool(std::string_view lines, std::uint64_t offset)>;

/// False if `visit` stopped it, or the log could not be read.
bool visit_backwards(const Fd& log, LogRange range, const LinesVisitor& visit);

/// The text that follows the first `opening`, such as `"op":"`, up to a quote.
std::string_view text_after(std::string_view lines, std::string_view opening);

inline std::string_view time_in(std::string_view lines) { return text_after(lines, R"("time":")"); }

}  // namespace opkit
