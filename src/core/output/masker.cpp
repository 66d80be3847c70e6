#include "core/output/masker.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include "core/output/spellings.hpp"

namespace opkit {
namespace {

constexpr std::size_t base64_group = 4;

}  // namespace

Masker::Masker(const Secrets& secrets) {
  for (const auto& [name, value] : secrets) {
    if (value.empty()) continue;
    const std::string marker = "[masked " + name + "]";
    for (const auto& text : text_spellings(value)) spellings_.push_back({text, marker, false});
    for (const auto& text : base64_spellings(value)) spellings_.push_back({text, marker, true});
  }
}

std::size_t Masker::Spelling::length_at(std::string_view rest) const {
  const std::size_t step = may_wrap ? base64_group : text.size();
  std::size_t at = 0;
  for (std::size_t done = 0; done < text.size(); done += step) {
    for (const char line_end : {'\r', '\n'}) {
      if (done > 0 && at < rest.size() && rest[at] == line_end) ++at;
    }
    const std::string_view piece = rest.substr(at, step);
    if (!std::string_view(text).substr(done).starts_with(piece)) return 0;
    at += step;
    if (at > rest.size()) break;
  }
  return at;
}

std::string_view Masker::add(std::string_view bytes) {
  if (spellings_.empty()) return bytes;
  held_ += bytes;
  return release(undecided_from(held_));
}

std::string_view Masker::finish(bool cut_short) {
  const auto cut = std::ranges::find_if(spellings_, [&](const Spelling& spelling) {
    return cut_short && held_.size() >= shortest_secret_piece && spelling.length_at(held_) > held_.size();
  });
  if (cut == spellings_.end()) return release(held_.size());
  held_.clear();
  return std::exchange(covered_, 0) > 0 ? std::string_view() : cut->marker;
}

std::string_view Masker::release(std::size_t end) {
  shown_.clear();
  covered_ = replace(held_, end, covered_, shown_);
  held_.erase(0, end);
  return shown_;
}

std::size_t Masker::undecided_from(std::string_view text) const {
  std::size_t from = text.size();
  for (const auto& spelling : spellings_) {
    const std::size_t longest = spelling.text.size() * (spelling.may_wrap ? 2 : 1);
    for (auto at = text.size() - std::min(text.size(), longest); at < from; ++at) {
      if (text[at] == spelling.text[0] && at + spelling.length_at(text.substr(at)) > text.size()) from = at;
    }
  }
  return from;
}

std::size_t Masker::replace(std::string_view text, std::size_t end, std::size_t covered,
                            std::string& shown) const {
  std::vector<std::tuple<std::size_t, const Spelling*, std::size_t>> matches;
  for (const auto& spelling : spellings_) {
    const std::size_t unbroken = spelling.may_wrap ? base64_group : spelling.text.size();
    for (std::size_t at = 0; at < end; ++at) {
      const void* found = memmem(text.data() + at, text.size() - at, spelling.text.data(), unbroken);
      at = found != nullptr ? static_cast<const char*>(found) - text.data() : end;
      const std::size_t length = at < end ? spelling.length_at(text.substr(at)) : 0;
      if (length > 0 && at + length <= text.size()) matches.emplace_back(at, &spelling, length);
    }
  }
  std::ranges::sort(matches);
  // Matches that overlap share one marker, so that no part of either shows.
  for (const auto& [at, spelling, length] : matches) {
    if (at >= covered) shown.append(text.substr(covered, at - covered)).append(spelling->marker);
    covered = std::max(covered, at + length);
  }
  if (covered >= end) return covered - end;
  shown.append(text.substr(covered, end - covered));
  return 0;
}

std::string Masker::mask(std::string_view text) const {
  std::string shown;
  replace(text, text.size(), 0, shown);
  return shown;
}

void Masker::mask_strings(Json& value) const {
  if (spellings_.empty()) return;
  if (value.is_string()) {
    value = mask(value.get_ref<const std::string&>());
  } else if (value.is_structured()) {
    for (auto& element : value) mask_strings(element);
  }
  if (!value.is_object()) return;
  // Appended, since looking each key up would take quadratic time.
  Json::object_t masked;
  for (auto& [key, element] : value.get_ref<Json::object_t&>())
    masked.emplace_back(mask(key), std::move(element));
  value = std::move(masked);
}

}  // namespace opkit
