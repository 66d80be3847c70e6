#include "sandbox/policy/write_rules.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "core/base/paths.hpp"

namespace opkit {
namespace {

WriteRules whole_workspace() {
  return {.workspace = "/w",
          .zones = {{"/usr", Zone::read_only},
                    {"/tmp", Zone::scratch},
                    {"/w", Zone::granted},
                    {"/w/.env", Zone::hidden}},
          .git_folders = {"/w/.git"},
          .obeyed = {"/w/tools/hooks"}};
}

WriteRules only_granting(const std::string& path) {
  WriteRules rules = whole_workspace();
  rules.zones["/w"] = Zone::read_only;
  rules.zones[path] = Zone::granted;
  rules.narrow_grants = {{path}};
  return rules;
}

std::string any_path_in_workspace() {
  static const Strings names{
      ".git",  "hooks",    "config", "modules", "worktrees",  "commondir",    ".claude",
      "a",     "a.sample", "tools",  ".vscode", "tasks.json", "opkit.toml",   "refs",
      "index", ".env",     "a.tmp",  "a-wal",   "HEAD",       "node_modules", ".github"};
  std::string path = "/w";
  for (int depth = *rc::gen::resize(100, rc::gen::inRange(1, 5)); depth > 0; --depth)
    path += '/' + *rc::gen::elementOf(names);
  return path;
}

TEST(WriteRules, TheLongestZoneDecidesAndTheRestIsRefused) {
  const WriteRules rules = whole_workspace();
  for (const char* path : {"/w", "/w/a", "/w/.envy"})
    EXPECT_EQ(permit_for(rules, path), Permit::granted) << path;
  for (const char* path : {"/", "/work", "/usr/a", "/w/.env", "/w/.env/a"})
    EXPECT_EQ(permit_for(rules, path), Permit::refused) << path;
  EXPECT_EQ(permit_for(rules, "/tmp/a"), Permit::scratch);
}

TEST(WriteRules, AGrantOfAFileCoversItsWayAndSqlitesFiles) {
  const WriteRules rules = only_granting("/w/data/a.db");
  for (const char* path : {"/w/data/a.db", "/w/data/a.db-wal", "/w/data/a.db-shm", "/w/data/a.db-journal"})
    EXPECT_EQ(permit_for(rules, path), Permit::granted) << path;
  for (const char* path : {"/w", "/w/data/a.db2", "/w/data/a.db-wal/a", "/w/data/b", "/w/dat"})
    EXPECT_EQ(permit_for(rules, path), Permit::refused) << path;
  EXPECT_EQ(permit_for(rules, "/w/data"), Permit::way_to_grant);
}

TEST(WriteRules, OutsideTheWorkspaceOnlyItsNameMakesADraft) {
  const Creation made_up{.is_private = true};
  EXPECT_TRUE(may_be_draft(only_granting("/w/a"), "/w/x81", made_up));
  EXPECT_FALSE(may_be_draft(only_granting("/w/a"), "/w/x81", {}));
  EXPECT_FALSE(may_be_draft(only_granting("/w/a"), "/w/.mcp.json", made_up));
  EXPECT_TRUE(may_be_draft(only_granting("/home/.tool"), "/home/.tool.lock", {}));
  EXPECT_FALSE(may_be_draft(only_granting("/home/.tool"), "/home/.profile", made_up));
}

TEST(WriteRules, GuardsWhatIsObeyed) {
  const std::map<Guard, Strings> expected{
      {Guard::known_content,
       {"opkit.toml", ".claude/a/b", ".CLAUDE/a", ".vscode/tasks.json", ".github/hooks/a", ".envrc", "HEAD",
        "tools/hooks/a", ".git/hooks/pre-push", "a/.git/hooks/a", ".git/modules/a/b/hooks/c",
        ".git/hooks/a/b.sample"}},
      {Guard::git_settings,
       {".git/config", "a/.GIT/config", ".git/modules/a/config", ".git/worktrees/a/config.worktree"}},
      {Guard::git_pointer, {".git", "a/.git"}},
      {Guard::common_pointer, {".git/commondir", ".git/worktrees/a/commondir"}},
      {Guard::worktree_pointer, {".git/worktrees/a/gitdir"}},
      {Guard::none,
       {"a/opkit.toml", ".claude/worktrees/a/b", ".claudette", ".vscode/settings.json", ".git/HEAD", "head",
        "config", ".git/refs/heads/config", ".git/hooks/a.sample", ".git/worktrees/hooks/HEAD",
        "node_modules/a/.git/config"}}};
  for (const auto& [guard, paths] : expected) {
    for (const auto& path : paths)
      EXPECT_EQ(guard_of(whole_workspace(), "/w/" + path, EntryKind::file), guard) << path;
  }
}

TEST(WriteRules, AWiderGrantLiftsNoGuard) {
  WriteRules rules = whole_workspace();
  rules.lifted = {"/", "/w", "/w/.git", "/w/.vscode", "/w/.claude/commands"};
  for (const char* path : {"/w/.git/config", "/w/.git/hooks/a", "/w/.vscode/tasks.json", "/w/.claude/a"})
    EXPECT_NE(guard_of(rules, path, EntryKind::file), Guard::none) << path;
  EXPECT_EQ(guard_of(rules, "/w/.claude/commands/a", EntryKind::file), Guard::none);
}

TEST(WriteRules, KnowsWhichWritesCanMoveARef) {
  for (const char* path :
       {"", "/HEAD", "/packed-refs", "/config", "/refs/heads/index", "/worktrees/index", "/worktrees/a/HEAD"})
    EXPECT_TRUE(holds_refs(whole_workspace(), std::string("/w/.git") + path)) << path;
  for (const char* path : {"/index", "/index.lock", "/objects/ab", "/worktrees/a/index.lock", "ignore"})
    EXPECT_FALSE(holds_refs(whole_workspace(), std::string("/w/.git") + path)) << path;
}

TEST(WriteRules, TheGrantThatARefusalNamesLiftsItsGuard) {
  EXPECT_TRUE(rc::check([] {
    WriteRules rules = whole_workspace();
    const std::string path = any_path_in_workspace();
    RC_PRE(path != "/w/.git");
    rules.lifted = {protected_root(rules, path)};
    RC_ASSERT(is_within(path, rules.lifted[0]));
    RC_ASSERT(guard_of(rules, path, EntryKind::file) == Guard::none);
    RC_ASSERT(guard_of(rules, path, EntryKind::link) == Guard::none);
  }));
}

TEST(WriteRules, NoLinkCanTakeThePlaceOfAProtectedFilesOwnFolder) {
  EXPECT_TRUE(rc::check([] {
    const WriteRules rules = whole_workspace();
    const std::string path = any_path_in_workspace();
    // A repository may lie anywhere, so the folder that holds a `.git` is free.
    if (guard_of(rules, path, EntryKind::file) == Guard::none || name_of(path) == ".git") return;
    RC_ASSERT(guard_of(rules, path, EntryKind::link) == Guard::known_content);
    RC_ASSERT(parent_of(path) == "/w" || guard_of(rules, parent_of(path), EntryKind::link) != Guard::none);
  }));
}

TEST(WriteRules, ANarrowGrantOpensNothingFarFromIt) {
  EXPECT_TRUE(rc::check([](bool is_private) {
    const std::string grant = any_path_in_workspace();
    const std::string path = any_path_in_workspace();
    const WriteRules rules = only_granting(grant);
    if (permit_for(rules, path) == Permit::granted)
      RC_ASSERT(is_within(path, grant) || path == grant + "-wal");
    if (!may_be_draft(rules, path, {.is_private = is_private})) return;
    RC_ASSERT(parent_of(path) == parent_of(grant) && path != "/w/.env");
    RC_ASSERT(guard_by_name(rules, path, EntryKind::file) == Guard::none);
  }));
}

}  // namespace
}  // namespace opkit
