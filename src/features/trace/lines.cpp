#include "features/trace/lines.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/base/scanning.hpp"
#include "core/base/text.hpp"

namespace opkit::trace {
namespace {

constexpr std::size_t read_size = 128 * kib;
constexpr std::size_t kept_of_string = 16 * kib;

// Copies JSON text piece by piece, without the ends of long strings.
class Squeezer {
 public:
  Squeezer(std::string& kept, std::vector<Cut>& cuts) : kept_(&kept), cuts_(&cuts) {
    kept.clear();
    cuts.clear();
  }

  void add(std::string_view bytes) {
    for (const char c : bytes) {
      if (overflowed()) return;
      if (in_string_) {
        add_to_string(c);
        continue;
      }
      *kept_ += c;
      in_string_ = c == '"';
      string_start_ = kept_->size();
    }
  }

  [[nodiscard]] bool overflowed() const { return kept_->size() > longest_whole_line; }

 private:
  void add_to_string(char c) {
    if (escape_left_ > 0) {
      escape_left_ = escape_left_ == 1 && c == 'u' ? 4 : escape_left_ - 1;
    } else if (c == '"') {
      if (dropped_ > 0) cuts_->push_back({string_start_, dropped_});
      in_string_ = false;
      dropped_ = 0;
    } else {
      if (kept_->size() - string_start_ >= kept_of_string) ++dropped_;
      if (c == '\\') escape_left_ = 1;
    }
    if (dropped_ == 0) *kept_ += c;
  }

  std::string* kept_;
  std::vector<Cut>* cuts_;
  bool in_string_ = false;
  int escape_left_ = 0;
  std::size_t string_start_ = 0;
  std::uint64_t dropped_ = 0;  // An escape counts as one byte.
};

}  // namespace

bool LineReader::next(Line& line) {
  while (next_raw(line)) {
    line.number = ++number_;
    const std::string_view text(line.bytes.data(), line.bytes.size());
    // Files that were joined have a mark at the start of each.
    std::fill_n(line.bytes.begin(), mark_size(text), ' ');
    if (line.too_long || !trim(text).empty()) return true;
  }
  return false;
}

bool LineReader::next_raw(Line& line) {
  std::size_t searched = 0;
  std::size_t length = 0;
  while ((length = unread().find('\n', searched)) == std::string_view::npos) {
    searched = unread().size();
    if (searched > longest_whole_line) {
      line = squeeze_long_line();
      return true;
    }
    if (fill()) continue;
    if (searched == 0) return false;
    length = searched;
    break;
  }
  line = {.bytes = {buffer_.data() + start_, length}};
  start_ = std::min(end_, start_ + length + 1);
  return true;
}

Line LineReader::squeeze_long_line() {
  Squeezer squeezer(squeezed_, cuts_);
  for (bool more = true; more;) {
    const std::size_t length = unread().find('\n');
    const bool ends = length != std::string_view::npos;
    squeezer.add(unread().substr(0, length));
    start_ = ends ? start_ + length + 1 : end_;
    more = !ends && fill();
  }
  return {.bytes = squeezed_, .cuts = cuts_, .too_long = squeezer.overflowed()};
}

bool LineReader::fill() {
  if (exhausted_) return false;
  if (start_ > 0) std::memmove(buffer_.data(), buffer_.data() + start_, end_ - start_);
  end_ -= start_;
  start_ = 0;
  buffer_.resize(std::max(buffer_.size(), end_ + read_size + 1));
  ssize_t count = -1;
  while ((count = ::read(fd_, buffer_.data() + end_, read_size)) < 0 && errno == EINTR) {
  }
  if (count < 0) failure_ = errno;
  exhausted_ = count <= 0;
  if (!exhausted_) end_ += static_cast<std::size_t>(count);
  return !exhausted_;
}

}  // namespace opkit::trace
