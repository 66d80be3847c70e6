#include "sandbox/policy/credential_shapes.hpp"

#include <algorithm>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/op/names.hpp"
#include "core/output/redact.hpp"

namespace opkit {
namespace {

constexpr std::size_t shortest_examined_run = 16;

bool is_alphanumeric(char c) { return is_letter(c) || is_digit(c); }
bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }

template <class Belongs, class Test>
bool any_run(std::string_view text, Belongs belongs, Test test) {
  for (std::size_t start = 0, end = 0; start < text.size(); start = ++end) {
    while (end < text.size() && belongs(text[end])) ++end;
    if (end - start >= shortest_examined_run && test(text.substr(start, end - start))) return true;
  }
  return false;
}

// Stricter than the log's masking, since a withheld setting changes what a command does. Names such as
// TestParseHTTP2Headers have few groups of digits, and few places where a small letter meets a capital.
bool is_random_run(std::string_view run) {
  std::size_t digit_groups = 0;
  std::size_t humps = 0;
  for (std::size_t i = 0; i < run.size(); ++i) {
    const char before = i > 0 ? run[i - 1] : 'A';
    digit_groups += is_digit(run[i]) && !is_digit(before) ? 1 : 0;
    humps += is_capital(run[i]) && !is_capital(before) ? 1 : 0;
  }
  const auto capitals = static_cast<std::size_t>(std::ranges::count_if(run, is_capital));
  return digit_groups >= 3 || ((humps + digit_groups) * 5 >= run.size() && capitals * 3 >= run.size());
}

bool names_a_hash(std::string_view name) {
  return std::ranges::any_of(split(lower_case(name), '_'), [](std::string_view word) {
    return is_one_of(word, {"sha", "sha1", "sha256", "sha512", "commit", "rev", "revision", "ref", "hash",
                            "digest", "checksum", "version", "tag", "image"});
  });
}

bool holds_token(std::string_view name, std::string_view text) {
  const auto joins = [](char c) { return is_alphanumeric(c) || c == '-' || c == '_'; };
  return any_run(text, joins, starts_like_a_token) ||
         any_run(text, is_alphanumeric, [&](std::string_view run) {
           const bool is_hex = run.find_first_not_of("0123456789abcdef") == std::string_view::npos;
           return is_random_run(run) && !(is_hex && names_a_hash(name));
         });
}

// What is left of a word such as -I/nix/store/HASH/include, once the part that exists is taken out.
std::string without_existing_path(std::string_view word, const std::string& cwd) {
  if (exists(join_path(cwd, word))) return {};
  const std::size_t start = word.find('/');
  for (auto end = word.size(); start != std::string_view::npos && end > start;
       end = word.rfind('/', end - 1)) {
    if (exists(std::string(word.substr(start, end - start))))
      return fmt::format("{} {}", word.substr(0, start), word.substr(end));
  }
  return std::string(word);
}

bool holds_url_password(std::string_view value) {
  for (auto at = value.find("://"); at != std::string_view::npos; at = value.find("://", at + 1)) {
    const auto rest = value.substr(at + 3, value.find_first_of(" \t\n,", at) - at - 3);
    const auto colon = rest.find(':');
    const auto end = rest.rfind('@');
    if (end == std::string_view::npos || colon > rest.find_first_of("/@[") || colon + 1 >= end) continue;
    // People leave a slash in a password unescaped, but in host:8080/@scope the digits are a port.
    if (rest[rest.find_first_not_of("0123456789", colon + 1)] != '/') return true;
  }
  return contains(value, "@tcp(") && value.find(':') < value.find("@tcp(");  // Go's MySQL driver.
}

// As in a connection string, JSON, a header or the options of a JVM. `$NAME` only names another variable.
bool announces_credential(std::string_view value) {
  if (value.find_first_of("=: ") == std::string_view::npos) return false;
  const std::string lower = lower_case(value);
  if (contains(lower, "private key-----") || lower.starts_with("bearer ")) return true;
  for (const std::string_view word : {"password", "passwd", "passphrase", ";pwd", "secret", "token", "apikey",
                                      "api_key", "api-key", "authorization"}) {
    for (auto at = lower.find(word); at != std::string::npos; at = lower.find(word, at + 1)) {
      const auto sign = lower.find_first_not_of("\"'", at + word.size());
      if (sign == std::string::npos || (lower[sign] != '=' && lower[sign] != ':')) continue;
      const auto given = lower.find_first_not_of("\"' ", sign + 1);
      if (given != std::string::npos && !contains("$/;:", lower.substr(given, 1))) return true;
    }
  }
  return false;
}

}  // namespace

bool is_plain_value(std::string_view value, const std::string& cwd) {
  if (is_one_of(lower_case(value), {"", "0", "1", "true", "false", "yes", "no", "on", "off"})) return true;
  return contains(value, "/") && std::ranges::all_of(split(value, ':'), [&](std::string_view path) {
           return exists(join_path(cwd, path));
         });
}

bool has_credential_name(std::string_view name, std::string_view value) {
  if (name.starts_with("BASH_FUNC_")) return false;  // An exported function, which may only fetch a token.
  const std::string lower = lower_case(name);
  if (contains(lower, "tokens") && parse_number<std::uint32_t>(value)) return false;
  return looks_like_credential(name) || is_one_of(lower, {"pass", "sshpass", "dbpass"}) ||
         lower.ends_with("_cookie");
}

bool has_credential_value(std::string_view name, std::string_view value, const std::string& cwd) {
  if (holds_url_password(value) || announces_credential(value)) return true;
  const auto in_word = [](char c) {
    return std::string_view(" \t\n:;,=\"'").find(c) == std::string_view::npos;
  };
  return holds_token(name, value) && any_run(value, in_word, [&](std::string_view word) {
           return holds_token(name, word) && holds_token(name, without_existing_path(word, cwd));
         });
}

}  // namespace opkit
