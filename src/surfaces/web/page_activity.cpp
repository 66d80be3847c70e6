#include "surfaces/web/page_activity.hpp"

#include <algorithm>

#include "call/toolbox.hpp"
#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/store/records.hpp"
#include "core/store/running_calls.hpp"
#include "core/store/saved_preview.hpp"
#include "surfaces/web/approvals.hpp"

namespace opkit::web {
namespace {

std::optional<std::uint64_t> offset_member(const Json& given, std::string_view key) {
  const Json& value = member(given, key);
  if (!value.is_number_integer() || value < 0) return std::nullopt;
  return value.get<std::uint64_t>();
}

Json with_command(Json call, std::size_t longest) {
  Strings words;
  for (const auto& word : member(call, "argv")) {
    if (word.is_string()) words.push_back(word.get<std::string>());
  }
  call.erase("argv");
  if (words.empty()) return call;
  const bool is_line = text_member(call, "op") == "shell" && words.size() == 3 && words[1] == "-c";
  const std::string command = is_line ? words[2] : shell_words(words);
  call["command"] = command.size() <= longest ? command : std::string(utf8_head(command, longest)) + "...";
  return call;
}

RecordQuery activity_query(const Json& given) {
  constexpr std::size_t calls_per_page = 100;
  constexpr std::size_t longest_search = 200;
  return {.limit = calls_per_page,
          .outcome = outcome_named(text_member(given, "outcome")),
          .words = std::string(utf8_head(text_member(given, "text"), longest_search))};
}

// The server's clock says how long it has run, as the browser's may differ.
Json live_call(Json account) {
  const auto now = std::chrono::system_clock::now();
  const auto start = parse_time(text_member(account, "time")).value_or(now);
  account["duration_ms"] = std::chrono::duration_cast<Duration>(now - start).count();
  account["live"] = true;
  return account;
}

Json waiting_call(const Context& context, const std::string& id) {
  const auto approval = read_approval(context, id);
  if (!approval) return nullptr;
  const Json& plan = member(*approval, "plan");
  return {{"id", id},
          {"time", member(*approval, "time")},
          {"op", member(plan, "op")},
          {"outcome", "waiting"},
          {"surface", member(*approval, "surface")},
          {"argv", member(plan, "argv")}};
}

}  // namespace

Json table_row(Json call) {
  constexpr std::size_t longest_in_row = 300;
  const auto take_count = [&](const char* key) {
    const std::size_t count = member(call, key).size();
    call.erase(key);
    return count;
  };
  const std::size_t changed = take_count("changes") + offset_member(call, "changes_omitted").value_or(0);
  const std::size_t refused =
      take_count("refused_writes") + take_count("refused_reads") + take_count("refused_hosts");
  const std::size_t hidden = take_count("pipe_failures");
  call.update(Json{{"changed", changed}, {"refused", refused}, {"hidden_failures", hidden}});
  return with_command(std::move(call), longest_in_row);
}

Json detailed(Json call) { return with_command(std::move(call), 32 * kib); }

Result<Json> list_activity(const Question& question) {
  Json answer{{"records", Json::array()}};
  if (text_member(question.given, "outcome") == "waiting") return answer;
  return read_record_page(context_of(question.toolbox), activity_query(question.given),
                          offset_member(question.given, "before"))
      .map([&](RecordPage page) {
        for (auto& record : page.records) answer["records"].push_back(table_row(std::move(record)));
        if (page.older) answer["older"] = *page.older;
        return answer;
      });
}

Result<Json> list_running(const Question& question) {
  const Context& context = context_of(question.toolbox);
  const std::string& outcome = text_member(question.given, "outcome");
  const std::string words = activity_query(question.given).words;
  std::vector<Json> calls;
  const auto add = [&](Json call) {
    if (call.is_object() && (outcome.empty() || text_member(call, "outcome") == outcome) &&
        has_words(call, words))
      calls.push_back(table_row(live_call(std::move(call))));
  };
  for (const auto& id : waiting_approvals(context)) add(waiting_call(context, id));
  for (const auto& id : running_calls(context)) add(running_account(context, id));
  std::ranges::sort(calls, std::greater(), [](const Json& call) { return text_member(call, "time"); });
  return Json{{"calls", std::move(calls)}};
}

Result<Json> describe_record(const Question& question) {
  const Context& context = context_of(question.toolbox);
  const std::string& id = text_member(question.given, "id");
  if (!is_id(id)) return fail(Outcome::invalid, in_quotes(id) + " is not an id");
  // In this order, since a call is recorded before it stops counting as running.
  if (Json account = running_account(context, id); account.is_object()) {
    if (read_stored_job(context, id)) account["job"] = id;
    return detailed(live_call(std::move(account)));
  }
  auto records = read_records(context, {.limit = 1, .id = id});
  if (!records) return fail(records.error());
  if (records->empty()) return fail(Outcome::not_found, "no call in this workspace has the id " + id);
  Json& record = records->front();
  if (text_member(record, "mode") == "preview") record.update(saved_preview(context, id));
  return detailed(std::move(record));
}

}  // namespace opkit::web
