#include "features/jobs/answers.hpp"

#include <algorithm>
#include <array>

#include "call/capture.hpp"
#include "core/base/json.hpp"
#include "features/jobs/watch.hpp"

namespace opkit {
namespace {

using ByteSink = std::function<bool(Stream, std::string_view)>;

std::string state_in_words(const Job& job, const std::string& cause) {
  const std::string name = "job " + job.id;
  switch (job.state) {
    case JobState::queued: return name + " is queued";
    case JobState::running: return name + " is still running";
    case JobState::lost:
      return name +
             " is lost: " + (cause.empty() ? "its supervisor vanished before it could give a result" : cause);
    case JobState::ended: break;
  }
  return fmt::format("{} ended as {}{}{}", name, traits(job.own_outcome()).name, cause.empty() ? "" : ": ",
                     cause);
}

// Passes on what is saved of a job's streams, from where it last left off.
class LogReader {
 public:
  LogReader(const Context& context, std::string id) : context_(context), id_(std::move(id)) {}

  bool pass_on(const ByteSink& sink) {
    for (const auto stream : {Stream::out, Stream::err}) {
      std::uint64_t& offset = offsets_.at(static_cast<std::size_t>(stream));
      const auto saved = read_saved_output(context_, id_, stream, offset);
      if (!saved) continue;
      found = true;
      broken_off = broken_off || saved->broken_off;
      for (const auto& passage : saved->passages) {
        if (passage.bytes.empty()) continue;
        skipped += passage.offset - offset;
        offset = passage.offset + passage.bytes.size();
        if (!sink(stream, passage.bytes)) return false;
      }
    }
    return true;
  }

  void add_notes(CallResult& result) const {
    if (skipped > 0)
      result.notes.push_back(format_size(skipped) + " from the middle of the output were not kept");
    if (broken_off) result.notes.emplace_back("the end of the output was not saved, as the disk refused it");
  }

  bool found = false;
  bool broken_off = false;
  std::uint64_t skipped = 0;

 private:
  const Context& context_;
  std::string id_;
  std::array<std::uint64_t, 2> offsets_{};
};

// The end of a running job's output matters most, so it is shortened as a failure's would be.
void show_output_so_far(const Context& context, const Job& job, HintWording wording, CallResult& result) {
  const Json& budget = member(job.asked, "max_output");
  const Op op{.max_output = budget.is_number_unsigned() ? budget.get<std::size_t>() : default_max_output};
  const CallSettings options;
  Context unsaved = context;
  unsaved.keeps_records = false;
  Capture capture(unsaved, op, {}, options, job.id);
  LogReader reader(context, job.id);
  reader.pass_on([&](Stream stream, std::string_view bytes) {
    constexpr std::size_t piece = 128 * kib;
    for (std::size_t at = 0; at < bytes.size(); at += piece) capture.add(stream, bytes.substr(at, piece));
    return true;
  });
  CallResult shown{.outcome = Outcome::failed};
  capture.finish(shown);
  result.stdout_text = std::move(shown.stdout_text);
  result.stderr_text = std::move(shown.stderr_text);
  result.truncated = shown.truncated;
  if (result.truncated) add_hint(result, {.id = job.id}, wording);
  reader.add_notes(result);
}

}  // namespace

CallResult job_status(const Job& job) {
  const CallResult ended = job.own_result();
  return {.id = job.id,
          .op = text_member(job.asked, "op"),
          .outcome = job.outcome(),
          .exit_code = ended.exit_code,
          .signal = ended.signal,
          .duration = ended.duration,
          .data = job.summary(),
          .message = state_in_words(job, ended.message),
          .hint = ended.ok() ? "" : ended.hint,
          .notes = ended.notes};
}

CallResult jobs_status(const std::vector<Job>& jobs) {
  if (jobs.size() == 1) return job_status(jobs[0]);
  auto decisive = std::ranges::find_if(jobs, [](const Job& job) { return !traits(job.outcome()).ok; });
  if (decisive == jobs.end())
    decisive = std::ranges::find_if(jobs, [](const Job& job) { return !job.is_over(); });
  CallResult result = job_listing(jobs);
  result.outcome = decisive != jobs.end() ? decisive->outcome() : Outcome::ok;
  result.message = decisive != jobs.end() ? job_status(*decisive).message
                                          : fmt::format("all {} jobs ended well", jobs.size());
  return result;
}

CallResult job_stopped(const Job& job) {
  return {.id = job.id,
          .op = text_member(job.asked, "op"),
          .outcome = job.is_over() ? Outcome::ok : Outcome::running,
          .data = job.summary(),
          .message = state_in_words(job, "")};
}

CallResult job_result(const Context& context, const Job& job, const CallSettings& options) {
  const ByteSink& sink = options.on_output;
  if (job.state != JobState::ended) return job_status(job);
  CallResult result = job.own_result();
  word_stored_hint(result, options.wording);
  result.outcome = job.outcome();
  if (result.outcome != job.own_outcome()) {
    result.message = state_in_words(job, result.message);
    Json summary = job.summary();
    if (result.data) summary["data"] = std::move(*result.data);
    result.data = std::move(summary);
  }
  if (!sink) return result;
  LogReader reader(context, job.id);
  reader.pass_on(sink);
  reader.add_notes(result);
  if (!reader.found && result.stdout_bytes + result.stderr_bytes > 0) {
    const Json& data = member(member(job.ended, "result"), "data");
    sink(Stream::out,
         !data.is_null() && result.stdout_text.empty() ? dump_json(data) + '\n' : result.stdout_text);
    sink(Stream::err, result.stderr_text);
    result.notes.emplace_back("the job's whole output is no longer kept; this is what its result holds");
  }
  if (result.ok()) result.hint.clear();
  return result;
}

CallResult job_logs(const Context& context, Job job, const CallSettings& options, bool follow) {
  const ByteSink& sink = options.on_output;
  CallResult result{.id = job.id, .op = text_member(job.asked, "op")};
  if (sink) {
    LogReader reader(context, job.id);
    while (reader.pass_on(sink) && follow && !job.is_over()) {
      auto later = await_jobs(context, {job.id}, std::chrono::milliseconds(50));
      if (!later) return CallResult::from(later.error());
      job = std::move(later->front());
    }
    reader.add_notes(result);
  } else {
    show_output_so_far(context, job, options.wording, result);
    if (result.stdout_text.empty() && result.stderr_text.empty()) result.outcome = Outcome::empty;
    result.message = state_in_words(job, "");
  }
  const CallResult ended = job.own_result();
  if (ended.stdout_bytes + ended.stderr_bytes > 0 &&
      !exists(saved_output_path(context, job.id, Stream::out))) {
    return CallResult::from({Outcome::not_found,
                             fmt::format("the output of job {} is no longer kept", job.id),
                             "`opkit job result` still has its outcome and a shortened copy"});
  }
  result.data = job.summary();
  return result;
}

CallResult job_listing(const std::vector<Job>& jobs) {
  Json summaries = Json::array();
  for (const auto& job : jobs) summaries.push_back(job.summary());
  return {.outcome = jobs.empty() ? Outcome::empty : Outcome::ok,
          .data = Json{{"jobs", std::move(summaries)}},
          .message = jobs.empty() ? "this workspace has no jobs" : ""};
}

}  // namespace opkit
