#include <algorithm>
#include <atomic>

#include "call/capture.hpp"
#include "call/connections.hpp"
#include "call/execute.hpp"
#include "call/observer.hpp"
#include "call/output_conditions.hpp"
#include "call/record.hpp"
#include "call/refusals.hpp"
#include "call/verdict.hpp"
#include "call/view/preview.hpp"
#include "call/writes.hpp"
#include "core/store/holdings.hpp"
#include "sandbox/policy/callers_paths.hpp"
#include "sandbox/policy/confinement.hpp"
#include "sandbox/policy/credential_hint.hpp"
#include "sandbox/policy/door.hpp"
#include "sandbox/policy/environment.hpp"
#include "sandbox/policy/environment_notes.hpp"
#include "sandbox/policy/git_signing.hpp"
#include "sandbox/policy/hints.hpp"
#include "sandbox/policy/named_descriptors.hpp"
#include "sandbox/policy/tool_stores.hpp"
#include "sandbox/policy/trust_watch.hpp"

namespace opkit {
namespace {

// A process tree has one seccomp listener, and WSL2 with mirrored networking keeps it. Only trying tells.
std::atomic<bool> listener_is_taken = false;

// One program's way from a cleared plan to its result, and the owner of all that it needs meanwhile.
class Execution {
 public:
  Execution(const Context& context, const AuthorisedCall& authorised, const CallSettings& options)
      : context_(context),
        authorised_(authorised),
        plan_(authorised.plan),
        op_(*plan_.op),
        secrets_(authorised.secrets),
        options_(options) {}

  Result<CallResult> run(Placement& placement, Recorder& recorder) {
    const std::string& id = recorder.id();
    Child& child = placement.child();
    describe_launch(child.is_brokered());
    if (launch_.program.empty()) return program_missing(plan_);
    auto conditions = OutputConditions::of(op_);
    if (!conditions) return fail(conditions.error());
    if (auto prepared = connections_.prepare(child.is_brokered()); !prepared) return fail(prepared.error());
    if (options_.observer != nullptr) options_.observer->starting(authorised_, id);
    const auto started = trust_watch_.begin(authorised_.trust.files(), context_.workspace)
                             .and_then([&] { return confine_launch(placement); })
                             .and_then([&] {
                               if (options_.observer != nullptr)
                                 options_.observer->launching(launch_.argv, launch_.environment);
                               return placement.start(launch_, id);
                             });
    if (!started) return fail(started.error());
    if (options_.prepare_next) options_.prepare_next(child.next_like_it(launch_));
    connections_.begin(context_, placement, launch_.policy);
    if (options_.explain) writes_.watch_lookups();
    writes_.keep_door(options_.door);
    if (options_.on_terminal) options_.on_terminal(child.output(Stream::out).get());
    writes_.begin(child, launch_.policy, id, options_.mode == CallMode::run, connections_.gateway());

    Capture capture(context_, op_, secrets_, options_, id);
    const auto sink = [&](Stream stream, std::string_view bytes) {
      if (stream == Stream::err || launch_.joins_streams) complaints_.add(bytes);
      conditions->add(stream, bytes);
      return capture.add(stream, bytes);
    };
    std::optional<std::string> changed_file;
    const auto tick = [&] {
      if (options_.observer != nullptr) options_.observer->running(capture);
      if (recorder.note_running(plan_, secrets_)) capture.keep_saved();
      if (!changed_file) changed_file = trust_watch_.changed_file();
      placement.tick();
      if (!writes_.tick() || changed_file) child.kill();
    };
    const auto start_broker = [&] {
      writes_.start_broker();
      return writes_.first_write_fd();
    };
    const auto was_served = [&] { return writes_.broker_has_served(); };
    const Run run = follow(child, launch_, sink, options_.stop,
                           {tick, writes_.first_write_fd(), start_broker, options_.stop_signal,
                            options_.next_signal, was_served});
    if (!run.ending.lives_on) {
      end(placement, run);
      return conclude(placement, run, capture, *conditions, id, changed_file);
    }

    writes_.take_stock();
    options_.answer_early(conclude(placement, run, capture, *conditions, id, changed_file));
    const auto save = [&](Stream stream, std::string_view bytes) {
      capture.add_later(stream, bytes);
      return true;
    };
    end(placement, follow(child, launch_, save, {}, {tick, writes_.first_write_fd(), start_broker}));
    CallResult whole;
    writes_.report(whole);
    connections_.report(whole);
    return whole;
  }

 private:
  void end(Placement& placement, const Run& run) {
    placement.end(run);
    writes_.end();
    connections_.end();
  }

  CallResult conclude(Placement& placement, const Run& run, Capture& capture, OutputConditions& conditions,
                      const std::string& id, const std::optional<std::string>& changed_file) {
    const Child& child = placement.child();
    if (options_.observer != nullptr) options_.observer->ended(launch_.argv);
    CallResult result = judge(context_, plan_, launch_, run);
    if (run.ending.start_error != 0) return result;
    result.id = id;
    result.sandbox = child.level();
    conditions.judge(plan_.argv[0], result);
    if (changed_file && run.ending.signal) explain_lost_trust(*changed_file, result);
    placement.report(context_, launch_, run, secrets_, result);
    capture.finish(result);
    writes_.report(result);
    if (op_.grants.shared && options_.mode == CallMode::run && !plan_.in_check) explain_freshness(result);
    if (!launch_.policy.lasting.empty()) name_files_left_in_home(result);
    word_stored_hint(result, capture.wording());
    if (op_.grants.sandbox) explain_denials(capture, child, result);
    if (const auto* unseen = writes_.unseen())
      report_unseen(context_, *unseen, {op_, plan_.ad_hoc}, Redactor(context_, secrets_).known(), result);
    if (options_.pass_stdin) name_refused_descriptors(result);
    if (plan_.inherits_environment) report_environment(capture, result);
    capture.offer_the_rest(result);
    if (options_.observer != nullptr) options_.observer->reporting(capture, result);
    preview_.report(options_.on_output ? 4 * mib : op_.max_output, result);
    capture.keep_if_failed(result);
    return result;
  }

  void describe_launch(bool brokered) {
    // In one pipe, a line of stderr could land inside a secret.
    const bool is_masked = !secrets_.empty() || !options_.masked.empty();
    launch_ = {.argv = plan_.argv,
               .environment = build_environment(context_, op_.grants),
               .cwd = plan_.cwd,
               .input = plan_.input,
               .timeout = plan_.timeout,
               .idle_timeout = options_.idle_timeout,
               .idle_only_asleep = options_.idle_only_asleep,
               .ceilings = ceilings_for(op_.limits),
               .joins_streams = options_.on_output && options_.output_is_joined &&
                                op_.output == OutputFormat::text && !is_masked,
               .keeps_leftovers = static_cast<bool>(options_.answer_early)};
    Variables& variables = launch_.environment;
    connections_.add_variables(variables, brokered);
    if (plan_.inherits_environment) variables["PATH"] = callers_search_path(context_);
    for (const auto& name : options_.unset_env) variables.erase(name);
    for (const auto& [name, value] : op_.env) variables[name] = value;
    for (const auto& [name, value] : secrets_) variables[name] = value;
    variables["PWD"] = plan_.inherits_environment ? callers_cwd(context_, plan_.cwd) : plan_.cwd;
    launch_.program = find_program(plan_.argv[0], plan_.cwd, variables["PATH"]).value_or("");
    if (options_.view != nullptr && contains(plan_.argv[0], "/")) {
      const std::string named = normal_path(join_path(plan_.cwd, plan_.argv[0]));
      if (options_.view->adds(named)) launch_.program = named;
    }
  }

  Result<void> confine_launch(Placement& placement) {
    if (!op_.grants.sandbox) return inherit_from_caller();
    auto confinement = confine(context_, plan_.resolved_grants, op_.grants, launch_.program,
                               placement.confinement_options(context_, options_.prepare_next != nullptr));
    if (!confinement) return fail(confinement.error());
    cache_hold_ = hold_caches(context_);
    writes_.prepare(*confinement);
    launch_.policy = std::move(confinement->policy);
    if (options_.door != nullptr) show_door(*options_.door);
    launch_.policy.home_files.insert(plan_.home_files.begin(), plan_.home_files.end());
    launch_.environment.merge(lend_signing_agent(context_, plan_.resolved_grants, launch_.policy));
    if (auto inherited = inherit_from_caller(); !inherited) return inherited;
    tool_places_ = std::move(confinement->tool_places);
    return enter_view().map([&] { lend_stores(); });
  }

  void show_door(const Door& door) {
    for (const auto& path : {door.folder, door.program}) {
      if (launch_.policy.access_to(path) == Access::hidden) launch_.policy.paths[path] = Access::read;
    }
    launch_.environment["PATH"].insert(0, door.folder + ':');
    // In a login shell /etc/profile replaces PATH, and the user's own profile is not there to add to it.
    launch_.environment["OPKIT_LOGIN_PATH"] = launch_.environment["PATH"];
    for (const char* profile : {".profile", ".zprofile"})
      launch_.policy.home_files.emplace(profile, "PATH=${OPKIT_LOGIN_PATH:+$OPKIT_LOGIN_PATH:}$PATH\n");
  }

  Result<void> enter_view() {
    if (options_.view != nullptr) return options_.view->enter(plan_, secrets_, launch_);
    if (options_.mode == CallMode::preview) return preview_.enter(plan_, secrets_, launch_);
    return {};
  }

  // Only the policy tells which files are hidden, and which places the command sees.
  Result<void> inherit_from_caller() {
    if (!plan_.inherits_environment) return {};
    return inherit_environment({context_, op_, launch_.policy, plan_.cwd, options_.unset_env},
                               launch_.environment)
        .map([&](std::vector<Withheld> withheld) {
          withheld_ = std::move(withheld);
          if (op_.grants.sandbox) show_callers_links(launch_);
        });
  }

  void report_environment(Capture& capture, CallResult& result) const {
    const bool failed = !result.ok() && result.exit_code;
    const std::string output = failed ? capture.sample() : "";
    const Adviser adviser{op_, plan_.ad_hoc};
    const InheritingCall call{context_, launch_, adviser, withheld_, failed, output};
    for (auto& note : environment_notes(call)) result.notes.push_back(std::move(note));
    if (Json missed = missed_variables(call); !missed.is_null())
      result.details[missed_key] = std::move(missed);
    for (const auto& withheld : withheld_) result.details[withheld_key].push_back(to_utf8(withheld.name));
  }

  void name_refused_descriptors(CallResult& result) const {
    for (const int fd : named_descriptors(plan_.argv).refused)
      result.notes.push_back(
          fmt::format("descriptor {} was not passed, as it is neither a pipe nor a file", fd));
  }

  void lend_stores() {
    const Network network = op_.grants.network ? Network::host : Network::none;
    if (auto held = lend_tool_stores(context_, tool_places_, network, launch_))
      store_scratch_.emplace(std::move(*held));
  }

  // The caller expected the shared sandbox.
  void explain_freshness(CallResult& result) const {
    constexpr std::size_t most_named = 5;
    if (launch_.policy.shares_memory_files && !op_.limits.temp) return;
    Strings lost = writes_.left_in_scratch();
    std::erase_if(lost, [&](const auto& path) { return is_within(path, context_.state); });
    lost.resize(std::min(lost.size(), most_named));
    if (!launch_.policy.lasting.empty() || (lost.empty() && result.outcome != Outcome::failed)) return;
    result.notes.push_back(
        fmt::format("a call with {} gets a fresh sandbox, without the shared /tmp, home and servers{}{}",
                    op_.limits.temp ? "a temp limit" : "a secret or a hidden file",
                    lost.empty() ? "" : "; it threw away ", printable(join(lost, ", "))));
  }

  // Dot files are the tools' own. Anything else was probably meant for the user, who will not find it.
  void name_files_left_in_home(CallResult& result) const {
    constexpr std::size_t most_named = 3;
    Strings names;
    for (const auto& path : writes_.left_in_scratch()) {
      if (parent_of(path) == writes_.commands_home())
        names.push_back("~/" + printable(to_utf8(name_of(path))));
    }
    if (names.empty()) return;
    result.notes.push_back(fmt::format(
        "{} went to the sandbox's own home, which only later commands see and undo does not cover; put what "
        "the user needs in the workspace",
        list_some(names, most_named)));
  }

  void explain_lost_trust(const std::string& file, CallResult& result) const {
    result.outcome = Outcome::denied;
    result.message = fmt::format("{} was ended, because {} was being changed while it ran", op_.name,
                                 in_quotes(spell_path(context_, file)));
    result.hint =
        "the user can review it with `opkit trust`; if the op changes that file itself, name it in `write`";
  }

  void explain_denials(Capture& capture, const Child& child, CallResult& result) const {
    if (result.exit_code && (result.ok() ? complaints_.were_heard() : result.hint.empty())) {
      guess_from_output(capture.sample(), child, result);
    }
    connections_.report(result);
  }

  void guess_from_output(const std::string& output, const Child& child, CallResult& result) const {
    std::vector<Advice> advice;
    const Mishap mishap{context_,
                        plan_.resolved_grants,
                        launch_,
                        {op_, plan_.ad_hoc, &advice},
                        child.level(),
                        output,
                        writes_.commands_home(),
                        !options_.explain,
                        connections_.seen(child),
                        child.is_brokered()};
    if (!result.ok()) {
      result.hint = denial_hint(mishap);
      if (result.hint.empty()) result.hint = credential_hint(mishap, tool_places_);
    } else if (std::string note = failed_read_note(mishap);
               !note.empty() && !result.details.contains("refused_writes")) {
      result.notes.push_back(std::move(note));
    } else {
      return;
    }
    if (plan_.standing && !advice.empty())
      report_advice(context_, advice, Redactor(context_, secrets_).known(), result);
    if (!result.ok() && result.hint.empty() && !child.is_brokered() &&
        mentions(lower_case(output), {"read-only file system"}))
      result.hint =
          "the sandbox may have refused a write, and has no broker to tell which; see `opkit doctor`";
  }

  const Context& context_;
  const AuthorisedCall& authorised_;
  const Plan& plan_;
  const Op& op_;
  const Secrets& secrets_;
  const CallSettings& options_;
  Launch launch_;
  Complaints complaints_;
  std::vector<Withheld> withheld_;
  Fd cache_hold_;
  std::vector<FoundPlace> tool_places_;
  std::optional<ScratchFolder> store_scratch_;
  TrustWatch trust_watch_;
  Connections connections_{authorised_, options_};
  Writes writes_{context_, authorised_, trust_watch_};
  LazyView preview_{context_};
};

}  // namespace

Result<std::unique_ptr<Placement>> prepare_sandbox(const Context& context, const Op& op, const Strings& argv,
                                                   bool in_check, const CallSettings& options,
                                                   keeper::Starting starting) {
  const Grants& grants = op.grants;
  auto isolation = isolation_for(context, grants);
  if (!isolation) return fail(isolation.error());
  isolation->brokered = grants.sandbox && !listener_is_taken;
  isolation->network = network_for(grants, options);
  isolation->traps_lookups = options.explain;
  if (options.explain && !isolation->brokered) {
    return fail(Outcome::unavailable, "--explain needs the broker, which cannot run here",
                "`opkit doctor` says why");
  }
  isolation->pass_stdin = options.pass_stdin;
  if (options.pass_stdin) isolation->passed = named_descriptors(argv).passable;
  if (options.pass_stdin && options.observer != nullptr)
    std::ranges::copy(options.observer->descriptors(), std::back_inserter(isolation->passed));
  isolation->wiring = options.wiring;
  isolation->in_server = options.prepare_next != nullptr;
  if (options.mode == CallMode::preview) {
    // Only a broker can put a copy in the workspace's own place. A test's copy may lie elsewhere.
    const bool on_copy =
        options.view != nullptr ? grants.sandbox && options.view->is_copy() : isolation->brokered;
    if (isolation->most != SandboxLevel::full && !on_copy) {
      return fail(Outcome::unavailable, "a preview needs the full sandbox or the broker",
                  "--dry-run shows the plan without one; `opkit doctor` says why there is neither");
    }
    isolation->overlays = true;
    if (!on_copy) isolation->least = SandboxLevel::full;
  }
  return Placement::make(context, *isolation, is_shared(op) && !in_check && options.mode == CallMode::run,
                         starting);
}

void anticipate_call(const Context& context) {
  auto isolation = isolation_for(context, {});
  if (!isolation) return;
  isolation->brokered = !listener_is_taken;
  prepare_spare_sandbox(*isolation);
}

Result<CallResult> execute_program(const Context& context, const AuthorisedCall& authorised,
                                   const CallSettings& options, Recorder& recorder,
                                   std::unique_ptr<Placement> placement) {
  if (options.stop.stop_requested())
    return fail(Outcome::cancelled, "the call was cancelled before it started");
  bool lacks_listener = false;
  const auto attempt = [&](std::unique_ptr<Placement> ready) -> Result<CallResult> {
    if (!ready) {
      const Plan& plan = authorised.plan;
      auto prepared =
          prepare_sandbox(context, *plan.op, plan.argv, plan.in_check, options, keeper::Starting::on_demand);
      if (!prepared) return fail(prepared.error());
      ready = std::move(*prepared);
    }
    auto result = Execution(context, authorised, options).run(*ready, recorder);
    lacks_listener = !result && ready->child().lacks_listener();
    return result;
  };
  auto result = attempt(std::move(placement));
  if (lacks_listener) {
    listener_is_taken = true;
    if (options.view != nullptr) options.view->start_anew();
    result = attempt(nullptr);
  }
  if (options.view == nullptr) return result;
  // An error means that nothing has run. Only trying tells whether this machine can mount an overlay.
  if (!result && result.error().outcome == Outcome::unavailable && options.view->become_copy())
    result = attempt(nullptr);
  options.view->note_attempt(result ? std::nullopt : std::optional(result.error()));
  return result;
}

}  // namespace opkit
