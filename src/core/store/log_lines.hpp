#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "core/base/files.hpp"

// The log as text. Parsing every record would be slow, so searches judge lines without that. A
// quote inside a value is always escaped, so a value cannot pass for a field.
namespace opkit {

/// Gets whole lines and their offset, and says whether to go on.
using LinesVisitor = std::function<bool(std::string_view lines, std::uint64_t offset)>;

/// Visits the lines before the offset `end`. False where they cannot be read, with the cause in errno.
bool visit_backwards(const Fd& log, std::uint64_t end, const LinesVisitor& visit);

/// The text that follows the first `opening`, such as `"op":"`, up to a quote.
std::string_view text_after(std::string_view lines, std::string_view opening);

inline std::string_view time_in(std::string_view lines) { return text_after(lines, R"("time":")"); }

}  // namespace opkit
