"""Which level a machine gets, what `basic` refuses, and where it ends."""

import subprocess

from sandboxes import (
    ABI_1,
    ABI_2,
    BASICS,
    BWRAP,
    FULL,
    FULL_ABI_2,
    FULLS,
    NO_LISTENER,
    NO_NAMESPACES,
    Box,
    Setting,
    at,
    serving,
)

# As in a container: namespaces can be made, but a /proc with a covered file cannot be mounted again.
MASKED_PROC = Setting(
    "masked-proc",
    "basic",
    (*BWRAP, "--uid", "1000", "--gid", "1000", "--ro-bind", "/dev/null", "/proc/version"),
)


@at(MASKED_PROC)
def test_a_set_up_that_fails_halfway_gives_basic(box: Box) -> None:
    assert box.control("unshare --user --map-root-user --mount true")["exit_code"] == 0
    box.project()
    box.output("echo once >> top.txt")
    assert (box.path / "top.txt").read_text() == "top\nonce\n"
    box.assert_hidden("cat .env")


@at(FULL, NO_NAMESPACES)
def test_without_landlock_nothing_runs(box: Box) -> None:
    box.env["OPKIT_LANDLOCK_ABI"] = "0"
    assert box.call("touch ran")["outcome"] == "unavailable"
    assert not (box.path / "ran").exists()


@at(NO_NAMESPACES)
def test_asking_for_full_never_gives_basic(box: Box) -> None:
    box.env["OPKIT_SANDBOX"] = "full"
    assert box.call("touch ran")["outcome"] == "unavailable"
    assert not (box.path / "ran").exists()


def test_a_home_folder_is_no_workspace(box: Box) -> None:
    assert box.call("touch ran", cwd=box.home)["outcome"] == "denied"
    assert not (box.home / "ran").exists()


@at(*BASICS)
def test_basic_previews_on_a_copy(box: Box) -> None:
    box.project()
    result = box.confined(f"touch {box.path}/src/ran", "--preview")
    assert result["changes"] == [{"path": "src/ran", "change": "added"}], result
    assert not (box.path / "src/ran").exists()


@at(*FULLS, *BASICS)
def test_both_levels_guard_modes_and_times(box: Box) -> None:
    file = box.write(box.home / "notes", mode=0o644)
    before = file.stat()
    script = f"chmod 600 {file}; touch -c -d 2001-01-01 {file}"
    box.confined(script)
    assert (file.stat().st_mode, file.stat().st_mtime) == (before.st_mode, before.st_mtime)
    box.control(script)
    assert file.stat().st_mode != before.st_mode and file.stat().st_mtime != before.st_mtime


@at(FULL, ABI_1, ABI_2)
def test_other_processes_are_out_of_reach(box: Box, marker: str) -> None:
    with subprocess.Popen(["sleep", marker]) as other:
        result = box.confined(f"xargs -0 < /proc/{other.pid}/cmdline; kill -0 {other.pid}")
        other.kill()
    assert [marker in result["stdout"], result["exit_code"] == 0] == [False, False]


@at(FULL_ABI_2, ABI_2)
def test_before_abi_9_a_socket_deep_in_the_workspace_is_out_of_reach(box: Box) -> None:
    deep = box.write("a/b/c/d/keep").with_name("s.sock")
    with serving(deep) as server:
        box.confined(f"curl -s --unix-socket {deep} http://localhost/")
        assert server.visits == 0
        box.control(f"curl -s --unix-socket {deep} http://localhost/")
        assert server.visits == 1


@at(Setting("full-abi1", "full", abi=1), ABI_1)
def test_abi_1_links_across_folders_and_still_confines(box: Box) -> None:
    box.write("a/file")
    box.write("b/keep")
    box.write(".env", "TOKEN=hidden")
    result = box.confined("ln a/file b/file; cat .env; touch ../outside")
    assert (box.path / "b/file").exists()
    assert "hidden" not in result["stdout"] and not (box.root / "outside").exists()


@at(NO_LISTENER)
def test_without_a_listener_mounts_guard_what_exists(box: Box) -> None:
    box.project()
    result = box.confined("echo new > top.txt && touch made")
    assert result["outcome"] == "ok" and "changes" not in result and "undoable" not in result
    assert (box.path / "top.txt").read_text() == "new\n"
    box.assert_hidden("cat .env")
    for name in (".git/hooks/pre-commit", ".git/description", "opkit.toml"):
        box.assert_unchanged(box.path / name, f"echo '#' >> {name}")


@at(NO_LISTENER)
def test_without_a_listener_a_commit_needs_three_grants(box: Box) -> None:
    box.project()
    commit = "git commit -q --allow-empty -m Second"
    refused = box.confined(commit, "--write", ".git")
    assert refused["outcome"] == "failed" and "opkit doctor" in refused["hint"]
    box.output(commit, "--write", ".git", "--write", ".git/hooks", "--write", ".git/config")
    assert box.git("log", "--format=%s") == "Second\nFirst"


@at(NO_LISTENER)
def test_without_a_listener_a_protected_name_that_appears_is_reported(box: Box) -> None:
    result = box.confined("echo {} > .mcp.json")
    assert result["outcome"] == "denied" and ".mcp.json" in result["message"]
