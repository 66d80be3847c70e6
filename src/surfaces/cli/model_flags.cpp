#include "surfaces/cli/model_flags.hpp"

#include <unistd.h>

#include <cerrno>

#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/base/units.hpp"
#include "sandbox/os/this_program.hpp"

namespace opkit::cli {
namespace {

using MakeTransport = Transport (*)();

MakeTransport& provided_transport() {
  static constinit MakeTransport make = nullptr;
  return make;
}

// Returns only where the other program cannot be started.
Error hand_over(const Invocation& invocation) {
  const std::string program = join_path(parent_of(this_program_path().value_or("/")), "opkit-agent");
  Strings words{program};
  for (const auto word : split(invocation.subject, ' ')) words.emplace_back(word);
  const Flags known = invocation.command.flags + common_flags();
  for (const auto& flag : known) {
    if (flag.name == "-C") continue;  // This process has entered that folder.
    for (const auto& value : invocation.line.values(flag.name))
      words.push_back(flag.value.empty() ? flag.name : flag.name + '=' + value);
  }
  words.emplace_back("--");
  words.insert(words.end(), invocation.line.operands.begin(), invocation.line.operands.end());

  std::vector<char*> argv;
  for (auto& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  execv(program.c_str(), argv.data());
  const int cause = errno;
  return {Outcome::unavailable, fmt::format("cannot start {}: {}", program, error_text(cause)),
          "opkit-agent talks to models; keep it in the same folder as opkit"};
}

}  // namespace

Flags model_flags() {
  return {{"--base-url", "URL", "The root of the API, such as http://localhost:8080/v1"},
          {"--model", "NAME", "The model to ask"},
          {"--api", "API", "openai (the default), openai-responses or anthropic"},
          {"--key-name", "NAME", "The variable or stored secret that holds the key"},
          {"--extra", "JSON", "Further fields for each request, such as {\"temperature\":0}"}};
}

Flags budget_flags() {
  const Budget usual;
  return {{"--max-turns", "N", fmt::format("Ask the model at most this often (default {})", usual.turns)},
          {"--max-tokens", "N", fmt::format("Input and output of all turns (default {})", usual.tokens)},
          {"--max-output-tokens", "N", fmt::format("Output of one turn (default {})", usual.output_tokens)},
          {"--timeout", "DURATION", fmt::format("Time for a run (default {})", format_duration(usual.time))}};
}

Result<Budget> read_budget(const CommandLine& line) {
  const auto count = [](std::string_view text) { return parse_count(text, 1'000'000'000); };
  Budget budget;
  return read_value(line, "--max-turns", count, budget.turns)
      .and_then([&] { return read_value(line, "--max-tokens", count, budget.tokens); })
      .and_then([&] { return read_value(line, "--max-output-tokens", count, budget.output_tokens); })
      .and_then([&] { return read_value(line, "--timeout", parse_duration, budget.time); })
      .map([&] { return budget; });
}

Result<Model> read_model(Invocation& invocation) {
  const CommandLine& line = invocation.line;
  Endpoint endpoint;
  for (const auto& [flag, text] :
       {std::pair{"--base-url", &endpoint.base_url}, {"--model", &endpoint.model}}) {
    *text = line.value(flag).value_or("");
    if (text->empty()) {
      return fail(Outcome::invalid, fmt::format("{} is missing", flag),
                  "name a model, as in --base-url http://localhost:8080/v1 --model qwen3");
    }
  }
  endpoint.api = line.value("--api").value_or(endpoint.api);
  endpoint.key_name = line.value("--key-name").value_or("");
  if (auto read = read_value(line, "--extra", parse_json, endpoint.extra); !read) return fail(read.error());
  if (provided_transport() == nullptr) return fail(hand_over(invocation));
  return invocation.toolbox().and_then(
      [&](const Toolbox& toolbox) { return remote_model(endpoint, toolbox, provided_transport()()); });
}

void provide_transport(Transport (*make)()) { provided_transport() = make; }

}  // namespace opkit::cli
