#include "sandbox/policy/trust.hpp"

#include <algorithm>

#include "call/toolbox.hpp"
#include "core/base/columns.hpp"
#include "core/base/json.hpp"
#include "core/op/definition.hpp"
#include "surfaces/cli/commands/commands.hpp"
#include "surfaces/cli/console.hpp"

namespace opkit::cli {
namespace {

Strings bound_files(const TrustReview& review) {
  Strings files;
  for (const auto& file : member(review.binding, "files").items()) files.push_back(file.key());
  return files;
}

std::string review_text(const Op& op, const TrustReview& review) {
  if (review.trust == TrustState::not_needed)
    return op.name + " stays within the defaults and needs no trust\n";
  const Json& definition = member(review.binding, "definition");
  Rows rows{{"runs", in_words(member(definition, "run"))},
            {"effect", std::string(name_of(op.grants.effect))}};
  for (const char* key : {"cwd", "env", "stdin"}) {
    if (const Json& value = member(definition, key); !value.is_null()) rows.push_back({key, in_words(value)});
  }
  for (const auto& ask : review.asks) rows.push_back({"asks to", ask});
  for (const auto& offer : review.offers) rows.push_back({"not yet", offer});
  for (const auto& file : bound_files(review)) rows.push_back({"bound to", file});
  for (const auto& change : review.changes) rows.push_back({"changed", change});
  return fmt::format("{} ({}): {}\n{}", op.name, op.origin, trust_in_words(review.trust),
                     columns(std::move(rows), "  "));
}

// Goes through the ops one by one, and gathers the report.
class TrustDialogue {
 public:
  TrustDialogue(const Context& context, const CommandLine& line) : context_(context), line_(line) {}

  Result<void> consider(const Op& op) {
    const bool named = !line_.operands.empty();
    auto review = review_trust(context_, op);
    if (!review && named) return fail(review.error());
    if (!review) {
      notes_.push_back(fmt::format("{} cannot be reviewed now: {}", op.name, review.error().message));
    } else if (named || review->trust != TrustState::not_needed) {
      return decide(op, *review);
    }
    return {};
  }

  Report report() && {
    const bool none = ops_.empty();
    Report report =
        Report::of({{"ops", std::move(ops_)}}, std::move(text_), none ? Outcome::empty : Outcome::ok);
    report.result.notes = std::move(notes_);
    if (none) report.result.message = "there is no op to trust";
    if (!left_.empty()) {
      report.result.outcome = Outcome::denied;
      report.result.message = "not trusted: " + join(left_, ", ");
      if (!can_ask())
        report.result.hint = "the user can answer `opkit trust` at a terminal, or accept with --yes";
    }
    return report;
  }

 private:
  Result<void> decide(const Op& op, TrustReview& review) {
    const bool widens = !review.offers.empty() && !line_.operands.empty();
    const bool to_decide = (is_missing(review.trust) || widens) && !line_.has("--dry-run");
    const bool accepted = to_decide && (line_.has("--yes") || ask(op, review));
    if (accepted) {
      if (auto stored = accept_trust(context_, op.name, review); !stored) return stored;
      review.trust = TrustState::trusted;
      for (auto& offer : std::exchange(review.offers, {})) review.asks.push_back(std::move(offer));
    } else if (to_decide) {
      left_.push_back(op.name);
    }
    text_ += accepted && !line_.has("--yes") ? op.name + " is now trusted\n" : review_text(op, review);
    ops_.push_back({{"name", op.name},
                    {"trust", trust_name(review.trust)},
                    {"accepted", accepted},
                    {"run", member(member(review.binding, "definition"), "run")},
                    {"asks", review.asks},
                    {"files", bound_files(review)},
                    {"changes", review.changes}});
    return {};
  }

  [[nodiscard]] bool ask(const Op& op, const TrustReview& review) const {
    if (can_ask() || !line_.has("--json")) say(review_text(op, review));
    return can_ask() && confirm(fmt::format("Trust {}?", op.name));
  }

  const Context& context_;
  const CommandLine& line_;
  Json ops_ = Json::array();
  std::string text_;
  Strings left_;
  Strings notes_;
};

// Needs no manifest for a name that is trusted, so that it works when the op is gone or the file broken.
Result<Report> revoke_ops(Invocation& invocation, const Context& context) {
  const Strings& named = invocation.line.operands;
  auto trusted = trusted_op_names(context);
  if (!trusted) return fail(trusted.error());
  Strings& revoked = *trusted;
  for (const auto& name : named) {
    if (std::ranges::count(revoked, name) > 0) continue;
    const auto known =
        invocation.catalog().and_then([&](const auto& catalog) { return catalog->find(name); });
    if (!known) return fail(known.error());
  }
  if (!named.empty())
    std::erase_if(revoked, [&](const std::string& name) { return std::ranges::count(named, name) == 0; });
  const bool dry_run = invocation.line.has("--dry-run");
  std::string text;
  for (const auto& name : revoked) {
    if (const auto done = dry_run ? Result<bool>() : revoke_trust(context, name); !done)
      return fail(done.error());
    text += fmt::format("{} {}\n", dry_run ? "would revoke" : "revoked", name);
  }
  Report report = Report::of({{"revoked", revoked}, {"dry_run", dry_run}}, text,
                             revoked.empty() ? Outcome::empty : Outcome::ok);
  if (revoked.empty()) report.result.message = "there is no trust to revoke";
  return report;
}

Result<Report> trust_ops(Invocation& invocation) {
  const auto toolbox = invocation.toolbox();
  if (!toolbox) return fail(toolbox.error());
  if (auto usable = require_state(context_of(*toolbox)); !usable) return fail(usable.error());
  if (invocation.line.has("--revoke")) return revoke_ops(invocation, context_of(*toolbox));
  const auto catalog = invocation.catalog();
  if (!catalog) return fail(catalog.error());
  const Strings& named = invocation.line.operands;
  for (const auto& name : named) {
    if (const auto known = (*catalog)->find(name); !known) return fail(known.error());
  }
  TrustDialogue dialogue(context_of(*toolbox), invocation.line);
  for (const auto& op : (*catalog)->ops) {
    if (!named.empty() && std::ranges::count(named, op.name) == 0) continue;
    if (auto done = dialogue.consider(op); !done) return fail(done.error());
  }
  return std::move(dialogue).report();
}

}  // namespace

Command trust_command() {
  return {.details =
              "Shows what each op runs and asks for, and asks you. An edit to the op or its files ends the "
              "trust.",
          .positionals = {{.name = "OP",
                           .help = "Only these ops (default: all that need trust)",
                           .optional = true,
                           .repeats = true}},
          .flags = {{"--yes", "", "Accept without asking"},
                    {"--revoke", "", "Take trust away"},
                    {"--dry-run", "", "Show, and change nothing"}},
          .examples = {"opkit trust", "opkit trust --dry-run", "opkit trust --revoke"},
          .handler = trust_ops};
}

}  // namespace opkit::cli
