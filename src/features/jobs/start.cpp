#include "features/jobs/start.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "call/record.hpp"
#include "call/toolbox.hpp"
#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/op/definition.hpp"
#include "core/op/names.hpp"
#include "features/jobs/owner.hpp"
#include "features/jobs/slurm.hpp"
#include "features/jobs/supervise.hpp"
#include "sandbox/os/ancestors.hpp"
#include "sandbox/os/this_program.hpp"
#include "sandbox/policy/environment_notes.hpp"

namespace opkit {
namespace {

constexpr std::size_t longest_key = 200;

struct Started {
  std::string id;
  bool existing = false;
  Strings notes;
};

// Held from the look-up until the job exists, so that racing starts take turns.
class KeyLock {
 public:
  static Result<KeyLock> take(const Context& context, const std::string& key) {
    if (key.empty() || key.size() > longest_key || !is_utf8(key))
      return fail(Outcome::invalid, fmt::format("a key is 1 to {} bytes of text", longest_key));
    if (auto made = require_state(context).and_then([&] { return make_folders(jobs_folder(context)); });
        !made)
      return fail(made.error());
    KeyLock lock;
    // The sweep may remove an old key while this waits for its lock.
    for (FileStatus status{}; status.st_nlink == 0;) {
      lock.file_ = Fd::open(fmt::format("{}/key-{}", jobs_folder(context), digest(key)), O_RDWR | O_CREAT);
      if (!lock.file_ || flock(lock.file_.get(), LOCK_EX) != 0 || fstat(lock.file_.get(), &status) != 0)
        return fail(Outcome::unavailable, "cannot lock the key: " + error_text(errno));
    }
    return lock;
  }

  [[nodiscard]] std::string job_id() const { return read_all(file_.get(), kib, "the key").value_or(""); }

  [[nodiscard]] Result<void> assign(const std::string& id) const {
    if (pwrite(file_.get(), id.data(), id.size(), 0) == std::ssize(id)) return {};
    return fail(Outcome::unavailable, "cannot store the key: " + error_text(errno));
  }

 private:
  Fd file_;
};

// Codex and Claude Code make a sandbox for each command, whose processes all end with its first one.
std::optional<std::string> short_lived_sandbox() {
  const std::string first = first_process_name();
  return is_one_of(first, {"codex-linux-sandbox", "bwrap", "apply-seccomp"}) ? std::optional(first)
                                                                             : std::nullopt;
}

// The order goes through memory, as its arguments may hold what no file or command line should.
Result<void> hand_over(const Context& context, const JobOwner& owner, const JobOrder& order) {
  return run_this_program(context.start, {"job", "supervise", owner.id(), "--workspace", context.workspace},
                          dump_json(order_json(order)), {owner.lock_fd(), owner.events_fd()});
}

Result<Started> launch_job(const Context& context, const JobStart& start, const AuthorisedCall& authorised,
                           const std::stop_token& stop) {
  const std::string id = random_id();
  Json asked = describe_job(context, authorised);
  asked["plan_digest"] = start.order.plan_digest;
  if (start.order.idle_timeout) asked["idle_timeout_ms"] = start.order.idle_timeout->count();
  if (start.slurm) {
    if (auto fit = check_for_slurm(context, authorised); !fit) return fail(fit.error());
    asked.update(
        Json{{"on", "slurm"}, {"sbatch", sbatch_options(*start.slurm)}, {"surface", start.order.surface}});
    for (const auto& [name, value] : sbatch_variables(context).passed)
      asked["sbatch_variables"][name] = value;
  } else if (const auto sandbox = short_lived_sandbox()) {
    asked["ends_with"] = *sandbox;
  }
  std::optional<KeyLock> key;
  if (start.key) {
    auto taken = KeyLock::take(context, *start.key);
    if (!taken) return fail(taken.error());
    const std::string earlier_id = key.emplace(std::move(*taken)).job_id();
    const auto earlier =
        earlier_id.empty() ? fail(Outcome::not_found, "") : read_stored_job(context, earlier_id);
    const auto same = [&](std::string_view field) {
      return member(earlier->asked, field) == member(asked, field);
    };
    if (earlier && same("plan_digest") && same("sbatch") && same("sbatch_variables") &&
        same("idle_timeout_ms"))
      return Started{earlier_id, true};
    if (earlier) {
      return fail(Outcome::invalid,
                  fmt::format("the key {} belongs to job {}, which has other arguments or another definition",
                              in_quotes(*start.key), earlier_id),
                  "use another key");
    }
    if (earlier.error().outcome != Outcome::not_found) return fail(earlier.error());
    if (auto assigned = key->assign(id); !assigned) return fail(assigned.error());
    asked["key"] = Redactor(context, authorised.secrets).known().mask(*start.key);
  }
  if (start.slurm) {
    return submit_to_slurm(context, id, std::move(asked), start.order, authorised.plan.op->grants,
                           *start.slurm)
        .map([&](Strings notes) { return Started{id, false, std::move(notes)}; });
  }
  auto owner = JobOwner::create(context, id, asked);
  if (!owner) return fail(owner.error());
  // A fork would keep the key locked.
  const auto handed = start.may_fork && !key
                          ? fork_supervisor(context, std::move(*owner), start.order, authorised, stop)
                          : hand_over(context, *owner, start.order);
  if (!handed) {
    remove_tree(job_file(context, id, ""));
    return fail(handed.error());
  }
  return Started{id};
}

// Slurm writes a job's environment to disk, so it is given only the built one.
Strings notes_on_variables_left_behind(const Context& context, const Plan& plan) {
  if (!plan.inherits_environment) return {};
  const Variables sent = build_environment(context, plan.op->grants);
  Strings notes;
  for (const auto& [name, value] : context.environment) {
    if (sent.contains(name) || asks_for_variable(plan.op->grants, name) ||
        is_one_of(name, {"HOME", "PWD", "TMPDIR", "_"}) || !mentions_variable(plan.argv, name))
      continue;
    notes.push_back(fmt::format("your {0} does not go to Slurm; pass it with {1} {0}", printable(name),
                                looks_like_credential(name) ? "--secret" : "--pass-env"));
  }
  return notes;
}

Strings notes_on_request(const Context& context, const SlurmRequest& request, const Grants& grants) {
  const auto [passed, withheld] = sbatch_variables(context);
  Strings notes;
  for (const auto& name : withheld)
    notes.push_back(fmt::format("your {} does not go to sbatch", printable(name)));
  const bool wants_gpu = request.gpus || std::ranges::any_of(passed, [](const auto& variable) {
                           return variable.first.starts_with("SBATCH_GPUS") ||
                                  (variable.first == "SBATCH_GRES" && contains(variable.second, "gpu"));
                         });
  if (wants_gpu &&
      std::ranges::none_of(grants.write, [](const auto& path) { return path.starts_with("/dev/"); }))
    notes.emplace_back(
        "a confined command sees no GPU unless --write, or the op's `write`, names its files in /dev");
  return notes;
}

std::string sbatch_line(const Context& context, const SlurmRequest& request) {
  std::string line;
  for (const auto& [name, value] : sbatch_variables(context).passed)
    line += fmt::format("{}={} ", name, shell_words({value}));
  return printable(trim(line + "sbatch " + shell_words(sbatch_options(request))));
}

}  // namespace

CallResult start_job(const Toolbox& toolbox, JobStart start, const CallSettings& options) {
  if (const auto slots = max_running_jobs(context_of(toolbox)); !slots)
    return refuse_call(toolbox, start.order.command ? "exec" : start.order.op, slots.error(), options);
  if (start.slurm) start.order.default_timeout = start.slurm->time;
  auto authorised = authorise_order(toolbox, start.order, options);
  if (!authorised && start.slurm && authorised.error().plan) {
    authorised.error().notes.push_back("it would go to Slurm: " +
                                       sbatch_line(context_of(toolbox), *start.slurm));
  }
  if (!authorised) return std::move(authorised.error());
  const std::string& op = authorised->plan.op->name;
  start.order.surface = options.surface;
  start.order.plan_digest = plan_digest(context_of(toolbox), authorised->plan);
  const auto started = launch_job(context_of(toolbox), start, *authorised, options.stop);
  if (!started) return refuse_call(toolbox, op, started.error(), options);
  CallResult result{
      .id = started->id, .op = op, .data = Json{{"id", started->id}, {"existing", started->existing}}};
  if (const auto sandbox = short_lived_sandbox(); sandbox && !start.slurm && !started->existing) {
    result.notes.push_back(fmt::format(
        "this shell is in a sandbox ({}), and the job is lost when that ends, which may be with this "
        "command; run `opkit job wait {}` in the same command, or start the job outside the sandbox or "
        "through MCP",
        *sandbox, started->id));
  }
  if (!start.slurm) return result;
  for (const Strings& notes :
       {notes_on_variables_left_behind(context_of(toolbox), authorised->plan),
        notes_on_request(context_of(toolbox), *start.slurm, authorised->plan.op->grants), started->notes})
    result.notes.insert(result.notes.end(), notes.begin(), notes.end());
  return result;
}

}  // namespace opkit
