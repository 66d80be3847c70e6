#include "features/install/install.hpp"

#include <unistd.h>

#include <algorithm>

#include "call/toolbox.hpp"
#include "core/base/files.hpp"
#include "features/install/routes.hpp"
#include "sandbox/policy/trust.hpp"

namespace opkit::install {
namespace {

Result<void> carry_out(const Context& context, Plan& plan) {
  for (auto& change : plan.installation.changes) {
    if (auto applied = apply_change(context, change); !applied) return applied;
  }
  for (const auto& receipt : plan.receipts) {
    if (!receipt.after) {
      unlink(receipt.target.c_str());
    } else if (auto written = replace_file(receipt.target, *receipt.after); !written) {
      return written;
    }
  }
  return {};
}

template <class MakePlan>
Result<Installation> plan_and_carry_out(const Context& context, bool dry_run, MakePlan make_plan) {
  if (auto usable = require_state(context); !usable) return fail(usable.error());
  auto plan = make_plan();
  if (!plan) return fail(plan.error());
  std::erase_if(plan->installation.changes, [](const Change& change) { return !change.is_needed(); });
  if (dry_run) return std::move(plan->installation);
  if (auto done = carry_out(context, *plan); !done) return fail(done.error());
  return std::move(plan->installation);
}

bool awaits_trust(const Context& context, const Catalog& catalog) {
  return std::ranges::any_of(catalog.ops, [&](const Op& op) {
    const auto review = review_trust(context, op);
    return review && is_missing(review->trust);
  });
}

}  // namespace

Result<Installation> install_in(const Host& host, const Toolbox& toolbox, const Options& options) {
  const auto catalog = toolbox.catalog();
  if (!catalog) return fail(catalog.error());
  const Context& context = context_of(toolbox);
  if ((*catalog)->ops.empty()) {
    return fail(Outcome::bad_config, context.workspace + " has no ops to offer",
                "draft a manifest with `opkit init`, or add an op to opkit.toml");
  }
  auto done = plan_and_carry_out(context, options.dry_run, [&] {
    return options.skill ? plan_skill(host, context, **catalog)
                         : plan_server(host, context, **catalog, options.absolute);
  });
  if (done && awaits_trust(context, **catalog))
    done->steps.emplace_back("Review the ops that reach beyond the workspace with `opkit trust`");
  return done;
}

Result<Installation> uninstall_from(const Host& host, const Toolbox& toolbox, const Options& options) {
  const Context& context = context_of(toolbox);
  const auto catalog = toolbox.catalog().value_or(std::make_shared<const Catalog>());
  return plan_and_carry_out(context, options.dry_run, [&] {
    return options.skill ? plan_skill_removal(host, context) : plan_server_removal(host, context, *catalog);
  });
}

}  // namespace opkit::install
