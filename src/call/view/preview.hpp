#pragma once

#include <optional>
#include <string>
#include <vector>

#include "call/plan.hpp"
#include "call/view/view.hpp"
#include "core/output/masker.hpp"

// Runs calls with the mode `preview` in a `View`, and reports what they changed there.
namespace opkit {

struct Launch;

/// A view that the first call to enter it makes, since only a call's policy says what it must cover.
/// A later call has its own op's policy, and fails if that writes where the view does not reach.
class LazyView {
 public:
  /// For a preview: overlays on all that the call may write, or copies in their place, and no connections.
  explicit LazyView(const Context& context) : context_(context) {}
  /// For a test: the workspace with `files` added, as a copy where there are no overlays.
  LazyView(const Context& context, View::Files files)
      : context_(context), files_(std::move(files)), for_test_(true) {}

  /// In a test only a reading op keeps its network and sockets: no view can take back what others do there.
  static bool keeps_connections(const Grants& grants) { return grants.effect == Effect::read; }
  /// Whether the op has a network or sockets that it would not keep.
  static bool loses_connections(const Grants& grants);

  /// What the last call changed. Paths are spelled as in a manifest, with secrets masked.
  [[nodiscard]] Result<std::vector<FileChange>> changes() const;
  /// Adds the same to `result`, with a diff, each within `budget` bytes.
  void report(std::size_t budget, CallResult& result) const;
  /// A regular file as it is now, with secrets masked.
  [[nodiscard]] Result<std::string> read(const std::string& name, std::size_t limit) const;
  /// Why the last call could not be set up, if so. That says nothing about its op.
  [[nodiscard]] const std::optional<Error>& fault() const { return fault_; }

  // The rest is for the pipeline.
  /// Whether the view has a file of its own there: a test's, or one that a call has made.
  [[nodiscard]] bool adds(const std::string& path) const;
  [[nodiscard]] bool is_copy() const { return is_copy_; }
  /// Forgets a view in which nothing has run.
  void start_anew() {
    if (!used_) view_.reset();
  }
  /// Starts anew as a copy. False if it is one, or has been used.
  bool become_copy();
  /// Rewrites a confined launch so that nothing that it writes reaches the disk or the cache.
  Result<void> enter(const Plan& plan, const Secrets& secrets, Launch& launch);
  void note_attempt(std::optional<Error> fault);

 private:
  Result<void> take_policy(const Plan& plan, const Policy& policy);
  Result<View> make_view();
  Result<void> lead_to_overlays();
  Result<void> lead_to_copy(const ResolvedGrants& resolved_grants);
  Result<void> fill_overlays(Policy& launched);

  const Context& context_;
  View::Files files_;
  bool for_test_ = false;
  bool is_copy_ = false;
  bool used_ = false;
  std::optional<Error> fault_;
  std::optional<View> view_;
  std::shared_ptr<const Op> op_;  ///< Whose policy `policy_` is.
  Policy policy_;
  Secrets secrets_;
};

}  // namespace opkit
