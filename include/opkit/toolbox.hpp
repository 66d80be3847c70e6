#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "opkit/call.hpp"
#include "opkit/op.hpp"

namespace opkit {

/// A command that no manifest declares. Its grants are the caller's own choice and need no trust.
struct AdHocCommand {
  std::vector<std::string> argv;  ///< Literal: nothing in it is a template.
  Grants grants = [] {
    Grants writing;
    writing.effect = Effect::write;
    return writing;
  }();
  Limits limits;
  std::optional<Duration> timeout;  ///< Unset: 10 minutes.
  std::size_t max_output = default_max_output;
};

/// Ops, and the one pipeline that calls them. Copies share their state, and every member may be
/// called from any thread. It installs no signal handlers.
class Toolbox {
 public:
  /// A toolbox whose workspace is the current folder. It reads no manifest and keeps no records.
  Toolbox();

  /// The workspace that holds `folder`, with the ops of its manifest, if it has one.
  static Result<Toolbox> open(const std::string& folder = ".");

  /// Adds an op beside the manifest's. A wrong definition or a taken name is `bad_config`.
  Result<void> add(Op op);

  /// The ops as they are now: a changed manifest is read again. If it has broken since it was last
  /// read well, the last good ops stay. The pointer changes only when the ops may have.
  [[nodiscard]] Result<std::shared_ptr<const Catalog>> catalog() const;

  /// One op of `catalog`. An unknown name is `invalid`.
  [[nodiscard]] Result<std::shared_ptr<const Op>> find(std::string_view op) const;

  /// Why the last good ops stayed, when `catalog` last read the manifest.
  [[nodiscard]] std::optional<Error> manifest_fault() const;

  /// Validates, authorises, runs and records one call. Every failure is an outcome, never an exception.
  [[nodiscard]] CallResult call(std::string_view op, const Json& arguments = Json::object(),
                                const CallOptions& options = {}) const;

  /// The same for an ad hoc command, which starts in the folder given to `open`.
  [[nodiscard]] CallResult exec(const AdHocCommand& command, const CallOptions& options = {}) const;

 private:
  friend struct ToolboxAccess;
  struct State;
  explicit Toolbox(std::shared_ptr<State> state);
  std::shared_ptr<State> state_;
};

}  // namespace opkit
