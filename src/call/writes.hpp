#pragma once

#include <optional>
#include <string>

#include "call/pipeline.hpp"
#include "core/store/scratch.hpp"
#include "sandbox/broker/broker.hpp"
#include "sandbox/broker/lookups.hpp"
#include "sandbox/broker/separation.hpp"
#include "sandbox/policy/confinement.hpp"
#include "sandbox/policy/trust_watch.hpp"
#include "sandbox/process/run.hpp"

namespace opkit {

/// One confined program's writes: its broker and its journal, and what the result says of them.
class Writes {
 public:
  Writes(const Context& context, const AuthorisedCall& authorised, TrustWatch& trust_watch)
      : context_(context), authorised_(authorised), trust_watch_(trust_watch) {}

  /// Before the launch. Gives the policy stand-ins for what is redacted.
  void prepare(Confinement& confinement);
  /// Once the program has started. In a view nothing is saved.
  void begin(Child& child, const Policy& policy, const std::string& call_id, bool is_real, Gateway& gateway);

  /// For `follow`.
  [[nodiscard]] int first_write_fd() const { return broker_ ? broker_->first_write_fd() : -1; }
  void start_broker() { broker_->start(); }
  bool broker_has_served() { return broker_ && broker_->has_served(); }
  /// Many times a second. False once the broker has given up.
  bool tick();

  /// In place of `end` for now, where the program has left processes that live on.
  void take_stock();
  /// Once the program has ended.
  void end();
  void report(CallResult& result);
  [[nodiscard]] const Strings& left_in_scratch() const { return report_.left_in_scratch; }

  /// Before `begin`, for a child that traps look-ups.
  void watch_lookups() { watches_lookups_ = true; }
  /// Before `begin`.
  void keep_door(const Door* door) { door_ = door; }
  /// After `end`. Null unless they were watched.
  [[nodiscard]] const broker::Unseen* unseen() const { return lookups_ ? &lookups_->unseen() : nullptr; }
  [[nodiscard]] const std::string& commands_home() const { return commands_home_; }

 private:
  void note_brokers_findings();

  const Context& context_;
  const AuthorisedCall& authorised_;
  TrustWatch& trust_watch_;
  WallTime start_ = std::chrono::system_clock::now();
  Clock::time_point next_sign_of_life_;
  bool holds_secrets_ = false;
  Strings absent_protected_;
  std::string root_;
  std::optional<ScratchFolder> stand_ins_;
  std::optional<JournalWriter> journal_;
  std::optional<Journal> changed_;
  std::string journal_fault_;
  Strings spared_;
  bool watches_lookups_ = false;
  const Door* door_ = nullptr;
  std::string commands_home_;
  std::optional<broker::Lookups> lookups_;
  std::optional<broker::Separation> separation_;
  std::optional<broker::Broker> broker_;
  broker::Report report_;
};

}  // namespace opkit
