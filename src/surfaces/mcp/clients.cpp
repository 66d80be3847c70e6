#include "surfaces/mcp/clients.hpp"

#include <algorithm>
#include <array>

#include "core/base/json.hpp"
#include "core/output/excerpt.hpp"

namespace opkit::mcp {
namespace {

// For what joins a result after its output is final: the hint on the rest, and the host's own heading.
constexpr std::size_t spare_bytes = 400;
constexpr std::size_t spare_lines = 10;

// Claude Code puts a longer success into a file, unless the tool declares a size. It takes none above the
// most.
constexpr std::size_t claude_usual_size = 50'000;
constexpr std::size_t claude_most_size = 500'000;
constexpr std::size_t claude_failure_size = 10'000;
constexpr std::size_t codex_size = 12'000;
constexpr std::size_t opencode_lines = 2'000;

double share_of(std::size_t used, std::size_t room) {
  return static_cast<double>(used) / static_cast<double>(room);
}

double fullness_for_claude(const CallResult& result, std::size_t /*max_output*/) {
  return result.ok() ? share_of(dump_json(result.to_json()).size(), claude_most_size - spare_bytes)
                     : share_of(result.brief().size(), claude_failure_size - spare_bytes);
}

// The limits of Codex and opencode are settings, which whoever raises `max_output` may have raised too.

double fullness_for_codex(const CallResult& result, std::size_t max_output) {
  if (max_output > default_max_output) return 0;
  return share_of(dump_json(result.to_json()).size(), codex_size - spare_bytes);
}

double fullness_for_opencode(const CallResult& result, std::size_t max_output) {
  if (max_output > default_max_output || !result.ok()) return 0;
  return share_of(count_newlines(result.brief()), opencode_lines - spare_lines);
}

constexpr auto known_clients = std::to_array<Client>({
    {.name = "claude-code", .fullness = fullness_for_claude},
    {.name = "codex-mcp-client", .fullness = fullness_for_codex, .structure_hides_images = true},
    {.name = "gemini-cli-mcp-client", .shows_both_forms_of_errors = true},
    {.name = "opencode", .fullness = fullness_for_opencode},
});

}  // namespace

Client find_client(std::string_view name) {
  const auto* found = std::ranges::find(known_clients, name, &Client::name);
  return found != known_clients.end() ? *found : Client{};
}

Json size_declaration(std::size_t max_output) {
  // JSON's escapes can double the output, and the other members of a result take less than a default one.
  if ((2 * max_output) + default_max_output <= claude_usual_size) return nullptr;
  return {{"anthropic/maxResultSizeChars", claude_most_size}};
}

}  // namespace opkit::mcp
