#include "call/placement.hpp"

#include "core/base/columns.hpp"
#include "sandbox/keeper/protocol.hpp"

namespace opkit {
namespace {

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
      fmt::format("ended what the command left running: {}; `opkit job start -- CMD` keeps a process running",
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
  placement->is_on_host_network_ = isolation.network == Network::host;
  if (shared && !context.state.empty() && context.keeps_records) {
    placement->lasting_ = keeper::lasting_folder(context);
    auto link = keeper::Link::open(context, isolation.most, starting);
    if (!link && (starting == keeper::Starting::never || link.error().outcome == Outcome::bad_config))
      return fail(link.error());
    if (link) placement->keeper_.emplace(std::move(*link));
    if (!link) placement->apart_because_ = link.error().message;
  }
  placement->child_ =
      std::make_unique<Child>(isolation, placement->keeper_ ? placement->keeper_->take_joining() : Joining());
  return placement;
}

ConfinementOptions Placement::confinement_options(const Context& context, bool in_server) {
  const auto watcher = [this, &context, in_server](const ScannedTree& tree, const SecretFiles& secret_files) {
    if (in_server) return watched_answers(context, tree, secret_files);
    const bool may_be_watched = keeper_ && tree.depth == ScannedTree().depth;
    return may_be_watched ? keeper_->watched_answers(tree, secret_files) : std::nullopt;
  };
  return {watcher, child_->is_brokered(), lasting_};
}

Result<void> Placement::start(const Launch& launch, const std::string& call_id) {
  return child_->start(launch).map([&] {
    is_among_others_ = keeper_ && !launch.policy.lasting.empty();
    if (!is_among_others_) return;
    keeper_->note_start(call_id, *child_);
    if (child_->level() == SandboxLevel::full && !child_->has_joined())
      apart_because_ = "its keeper was started in another sandbox; `opkit sandbox stop` ends that one";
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
  if (!apart_because_.empty() && !launch.policy.lasting.empty()) {
    result.notes.push_back(
        "this call had the shared sandbox's folders, but not its loopback and processes: " + apart_because_);
  }
  if (is_among_others_ && is_on_host_network_ && result.outcome == Outcome::failed)
    name_unreached_servers(result);
  if (run.ending.leftovers > 0) report_leftovers(run.ending, Redactor(context, secrets), result);
}

}  // namespace opkit
