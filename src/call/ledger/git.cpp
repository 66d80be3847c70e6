#include "call/ledger/git.hpp"

#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "sandbox/policy/git_call.hpp"
#include "sandbox/policy/git_settings.hpp"
#include "sandbox/policy/resolved_grants.hpp"
#include "sandbox/policy/trust.hpp"

namespace opkit {

namespace {

// git accepts a path quoted as a C string, which can spell any byte, a newline too.
std::string quoted_line(std::string_view path) {
  std::string line = "\"";
  for (const char c : path) {
    line += c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' ' ? fmt::format("\\{:03o}", c)
                                                                         : std::string(1, c);
  }
  return line + "\"\n";
}

Strings trusted_places(const Context& context, const Catalog& catalog) {
  Strings places;
  for (const auto& op : catalog.ops) {
    const auto resolved_grants = resolve_grants(context, op.grants);
    if (!resolved_grants || resolved_grants->asks.empty() || !require_trust(context, op, *resolved_grants))
      continue;
    for (const auto& grant : resolved_grants->paths) places.push_back(grant.path);
  }
  return places;
}

}  // namespace

Result<Repository> repository_for_evidence(const Context& context, const Catalog& catalog) {
  return resolve_grants(context, {}).and_then([&](const ResolvedGrants& resolved_grants) {
    const bool needs_grant = resolved_grants.repository && !resolved_grants.repository->unverified.empty();
    return repository_for_evidence(
        context, needs_grant ? find_repository(context.workspace, trusted_places(context, catalog))
                             : resolved_grants.repository);
  });
}

Result<Repository> repository_for_evidence(const Context& context, const std::optional<Repository>& own) {
  if (auto has_state = require_state(context); !has_state) return fail(has_state.error());
  if (own && !own->git_dir.empty() && !is_within(context.home, own->root)) return *own;
  const std::string empty = context.workspace_state + "/empty.git";
  Repository stand_in{context.workspace, empty, empty};
  if (own) stand_in.unverified = own->unverified;
  if (exists(empty + "/HEAD")) return stand_in;
  return make_folders(empty + "/objects")
      .and_then([&] { return make_folders(empty + "/refs"); })
      .and_then([&] { return replace_file(empty + "/HEAD", "ref: refs/heads/main\n"); })
      .map([&] { return stand_in; });
}

std::optional<Repository> repository_at(const std::string& root) {
  auto found = find_repository(root);
  return found && found->root == root && !found->git_dir.empty() ? found : std::nullopt;
}

Result<std::string> git_output(const Context& context, const Repository& repository, HelperCall call,
                               GitSuccess success) {
  std::size_t at = 0;
  while (call.argv.at(at) == "-c") at += 2;
  const std::string command = call.argv[at];
  call = git_call(repository, std::move(call));
  call.timeout = std::chrono::minutes(30);
  call.environment.insert({{"LC_ALL", "C.UTF-8"}, {"GIT_ALLOW_PROTOCOL", ""}});
  GitSettings settings = git_settings(context, find_repository(context.workspace));
  settings.config += settings.filters;
  call.home_files = git_home_files(settings, context.workspace, repository, Access::read);
  if (const auto ignore_file = real_path(settings.ignore_file)) {
    call.read.push_back(*ignore_file);
    call.argv.insert(call.argv.begin() + 1, {"-c", "core.excludesFile=" + *ignore_file});
  }
  auto run = run_helper(context, call);
  if (!run) return fail(run.error());
  // With this warning git has skipped a folder, whose files would then be missing from the evidence.
  const bool complains = contains(run->err, "could not open directory") ||
                         (success == GitSuccess::no_complaint && contains(run->err, "error: "));
  if (!complains && run->exit_code <= (success == GitSuccess::also_no_match ? 1 : 0))
    return std::move(run->out);
  return fail(Outcome::unavailable,
              fmt::format("git {} failed: {}", command, to_utf8(trim(utf8_head(run->err, 500)))));
}

Result<std::string> ignored_among(const Context& context, const Repository& repository,
                                  const std::string& paths) {
  return git_output(context, repository,
                    {.argv = {"check-ignore", "--no-index", "--stdin", "-z"}, .input = paths},
                    GitSuccess::also_no_match);
}

Result<Strings> hash_paths(const Context& context, const Repository& repository, HelperCall call,
                           const Strings& paths) {
  if (paths.empty()) return Strings();
  call.argv.insert(call.argv.begin(), {"hash-object", "--stdin-paths"});
  call.input.emplace();
  for (const auto& path : paths) *call.input += quoted_line(path);
  const auto output = git_output(context, repository, std::move(call), GitSuccess::no_complaint);
  if (!output) return fail(output.error());
  const auto hashes = split(*output, '\n');
  if (hashes.size() != paths.size()) return fail(Outcome::unavailable, "git did not hash every file");
  return Strings(hashes.begin(), hashes.end());
}

Result<std::string> resolve_commit(const Context& context, const Repository& repository,
                                   const std::string& revision) {
  if (revision.empty() || revision.find_first_of(std::string_view("\n\0", 2)) != std::string::npos) {
    return fail(Outcome::invalid, in_quotes(revision) + " is not a revision");
  }
  if (!repository.unverified.empty()) {
    const std::string place = spell_path(context, repository.unverified.front());
    return fail(Outcome::unavailable,
                fmt::format("the repository keeps data in {}, outside the workspace", place),
                fmt::format("allow it with `read = [{}]` in a gate, and accept that with `opkit trust`",
                            dump_json(place)));
  }
  // The revision goes on standard input, so that git cannot take it for an option.
  const auto answer =
      git_output(context, repository,
                 {.argv = {"cat-file", "--batch-check=%(objectname)"}, .input = revision + "^{commit}\n"});
  if (!answer) return fail(answer.error());
  if (contains(*answer, " "))
    return fail(Outcome::not_found, in_quotes(revision) + " names no commit of this repository");
  return std::string(trim(*answer));
}

}  // namespace opkit
