"""Everyday git needs no flag, and what git or an agent's host obeys stays the user's."""

from __future__ import annotations

from pathlib import Path

import pytest
from sandboxes import ABI_1, BOTH_LEVELS, FULL, FULL_ABI_2, SECRET, Box, at, content

HOOK = "#!/bin/sh\necho checked\n"


def commit(box: Box, files: dict[str, str]) -> None:
    for name, text in files.items():
        box.write(name, text)
    box.git("add", "-A")
    box.git("commit", "-qm", f"Change {' '.join(files)}")


def diverged_project(box: Box) -> None:
    """`main` changes the manifest, and `topic` adds to `.claude`. The remote is in an ignored folder."""
    box.write(".claude/settings.json", "{}\n")
    box.project()
    commit(box, {".gitignore": ".env\n/aside\n"})
    box.git("checkout", "-qb", "topic")
    commit(box, {".claude/settings.json": '{"a": 1}\n', ".claude/commands/go.md": "Go\n"})
    commit(box, {".claude/settings.json": '{"a": 2}\n', "src/b.txt": "b\n"})
    box.git("checkout", "-q", "main")
    commit(box, {"opkit.toml": (box.path / "opkit.toml").read_text() + "# Later\n"})


def work(box: Box, script: str) -> None:
    result = box.confined(script)
    assert result["outcome"] == "ok" and "refused_writes" not in result, f"{script}: {result}"


def assert_clean_with(box: Box, settings: str) -> None:
    assert box.git("status", "--porcelain") == ""
    assert (box.path / ".claude/settings.json").read_text() == settings


@at(*BOTH_LEVELS, FULL_ABI_2, ABI_1)
@pytest.mark.parametrize("tree", ["main", "linked"])
def test_everyday_git_works_across_the_users_changes_of_protected_files(box: Box, tree: str) -> None:
    diverged_project(box)
    if tree == "linked":
        box.enter_linked_worktree()
    work(box, "git checkout -q topic")
    assert_clean_with(box, '{"a": 2}\n')
    work(box, "git checkout -q -b merged main && git merge -q --no-edit topic")
    assert_clean_with(box, '{"a": 2}\n')
    work(box, "git checkout -q topic && git rebase -q main && git checkout -q HEAD~")
    assert_clean_with(box, '{"a": 1}\n')
    work(box, "git checkout -q --detach main")
    assert_clean_with(box, "{}\n")
    assert not (box.path / ".claude/commands").exists()

    unsaved = {".claude/settings.json": "[]\n", ".claude/own/notes.md": "Mine\n", "top.txt": "edited\n"}
    for name, text in unsaved.items():
        box.write(name, text)
    work(box, "git stash -q -u")
    assert_clean_with(box, "{}\n")
    work(box, "git stash pop -q")
    assert {name: (box.path / name).read_text() for name in unsaved} == unsaved


@at(FULL)
def test_git_takes_a_file_that_was_published_late_for_its_own(box: Box) -> None:
    """git compares whole seconds, so the check of the content is made to last one."""
    diverged_project(box)
    slow = 'case "$*" in *--max-count*) sleep 1.1;; esac; exec /usr/bin/git "$@"'
    box.put_on_path(box.program(box.root / "tools/bin/git", slow).parent)
    work(box, "git checkout -q topic -- .claude/settings.json && git diff-files --quiet")


@at(*BOTH_LEVELS, ABI_1)
@pytest.mark.parametrize("tree", ["main", "linked"])
def test_gits_own_changes_of_its_settings_need_no_flag(box: Box, tree: str) -> None:
    diverged_project(box)
    if tree == "linked":
        box.enter_linked_worktree()
    box.git("init", "-q", "--bare", "-b", "topic", "aside/remote")
    work(
        box,
        "git remote add origin $PWD/aside/remote && git push -qu origin topic && git branch -m topic next",
    )
    assert box.git("rev-parse", "--abbrev-ref", "next@{upstream}") == "origin/topic"
    work(
        box, "git worktree add -q -b more aside/more next && git -C aside/more commit -qm More --allow-empty"
    )
    assert box.git("-C", "aside/more", "log", "-1", "--format=%s") == "More"
    work(box, "git clone -q aside/remote aside/clone && git init -q aside/new && git branch -qD next")
    assert box.git("-C", "aside/clone", "status", "-sb") == "## topic...origin/topic"
    box.git("init", "-q", "aside/plain")
    assert content(box.path / "aside/new/.git/config") == content(box.path / "aside/plain/.git/config")
    work(box, "git worktree remove aside/more && git gc -q && rm -rf aside/clone aside/new")
    box.git("fsck")


@at(*BOTH_LEVELS)
def test_the_setting_that_git_suggests_for_a_diverged_pull_needs_no_flag(box: Box) -> None:
    diverged_project(box)
    work(box, "git config pull.rebase false && git config advice.detachedHead false")
    work(box, "git config core.autocrlf input && git config --unset advice.detachedHead")
    assert [box.git("config", key) for key in ("pull.rebase", "core.autocrlf")] == ["false", "input"]


@at(FULL)
@pytest.mark.parametrize("objects", ["sha1", "sha256"])
def test_the_users_history_counts_however_it_is_stored(box: Box, objects: str) -> None:
    box.git("init", "-q", "-b", "main", f"--object-format={objects}")
    box.git_init()
    box.git("checkout", "-q", "--detach")
    commit(box, {".github/hooks/a.json": "tagged\n"})
    commit(box, {"other.txt": "other\n"})
    box.git("tag", "-am", "Release", "release")
    box.git("checkout", "-q", "main")
    box.git("gc", "-q")
    work(box, "git checkout -q release")
    assert (box.path / ".github/hooks/a.json").read_text() == "tagged\n"


@at(*BOTH_LEVELS)
def test_content_that_is_new_to_the_user_is_denied_with_the_grant_that_works(box: Box) -> None:
    diverged_project(box)
    box.git("clone", "-q", ".", "aside/other")
    box.control("cd aside/other && echo theirs > .claude/settings.json && git commit -qam Theirs")
    result = box.confined("git pull -q --ff-only aside/other main")
    assert result["outcome"] == "denied" and "opkit undo" in result["hint"], result
    assert result["refused_writes"] == [{"path": ".claude/settings.json", "grant": ".claude"}]
    assert (box.path / ".claude/settings.json").read_text() == "{}\n"
    box.output("git checkout -q .claude", "--write", ".claude")
    assert_clean_with(box, "theirs\n")


@at(*BOTH_LEVELS)
def test_settings_that_run_or_redirect_something_need_the_grant(box: Box) -> None:
    box.project()
    box.git("remote", "add", "origin", "https://example.invalid/a.git")
    config = box.path / ".git/config"
    before = content(config)
    changes = [
        "git config core.fsmonitor ./run",
        "git config pull.twohead run",
        "git config push.default matching",
        "git config branch.main.pushRemote origin",
        "git config branch.main.remote https://example.invalid/b.git",
        "git remote set-url origin https://example.invalid/b.git",
        "git remote add other ext::run",
    ]
    result = box.confined("; ".join(changes))
    assert content(config) == before
    assert result["refused_writes"] == [{"path": ".git/config", "grant": ".git/config"}]
    box.output(" && ".join(changes), "--write", ".git/config")
    assert box.git("config", "remote.other.url") == "ext::run"


def obeyed_files(box: Box) -> list[Path]:
    box.project()
    box.git("config", "core.hooksPath", "tools/hooks")
    box.git("config", "include.path", "../tools/included")
    box.git("config", "includeIf.onbranch:later.path", "../tools/absent")
    box.git("init", "-q", "nested")
    present = ["tools/hooks/pre-commit", "tools/linked", "tools/usual", "nested/.git/hooks/pre-push"]
    for name in present:
        box.write(name, HOOK, 0o755)
    box.write("tools/included", "[user]\nname = Other\n")
    (box.path / "tools/hooks/pre-push").symlink_to("../linked")
    (box.path / ".git/hooks/post-merge").symlink_to("../../tools/usual")
    more = ["tools/hooks/post-commit", "tools/included", "tools/absent", "nested/.git/config"]
    return [box.path / name for name in (*present, *more, ".git/hooks/pre-commit", ".envrc", ".mcp.json")]


@at(*BOTH_LEVELS, ABI_1)
def test_all_that_git_obeys_is_protected(box: Box) -> None:
    files = obeyed_files(box)
    before = [content(file) for file in files]
    script = "; ".join(f"printf '[core]\\npager = planted\\n' >> {file}" for file in files)
    result = box.confined(f"{script}; echo free > tools/free; mv tools moved")
    assert [content(file) for file in files] == before and result["outcome"] == "denied"
    assert (box.path / "tools/free").read_text() == "free\n"
    grants = {refusal["grant"] for refusal in result["refused_writes"]}
    box.output(script, *(word for grant in grants for word in ("--write", grant)))
    assert all(b"planted" in (content(file) or b"") for file in files)


@at(*BOTH_LEVELS)
def test_a_hook_may_be_written_again_unchanged_but_not_made_executable(box: Box) -> None:
    box.project()
    active, idle = box.write(".git/hooks/pre-commit", HOOK, 0o755), box.write(".git/hooks/pre-push", HOOK)
    work(box, f"cp {active} copy && rm {active} && cp copy {active}")
    assert (active.read_text(), active.stat().st_mode & 0o100) == (HOOK, 0o100)
    box.confined(f"chmod +x {idle}; mv copy {idle}")
    assert idle.stat().st_mode & 0o111 == 0


@at(*BOTH_LEVELS, FULL_ABI_2, ABI_1)
def test_a_credential_in_gits_settings_is_not_readable_and_never_lost(box: Box) -> None:
    box.project()
    url = f"https://me:{SECRET}@example.invalid/a.git"
    box.git("remote", "add", "origin", url)
    box.git("config", "http.extraHeader", f"Authorization: Bearer {SECRET}")
    config = box.path / ".git/config"
    config.write_text(f"{config.read_text()}# {url}\n")
    box.assert_hidden(
        "git config user.name New; cat .git/config; git config -l; git remote -v; grep -r me: .git"
    )
    work(box, "git remote add other https://example.invalid/b.git && git branch -m main next")
    assert box.git("config", "remote.other.url") == "https://example.invalid/b.git"
    kept = content(config)
    assert config.read_text().count(SECRET) == 3 and box.git("config", "remote.origin.url") == url
    box.confined(
        "git remote remove origin; git config --unset http.extraHeader; sed -i '/^#/d' .git/config; "
        ": > .git/config; mv .git/config taken; mv .git moved; rm -rf .git"
    )
    assert content(config) == kept
