#pragma once

#include <string>
#include <string_view>

namespace opkit {

inline bool is_control(char c) { return (static_cast<unsigned char>(c) < ' ' && c != '\t') || c == '\x7f'; }

struct CleanLine {
  std::string text;  ///< Valid UTF-8 with no control character but tab.
  bool red = false;
  bool redrawn = false;  ///< Earlier states of it were dropped.
};

/// One line, without its newline, as a terminal would leave it.
CleanLine clean_line(std::string_view raw);

/// The text in which binary bytes end, such as a last complaint; empty if there is none to speak of.
std::string_view text_at_end(std::string_view bytes);

/// Whether the first few kilobytes look like data that is no text. A stray byte does not make them so.
bool looks_binary(std::string_view start);

}  // namespace opkit
