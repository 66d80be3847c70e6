#include "core/output/styled_secrets.hpp"

#include <algorithm>

#include "core/base/units.hpp"
#include "core/output/clean.hpp"

namespace opkit {
namespace {

constexpr std::size_t longest_held_line = mib;

bool ends_a_drawing(char c) { return c == '\n' || c == '\r'; }
bool vanishes_in_cleaning(char c) { return is_control(c) && !ends_a_drawing(c); }

}  // namespace

std::string_view StyledSecrets::add(std::string_view bytes, const Masker& masker) {
  if (held_.empty() && std::ranges::none_of(bytes, vanishes_in_cleaning)) return bytes;
  shown_.clear();
  while (!bytes.empty()) {
    const auto line = bytes.substr(0, std::ranges::find_if(bytes, ends_a_drawing) - bytes.begin());
    const bool styled = !held_.empty() || std::ranges::any_of(line, vanishes_in_cleaning);
    (styled ? held_ : shown_) += line;
    bytes.remove_prefix(line.size());
    if (!bytes.empty() || held_.size() > longest_held_line) release(masker);
    if (bytes.empty()) break;
    shown_ += bytes.front();
    bytes.remove_prefix(1);
  }
  if (!held_.empty() && !masker.ends_in_a_secrets_start(clean_line(held_).text)) release(masker);
  return shown_;
}

std::string_view StyledSecrets::finish(const Masker& masker) {
  shown_.clear();
  release(masker);
  return shown_;
}

void StyledSecrets::release(const Masker& masker) {
  if (held_.empty()) return;
  const std::string clean = clean_line(held_).text;
  const std::string masked = masker.mask(clean);
  shown_ += masked == clean ? held_ : masked;
  held_.clear();
}

}  // namespace opkit
