#include "core/store/standing_grants.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/store/holdings.hpp"

namespace opkit {
namespace {

constexpr int standing_grants_version = 1;
constexpr std::size_t largest_grants_file = mib;

std::string grants_file(const Context& context) { return context.workspace_state + "/allowed/grants.json"; }

std::optional<StandingGrant> decode_grant(const Json& json) {
  const auto* kind = std::ranges::find(grant_kinds, std::string_view(text_member(json, "kind")),
                                       [](GrantKind each) { return name_of(each); });
  if (kind == grant_kinds.end()) return std::nullopt;
  StandingGrant grant{*kind, text_member(json, "value"), text_member(json, "target")};
  const bool is_sound =
      is_path(*kind) ? grant.value.starts_with('/') && grant.target.starts_with('/') : !grant.value.empty();
  return is_sound ? std::optional(std::move(grant)) : std::nullopt;
}

Result<StandingGrants> decode_grants(const std::string& file, std::string_view text) {
  const auto unusable = [&](std::string_view why) {
    return fail(Outcome::unavailable, fmt::format("the standing grants in {} {}", file, why),
                "remove them all with `opkit clean allowed`");
  };
  const Json json = parse_json(text).value_or(Json());
  if (const Json& version = member(json, "v"); version.is_number() && version > standing_grants_version)
    return unusable("are from a newer opkit");
  if (member(json, "v") != standing_grants_version || !member(json, "grants").is_array())
    return unusable("are damaged");
  StandingGrants grants;
  for (const auto& item : member(json, "grants")) {
    auto grant = decode_grant(item);
    if (!grant) return unusable("are damaged");
    grants.push_back(std::move(*grant));
  }
  return grants;
}

Result<void> store_grants(const Context& context, const StandingGrants& grants) {
  const std::string file = grants_file(context);
  if (grants.empty()) {
    if (unlink(file.c_str()) == 0 || errno == ENOENT) return {};
    return fail(Outcome::unavailable, fmt::format("cannot remove {}: {}", file, error_text(errno)));
  }
  Json list = Json::array();
  for (const auto& grant : grants) {
    list.push_back({{"kind", name_of(grant.kind)}, {"value", grant.value}});
    if (is_path(grant.kind)) list.back()["target"] = grant.target;
  }
  const std::string text = dump_json({{"v", standing_grants_version}, {"grants", list}}) + '\n';
  if (text.size() > largest_grants_file) {
    return fail(Outcome::invalid,
                "the standing grants would take more than " + format_size(largest_grants_file),
                "allow a folder in place of its files");
  }
  std::ignore = note_workspace(context);  // So that `opkit clean` can say whose they are.
  return replace_file(file, text, 0600, Durability::synced);
}

}  // namespace

std::string_view name_of(GrantKind kind) {
  constexpr std::array<std::string_view, grant_kinds.size()> names{"read", "write",    "socket",
                                                                   "host", "pass_env", "publish"};
  return names.at(static_cast<std::size_t>(kind));
}

Result<StandingGrants> load_standing_grants(const Context& context) {
  // A state folder that commands could write says nothing about the owner's wishes.
  if (!require_state(context)) return {};
  const std::string file = grants_file(context);
  const auto text = read_file(file, largest_grants_file);
  if (text) return decode_grants(file, *text);
  if (text.error().outcome == Outcome::not_found) return {};
  return fail(Outcome::unavailable, text.error().message,
              "make it readable, or remove all standing grants with `opkit clean allowed`");
}

Result<StandingGrants> change_standing_grants(const Context& context,
                                              const std::function<Result<void>(StandingGrants&)>& change) {
  const std::string folder(parent_of(grants_file(context)));
  if (auto made = require_state(context).and_then([&] { return make_folders(folder); }); !made)
    return fail(made.error());
  // NFS locks only what is open for writing, so not the folder itself.
  const Fd lock = Fd::open(folder + ".lock", O_RDWR | O_CREAT);
  if (!lock || flock(lock.get(), LOCK_EX) != 0)
    return fail(Outcome::unavailable, fmt::format("cannot lock {}: {}", folder, error_text(errno)));
  return load_standing_grants(context).and_then([&](StandingGrants grants) {
    return change(grants).and_then([&] { return store_grants(context, grants); }).map([&] { return grants; });
  });
}

}  // namespace opkit
