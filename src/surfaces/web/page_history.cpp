
#include "call/toolbox.hpp"
#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/store/records.hpp"
#include "features/jobs/answers.hpp"
#include "features/jobs/watch.hpp"
#include "surfaces/web/page_questions.hpp"

namespace opkit::web {
namespace {

constexpr std::size_t rows_per_page = 100;
constexpr std::size_t longest_in_detail = 32 * kib;

std::optional<std::uint64_t> offset_member(const Json& given, std::string_view key) {
  const Json& value = member(given, key);
  if (!value.is_number_integer() || value < 0) return std::nullopt;
  return value.get<std::uint64_t>();
}

// A record or a job, with its argv as one `command` of at most `longest` bytes.
Json with_command(Json row, std::size_t longest) {
  Strings words;
  for (const auto& word : member(row, "argv")) {
    if (word.is_string()) words.push_back(word.get<std::string>());
  }
  row.erase("argv");
  if (words.empty()) return row;
  const std::string command = shell_words(words);
  row["command"] = command.size() <= longest ? command : std::string(utf8_head(command, longest)) + "...";
  return row;
}

Json table_row(Json row) {
  constexpr std::size_t longest_in_row = 300;
  return with_command(std::move(row), longest_in_row);
}

}  // namespace

Result<Json> list_activity(const Question& question) {
  const RecordQuery query{.limit = rows_per_page,
                          .op = text_member(question.given, "op"),
                          .outcome = outcome_named(text_member(question.given, "outcome"))};
  return read_record_page(context_of(question.toolbox), query, offset_member(question.given, "before"))
      .map([](RecordPage page) {
        Json answer{{"records", Json::array()}};
        for (auto& record : page.records) answer["records"].push_back(table_row(std::move(record)));
        if (page.older) answer["older"] = *page.older;
        return answer;
      });
}

Result<Json> describe_record(const Question& question) {
  const std::string& id = text_member(question.given, "id");
  if (!is_id(id)) return fail(Outcome::invalid, in_quotes(id) + " is not an id");
  auto records = read_records(context_of(question.toolbox), {.limit = 1, .id = id});
  if (!records) return fail(records.error());
  if (records->empty()) return fail(Outcome::not_found, "no call in this workspace has the id " + id);
  return with_command(std::move(records->front()), longest_in_detail);
}

Result<Json> list_recent_jobs(const Question& question) {
  return list_jobs(context_of(question.toolbox), rows_per_page).map([](const std::vector<Job>& jobs) {
    Json answer{{"jobs", Json::array()}, {"more", jobs.size() == rows_per_page}};
    for (const Job& job : jobs) {
      answer["jobs"].push_back(table_row(job.summary()));
      answer["jobs"].back()["surface"] = text_member(job.asked, "surface");
    }
    return answer;
  });
}

Result<Json> describe_recent_job(const Question& question) {
  return read_job(context_of(question.toolbox), text_member(question.given, "id")).map([](const Job& job) {
    CallResult status = job_status(job);
    status.data = with_command(job.summary(), longest_in_detail);
    return status.to_json();
  });
}

Result<Json> await_call(const Question& question) {
  constexpr Duration patience{200};
  return await_jobs(context_of(question.toolbox), {text_member(question.given, "id")}, patience,
                    question.stop)
      .map([](const std::vector<Job>& jobs) { return call_progress(jobs.front()); });
}

Json call_progress(const Job& job) {
  Json answer = (job.state == JobState::ended ? job.own_result() : job_status(job)).to_json();
  if (!job.is_over()) answer["job"] = job.id;
  return answer;
}

}  // namespace opkit::web
