#include <algorithm>

#include "call/toolbox.hpp"
#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/output/clean.hpp"
#include "core/store/records.hpp"
#include "core/store/saved_output.hpp"
#include "features/jobs/answers.hpp"
#include "features/recall/recall.hpp"
#include "surfaces/web/page_questions.hpp"

namespace opkit::web {
namespace {

constexpr std::size_t rows_per_page = 100;
constexpr std::size_t window_bytes = 32 * kib;

std::optional<std::uint64_t> offset_member(const Json& given, std::string_view key) {
  const Json& value = member(given, key);
  if (!value.is_number_integer() || value < 0) return std::nullopt;
  return value.get<std::uint64_t>();
}

Stream stream_member(const Json& given) {
  return text_member(given, "stream") == name_of(Stream::err) ? Stream::err : Stream::out;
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

struct Window {
  std::uint64_t offset = 0;
  std::string_view bytes;
};

// Both kinds of window break at a line's end, unless one line fills them.
Window first_window(const std::vector<SavedPassage>& passages) {
  const auto passage =
      std::ranges::find_if(passages, [](const SavedPassage& each) { return !each.bytes.empty(); });
  if (passage == passages.end()) return {passages.back().offset};
  auto bytes = utf8_head(passage->bytes, window_bytes);
  if (const auto end = bytes.rfind('\n');
      bytes.size() < passage->bytes.size() && end != std::string_view::npos)
    bytes = bytes.substr(0, end + 1);
  return {passage->offset, bytes};
}

Window last_window(const std::vector<SavedPassage>& passages, std::uint64_t to) {
  const bool in_end = passages.back().offset < to;
  const SavedPassage& passage = in_end ? passages.back() : passages.front();
  const auto before = passage.bytes.substr(0, to - std::min(to, passage.offset));
  auto bytes = utf8_tail(before, window_bytes);
  if (const auto end = bytes.find('\n'); bytes.size() < before.size() && end < bytes.size() - 1)
    bytes.remove_prefix(end + 1);
  return {passage.offset + before.size() - bytes.size(), bytes};
}

std::string window_text(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    text += clean_line(take_until(bytes, '\n')).text + '\n';
  }
  return text;
}

// A stream is at least as long as its file, less the header. Following one must not read all of it.
std::uint64_t offset_near_end(const Site& site, const std::string& id, Stream stream) {
  const auto status = is_id(id) ? status_of(saved_output_path(site, id, stream)) : std::nullopt;
  const std::uint64_t size = status ? status->st_size : 0;
  return size - std::min<std::uint64_t>(size, 2 * window_bytes);
}

}  // namespace

Result<Json> list_activity(const Question& question) {
  const RecordQuery query{.limit = rows_per_page,
                          .op = text_member(question.given, "op"),
                          .outcome = outcome_named(text_member(question.given, "outcome"))};
  return read_record_page(site_of(question.toolbox), query, offset_member(question.given, "before"))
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
  auto records = read_records(site_of(question.toolbox), {.limit = 1, .id = id});
  if (!records) return fail(records.error());
  if (records->empty()) return fail(Outcome::not_found, "no call in this workspace has the id " + id);
  return with_command(std::move(records->front()), window_bytes);
}

Result<Json> list_recent_jobs(const Question& question) {
  return list_jobs(site_of(question.toolbox), rows_per_page).map([](const std::vector<Job>& jobs) {
    Json answer{{"jobs", Json::array()}, {"more", jobs.size() == rows_per_page}};
    for (const Job& job : jobs) answer["jobs"].push_back(table_row(job.summary()));
    return answer;
  });
}

Result<Json> describe_recent_job(const Question& question) {
  return read_job(site_of(question.toolbox), text_member(question.given, "id")).map([](const Job& job) {
    CallResult status = job_status(job);
    status.data = with_command(job.summary(), window_bytes);
    return status.to_json();
  });
}

Result<Json> output_window(const Question& question) {
  const Site& site = site_of(question.toolbox);
  const std::string& id = text_member(question.given, "id");
  const Stream stream = stream_member(question.given);
  const auto from = offset_member(question.given, "from");
  const auto to = offset_member(question.given, "to");
  const auto saved =
      read_saved_output(site, id, stream, from.value_or(to ? 0 : offset_near_end(site, id, stream)));
  if (!saved) return fail(saved.error());
  const std::vector<SavedPassage>& passages = saved->passages;
  const std::uint64_t total = passages.back().offset + passages.back().bytes.size();
  const Window window = from ? first_window(passages) : last_window(passages, to.value_or(total));
  const bool binary = looks_binary(window.bytes);
  return Json{{"text", binary ? "" : window_text(window.bytes)},
              {"binary", binary},
              {"from", window.offset},
              {"to", window.offset + window.bytes.size()},
              {"total", total},
              {"middle_lost", passages.size() > 1},
              {"end_lost", saved->broken_off}};
}

Result<Json> search_output(const Question& question) {
  const auto lines = parse_range(text_member(question.given, "lines"));
  if (!lines) return fail(lines.error());
  return recall_output(site_of(question.toolbox), {.id = text_member(question.given, "id"),
                                                   .stream = stream_member(question.given),
                                                   .lines = *lines,
                                                   .grep = text_member(question.given, "grep"),
                                                   .max_output = window_bytes,
                                                   .stop = question.stop})
      .to_json();
}

}  // namespace opkit::web
