#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "opkit/call.hpp"
#include "opkit/op.hpp"

namespace opkit {

struct Site;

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

  /// A separate toolbox with the same workspace and ops, for the program that users call as `name`.
  [[nodiscard]] Toolbox for_program(std::string name, std::string description, bool keep_records) const;

  /// Adds an op beside the manifest's. A wrong definition or a taken name is `bad_config`.
  Result<void> add(Op op);

  /// The ops as they are now: a changed manifest is read again. If it has broken since it was last
  /// read well, the last good ops stay. The pointer changes only when the ops may have.
  [[nodiscard]] Result<std::shared_ptr<const Catalog>> catalog() const;

  /// One op of `catalog`. In a toolbox that has not yet read a large manifest, this is much quicker.
  /// An unknown name is `invalid`.
  [[nodiscard]] Result<std::shared_ptr<const Op>> find(std::string_view op) const;

  /// Why the last good ops stayed, when `catalog` last read the manifest.
  [[nodiscard]] std::optional<Error> manifest_fault() const;

  /// Validates, authorises, runs and records one call. Every failure is an outcome, never an exception.
  [[nodiscard]] CallResult call(std::string_view op, const Json& arguments = Json::object(),
                                const CallOptions& options = {}) const;

  /// The same for an ad hoc command, which starts in the folder given to `open`.
  [[nodiscard]] CallResult exec(const AdHocCommand& command, const CallOptions& options = {}) const;

  /// Records a call that a front end refused before it could be made, such as one with an unknown flag.
  [[nodiscard]] CallResult refuse(std::string_view op, Error error, const CallOptions& options = {}) const;

  [[nodiscard]] const Site& site() const;

 private:
  struct State;
  explicit Toolbox(std::shared_ptr<State> state);
  std::shared_ptr<State> state_;
};

}  // namespace opkit
