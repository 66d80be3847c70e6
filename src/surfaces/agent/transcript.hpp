#pragma once

#include <optional>
#include <string>

#include "core/base/files.hpp"
#include "core/output/masker.hpp"
#include "core/store/context.hpp"
#include "opkit/agent.hpp"

// The lines of a transcript, as docs/agent.md describes them.
namespace opkit::agent {

/// A path in the workspace's state folder that no run has used.
Result<std::string> new_transcript_path(const Context& context);

class Transcript {
 public:
  /// `masker` and `options` must outlive it.
  Transcript(const std::string& path, const Masker& masker, const AgentOptions& options);

  void start(const std::string& id, const Model& model, const Conversation& conversation);
  void turn(std::size_t number, const ModelTurn& turn, Duration duration);
  void result(std::size_t number, const ToolCall& call, const CallResult& result);
  void retry(std::size_t number, const Error& cause, Duration wait);
  void end(const AgentRun& run);

  /// Set once a line could not be written.
  [[nodiscard]] const std::optional<Error>& fault() const { return fault_; }

 private:
  void write(std::string_view type, const Json& fields);
  void note_fault();

  std::string path_;
  const Masker* masker_;
  const AgentOptions* options_;
  Fd file_;
  std::optional<Error> fault_;
};

}  // namespace opkit::agent
