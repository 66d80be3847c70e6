#include "features/jobs/artifact.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "call/capture.hpp"
#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/store/secrets.hpp"
#include "features/jobs/answers.hpp"
#include "sandbox/os/descriptors.hpp"
#include "sandbox/policy/confinement.hpp"

namespace opkit {
namespace {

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

// By change time, which no program can set back.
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

// One that this caller lacks could not be masked, and so bars the file.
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
  capture.offer_the_rest(result);
  result.data = job.summary();
  (*result.data)["path"] = path;
  (*result.data)["bytes"] = result.stdout_bytes;
  return result;
}

}  // namespace opkit
