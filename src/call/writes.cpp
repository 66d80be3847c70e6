#include "call/writes.hpp"

#include <algorithm>

#include "call/changes.hpp"
#include "call/refused_writes.hpp"
#include "call/users_calls.hpp"
#include "core/base/paths.hpp"
#include "sandbox/journal/retention.hpp"
#include "sandbox/policy/door.hpp"

namespace opkit {

// Without a stand-in the file stays hidden whole.
void Writes::prepare(Confinement& confinement) {
  holds_secrets_ = confinement.holds_secrets;
  absent_protected_ = std::move(confinement.absent_protected);
  if (confinement.redacted.empty()) return;
  if (auto folder = ScratchFolder::make(context_)) stand_ins_.emplace(std::move(*folder));
  auto& stand_ins = confinement.policy.stand_ins;
  for (const auto& [path, text] : confinement.redacted) {
    std::string file = stand_ins_ ? fmt::format("{}/{}", stand_ins_->path(), stand_ins.size()) : "";
    if (stand_ins_ && replace_file(file, text)) stand_ins[path] = std::move(file);
  }
}

void Writes::begin(Child& child, const Policy& policy, const std::string& call_id, bool is_real,
                   Gateway& gateway) {
  BrokerLink link = child.take_broker_link();
  commands_home_ = link.home;
  if (!link.listener) return;
  const ResolvedGrants& resolved_grants = authorised_.plan.resolved_grants;
  const Grants& grants = authorised_.plan.op->grants;
  root_ = policy.workspace;
  broker::Setting setting{.context = context_,
                          .rules = write_rules_for(context_, resolved_grants, policy, link.scratch_folders),
                          .repository = resolved_grants.repository,
                          .stand_ins = policy.stand_ins,
                          .start = start_,
                          .paths = link.paths,
                          .serves_reads = link.serves_reads,
                          .given_files = std::move(link.given_files),
                          .landlock_stops_truncation = link.landlock_stops_truncation,
                          .capabilities = link.capabilities,
                          .use_by_others = std::move(link.use_by_others),
                          .announce = [this](const std::string& path) { trust_watch_.let_go(path); },
                          .gateway = &gateway};
  if (is_real) {
    Json header{{lifted_key, Json::array()}};
    for (const auto& path : setting.rules.lifted) header[lifted_key].push_back(to_utf8(path));
    if (is_users_call(authorised_.plan)) header[users_call_key] = true;
    setting.journal = &journal_.emplace(context_, call_id, std::move(header));
  }
  const bool reads_more = std::ranges::any_of(resolved_grants.paths, [&](const PathGrant& grant) {
    return grant.beyond_defaults && !is_within(grant.path, context_.workspace) &&
           std::ranges::count(setting.rules.git_folders, grant.path) == 0;
  });
  if (!holds_secrets_ && !reads_more && grants.secrets.empty() && grants.pass_env.empty() &&
      !grants.network && grants.hosts.empty() && grants.publish.empty() && grants.sockets.empty())
    setting.harmless_secret_files = resolved_grants.secret_files;
  if (child.level() == SandboxLevel::basic) {
    setting.separation =
        &separation_.emplace(child.membership().supervisor, policy.lasting.empty() ? nullptr : &context_);
  }
  setting.show = [&child, paths = link.paths](const std::string& path) {
    if (paths) paths->show(path, link_status_of(path).has_value());
    return paths || child.show(path);
  };
  if (door_ != nullptr) setting.open_door = std::bind_front(door_->connect, call_id);
  if (watches_lookups_) {
    setting.lookups =
        &lookups_.emplace(broker::Lookups::Sight{policy, link.home, link.scratch_folders, link.paths.get()});
  }
  broker_.emplace(std::move(setting), std::move(link.listener));
}

bool Writes::tick() {
  if (journal_) journal_->settle();
  if (journal_ && Clock::now() >= next_sign_of_life_) {
    journal_->note_alive();
    next_sign_of_life_ = Clock::now() + std::chrono::milliseconds(250);
  }
  return !broker_ || !broker_->has_given_up();
}

void Writes::take_stock() {
  if (!broker_) return;
  report_ = broker_->so_far([this] {
    if (journal_) changed_ = journal_->so_far();
    note_brokers_findings();
  });
}

void Writes::end() {
  if (broker_) report_ = broker_->finish();
  if (journal_) changed_ = journal_->finish();
  if (changed_ && !changed_->folder.empty()) note_journal(context_, *changed_);
  note_brokers_findings();
}

void Writes::note_brokers_findings() {
  if (journal_) journal_fault_ = journal_->fault();
  spared_.clear();
  if (!separation_) return;
  for (const pid_t id : separation_->processes.spared()) spared_.push_back(std::to_string(id));
}

void Writes::report(CallResult& result) {
  const Plan& plan = authorised_.plan;
  const Masker masker(authorised_.secrets);
  if (changed_) {
    report_changes(context_, *changed_, masker,
                   std::clamp<std::size_t>(plan.op->max_output / 4, 256, 4 * kib), result);
    if (!journal_fault_.empty()) {
      result.notes.push_back(fmt::format(
          "nothing could be saved for undo in {} ({}), so overwriting or deleting a source file was refused",
          context_.state, journal_fault_));
    }
  }
  if (!spared_.empty()) {
    result.notes.push_back("the sandbox refused to signal or change a process outside it: " +
                           join(spared_, ", "));
  }
  if (!report_.fault.empty()) {
    result.outcome = Outcome::unavailable;
    result.message =
        fmt::format("{} was ended, as its writes could not be checked: {}", plan.argv[0], report_.fault);
    return;
  }
  if (!report_.out_of_reach.empty()) {
    result.notes.push_back(fmt::format(
        "a process could not enter, run or watch {}: at the basic level that needs ptrace, which a debugger "
        "had taken or this machine forbids; use a folder in the workspace",
        masker.mask(report_.out_of_reach)));
  }
  for (auto& refusal : report_.refusals) {
    for (auto* path : {&refusal.path, &refusal.grant})
      *path = normal_path(join_path(context_.workspace, relative_to(*path, root_)));
  }
  report_refusals(context_, std::move(report_.refusals), {*plan.op, plan.ad_hoc}, masker, result);
  // Without a broker no one can tell who made it, so it is left alone.
  const auto appeared = std::ranges::find_if(
      absent_protected_, [](const auto& path) { return look_up(path).value_or(FileStatus{}).has_value(); });
  if (appeared == absent_protected_.end()) return;
  result.outcome = Outcome::denied;
  result.message = spell_path(context_, *appeared) + " is protected, and appeared while the command ran";
  result.hint =
      "the user should look at it before any program obeys it; `opkit doctor` says why it could not be "
      "prevented";
}

}  // namespace opkit
