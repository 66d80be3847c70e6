#include "sandbox/policy/route_files.hpp"

#include <algorithm>
#include <array>

#include "core/base/files.hpp"
#include "core/base/text.hpp"

namespace opkit {
namespace {

struct RouteFile {
  std::string_view host;
  std::string_view path;
};

constexpr auto route_files = std::to_array<RouteFile>({{"claude", ".claude/settings.local.json"},
                                                       {"codex", ".codex/config.toml"},
                                                       {"gemini", ".gemini/.env"},
                                                       {"opencode", ".opencode/opencode.json"}});

}  // namespace

std::string_view route_file(std::string_view host) {
  const auto* found = std::ranges::find(route_files, host, &RouteFile::host);
  return found != route_files.end() ? found->path : std::string_view();
}

std::string route_folder(const Context& context, std::string_view host) {
  return fmt::format("{}/routes/{}", context.workspace_state, host);
}

bool is_route_file(const Context& context, std::string_view relative) {
  if (!relative.starts_with('.') || context.workspace_state.empty()) return false;
  const auto* found = std::ranges::find(route_files, lower_case(relative), &RouteFile::path);
  if (found == route_files.end()) return false;
  const auto folder = look_up(route_folder(context, found->host));
  return !folder || folder->has_value();
}

}  // namespace opkit
