#pragma once

#include <map>
#include <string>

#include "base/temp_folder.hpp"
#include "call/plan.hpp"
#include "call/snapshot.hpp"
#include "eval/cases.hpp"

namespace opkit::eval {

/// A copy of a workspace under the same name in a private temporary folder, removed with this object.
/// Calls in it are recorded for the original, and find its secrets.
class WorkspaceCopy {
 public:
  static Result<WorkspaceCopy> make(const Site& original, const Policy& shown);

  [[nodiscard]] const Site& site() const { return site_; }
  /// Without git's own data.
  [[nodiscard]] Snapshot snapshot() const;

 private:
  TempFolder folder_;
  Site site_;
};

/// The workspace as it was when the evaluation began, and what each op may do in copies of it.
struct Baseline {
  Site site;
  Catalog catalog;
  WorkspaceCopy copy;
  Strings hidden;                                      ///< The real workspace's hidden files.
  std::map<std::string, Error, std::less<>> refusals;  ///< By op.
};

/// `left_out` are paths that no model may see, such as the cases; `keys` name the model's own secrets.
Result<Baseline> take_baseline(const Site& site, const Catalog& catalog, const Strings& left_out,
                               const Strings& keys);

/// The workspace of one run. Calls may come from several threads.
class Stage {
 public:
  static Result<Stage> make(const Baseline& baseline, const Case& one);

  [[nodiscard]] CallResult call(std::string_view op, const Json& arguments, CallOptions options) const;
  /// The ways in which the files miss the case's `changes` and `content`.
  [[nodiscard]] Strings file_failures(const Case& one) const;

 private:
  Stage(const Baseline& baseline, WorkspaceCopy copy) : baseline_(&baseline), copy_(std::move(copy)) {}
  Result<void> add_file(const std::string& name, const std::string& content) const;
  Result<void> admit(const Op& real, const Reach& real_reach, const Plan& plan) const;

  const Baseline* baseline_;
  WorkspaceCopy copy_;
  std::map<std::string, Json> trusted_files_;  ///< By op, for those that need trust.
  Snapshot before_;
};

}  // namespace opkit::eval
