#include "call/placement.hpp"

#include <unistd.h>

#include "core/base/columns.hpp"
#include "sandbox/keeper/protocol.hpp"

namespace opkit {
namespace {

constexpr const char* only_folders =
    "this call had the shared sandbox's folders, but not its loopback and processes: ";

void report_leftovers(const ChildEnding& ending, const Redactor& redactor, CallResult& result) {
  constexpr std::size_t longest_line = 80;
  Strings lines;
  for (const auto& argv : ending.named_leftovers) {
    const std::string line = in_words(redactor.argv(argv));
    lines.push_back(printable(utf8_head(line, longest_line)) + (line.size() > longest_line ? "..." : ""));
  }
  result.details["ended_processes"] = lines;
  if (ending.leftovers > lines.size())
    lines.push_back(fmt::format("{} more", ending.leftovers - lines.size()));
  result.notes.push_back(
      fmt::format("ended what the command left running: {}; `opkit job start -- CMD` keeps a process "
                  "running, and so does `opkit shell -c 'CMD &'`",
                  join(lines, ", ")));
}

}  // namespace

// A limit on the temporary folder needs one that is the call's own.
bool is_shared(const Op& op) {
  return op.grants.shared && op.grants.sandbox && op.grants.secrets.empty() && !op.check && !op.limits.temp;
}

Result<std::unique_ptr<Placement>> Placement::make(const Context& context, const Isolation& isolation,
                                                   bool shared, keeper::Starting starting) {
  auto placement = std::make_unique<Placement>();
  placement->most_ = isolation.most;
  placement->is_on_host_network_ = isolation.network == Network::host;
  if (auto joined = shared ? placement->join_shared(context, starting) : Result<void>(); !joined)
    return fail(joined.error());
  placement->child_ =
      std::make_unique<Child>(isolation, placement->keeper_ ? placement->keeper_->take_joining() : Joining());
  return placement;
}

// Before the call is authorised, nothing is made or started, and whatever is missing is an error.
Result<void> Placement::join_shared(const Context& context, keeper::Starting starting) {
  const bool is_early = starting == keeper::Starting::never;
  const std::string folder = keeper::lasting_folder(context);
  if (context.state.empty() || !context.keeps_records || (!is_early && !make_folders(folder)) ||
      access(folder.c_str(), W_OK) != 0) {
    difference_ = "this call got a fresh sandbox, as opkit cannot write a state folder for the shared one";
    return is_early ? fail(Outcome::unavailable, difference_) : Result<void>();
  }
  lasting_ = folder;
  auto link = keeper::Link::open(context, most_, starting);
  if (!link && (is_early || link.error().outcome == Outcome::bad_config)) return fail(link.error());
  if (link) keeper_.emplace(std::move(*link));
  if (!link) difference_ = only_folders + link.error().message;
  return {};
}

// A fresh call starts no keeper, but uses the watch of one that runs.
std::optional<Strings> Placement::ask_keeper(const Context& context, const ScannedTree& tree,
                                             const SecretFiles& secret_files) {
  if (keeper_) return keeper_->watched_answers(tree, secret_files);
  if (!context.keeps_records || context.state.empty() || tree.root != context.workspace) return std::nullopt;
  auto link = keeper::Link::open(context, most_, keeper::Starting::never);
  return link ? link->watched_answers(tree, secret_files) : std::nullopt;
}

ConfinementOptions Placement::confinement_options(const Context& context, bool in_server) {
  const auto watcher = [this, &context, in_server](const ScannedTree& tree, const SecretFiles& secret_files) {
    if (in_server) return watched_answers(context, tree, secret_files);
    return tree.depth == ScannedTree().depth ? ask_keeper(context, tree, secret_files) : std::nullopt;
  };
  return {watcher, child_->is_brokered(), lasting_, keeper_ ? keeper_->loopback() : ""};
}

Result<void> Placement::start(const Launch& launch, const std::string& call_id) {
  return child_->start(launch).map([&] {
    is_among_others_ = keeper_ && !launch.policy.lasting.empty();
    if (!is_among_others_) return;
    keeper_->note_start(call_id, *child_);
    if (child_->level() == SandboxLevel::full && !child_->has_joined())
      difference_ = only_folders + std::string("its keeper cannot be joined; `opkit sandbox stop` ends it");
  });
}

void Placement::tick() {
  if (!is_among_others_ || was_stopped_ || !keeper_->is_over()) return;
  was_stopped_ = true;
  child_->terminate();
}

void Placement::end(const Run& run) {
  if (!is_among_others_) return;
  const bool has_exited = run.ending.exit_code.has_value();
  was_stopped_ = was_stopped_ || (!has_exited && keeper_->is_over());
  keeper_->note_end(has_exited);
}

void Placement::name_unreached_servers(CallResult& result) {
  const auto calls = keeper_->running_calls();
  if (!calls) return;
  Strings ports;
  for (const auto& [id, membership] : *calls) {
    for (const auto& process : processes_of(membership)) {
      for (const auto port : process.ports) {
        if (!process.is_on_host_network) ports.push_back(std::to_string(port));
      }
    }
  }
  if (ports.empty()) return;
  result.notes.push_back(
      fmt::format("with the whole network, loopback is this machine's, so the sandbox's servers on port {} "
                  "cannot be reached; a host list reaches both",
                  join(ports, ", ")));
}

void Placement::report(const Context& context, const Launch& launch, const Run& run, const Secrets& secrets,
                       CallResult& result) {
  if (was_stopped_) {
    result.outcome = Outcome::cancelled;
    result.message = launch.argv[0] + " was ended, because the shared sandbox was stopped";
  }
  if (!difference_.empty() && launch.policy.lasting == lasting_) result.notes.push_back(difference_);
  if (is_among_others_ && is_on_host_network_ && result.outcome == Outcome::failed)
    name_unreached_servers(result);
  if (run.ending.leftovers > 0) report_leftovers(run.ending, Redactor(context, secrets), result);
}

}  // namespace opkit
