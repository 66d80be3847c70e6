"""What is kept for undo is bounded, and a bound never loses a source in silence."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import AWAIT_GO, OPKIT, Workspace, finish, wait_until
from trees import call, tree, undo

TOO_LARGE = 128 * 2**20 + 1


@pytest.fixture
def apart(ws: Workspace) -> Iterator[Workspace]:
    """A workspace whose state folder is on another file system, so that nothing can be saved by a link."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as state:
        if os.stat(state).st_dev == ws.path.stat().st_dev:
            pytest.skip("there is no second file system")
        ws.state = Path(state)
        ws.env["OPKIT_STATE_DIR"] = state
        yield ws


def write_large(ws: Workspace, name: str) -> Path:
    os.truncate(file := ws.write(name, "start"), TOO_LARGE)
    return file


def kept_bytes(ws: Workspace) -> int:
    return sum(file.stat().st_size for file in ws.state.glob("workspaces/*/changes/*/*/*"))


def test_the_state_folder_may_be_on_another_file_system(apart: Workspace) -> None:
    for name in ("src/a", "b", "c", "node_modules/d"):
        apart.write(name, name, 0o750)
    apart.git_init()
    first = tree(apart.path)
    call(apart, "rm -rf src .git node_modules; echo x > b; mv c e")
    assert undo(apart)["outcome"] == "ok" and tree(apart.path) == first


def test_a_large_file_that_is_deleted_comes_back(ws: Workspace) -> None:
    inode = write_large(ws, "data").stat().st_ino
    call(ws, "rm data")
    assert undo(ws)["outcome"] == "ok" and (ws.path / "data").stat().st_ino == inode


def test_a_file_too_large_to_save_is_named_and_the_rest_comes_back(ws: Workspace) -> None:
    write_large(ws, "data")
    small = ws.write("small", "one\n")
    result = ws.run("exec", "--json", "--", "sh", "-c", "echo x > data; rm small").json
    assert result["ok"] and "cannot bring back 'data'" in result["notes"][0]
    assert "data: modified; no diff, as no copy" in ws.run("diff").stdout
    result = undo(ws)
    assert result["outcome"] == "failed" and "no copy is kept of 'data'" in result["message"]
    assert small.exists() and (ws.path / "data").read_text() == "x\n"


def test_a_large_file_that_was_only_moved_needs_no_copy(apart: Workspace) -> None:
    inode = write_large(apart, "old/data").stat().st_ino
    call(apart, "mv old new")
    assert undo(apart)["outcome"] == "ok"
    assert (apart.path / "old/data").stat().st_ino == inode and not (apart.path / "new").exists()


def test_the_last_trace_of_an_unsaved_file_is_not_removed(apart: Workspace) -> None:
    write_large(apart, "data")
    call(apart, "cp data packed && rm data")
    result = undo(apart)
    assert result["outcome"] == "unavailable" and "'packed'" in result["message"]
    assert (apart.path / "packed").exists()


def test_a_saved_link_that_was_written_under_another_name_is_no_copy(ws: Workspace) -> None:
    os.link(ws.write("node_modules/a", "one\n"), store := ws.root / "store")
    call(ws, "rm node_modules/a")
    store.write_text("another text\n")
    assert "no copy is kept of 'node_modules/a'" in undo(ws)["notes"][0]
    assert not (ws.path / "node_modules/a").exists()


@pytest.mark.parametrize("in_git", [True, False])
def test_builds_never_push_out_a_source(ws: Workspace, in_git: bool) -> None:
    ws.env["OPKIT_KEEP_BYTES"] = "1M"
    ws.write(".gitignore", "build\nnode_modules\n")
    if in_git:
        ws.git_init()
    source = ws.write("draft", "the only copy\n")
    lost = call(ws, "rm draft")
    builds = []
    for name in ("build/out", "node_modules/x") * 3:
        ws.write(name, bytes(700_000))
        builds.append(call(ws, f"rm -r {Path(name).parent}"))
    assert kept_bytes(ws) < 2 * 2**20
    assert "no copy is kept of 'build/out'" in undo(ws, builds[0], "--dry-run")["notes"][0]
    assert undo(ws, builds[-1])["outcome"] == "ok" and (ws.path / "node_modules/x").exists()
    assert undo(ws, lost)["outcome"] == "ok" and source.exists()


def test_a_tracked_file_in_a_build_folder_is_a_source(ws: Workspace) -> None:
    ws.env["OPKIT_KEEP_BYTES"] = "1M"
    ws.write(".gitignore", "*.o\n")
    script = ws.write("build/make.sh", "x")
    ws.git_init()
    lost = call(ws, "rm -r build")
    for _ in range(3):
        ws.write("out.o", bytes(700_000))
        call(ws, "rm out.o")
    assert undo(ws, lost)["outcome"] == "ok" and script.exists()


def test_a_source_that_left_a_build_folder_has_a_copy_of_its_own(ws: Workspace) -> None:
    ws.write("vendor/a", "one\n")
    ws.git_init()
    first = tree(ws.path)
    id = call(ws, "mv vendor/a b")
    call(ws, "echo two >> b")
    assert undo(ws, id, "--since")["outcome"] == "ok" and tree(ws.path) == first


def test_the_oldest_sources_go_first(ws: Workspace) -> None:
    ws.env["OPKIT_KEEP_BYTES"] = "1M"
    ids = []
    for name in "abcd":
        ws.write(name, bytes(400_000))
        ids.append(call(ws, f"rm {name}"))
    assert kept_bytes(ws) <= 2**20
    assert "no longer kept" in undo(ws, ids[0])["message"]
    assert undo(ws, ids[2], "--since")["outcome"] == "ok" and set(tree(ws.path)) == {"c", "d"}


def test_since_says_that_a_call_in_between_has_expired(ws: Workspace) -> None:
    ws.env["OPKIT_KEEP_BYTES"] = "64K"
    ws.write("a", "one\n")
    id = call(ws, "rm a")
    call(ws, "mkdir build; cd build; seq 1000 | xargs touch")
    ws.write("b", bytes(8000))
    call(ws, "rm b")
    result = undo(ws, id, "--since")
    assert "no longer kept" in result["notes"][0] and {"a", "b", "build"} <= set(tree(ws.path))


def test_half_of_gits_files_are_never_restored(ws: Workspace) -> None:
    ws.env["OPKIT_KEEP_BYTES"] = "1M"
    ws.write("a", "one\n")
    head = ws.git_init()
    ws.write(".git/ballast", bytes(2_000_000))
    id = call(ws, "git pack-refs --all; rm a .git/ballast")
    ws.write("b", bytes(100_000))
    call(ws, "rm b")
    result = undo(ws, id)
    assert result["outcome"] == "failed" and ".git/" in result["message"]
    assert ws.git("rev-parse", "main") == head and (ws.path / "a").exists()


def test_changes_expire_with_age(ws: Workspace) -> None:
    ws.write("a", "one\n")
    id = call(ws, "rm a")
    ws.env["OPKIT_KEEP_FOR"] = "1ms"
    call(ws, "touch b")
    assert undo(ws, id)["outcome"] == "not_found" and kept_bytes(ws) == 0


def test_clean_frees_them_only_by_name_and_spares_a_running_call(ws: Workspace) -> None:
    ws.write("a", "one\n")
    later = ws.write("b", "two\n")
    id = call(ws, "rm a")
    assert ws.run("clean").code == 0 and undo(ws, id, "--dry-run")["outcome"] == "ok"
    process = ws.start("exec", "--", "sh", "-c", f"rm b; {AWAIT_GO}")
    assert wait_until(lambda: not later.exists())
    assert ws.run("clean", "changes").code == 0
    ws.write("go")
    finish(process)
    assert undo(ws, id)["outcome"] == "not_found"
    assert undo(ws)["outcome"] == "ok" and later.exists()


@pytest.mark.skipif(not shutil.which("unshare"), reason="needs a mount namespace")
@pytest.mark.parametrize("room", [0, 64])
def test_on_a_full_disk_a_source_is_not_given_up(ws: Workspace, room: int) -> None:
    """The state folder is a small tmpfs, which exists only for the length of one script."""
    source = ws.write("draft", "x" * 200_000)
    ws.write("vendor/tracked", "x" * 200_000)
    ws.git_init()
    ws.write("node_modules/x", "x" * 200_000)
    ws.write("kept", "old")
    ws.state.mkdir()
    script = f"""
        mount -t tmpfs -o size=1m,mode=700 state {ws.state} || exit
        {OPKIT} exec -- sh -c 'seq 40000 > kept'
        head -c {room}k /dev/zero > {ws.state}/room; cat /dev/zero > {ws.state}/filler; rm {ws.state}/room
        {OPKIT} undo --brief kept; wc -l < kept
        {OPKIT} exec --brief -- sh -c 'rm draft; echo x > draft; rm -r node_modules vendor/*; echo n > new'
        rm {ws.state}/filler
        {OPKIT} undo --brief kept
    """
    run = ws.command("unshare", "--mount", "--map-root-user", "sh", "-c", script)
    assert "so nothing was undone" in run.stderr and run.stdout.startswith("40000\n"), run
    assert run.stdout.count("No space left") == 4 and "source file was refused" in run.stdout, run
    assert source.stat().st_size == 200_000 and (ws.path / "vendor/tracked").exists()
    assert set(os.listdir(ws.path)) == {".git", "draft", "new", "kept", "vendor"}
    assert (ws.path / "kept").read_text() == "old"
