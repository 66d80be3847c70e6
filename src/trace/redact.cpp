#include "trace/redact.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "base/units.hpp"

namespace opkit::trace {
namespace {

// In each, the first group stays and the rest is the secret.
std::string mask_announced(std::string text) {
  static const std::string value = R"((?:"[^"]*"?|'[^']*'?|[^\s"'&;]+))";
  static const std::string name =
      R"((?:token|secret|passw(?:or)?d|passphrase|credential|(?:api|access|private)[-_]?key|[-_](?:key|pass|pwd|pat|auth)\b|\b(?:key|sig|pass|pwd|auth)\b))";
  static const std::array<RE2, 8> patterns{
      RE2(R"((?s)(-----BEGIN [A-Z ]*KEY[A-Z ]*-----).*)"),
      RE2(R"((?i)((?:authorization|cookie)["']?\s*:\s*["']?)[^"'\n]+)"),
      RE2(R"((?i)(\bbearer\s+))" + value),
      RE2(R"((://)[^/\s]+@)"),
      RE2("(?i)(" + name + R"([\w-]*\\?["']?\s*[=:]\s*\\?))" + value),
      RE2(R"((?i)((?:\s-[\w-]*(?:token|secret|pass|key|auth)[\w-]*|(?:token|secret|password|_key)\b)\s+))" +
          value),
      RE2(R"((\s(?:-u|--user)[\s=]*)["']?[^\s:]*:\S+)"),
      RE2(R"((\b(?:mysql\w*|mariadb|sshpass|login|redis-cli)\b[^|;&\n]*?\s-[pa]\s*))" + value)};
  for (const RE2& pattern : patterns) RE2::GlobalReplace(&text, pattern, fmt::format("\\1{}", masked_mark));
  return text;
}

// A long name in camel case has few capitals and no digit.
bool looks_random(std::string_view run) {
  constexpr std::ptrdiff_t shortest_random = 16;
  const auto count = [&](char low, char high) {
    return std::ranges::count_if(run, [&](char c) { return c >= low && c <= high; });
  };
  const auto size = std::ssize(run);
  const auto digits = count('0', '9');
  return size >= shortest_random && ((digits > 0 && digits < size) || count('A', 'Z') * 4 > size);
}

// A token is masked whole, with the parts that `-`, `_` or `+` join to it.
std::string mask_random(const std::string& text) {
  static const RE2 next_token(R"(([^\w+-]*)([\w+-]*))");
  static const RE2 known_start(
      R"((?:^|[-_])(?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_(?:live|test)_|xox[a-z]-|hf_|AKIA|AIza|eyJ).{6})");
  std::string masked;
  re2::StringPiece rest(text);
  std::string gap;
  std::string token;
  while (RE2::Consume(&rest, next_token, &gap, &token) && !(gap.empty() && token.empty())) {
    std::string parts = token;
    std::ranges::replace_if(parts, [](char c) { return c == '-' || c == '_'; }, ' ');
    const bool secret =
        std::ranges::any_of(split(parts, ' '), looks_random) || RE2::PartialMatch(token, known_start);
    masked.append(gap).append(secret ? masked_mark : token);
  }
  return masked;
}

}  // namespace

std::string without_secrets(std::string_view text) { return mask_random(mask_announced(to_utf8(text))); }

std::string quotation(std::string_view text) {
  constexpr std::size_t longest = 160;
  // Masking comes first: what a cut leaves of a secret may no longer look like one.
  std::string line = without_secrets(utf8_head(trim(text), 2 * kib));
  std::ranges::replace_if(line, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
  line = printable(line);
  return line.size() > longest ? std::string(utf8_head(line, longest)) + "..." : line;
}

}  // namespace opkit::trace
