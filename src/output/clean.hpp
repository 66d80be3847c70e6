#pragma once

#include <string>
#include <string_view>

namespace opkit {

struct CleanLine {
  std::string text;  ///< Valid UTF-8 with no control character but tab.
  bool red = false;
  bool redrawn = false;  ///< Earlier states of it were dropped.
};

/// One line, without its newline, as a terminal would leave it.
CleanLine clean_line(std::string_view raw);

/// Whether the first few kilobytes look like data that is no text. A stray byte does not make them so.
bool looks_binary(std::string_view start);

}  // namespace opkit
