#pragma once

#include <map>
#include <optional>
#include <string>

#include "call/plan.hpp"
#include "call/settings.hpp"
#include "call/view/view.hpp"
#include "core/store/secrets.hpp"
#include "features/eval/cases.hpp"

namespace opkit::eval {

/// The workspace as it was when the evaluation began, and what each op may do in copies of it.
struct Baseline {
  Context context;
  Catalog catalog;
  View copy;
  Strings hidden;                                      ///< The real workspace's hidden files.
  std::map<std::string, Error, std::less<>> refusals;  ///< By op.
  Secrets secrets;                                     ///< All that a run could put into a file's name.
  Strings notes;
};

/// `left_out` are paths that no model may see, such as the cases; `keys` are the model's own secrets.
Result<Baseline> take_baseline(const Context& context, const Catalog& catalog, const Strings& left_out,
                               const Secrets& keys);

/// Each file of the baseline as its path, mode and fingerprint, which are the same for all copies of it.
Result<Json> describe_files(const Baseline& baseline);

/// The workspace of one run. Calls may come from several threads.
class Stage {
 public:
  /// The stage of an earlier run, `spent`, spares most of the copying.
  static Result<Stage> make(const Baseline& baseline, const Case& one, std::optional<Stage> spent);

  [[nodiscard]] CallResult call(std::string_view op, const Json& arguments, CallSettings options) const;
  /// The ways in which the files miss the case's `changes` and `content`.
  [[nodiscard]] Strings file_failures(const Case& one) const;

 private:
  Stage(const Baseline& baseline, View copy) : baseline_(&baseline), copy_(std::move(copy)) {}
  Result<void> admit(const Op& real, const ResolvedGrants& real_grants, const Plan& plan) const;

  const Baseline* baseline_;
  View copy_;
};

}  // namespace opkit::eval
