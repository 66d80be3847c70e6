#include "core/output/redact.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <optional>
#include <set>

#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/base/shell.hpp"
#include "core/base/units.hpp"

namespace opkit {
namespace {

constexpr std::string_view masked_mark = "[masked]";
// Joins the words of a command line. To a pattern it is white space.
constexpr char word_break = '\f';

struct SecretSpan {
  std::size_t start;
  std::size_t end;
  bool open_ended = false;  ///< In a plain argument, it runs to the end: quotes and `;` are text.
};

// Text that announces a secret. Compiling all of these takes as long as a whole call, so each waits until
// a text has one of its cues.
class Announcement {
 public:
  /// `pattern` has one group, the secret. Without one, a shell word follows it and is the secret.
  Announcement(std::initializer_list<std::string_view> cues, const char* pattern)
      : cues_(cues), pattern_(pattern) {}

  void find(std::string_view text, std::string_view lower, std::vector<SecretSpan>& spans) {
    if (std::ranges::none_of(cues_, [&](std::string_view cue) { return contains(lower, cue); })) return;
    std::call_once(compiling_, [this] { compile(); });
    std::array<re2::StringPiece, 2> match;
    for (std::size_t at = 0;
         compiled_->Match({text.data(), text.size()}, at, text.size(), RE2::UNANCHORED, match.data(), 2);) {
      const auto start = static_cast<std::size_t>(match[1].data() - text.data());
      at = start + match[1].size();
      // In a message such as "the secret NAME is not set", what follows is a name and no value.
      if (!text.substr(0, start).ends_with("the secret ")) spans.push_back({start, at, takes_word_});
    }
  }

 private:
  void compile() {
    constexpr std::string_view word = R"(("[^"]*"?|'[^']*'?|(?:\[masked \w+\]|[^\s"'&;])+))";
    compiled_.emplace(pattern_, RE2::Latin1);
    takes_word_ = compiled_->NumberOfCapturingGroups() == 0;
    if (takes_word_) compiled_.emplace(std::string(pattern_).append(word), RE2::Latin1);
  }

  std::vector<std::string_view> cues_;
  const char* pattern_;
  std::once_flag compiling_;
  std::optional<RE2> compiled_;
  bool takes_word_ = false;
};

void find_announced(std::string_view text, std::vector<SecretSpan>& spans) {
  static std::array<Announcement, 8> announcements{{
      {{"-----begin"}, R"((?s)-----BEGIN [A-Z ]*KEY[A-Z ]*-----(.+))"},
      {{"authorization", "cookie"}, R"((?i)(?:authorization|cookie)["']?\s*:\s*["']?([^"'\n\f]+))"},
      {{"bearer"}, R"((?i)\bbearer\s+)"},
      {{"@"}, R"(://((?:\[masked \w+\]|[^/\s])+)@)"},
      {{"token", "secret", "pass", "credential", "key", "pwd", "_pat", "-pat", "auth", "sig"},
       R"((?i)(?:token|secret|passw(?:or)?d|passphrase|credential|(?:api|access|private)[-_]?key|)"
       R"([-_](?:key|pass|pwd|pat|auth)\b|\b(?:key|sig|pass|pwd|auth)\b)[\w-]*\\?["']?\s*[=:]\s*\\?)"},
      {{"token", "secret", "pass", "key", "auth"},
       R"((?i)(?:\s-[\w-]*(?:token|secret|pass|key|auth)[\w-]*|(?:token|secret|password|_key)\b)\s+)"},
      {{"-u"}, R"(\s(?:-u|--user)[\s=]*(["']?[^\s:]*:(?:\[masked \w+\]|\S)+))"},
      {{"mysql", "mariadb", "sshpass", "login", "redis-cli"},
       R"(\b(?:mysql\w*|mariadb|sshpass|login|redis-cli)\b[^|;&\n]*?\s-[pa]\s*)"},
  }};
  const std::string lower = lower_case(text);
  for (auto& announcement : announcements) announcement.find(text, lower, spans);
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

bool is_token(std::string_view rest) {
  while (!rest.empty()) {
    const auto part = rest.substr(0, rest.find_first_of("-_"));
    if (looks_random(part) || starts_like_a_token(rest)) return true;
    rest.remove_prefix(std::min(part.size() + 1, rest.size()));
  }
  return false;
}

bool is_commit_hash(std::string_view text) {
  constexpr std::size_t hash_digits = 40;
  return text.size() == hash_digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// The full hashes that git gets as revisions: HASH, HASH~1, HASH:path or HASH..HASH. A value for
// `git config` may be a token of the same shape.
std::set<std::string, std::less<>> revisions_for_git(const Strings& argv) {
  std::set<std::string, std::less<>> hashes;
  for (const auto& command : simple_commands(argv)) {
    if (name_of(command.front()) != "git" || std::ranges::count(command, "config") > 0) continue;
    for (const std::string_view word : command) {
      const auto ends = split(word.substr(0, word.find_first_of("^~:")), '.');
      if (word.find_first_of("=@") != std::string_view::npos) continue;
      for (const auto end : ends) {
        if (is_commit_hash(end)) hashes.emplace(end);
      }
    }
  }
  return hashes;
}

// A token is masked whole, with the parts that `-`, `_` or `+` join to it.
void find_tokens(std::string_view text, const Strings& argv, std::vector<SecretSpan>& spans) {
  std::optional<std::set<std::string, std::less<>>> revisions;  // Few command lines need them.
  const auto joins = [](char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '+' || c == '-'; };
  for (std::size_t start = 0, end = 0; start < text.size(); start = ++end) {
    while (end < text.size() && joins(text[end])) ++end;
    const auto run = text.substr(start, end - start);
    if (!revisions && is_commit_hash(run)) revisions = revisions_for_git(argv);
    if (is_token(run) && !(revisions && revisions->contains(run))) spans.push_back({start, end});
  }
}

// In the order of their starts. `argv` is the command line that `text` spells, if it is one.
std::vector<SecretSpan> find_secret_spans(std::string_view text, const Strings& argv = {}) {
  std::vector<SecretSpan> spans;
  find_announced(text, spans);
  find_tokens(text, argv, spans);
  std::ranges::sort(spans, {}, &SecretSpan::start);
  return spans;
}

// Spans that overlap share one mark.
std::string with_marks(std::string_view text, const std::vector<SecretSpan>& spans) {
  std::string shown;
  std::size_t covered = 0;
  for (const auto& span : spans) {
    if (span.start >= covered) shown.append(text.substr(covered, span.start - covered)).append(masked_mark);
    covered = std::max(covered, span.end);
  }
  return to_utf8(shown.append(text.substr(covered)));
}

}  // namespace

bool starts_like_a_token(std::string_view text) {
  constexpr std::size_t shortest_rest = 6;
  static constexpr auto starts = std::to_array<std::string_view>(
      {"ghp_",     "gho_",     "ghu_",     "ghs_",     "ghr_",  "github_pat_", "glpat-", "sk-",
       "sk_live_", "sk_test_", "rk_live_", "rk_test_", "xoxa-", "xoxb-",       "xoxc-",  "xoxd-",
       "xoxe-",    "xoxp-",    "xoxr-",    "xoxs-",    "hf_",   "AKIA",        "AIza",   "eyJ"});
  return std::ranges::any_of(starts, [&](std::string_view start) {
    return text.starts_with(start) && text.size() >= start.size() + shortest_rest;
  });
}

std::string redact(std::string_view text) { return with_marks(text, find_secret_spans(text)); }

Strings redact_words(const Strings& words) {
  const auto spans = find_secret_spans(join(words, {&word_break, 1}), words);
  auto span = spans.begin();
  std::size_t offset = 0;
  Strings shown;
  for (const auto& word : words) {
    std::vector<SecretSpan> own;
    for (; span != spans.end() && span->start <= offset + word.size(); ++span) {
      const std::size_t start = span->start - offset;
      // A word with white space before the secret is a script, where quotes and `;` do end a secret.
      const bool takes_the_rest = span->open_ended && word.find_first_of(" \t\n") >= start;
      if (start < word.size())
        own.push_back({start, takes_the_rest ? word.size() : std::min(span->end - offset, word.size())});
    }
    shown.push_back(with_marks(word, own));
    offset += word.size() + 1;
  }
  return shown;
}

std::string quotation(std::string_view text) {
  constexpr std::size_t longest = 160;
  // Masking comes first: what a cut leaves of a secret may no longer look like one.
  std::string line = redact(utf8_head(trim(text), 2 * kib));
  std::ranges::replace_if(line, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
  line = printable(line);
  return line.size() > longest ? std::string(utf8_head(line, longest)) + "..." : line;
}

}  // namespace opkit
