#include "features/shell/stand_ins.hpp"

#include <algorithm>
#include <set>

#include "call/remotes.hpp"
#include "call/toolbox.hpp"
#include "core/base/files.hpp"
#include "core/manifest/manifest.hpp"
#include "sandbox/os/this_program.hpp"
#include "sandbox/policy/memo.hpp"

namespace opkit::shell {
namespace {

// Why the real program runs instead. Empty where that needs no word.
std::optional<std::string> reason_to_stand_aside(const Context& context, const Op& op, const Strings& words,
                                                 const std::optional<std::string>& folder) {
  const bool reaches = op.remotes == RemoteAccess::reach;
  const auto grants = resolve_grants(context, op.grants);
  if (!grants) return grants.error().message;
  // Such as a repository that a test has made.
  if (reaches && !(folder && checkout_at(*folder, grants->repository))) return "";
  if (!folder) return fmt::format("the op {} stands for it only inside {}", op.name, context.workspace);
  const auto trust = require_trust(context, op, *grants);
  if (!trust) {
    return fmt::format("the op {0} stands for it once it is trusted; ask the user to run `opkit trust {0}`",
                       op.name);
  }
  if (!reaches) return std::nullopt;
  const auto checked = check_words(*std::ranges::find(op.arguments, true, &Argument::list), words);
  if (!checked) return std::nullopt;
  const Strings& operands = checked->operands;
  if (operands.empty() ? !trust->remotes().empty() : is_trusted_remote(*trust, operands[0]))
    return std::nullopt;
  return fmt::format(
      "the op {0} uses only the HTTP and ssh remotes that it was trusted with; the user can add one with "
      "`opkit trust {0}`",
      op.name);
}

}  // namespace

// Every line asks, and most run no op, so the manifest is parsed only when it has changed.
Strings stand_in_links(const Toolbox& toolbox) {
  const Context& context = context_of(toolbox);
  if (!exists(join_path(context.workspace, manifest_name))) return {};
  if (auto known = current_answers(context, "stand-ins", context.workspace)) return std::move(*known);
  const auto manifest = load_manifest(context.workspace);
  if (!manifest) return {};
  std::set<std::string> links;
  for (const auto& op : manifest->catalog.ops) {
    if (!op.stands_for.empty())
      links.insert({op.stands_for.substr(0, op.stands_for.find(' ')), command_mark + op.stands_for});
  }
  Memo memo{manifest->files, manifest->stamps, {links.begin(), links.end()}};
  memo.add_source(this_program_path().value_or("/"));  // It holds the built-in packs.
  save_memo(context, "stand-ins", context.workspace, memo);
  return memo.answers;
}

std::size_t spelled_length(const Strings& commands, const Strings& words) {
  std::size_t longest = 0;
  for (const auto& command : commands) {
    const auto parts = split(command, ' ');
    if (std::ranges::mismatch(parts, words).in1 == parts.end()) longest = std::max(longest, parts.size());
  }
  return longest;
}

StandIn find_stand_in(const Toolbox& toolbox, const Strings& words,
                      const std::optional<std::string>& folder) {
  const auto catalog = toolbox.catalog();
  if (!catalog) return {.remark = catalog.error().message};
  const Op* op = nullptr;
  std::size_t length = 0;
  for (const auto& candidate : (*catalog)->ops) {
    const std::size_t spelled = spelled_length({candidate.stands_for}, words);
    if (spelled > length) op = &candidate;
    length = std::max(length, spelled);
  }
  if (op == nullptr) return {};
  const Strings rest(words.begin() + static_cast<std::ptrdiff_t>(length), words.end());
  if (auto reason = reason_to_stand_aside(context_of(toolbox), *op, rest, folder))
    return {.remark = std::move(*reason)};
  StandIn found{{*catalog, op}, Json::object()};
  if (!rest.empty()) found.arguments[std::ranges::find(op->arguments, true, &Argument::list)->name] = rest;
  return found;
}

}  // namespace opkit::shell
