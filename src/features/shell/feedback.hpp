#pragma once

#include <optional>
#include <string>
#include <vector>

#include "call/observer.hpp"
#include "features/shell/host_stream.hpp"
#include "features/shell/pipe_failures.hpp"
#include "features/shell/shell.hpp"

namespace opkit::shell {

/// What the agent gets back from a line: its output, fitted to the host, and opkit's remarks.
class Feedback : public CallObserver {
 public:
  /// Joins the call, and must outlast it.
  explicit Feedback(ShellCall& call);

  [[nodiscard]] std::vector<int> descriptors() const override;
  void starting(const AuthorisedCall& authorised, const std::string& id) override;
  void launching(Strings& argv, std::map<std::string, std::string>& environment) override;
  void running(Capture& capture) override;
  void ended(Strings& argv) override;
  void reporting(Capture& capture, CallResult& result) override;

 private:
  void keep_output(Capture& capture);
  void finish(CallResult& result);

  std::string script_;  ///< The agent's own words.
  std::vector<Pipeline> pipelines_;
  std::optional<PipeWatch> watch_;
  std::optional<HostStream> stream_;
  std::string id_;
  Strings standing_notes_;
  std::string rest_;  ///< Where all of the output is.
  Lines lines_;
};

}  // namespace opkit::shell
