#include "output/masker.hpp"

#include <sodium.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <set>

#include "base/json.hpp"
#include "base/text.hpp"

namespace opkit {
namespace {

// Shorter pieces of a secret would match ordinary text.
constexpr std::size_t shortest_piece = 8;

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    encoded += std::isalnum(byte) != 0 || contains("-._~", {&c, 1}) ? std::string(1, c)
                                                                    : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

// The whole groups of three bytes, which read the same whatever follows them.
std::string base64_groups(std::string_view text) {
  const auto size = text.size() / 3 * 3;
  std::string encoded((size / 3 * 4) + 1, '\0');
  sodium_bin2base64(encoded.data(), encoded.size(), reinterpret_cast<const unsigned char*>(text.data()), size,
                    sodium_base64_VARIANT_ORIGINAL);
  encoded.pop_back();
  return encoded;
}

std::set<std::string> spellings_of(const std::string& value) {
  const std::string json = dump_json(value);
  std::set<std::string> spellings{value, json.substr(1, json.size() - 2), percent_encoded(value)};
  const auto add_piece = [&](std::string_view piece) {
    if (piece.size() >= shortest_piece) spellings.emplace(piece);
  };
  for (const auto line : split(value, '\n')) add_piece(trim(line));
  for (std::size_t skipped = 0; skipped < 3 && skipped < value.size(); ++skipped) {
    add_piece(base64_groups(std::string_view(value).substr(skipped)));
  }
  return spellings;
}

}  // namespace

Masker::Masker(const Secrets& secrets) {
  for (const auto& [name, value] : secrets) {
    if (value.empty()) continue;
    for (const auto& text : spellings_of(value)) spellings_.push_back({text, "[masked " + name + "]"});
  }
}

std::string_view Masker::add(std::string_view bytes) {
  if (spellings_.empty()) return bytes;
  held_ += bytes;
  return release(undecided_from(held_));
}

std::string_view Masker::finish() { return release(held_.size()); }

std::string_view Masker::release(std::size_t end) {
  shown_.clear();
  covered_ = replace(held_, end, covered_, shown_);
  held_.erase(0, end);
  return shown_;
}

std::size_t Masker::undecided_from(std::string_view text) const {
  std::size_t from = text.size();
  for (const auto& spelling : spellings_) {
    for (auto at = text.size() - std::min(text.size(), spelling.text.size() - 1); at < from; ++at) {
      if (spelling.text.starts_with(text.substr(at))) from = at;
    }
  }
  return from;
}

std::size_t Masker::replace(std::string_view text, std::size_t end, std::size_t covered,
                            std::string& shown) const {
  std::vector<std::pair<std::size_t, const Spelling*>> matches;
  for (const auto& spelling : spellings_) {
    for (std::size_t at = 0; at < end; ++at) {
      const void* found =
          memmem(text.data() + at, text.size() - at, spelling.text.data(), spelling.text.size());
      at = found != nullptr ? static_cast<const char*>(found) - text.data() : end;
      if (at < end) matches.emplace_back(at, &spelling);
    }
  }
  std::ranges::sort(matches);
  // Matches that overlap share one marker, so that no part of either shows.
  for (const auto& [at, spelling] : matches) {
    if (at >= covered) shown.append(text.substr(covered, at - covered)).append(spelling->marker);
    covered = std::max(covered, at + spelling->text.size());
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
