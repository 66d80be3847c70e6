#include "core/output/spellings.hpp"

#include <fmt/core.h>
#include <sodium.h>

#include <algorithm>
#include <array>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/base/text.hpp"

namespace opkit {
namespace {

// What is left alone by RFC 3986, Python's quote, encodeURIComponent, encodeURI and URLSearchParams.
constexpr std::array unescaped_in_urls{"~", "~/", "~!*'()", "~!*'();,/?:@&=+$#", "*"};

bool is_never_escaped(char c) { return is_letter(c) || is_digit(c) || contains("-._", {&c, 1}); }

template <class Spell>
std::string respelled(std::string_view text, const Spell& spell) {
  std::string all;
  for (const char c : text) all += is_never_escaped(c) ? std::string(1, c) : spell(c);
  return all;
}

void add_url_spellings(const std::string& secret, std::set<std::string>& spellings) {
  for (const std::string_view kept : unescaped_in_urls) {
    for (const char* space : {"%20", "+"}) {
      for (const bool lower : {false, true}) {
        spellings.insert(respelled(secret, [&](char c) -> std::string {
          if (c == ' ') return space;
          if (contains(kept, {&c, 1})) return {c};
          const std::string code = fmt::format("%{:02X}", static_cast<unsigned char>(c));
          return lower ? lower_case(code) : code;
        }));
      }
    }
  }
}

// Python and PHP write only ASCII. PHP also escapes slashes, and Go what is special in HTML.
void add_json_spellings(const std::string& secret, std::set<std::string>& spellings) {
  for (const bool ascii : {false, true}) {
    const std::string quoted = Json(secret).dump(-1, ' ', ascii, Json::error_handler_t::replace);
    const std::string json = quoted.substr(1, quoted.size() - 2);
    spellings.insert(json);
    spellings.insert(respelled(json, [](char c) { return c == '/' ? "\\/" : std::string(1, c); }));
    spellings.insert(respelled(json, [](char c) {
      return contains("<>&", {&c, 1}) ? fmt::format("\\u{:04x}", static_cast<int>(c)) : std::string(1, c);
    }));
  }
}

// The whole groups of three bytes, which read the same whatever follows them.
std::string base64_groups(std::string_view text, int alphabet) {
  const auto size = text.size() / 3 * 3;
  std::string encoded((size / 3 * 4) + 1, '\0');
  sodium_bin2base64(encoded.data(), encoded.size(), reinterpret_cast<const unsigned char*>(text.data()), size,
                    alphabet);
  encoded.pop_back();
  return encoded;
}

}  // namespace

std::set<std::string> text_spellings(const std::string& secret) {
  std::set<std::string> spellings{secret, std::string(utf8_head(secret, longest_quote))};
  if (std::ranges::all_of(secret, is_never_escaped)) return spellings;
  add_url_spellings(secret, spellings);
  add_json_spellings(secret, spellings);
  for (const auto line : split(secret, '\n')) {
    if (trim(line).size() >= shortest_secret_piece) spellings.emplace(trim(line));
  }
  return spellings;
}

std::set<std::string> base64_spellings(const std::string& secret) {
  std::set<std::string> spellings;
  for (std::size_t skipped = 0; skipped < 3 && skipped < secret.size(); ++skipped) {
    for (const int alphabet : {sodium_base64_VARIANT_ORIGINAL, sodium_base64_VARIANT_URLSAFE}) {
      std::string groups = base64_groups(std::string_view(secret).substr(skipped), alphabet);
      if (groups.size() >= shortest_secret_piece) spellings.insert(std::move(groups));
    }
  }
  return spellings;
}

}  // namespace opkit
