#include "sandbox/policy/trust.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/units.hpp"
#include "core/op/definition.hpp"

namespace opkit {
namespace {

constexpr int trust_version = 1;
constexpr std::string_view trust_suffix = ".json";

std::string trust_path(const Context& context, const std::string& op_name) {
  return fmt::format("{}/trust/{}{}", context.workspace_state, op_name, trust_suffix);
}

Json stored_binding(const Context& context, const std::string& op_name) {
  if (!require_state(context)) return {};
  const auto stored = read_file(trust_path(context, op_name), 64 * mib).and_then(parse_json);
  if (!stored || member(*stored, "v") != trust_version || member(*stored, "workspace") != context.workspace)
    return {};
  return member(*stored, "binding");
}

template <class Describe>
void compare_members(const Json& before, const Json& now, Describe describe) {
  for (const auto& entry : now.items()) {
    if (member(before, entry.key()) != entry.value())
      describe(entry.key(), member(before, entry.key()), entry.value());
  }
  for (const auto& entry : before.items()) {
    if (!now.contains(entry.key())) describe(entry.key(), entry.value(), Json());
  }
}

Strings changes_between(const Json& before, const Json& now) {
  Strings changes;
  const Json& asked_before = member(before, "asks");
  for (const auto& ask : now["asks"]) {
    if (std::ranges::count(asked_before, ask) == 0)
      changes.push_back("it now asks to " + ask.get<std::string>());
  }
  compare_members(member(before, "definition"), now["definition"],
                  [&](const std::string& key, const Json& was, const Json& is) {
                    const auto shown = [](const Json& value) {
                      return value.is_null() ? std::string("unset") : dump_json(value);
                    };
                    changes.push_back(fmt::format("`{}` was {} and is now {}", key, shown(was), shown(is)));
                  });
  compare_members(member(before, "files"), now["files"],
                  [&](const std::string& path, const Json& was, const Json& is) {
                    const char* edited = is.is_null() ? "is gone" : "was edited";
                    changes.push_back(fmt::format("the file {} {}", path, was.is_null() ? "is new" : edited));
                  });
  return changes;
}

// Any command may add a remote. That must neither end the trust nor widen it.
void review_remotes(const Op& op, const Json& stored, TrustReview& review) {
  for (auto& remote : std::exchange(review.remotes, {})) {
    review.binding["remotes"][remote.name] = remote.binding();
    const bool is_new = review.trust == TrustState::trusted &&
                        member(member(stored, "remotes"), remote.name) != remote.binding();
    (is_new ? review.offers : review.asks).push_back(remote.ask(op));
    if (!is_new) review.remotes.push_back(std::move(remote));
  }
}

}  // namespace

std::string_view trust_name(TrustState trust) {
  constexpr auto names = std::to_array<std::string_view>({"not_needed", "trusted", "untrusted", "changed"});
  return names.at(static_cast<std::size_t>(trust));
}

std::string_view trust_in_words(TrustState trust) {
  constexpr auto words = std::to_array<std::string_view>(
      {"needs no trust", "trusted", "not trusted", "not trusted since it changed"});
  return words.at(static_cast<std::size_t>(trust));
}

Result<TrustReview> review_trust(const Context& context, const Op& op) {
  return resolve_grants(context, op.grants).and_then([&](const ResolvedGrants& resolved_grants) {
    return review_trust(context, op, resolved_grants);
  });
}

Result<TrustReview> review_trust(const Context& context, const Op& op,
                                 const ResolvedGrants& resolved_grants) {
  TrustReview review{.asks = resolved_grants.asks};
  // Commands can edit this op's pack, and so could widen what it writes or drop its need for approval.
  if (op.editable && op.grants.effect != Effect::read) {
    review.asks.push_back(fmt::format("make changes as {} defines, which commands can edit",
                                      op.origin.substr(0, op.origin.rfind(':'))));
  }
  if (op.remotes != RemoteAccess::none) {
    auto remotes = current_remotes(context, resolved_grants.repository);
    if (!remotes) return fail(remotes.error());
    review.remotes = std::move(*remotes);
    review.asks.emplace_back("keep to the remotes that git has now");
  }
  if (!op.stands_for.empty())
    review.asks.push_back(fmt::format("stand for `{}` in the shell", op.stands_for));
  // An op defined in C++ has no origin, and needs no trust: the user already runs the program that holds it.
  if (review.asks.empty() || op.origin.empty()) return review;
  auto files = find_bound_files(context, op, resolved_grants);
  if (!files) return fail(files.error());
  review.files = std::move(*files);
  review.binding = {{"definition", definition_json(op)},
                    {"asks", review.asks},
                    {"files", review.files.digests(context.workspace)}};
  const Json stored = stored_binding(context, op.name);
  review.trust = TrustState::never_given;
  if (stored.is_object()) {
    review.changes = changes_between(stored, review.binding);
    review.trust = review.changes.empty() ? TrustState::trusted : TrustState::outdated;
  }
  review_remotes(op, stored, review);
  return review;
}

Result<Trust> require_trust(const Context& context, const Op& op, const ResolvedGrants& resolved_grants) {
  auto reviewed = review_trust(context, op, resolved_grants);
  if (!reviewed) return fail(reviewed.error());
  TrustReview& review = *reviewed;
  const char* hint = "the user can review and accept it with `opkit trust`";
  switch (review.trust) {
    case TrustState::not_needed:
    case TrustState::trusted:
      return Trust(context.workspace, review.trust == TrustState::trusted, std::move(review.files),
                   std::move(review.remotes));
    case TrustState::never_given:
      return fail(Outcome::denied,
                  fmt::format("{} is not trusted, and asks to {}", op.name, join(review.asks, "; ")), hint);
    case TrustState::outdated: break;
  }
  return fail(
      Outcome::denied,
      fmt::format("{} has changed since it was trusted: {}", op.name, utf8_head(review.changes[0], 300)),
      hint);
}

Result<Trust> carry_trust(const Trust& given, const Context& copy, const Op& op,
                          const ResolvedGrants& resolved_grants) {
  if (!given.binds_) return given;
  auto files = find_bound_files(copy, op, resolved_grants);
  if (!files) return fail(files.error());
  for (const auto& [name, file] : files->present) {
    const auto accepted = given.files_.present.find(name);
    const std::string original = join_path(given.workspace_, relative_to(file.path, copy.workspace));
    if (accepted != given.files_.present.end() && accepted->second.content == file.content &&
        accepted->second.path == original)
      continue;
    return fail(Outcome::denied, fmt::format("{} has changed since it was trusted: the file {} differs",
                                             op.name, in_quotes(name)));
  }
  // The copy may run some of the workspace's own files, such as installed programs.
  for (const auto& [name, file] : given.files_.present) files->present.try_emplace(name, file);
  return Trust(copy.workspace, true, std::move(*files), given.remotes_);
}

Result<void> accept_trust(const Context& context, const std::string& op_name, const TrustReview& review) {
  const Json stored{{"v", trust_version}, {"workspace", context.workspace}, {"binding", review.binding}};
  return require_state(context).and_then([&] {
    return replace_file(trust_path(context, op_name), dump_json(stored) + '\n', 0600, Durability::synced);
  });
}

Result<bool> revoke_trust(const Context& context, const std::string& op_name) {
  if (auto usable = require_state(context); !usable) return fail(usable.error());
  const auto names = trusted_op_names(context);
  if (!names) return fail(names.error());
  if (std::ranges::count(*names, op_name) == 0) return false;
  const std::string path = trust_path(context, op_name);
  if (unlink(path.c_str()) == 0 || errno == ENOENT) return true;
  return fail(Outcome::unavailable, fmt::format("cannot remove {}: {}", path, error_text(errno)));
}

Result<Strings> trusted_op_names(const Context& context) {
  Strings names;
  if (!require_state(context)) return names;
  const auto entries = list_folder(context.workspace_state + "/trust");
  if (!entries) return fail(entries.error());
  for (const auto& entry : *entries) {
    if (entry.name.ends_with(trust_suffix))
      names.push_back(entry.name.substr(0, entry.name.size() - trust_suffix.size()));
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace opkit
