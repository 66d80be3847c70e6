#include "core/output/lines.hpp"

#include "core/output/clean.hpp"

namespace opkit {

std::string marker_line(std::string_view text) { return "[... " + clean_line(text).text + "]\n"; }

Lines read_lines(const std::vector<Passage>& passages, const Masker& masker) {
  Lines read{.complete = passages.size() <= 1};
  auto& lines = read.lines;
  for (const auto& passage : passages) {
    if (!read.final_newline && lines.back().number + lines.back().count <= passage.first_line)
      lines.back().text += cut_marker;
    std::string_view rest = passage.bytes;
    for (std::uint64_t number = passage.first_line; !rest.empty(); ++number) {
      const auto raw = rest.substr(0, rest.find('\n'));
      read.final_newline = raw.size() < rest.size();
      rest.remove_prefix(raw.size() + (read.final_newline ? 1 : 0));
      CleanLine clean = clean_line(raw);
      if (clean.text != raw) clean.text = masker.mask(clean.text);
      read.redrawn = read.redrawn || clean.redrawn;
      const bool crlf = raw.ends_with('\r') && read.final_newline;
      Line* last = lines.empty() ? nullptr : &lines.back();
      if (last != nullptr && last->number + last->count > number) {
        // The same line goes on after a gap: a redraw replaces it.
        last->text = clean.redrawn ? std::move(clean.text) : last->text.append(cut_marker).append(clean.text);
      } else if (last != nullptr && last->number + last->count == number && last->text == clean.text &&
                 last->crlf == crlf && read.final_newline) {
        ++last->count;
      } else {
        lines.push_back({std::move(clean.text), number, 1, clean.red, crlf});
      }
    }
  }
  return read;
}

}  // namespace opkit
