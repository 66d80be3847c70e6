#include "features/jobs/answers.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "call/capture.hpp"
#include "call/fitting.hpp"
#include "call/saved_bytes.hpp"
#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/store/secrets.hpp"
#include "features/jobs/slurm.hpp"
#include "sandbox/os/descriptors.hpp"
#include "sandbox/policy/confinement.hpp"

namespace opkit {
namespace {

using ByteSink = std::function<bool(Stream, std::string_view)>;

std::string state_in_words(const Job& job, const std::string& cause) {
  const std::string name = "job " + job.id;
  switch (job.state) {
    case JobState::queued:
      return name + " is queued" + (job.queue_reason.empty() ? "" : "; Slurm's reason: " + job.queue_reason);
    case JobState::running: return name + " is still running";
    case JobState::lost:
      if (job.asked.contains("ends_with") && cause.empty())
        return fmt::format("{} is lost: it ended with the sandbox that it was started in ({})", name,
                           text_member(job.asked, "ends_with"));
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

std::size_t output_budget_of(const Job& job) {
  const Json& budget = member(job.asked, "max_output");
  return budget.is_number_unsigned() ? budget.get<std::size_t>() : default_max_output;
}

// Puts the job's saved output into `result`, shortened as for that outcome.
void show_saved_output(const Context& context, const Job& job, Outcome outcome, std::size_t budget,
                       HintWording wording, CallResult& result) {
  auto shown = shorten_saved_output(context, job.id, outcome, budget);
  if (!shown) return;
  result.stdout_text = std::move(shown->stdout_text);
  result.stderr_text = std::move(shown->stderr_text);
  if (shown->truncated && !std::exchange(result.truncated, true)) add_hint(result, {.id = job.id}, wording);
  for (auto& note : shown->notes) {
    if (std::ranges::count(result.notes, note) == 0) result.notes.push_back(std::move(note));
  }
}

tl::unexpected<Error> no_artifact(const Job& job, const std::string& name, std::string_view why = {}) {
  return fail(Outcome::absent, fmt::format("job {} ended as {} and left no {}{}", job.id,
                                           traits(job.own_outcome()).name, name, why));
}

Result<std::string> permitted_path(const Context& context, const std::string& path) {
  const auto real = path.empty() || path.find('\0') != std::string::npos
                        ? std::nullopt
                        : resolve_path(join_path(context.start, path));
  if (!real || !is_within(*real, context.workspace))
    return fail(Outcome::denied, in_quotes(path) + " leads out of the workspace");
  const auto resolved_grants = resolve_grants(context, {});
  if (!resolved_grants) return fail(resolved_grants.error());
  const auto usual = confine(context, *resolved_grants, {}, "");
  if (!usual) return fail(usual.error());
  if (usual->policy.access_to(*real) == Access::hidden) {
    return fail(Outcome::denied, in_quotes(path) + " is hidden from commands, and so from their callers");
  }
  return *real;
}

// Whether the file was written while the job ran, by its change time, which no program can set back.
Result<void> check_made_by(const Job& job, const FileStatus& status, const std::string& name) {
  const auto boundary = [](const Json& mark) {
    const Json& time = member(mark, "file_time");
    return time.is_number_integer() ? time.get<std::int64_t>() : 0;
  };
  constexpr std::int64_t second = 1'000'000'000;
  const std::int64_t changed = change_time(status);
  const std::int64_t latest =
      changed % second == 0 ? changed + second - 1 : changed;  // On a file system that counts seconds.
  if (member(job.asked, "writes") == false) return no_artifact(job, name, "; its op only reads");
  if (!job.started.is_object()) {
    return fail(Outcome::unavailable,
                fmt::format("the start time of job {} is gone, so {} may be older", job.id, name),
                "start the job again");
  }
  if (latest <= boundary(job.started))
    return no_artifact(job, name, "; the one there is from before it started");
  if (changed > boundary(job.ended))
    return fail(Outcome::stale, fmt::format("{} has changed since job {} ended", name, job.id),
                "start the job again");
  return {};
}

Result<Fd> open_artifact(const Context& context, const Job& job, const std::string& path) {
  const auto real = permitted_path(context, path);
  if (!real) return fail(real.error());
  const std::string name = in_quotes(spell_path(context, *real));
  const auto foreign = [&] {
    return fail(Outcome::denied, name + " belongs to another user, or may not be read");
  };
  const auto kind = link_status_of(*real);
  if (!kind) return errno == EACCES ? foreign() : no_artifact(job, name);
  if (!S_ISREG(kind->st_mode))
    return fail(Outcome::invalid, name + " is not a regular file", "name one file");
  Fd file = Fd::open(*real, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  FileStatus status{};
  if (!file || fstat(file.get(), &status) != 0 || status.st_uid != geteuid()) return foreign();
  // Another command may have swapped a folder for a link since the path was checked.
  if (path_of_descriptor(file.get()) != *real)
    return fail(Outcome::denied, name + " moved while it was being opened");
  if (auto made = check_made_by(job, status, name); !made) return fail(made.error());
  return file;
}

// The file is refused if the caller lacks one of the job's secrets, as that secret could not be masked.
Result<Secrets> secrets_of(const Context& context, const Job& job) {
  Strings names;
  for (const auto& name : member(job.asked, "secrets")) {
    if (name.is_string()) names.push_back(name.get<std::string>());
  }
  return find_secrets(context, names).map_error([](Error error) {
    error.message = "the job's secrets cannot be masked in its file: " + error.message;
    return error;
  });
}

}  // namespace

std::optional<CallResult> shorten_saved_output(const Context& context, const std::string& id, Outcome outcome,
                                               std::size_t budget) {
  const Op op{.max_output = budget};
  const CallSettings options;
  Context unsaved = context;
  unsaved.keeps_records = false;
  Capture capture(unsaved, op, {}, options, id);
  LogReader reader(context, id);
  reader.pass_on([&](Stream stream, std::string_view bytes) {
    constexpr std::size_t piece = 128 * kib;
    for (std::size_t at = 0; at < bytes.size(); at += piece) capture.add(stream, bytes.substr(at, piece));
    return true;
  });
  if (!reader.found) return std::nullopt;
  CallResult shown{.outcome = outcome};
  capture.finish(shown);
  reader.add_notes(shown);
  return shown;
}

CallResult job_status(const Job& job) {
  const CallResult ended = job.own_result();
  const std::string hint = ended.ok() ? std::string() : ended.hint;
  return {.id = job.id,
          .op = text_member(job.asked, "op"),
          .outcome = job.outcome(),
          .exit_code = ended.exit_code,
          .signal = ended.signal,
          .duration = ended.duration,
          .data = job.summary(),
          .message = state_in_words(job, ended.message),
          .hint = job.state == JobState::queued ? slurm_remedy(job.queue_reason) : hint,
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
  if (!sink) {
    restore_image(context, result);
    // Parsed output has no escapes that its budget did not count.
    if (job.own_result().data || result.image || result.details.contains("partial_data")) return result;
    fit_to_host(options, result, output_budget_of(job), [&](std::size_t budget) {
      show_saved_output(context, job, job.own_outcome(), budget, options.wording, result);
    });
    return result;
  }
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
    // The end of a running job's output matters most, so it is shortened as a failure's would be.
    const auto show = [&](std::size_t budget) {
      show_saved_output(context, job, Outcome::failed, budget, options.wording, result);
    };
    result.message = state_in_words(job, "");
    result.data = job.summary();
    show(output_budget_of(job));
    fit_to_host(options, result, output_budget_of(job), show);
    if (result.stdout_text.empty() && result.stderr_text.empty()) result.outcome = Outcome::empty;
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

CallResult job_artifact(const Context& context, const Job& job, const std::string& path,
                        const CallSettings& options) {
  CallResult result = job_status(job);
  if (!job.is_over() || !result.ok()) return result;
  const auto file = open_artifact(context, job, path);
  const auto secrets = file.and_then([&](const Fd& /*opened*/) { return secrets_of(context, job); });
  if (!secrets) {
    result.outcome = secrets.error().outcome;
    result.message = secrets.error().message;
    result.hint = secrets.error().hint;
    return result;
  }
  result.outcome = Outcome::ok;
  result.message.clear();
  const Op op;
  const std::string reading_id = random_id();
  Capture capture(context, op, *secrets, options, reading_id);
  std::string buffer(128 * kib, '\0');
  ssize_t count = 0;
  while ((count = read(file->get(), buffer.data(), buffer.size())) > 0 &&
         capture.add(Stream::out, {buffer.data(), static_cast<std::size_t>(count)})) {
  }
  if (count < 0)
    return CallResult::from(
        {Outcome::unavailable, fmt::format("cannot read {}: {}", in_quotes(path), error_text(errno))});
  result.data.reset();
  capture.finish(result);
  result.data = job.summary();
  (*result.data)["path"] = path;
  (*result.data)["bytes"] = result.stdout_bytes;
  capture.offer_the_rest(result);
  return result;
}

}  // namespace opkit
