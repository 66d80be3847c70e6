#include "call/path_arguments.hpp"

#include <optional>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/base/text.hpp"

namespace opkit {
namespace {

// An absolute path may pass through links that are not in the view, so its folder is resolved. Its last name
// and final slash stay: to `rm` and `mv` a link is not its target, and `new/` is no file.
std::optional<std::string> within_view(const Context& context, const std::string& path,
                                       const std::string& real) {
  const std::string_view bare = std::string_view(path).substr(0, path.find_last_not_of('/') + 1);
  const auto folder = resolve_path(parent_of(bare));
  const char* slash = path.ends_with('/') ? "/" : "";
  if (folder && is_within(*folder, context.workspace)) return join_path(*folder, name_of(bare)) + slash;
  const bool as_folder = path.ends_with('/') || real == context.workspace;
  return as_folder ? std::optional(real + slash) : std::nullopt;
}

}  // namespace

Result<std::string> resolve_cwd(const Context& context, const Op& op) {
  if (op.cwd.empty()) return context.workspace;
  auto cwd = resolve_path(join_path(context.workspace, op.cwd));
  if (!cwd || !is_within(*cwd, context.workspace)) {
    return fail(Outcome::denied,
                fmt::format("the cwd of {}, {}, leads out of the workspace", op.name, in_quotes(op.cwd)));
  }
  return std::move(*cwd);
}

Result<std::string> resolve_path_argument(const Context& context, const std::string& cwd,
                                          const std::string& path) {
  const auto real = resolve_path(join_path(cwd, path));
  const auto named = real && path.starts_with('/') ? within_view(context, path, *real) : path;
  if (!named && is_within(*real, context.workspace))
    return fail(Outcome::denied, in_quotes(path) + " is a link outside the workspace",
                "give its target, " + *real);
  if (!real || !is_within(*real, context.workspace)) {
    return fail(Outcome::denied, fmt::format("the path {} leads out of the workspace", in_quotes(path)),
                "give a path inside " + context.workspace);
  }
  // Some programs read `+x`, `@file` and `:(magic)` as options too.
  return path.find_first_of("-+@:") == 0 ? "./" + path : *named;
}

}  // namespace opkit
