#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <unordered_set>

#include "core/base/text.hpp"
#include "features/trace/diagnose.hpp"
#include "features/trace/transcript.hpp"
#include "opkit/json.hpp"

namespace opkit::trace {

/// Counts and findings over any number of transcripts, in bounded memory.
class Analysis {
 public:
  Result<void> add_file(const std::string& path);

  [[nodiscard]] bool has_transcripts() const { return !formats_.empty(); }
  /// As docs/trace.md describes it. All recorded text in it is short, printable and without secrets.
  [[nodiscard]] Json to_json() const;

 private:
  struct Tally {
    std::uint64_t calls = 0;
    std::uint64_t failures = 0;
    std::uint64_t repeats = 0;
    std::uint64_t output_bytes = 0;
    std::uint64_t largest_output = 0;

    void add(const Tally& more);
    [[nodiscard]] Json to_json(std::string_view command) const;
  };

  struct Finding {
    std::uint64_t count = 0;
    std::uint64_t severity = 0;
    std::string file;
    Call example;
    std::string hidden_by;
  };

  struct Findings {
    std::uint64_t count = 0;
    std::map<std::string, Finding> by_command;
  };

  void add_call(const Call& call, const std::string& file);
  void add_stray_result(const Call& call);
  void add_symptom(const Symptom& symptom, const Call& call, const std::string& file);
  void add_run(const Run& run);
  [[nodiscard]] Json commands_json() const;
  [[nodiscard]] Json findings_json() const;

  std::map<Format, std::uint64_t> formats_;
  Strings unknown_files_;
  std::uint64_t files_ = 0;
  std::uint64_t broken_lines_ = 0;
  std::uint64_t runs_ = 0;
  std::uint64_t scripted_runs_ = 0;
  std::uint64_t unanswered_ = 0;
  std::uint64_t declined_ = 0;
  std::uint64_t recurring_ = 0;
  History history_;
  Identity calls_in_run_ = 0;  // All of them in one.
  Tokens tokens_;
  Tally total_;
  Tally strays_;
  Tally other_commands_;
  std::map<std::string, Tally> commands_;
  std::unordered_set<std::uint64_t> asked_in_run_;
  std::array<Findings, kind_words.size()> findings_;
};

}  // namespace opkit::trace
