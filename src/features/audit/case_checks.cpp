#include <algorithm>
#include <array>

#include "call/result.hpp"
#include "call/view/snapshot.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/op/names.hpp"
#include "features/audit/checks.hpp"

namespace opkit::audit {
namespace {

std::string replaced(std::string text, std::string_view part, std::string_view by) {
  for (std::size_t at = 0; !part.empty() && (at = text.find(part, at)) != std::string::npos; at += by.size())
    text.replace(at, part.size(), by);
  return text;
}

// One JSON value, or the values of JSON Lines; nothing where anything else is mixed in.
std::optional<Json> json_in(std::string_view output) {
  if (auto whole = parse_json(output)) return std::move(*whole);
  Json values = Json::array();
  for (const auto line : split(output, '\n')) {
    auto value = parse_json(line);
    // A bare number among the lines is more likely a stray count than a record.
    if (!value || !value->is_structured()) return std::nullopt;
    values.push_back(std::move(*value));
  }
  return values.empty() ? std::nullopt : std::optional<Json>(std::in_place, std::move(values));
}

// Untested, since a call of the case did not do its part.
Verdict did_not_work(const Observation& call) {
  return call.settles_nothing(fmt::format("{} gave {}", shell_words(call.argv), call.summary()),
                              "correct the case's calls, files or setup");
}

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

// What the fifth hostile text turns into in a shell, in a template and in printf.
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

// What changed in a room since `before`, in words; empty where nothing did.
Result<std::string> changes_since(const Result<Snapshot>& before, const std::string& room, const Case& use) {
  constexpr std::size_t most_named = 5;
  const auto after = before.and_then([&](const Snapshot&) { return pinned_tree(room); });
  if (!after) return fail(after.error());
  Strings named;
  for (const auto& change : compare_snapshots(*before, *after)) {
    const auto covers = [&](const std::string& ignored) {
      return is_within(change.path, normal_path(join_path(room, ignored)));
    };
    if (std::ranges::none_of(use.ignore, covers))
      named.push_back(fmt::format("{} {}", name_of(change.kind), in_quotes(relative_to(change.path, room))));
  }
  return list_some(named, most_named);
}

Verdict check_json(const Observation& call) {
  if (!call.exited() || (call.code != 0 && trim(call.out).empty())) return did_not_work(call);
  if (json_in(call.out)) return call.passes("stdout is JSON and nothing else");
  return call.fails("stdout is not JSON alone: " + in_quotes(call.out),
                    "print only JSON on stdout, and all else on stderr");
}

Verdict check_bounded(const Observation& call, const Case& use) {
  const std::size_t size = call.out.size() + call.err.size();
  const std::string seen = fmt::format("{}{}, with {} allowed", call.end == End::flooded ? "over " : "",
                                       counted(size, "byte"), use.max_bytes);
  if (size > use.max_bytes)
    return call.fails(seen, "limit the output by default, and say how to get the rest");
  return call.succeeded() ? call.passes(seen) : did_not_work(call);
}

// A call's output without the arguments that only it has. Echoing those does not make two messages differ.
std::string own_words(const Observation& call, const Observation& other) {
  std::string text = call.out + call.err;
  for (const auto& word : call.argv) {
    if (std::ranges::count(other.argv, word) == 0) text = replaced(text, word, "");
  }
  return std::string(trim(text));
}

Verdict check_absence(const Observation& absence, const Observation& failure) {
  if (!absence.exited()) return did_not_work(absence);
  if (!failure.exited()) return did_not_work(failure);
  if (failure.code == 0) return failure.fails("the failure ends with exit 0", "exit non-zero on a failure");
  if (absence.code == failure.code) {
    return absence.fails(
        fmt::format("this and {} both end with {}", shell_words(failure.argv), failure.ending()),
        "give absence an exit code of its own");
  }
  constexpr const char* fix = "say that nothing was found, or what failed";
  for (const auto* call : {&absence, &failure}) {
    if (trim(call->out + call->err).empty())
      return call->fails(call->ending() + ", and it says nothing", fix);
  }
  if (own_words(absence, failure) == own_words(failure, absence) ||
      absence.out + absence.err == failure.out + failure.err)
    return absence.fails("the failure has the same words: " + absence.summary(), fix);
  return absence.passes(fmt::format("{} against {}, in other words", absence.ending(), failure.ending()));
}

Verdict check_dry_run(Lab& lab, const std::string& room, const Case& use) {
  const auto before = pinned_tree(room);
  const Observation call = lab.call(room, use.args, Wiring::pipes, use.input);
  const auto changes = changes_since(before, room, use);
  if (!changes) return call.settles_nothing(changes.error().message, {});
  if (!changes->empty())
    return call.fails("it " + *changes, "in a dry run, say what would change and write nothing");
  return call.succeeded() ? call.passes("no file changed") : did_not_work(call);
}

Verdict check_idempotent(Lab& lab, const std::string& room, const Case& use) {
  constexpr const char* fix = "where the change is already made, succeed and leave it so";
  const Observation first = lab.call(room, use.args, Wiring::pipes, use.input);
  if (!first.succeeded()) return did_not_work(first);
  const Observation shown = use.read ? lab.call(room, *use.read) : Observation();
  if (use.read && !shown.succeeded()) return did_not_work(shown);
  const auto before = pinned_tree(room);
  const Observation second = lab.call(room, use.args, Wiring::pipes, use.input);
  if (second.end == End::busy) return did_not_work(second);
  if (!second.succeeded()) return second.fails("the second call gives " + second.summary(), fix);
  if (use.read) {
    const Observation again = lab.call(room, *use.read);
    if (again.succeeded() && again.out == shown.out)
      return second.passes("a second call changes nothing that is shown");
    return second.fails(fmt::format("after a second call, {} shows something else: {}",
                                    shell_words(again.argv), again.summary()),
                        fix);
  }
  const auto changes = changes_since(before, room, use);
  if (!changes) return second.settles_nothing(changes.error().message, {});
  return changes->empty() ? second.passes("a second call changes no file")
                          : second.fails("a second call " + *changes, fix);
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

}  // namespace

Case with_text(Case use, std::string_view text) {
  const auto fill = [&](std::string& word) { word = replaced(word, text_placeholder, text); };
  std::ranges::for_each(use.args, fill);
  if (use.read) std::ranges::for_each(*use.read, fill);
  if (use.input) fill(*use.input);
  return use;
}

tl::expected<std::string, Observation> prepare_room(Lab& lab, const Case& use) {
  std::string room = lab.new_room(use.files);
  for (const auto& args : use.setup) {
    if (auto call = lab.call(room, args); !call.succeeded()) return tl::unexpected(std::move(call));
  }
  return room;
}

Verdict check_case(Lab& lab, const Case& use) {
  const auto room = prepare_room(lab, use);
  if (!room) return did_not_work(room.error());
  if (use.check.empty()) return {.status = Status::pass};
  if (use.check == "hostile") return check_hostile(lab, *room, use);
  if (use.check == "dry_run") return check_dry_run(lab, *room, use);
  if (use.check == "idempotent") return check_idempotent(lab, *room, use);
  const Observation call = lab.call(*room, use.args, Wiring::pipes, use.input);
  if (use.check == "json") return check_json(call);
  if (use.check == "bounded") return check_bounded(call, use);
  return check_absence(call, lab.call(*room, use.failure.value_or(Strings()), Wiring::pipes, use.input));
}

}  // namespace opkit::audit
