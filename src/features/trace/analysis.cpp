#include "features/trace/analysis.hpp"

#include <algorithm>
#include <utility>

#include "core/base/json.hpp"
#include "core/output/redact.hpp"

namespace opkit::trace {
namespace {

constexpr std::size_t most_tracked_commands = 4096;
constexpr std::size_t most_listed_commands = 30;
constexpr std::size_t most_tracked_findings = 256;  // Of each kind, as is the next.
constexpr std::size_t most_listed_findings = 10;
constexpr std::size_t most_remembered_calls = 100'000;

std::string command_name(const Call& call, const Stage* stage) {
  return stage != nullptr ? stage->name() : call.name;
}

std::string culprit_name(const Call& call, const Symptom& symptom) {
  constexpr std::size_t most_named = 4;
  Strings names;
  for (const Stage* stage : symptom.stages) {
    std::string name = command_name(call, stage);
    if (names.size() < most_named && std::ranges::count(names, name) == 0) names.push_back(std::move(name));
  }
  return join(names, " or ");
}

std::uint64_t failures_in(const Call& call) { return call.error && !call.declined ? 1 : 0; }

// The entries of a map, those with the highest count first.
template <class Entry>
auto most_first(const std::map<std::string, Entry>& entries, std::uint64_t Entry::* count) {
  std::vector<const std::pair<const std::string, Entry>*> order;
  order.reserve(entries.size());
  for (const auto& entry : entries) order.push_back(&entry);
  std::ranges::sort(order, [&](const auto* one, const auto* other) {
    return std::tie(other->second.*count, one->first) < std::tie(one->second.*count, other->first);
  });
  return order;
}

Json example_json(const std::string& file, const Call& call) {
  return {{"file", printable(file)},
          {"line", call.line},
          {"call", quotation(call.command.empty() ? call.name : call.command)},
          {"exit_code", call.exit_code ? Json(*call.exit_code) : Json()},
          {"output_bytes", call.output_bytes},
          {"output", quotation(call.text)}};
}

}  // namespace

void Analysis::Tally::add(const Tally& more) {
  calls += more.calls;
  failures += more.failures;
  repeats += more.repeats;
  output_bytes += more.output_bytes;
  largest_output = std::max(largest_output, more.largest_output);
}

Json Analysis::Tally::to_json(std::string_view command) const {
  return {{"command", quotation(command)}, {"calls", calls},
          {"failures", failures},          {"repeats", repeats},
          {"output_bytes", output_bytes},  {"largest_output", largest_output}};
}

Result<void> Analysis::add_file(const std::string& path) {
  const Listener listener{.on_call = [&](const Call& call) { add_call(call, path); },
                          .on_run = [&](const Run& run) { add_run(run); },
                          .on_stray_result = [&](const Call& call) { add_stray_result(call); },
                          .history = &history_};
  return read_transcript(path, listener).map([&](const FileSummary& summary) {
    ++files_;
    if (summary.format == Format::unknown) {
      unknown_files_.push_back(printable(path));
      return;
    }
    ++formats_[summary.format];
    broken_lines_ += summary.broken_lines;
  });
}

void Analysis::add_call(const Call& call, const std::string& file) {
  if (asked_in_run_.size() == most_remembered_calls) asked_in_run_.clear();
  const bool repeated = !asked_in_run_.insert(call.fingerprint).second;
  calls_in_run_ += call.identity;
  // One file may end before a call's result, which another then has.
  const auto before = history_.raise(call.identity, {1, call.answered ? 1U : 0U, 0});
  const bool known = before[0] > 0;
  if (known) ++recurring_;
  if (known && (before[1] > 0 || !call.answered)) return;
  if (known) --unanswered_;
  if (!call.answered) ++unanswered_;
  if (call.declined) ++declined_;
  const Tally one{known ? 0U : 1U, failures_in(call), repeated && !known ? 1U : 0U, call.output_bytes,
                  call.output_bytes};
  total_.add(one);

  const auto stages = parse_script(call.command);
  const std::string name = command_name(call, main_stage(stages));
  const bool tracked = commands_.size() < most_tracked_commands || commands_.contains(name);
  (tracked ? commands_[name] : other_commands_).add(one);
  for (const Symptom& symptom : diagnose(call, stages)) add_symptom(symptom, call, file);
}

void Analysis::add_stray_result(const Call& call) {
  if (history_.raise(call.identity, {1, 0, 0})[0] == 0)
    strays_.add({.calls = 1, .failures = failures_in(call)});
}

void Analysis::add_symptom(const Symptom& symptom, const Call& call, const std::string& file) {
  Findings& findings = findings_.at(static_cast<std::size_t>(symptom.kind));
  ++findings.count;
  const std::string name = culprit_name(call, symptom);
  if (findings.by_command.size() == most_tracked_findings && !findings.by_command.contains(name)) return;
  Finding& finding = findings.by_command[name];
  if (++finding.count > 1 && symptom.severity <= finding.severity) return;
  finding.severity = symptom.severity;
  finding.file = file;
  finding.example = {.line = call.line,
                     .name = call.name,
                     .command = std::string(utf8_head(call.command, 2 * kib)),
                     .exit_code = call.exit_code,
                     .text = symptom.evidence.empty() ? call.text : symptom.evidence,
                     .output_bytes = call.output_bytes};
  finding.hidden_by = symptom.hidden_by;
}

void Analysis::add_run(const Run& run) {
  asked_in_run_ = std::unordered_set<std::uint64_t>();
  tokens_ += run.tokens;
  const bool same_calls = history_.raise(identity_from({std::exchange(calls_in_run_, 0)}), {1, 0, 0})[0] > 0;
  if (same_calls && run.tokens.input == 0) return;
  ++runs_;
  if (run.scripted) ++scripted_runs_;
}

Json Analysis::commands_json() const {
  Json listed = Json::array();
  Tally others = other_commands_;
  for (const auto* entry : most_first(commands_, &Tally::calls)) {
    if (listed.size() < most_listed_commands) {
      listed.push_back(entry->second.to_json(entry->first));
    } else {
      others.add(entry->second);
    }
  }
  if (others.calls > 0) listed.push_back(others.to_json("(others)"));
  return listed;
}

Json Analysis::findings_json() const {
  Json listed = Json::array();
  for (std::size_t kind = 0; kind < kind_words.size(); ++kind) {
    auto order = most_first(findings_.at(kind).by_command, &Finding::count);
    order.resize(std::min(order.size(), most_listed_findings));
    for (const auto* entry : order) {
      const Finding& finding = entry->second;
      listed.push_back({{"kind", kind_words.at(kind).name},
                        {"command", quotation(entry->first)},
                        {"count", finding.count},
                        {"example", example_json(finding.file, finding.example)},
                        {"advice", kind_words.at(kind).advice}});
      if (!finding.hidden_by.empty()) listed.back()["example"]["hidden_by"] = quotation(finding.hidden_by);
    }
  }
  return listed;
}

Json Analysis::to_json() const {
  Json formats = Json::object();
  for (const auto& [format, files] : formats_) formats[std::string(format_name(format))] = files;
  if (!unknown_files_.empty()) formats[std::string(format_name(Format::unknown))] = unknown_files_.size();
  Json totals = Json::object();
  for (std::size_t kind = 0; kind < kind_words.size(); ++kind)
    totals[std::string(kind_words.at(kind).name)] = findings_.at(kind).count;
  return {{"mode", "trace"},
          {"files", files_},
          {"formats", std::move(formats)},
          {"unknown_files", unknown_files_},
          {"broken_lines", broken_lines_},
          {"runs", runs_},
          {"scripted_runs", scripted_runs_},
          {"calls", total_.calls},
          {"errors", total_.failures + strays_.failures},
          {"repeats", total_.repeats},
          {"declined", declined_},
          {"recurring_calls", recurring_},
          {"calls_without_result", unanswered_},
          {"results_without_call", strays_.calls},
          {"errors_without_call", strays_.failures},
          {"tokens",
           {{"input", tokens_.input},
            {"cached", tokens_.cached},
            {"output", tokens_.output},
            {"estimated", tokens_.estimated}}},
          {"commands", commands_json()},
          {"finding_counts", std::move(totals)},
          {"findings", findings_json()}};
}

}  // namespace opkit::trace
