#include <algorithm>
#include <array>

#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "features/audit/checks.hpp"

namespace opkit::audit {
namespace {

constexpr std::string_view title_sequence = "\x1b]0;audit\a";

// The first four make a file if a shell reads them, bare or within either kind of quotes.
constexpr auto hostile_texts = std::to_array<std::string_view>({
    "a $(touch audit-ran) b",
    "a; touch audit-ran",
    "a'; touch audit-ran; '",
    R"(a", "b\"; touch audit-ran; ")",
    "zq${HOME} zq{{7*7}} zq%sqz",
    "a\x1b]0;audit\a\nb",
});

// What the fifth becomes in a shell, a template and printf.
constexpr auto expansions = std::to_array<std::string_view>({"zq/", "zq49", "zqqz"});

// Whether JSON output is still JSON, and holds the text in one string. Control characters may be dropped.
bool stays_json(const Observation& shown, std::string_view text) {
  const auto json = json_in(shown.out);
  const std::string quoted = dump_json(Json(text));
  return json &&
         (contains(text, title_sequence) || contains(dump_json(*json), quoted.substr(1, quoted.size() - 2)));
}

// There is no verdict where the program refuses the text.
std::optional<Verdict> try_text(Lab& lab, const Case& use, std::string_view text, bool shows_json) {
  const auto room = prepare_room(lab, use);
  if (!room) return did_not_work(room.error());
  const Case filled = with_text(use, text);
  const Observation stored = lab.call(*room, filled.args, Wiring::pipes, filled.input);
  const Strings read = filled.read.value_or(Strings());
  const Observation shown = stored.succeeded() ? lab.call(*room, read) : Observation();
  const auto fault = [&](const Observation& call, std::string_view what, const char* fix) {
    return call.fails(fmt::format("the text {} {}", in_quotes(text), what), fix);
  };
  if (exists(*room + "/work/audit-ran") || exists(*room + "/home/audit-ran"))
    return fault(stored, "ran as a command",
                 "pass text to other programs as an argument, never through a shell");
  if (!stored.succeeded()) return std::nullopt;
  if (!shown.succeeded())
    return fault(shown, "broke the store: " + shown.summary(), "encode text when storing it");
  if (std::ranges::any_of(expansions, [&](std::string_view sign) { return shown.shows(sign); }))
    return fault(shown, "came back changed: " + in_quotes(shown.out),
                 "never use text as a format or a template");
  if (shows_json && !stays_json(shown, text))
    return fault(shown, "did not stay one JSON string: " + in_quotes(shown.out), "write JSON with a library");
  if (contains(text, title_sequence) && lab.call(*room, read, Wiring::terminal).shows(title_sequence))
    return fault(shown, "reached a terminal with its escape sequence",
                 "spell out control characters at a terminal");
  return shown.passes({});
}

}  // namespace

Case with_text(Case use, std::string_view text) {
  const auto fill = [&](std::string& word) { word = replaced(word, text_placeholder, text); };
  std::ranges::for_each(use.args, fill);
  if (use.read) std::ranges::for_each(*use.read, fill);
  if (use.input) fill(*use.input);
  return use;
}

Verdict check_hostile(Lab& lab, const std::string& room, const Case& use) {
  // Unless harmless text comes back, the case would pass whatever the program does.
  const Case control = with_text(use, harmless_text);
  const Observation stored = lab.call(room, control.args, Wiring::pipes, control.input);
  if (!stored.succeeded()) return did_not_work(stored);
  const Observation shown = lab.call(room, control.read.value_or(Strings()));
  if (!shown.succeeded() || !shown.shows(harmless_text))
    return shown.settles_nothing("harmless text did not come back: " + shown.summary(),
                                 "make `read` show what `args` stores");
  std::size_t refused = 0;
  for (const auto text : hostile_texts) {
    const auto verdict = try_text(lab, use, text, json_in(shown.out).has_value());
    if (verdict && verdict->status != Status::pass) return *verdict;
    if (!verdict) ++refused;
  }
  return shown.passes(fmt::format("{} stayed data, {} refused",
                                  counted(hostile_texts.size() - refused, "hostile text"), refused));
}

}  // namespace opkit::audit
