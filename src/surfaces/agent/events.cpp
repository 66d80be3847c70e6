#include "surfaces/agent/events.hpp"

#include <utility>

#include "core/base/scanning.hpp"
#include "core/base/text.hpp"

namespace opkit::agent {

Result<void> EventSplitter::add(std::string_view bytes) {
  while (listening_ && !bytes.empty()) {
    if (std::exchange(after_return_, false) && bytes.front() == '\n') bytes.remove_prefix(1);
    const auto end = bytes.find_first_of("\r\n");
    line_ += bytes.substr(0, end);
    if (line_.size() + data_.size() > max_event_size)
      return fail(Outcome::bad_output, "the server sent an event of over " + format_size(max_event_size));
    if (end == std::string_view::npos) break;
    after_return_ = bytes[end] == '\r';
    bytes.remove_prefix(end + 1);
    end_line();
  }
  return {};
}

void EventSplitter::finish() {
  if (listening_ && line_.empty()) end_event();
}

void EventSplitter::end_line() {
  constexpr std::string_view field = "data:";
  std::string_view line = line_;
  line.remove_prefix(mark_size(line));
  if (line.empty()) end_event();
  if (line.starts_with(field)) data_.append(line.substr(field.size())) += '\n';
  line_.clear();
}

void EventSplitter::end_event() {
  if (const auto data = trim(data_); !data.empty()) listening_ = on_data_(data);
  data_.clear();
}

}  // namespace opkit::agent
