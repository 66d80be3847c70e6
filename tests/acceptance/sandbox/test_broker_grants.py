"""What a grant covers, whose changes a call reports, and what is left where there can be no broker."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import AWAIT_GO, Json, wait_until
from sandboxes import ABI_1, ABI_4, BOTH_LEVELS, FULL, FULL_ABI_2, SECRET, Box, at, content
from trees import changes_in

SQLITE = """
import sqlite3, sys
for mode in ("delete", "wal"):
    database = sqlite3.connect(sys.argv[1])
    database.executescript(f"pragma journal_mode = {mode}; create table in_{mode}(a)")
    database.executescript(f"insert into in_{mode} values (1)")
    print(database.execute(f"select a from in_{mode}").fetchone()[0])
    database.close()
"""

# Runs a program under a seccomp filter that allows all, and keeps that filter's listener.
HOLD_LISTENER = """
import ctypes, os, struct, subprocess, sys
libc = ctypes.CDLL(None)
allow = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0x7FFF0000))
program = struct.pack("HP", 1, ctypes.addressof(allow))
no_new_privileges, set_filter, new_listener = 38, 1, 8
assert libc.prctl(no_new_privileges, 1, 0, 0, 0) == 0
seccomp = {"x86_64": 317, "aarch64": 277}[os.uname().machine]
assert libc.syscall(seccomp, set_filter, new_listener, program) >= 0
sys.exit(subprocess.call(sys.argv[1:]))
"""


def run_op(box: Box, script: str, *grants: Path | str) -> Json:
    """Unlike `exec`, a declared op may write only what it names."""
    box.manifest(
        f"[op.job]\ndescription = 'Works'\neffect = 'write'\nwrite = {[str(each) for each in grants]}\n"
        f"run = ['sh', '-c', '''{script} ''']\n"
    )
    box.run("trust", "--yes")
    result = box.run("run", "job", "--json").json
    assert result.get("sandbox") == box.setting.level, result
    return result


def meanwhile(box: Box, call: Callable[[], Json], sign: Path, action: Callable[[], object]) -> Json:
    """Acts once the call has made `sign`, and then lets the call go on."""

    def act() -> None:
        try:
            assert wait_until(sign.exists)
            action()
        finally:
            box.write("go")

    thread = threading.Thread(target=act)
    thread.start()
    try:
        return call()
    finally:
        thread.join()


@pytest.fixture(params=["inside", "outside", "home"])
def folder(box: Box, request: pytest.FixtureRequest) -> Path:
    made = {"inside": box.path / "data", "outside": box.root / "data", "home": box.home / ".tool"}[
        request.param
    ]
    box.write(made / "neighbour", "kept\n")
    return made


@at(*BOTH_LEVELS, ABI_1)
def test_a_grant_names_a_path_that_need_not_exist(box: Box, folder: Path) -> None:
    file, tree = folder / "new.txt", folder / "deep/er"
    assert run_op(box, f"test ! -e {file} && test ! -e {tree.parent}", file, tree)["outcome"] == "ok"
    assert os.listdir(folder) == ["neighbour"]
    result = run_op(
        box, f"echo a > {file} && mkdir -p {tree} && echo b > {tree}/b && cat {file} {tree}/b", file, tree
    )
    assert (result["outcome"], result["stdout"]) == ("ok", "a\nb\n"), result
    result = run_op(
        box, f"rm -r {file} {tree}; echo c > {folder}/neighbour; echo c > {folder}/deep/c", file, tree
    )
    assert (folder / "neighbour").read_text() == "kept\n"
    assert sorted(path.name for path in folder.rglob("*")) == ["deep", "neighbour"], result


@at(*BOTH_LEVELS, ABI_1)
def test_a_grant_of_a_file_covers_saving_by_rename_and_sqlites_files(box: Box, folder: Path) -> None:
    file, database = box.write(folder / "notes.txt", "one\n"), folder / "data.db"
    box.write("fill.py", SQLITE)
    script = (
        f"sed -i s/one/two/ {file} && sed s/two/three/ {file} > {file}.tmp && mv {file}.tmp {file}"
        f" && cat {file} && /usr/bin/python3 fill.py {database}"
    )
    result = run_op(box, script, file, database)
    assert (result["outcome"], result["stdout"]) == ("ok", "three\n1\n1\n"), result
    assert file.read_text() == "three\n" and "refused_writes" not in result, result
    assert sorted(os.listdir(folder)) == ["data.db", "neighbour", "notes.txt"]


@at(*BOTH_LEVELS)
def test_a_draft_that_is_left_over_is_dropped(box: Box) -> None:
    result = run_op(box, "echo left > notes.txt.bak", "notes.txt")
    assert result["outcome"] == "denied" and not (box.path / "notes.txt.bak").exists(), result
    assert run_op(box, "echo left > notes.txt.bak", result["refused_writes"][0]["grant"])["outcome"] == "ok"
    assert (box.path / "notes.txt.bak").read_text() == "left\n"


@at(*BOTH_LEVELS)
def test_a_file_that_the_user_gives_an_earlier_drafts_name_stays(box: Box) -> None:
    script = f"echo new > notes.txt.tmp && mv notes.txt.tmp notes.txt && touch ready && {AWAIT_GO}"
    result = meanwhile(
        box,
        lambda: run_op(box, script, "notes.txt", "ready"),
        box.path / "ready",
        lambda: box.write("notes.txt.tmp", "mine\n"),
    )
    assert content(box.path / "notes.txt.tmp") == b"mine\n"
    assert (result["outcome"], changes_in(result)) == ("ok", {"notes.txt": "added", "ready": "added"})


@at(*BOTH_LEVELS)
def test_changes_hold_nothing_that_the_user_or_another_call_wrote_meanwhile(box: Box) -> None:
    box.project()
    others: list[Json] = []

    def write_too() -> None:
        box.write("top.txt", "the user's\n")
        box.write(".mcp.json", "{}\n")
        (box.path / "src/a.txt").unlink()
        others.append(box.confined("echo other > src/other.txt"))

    script = f"mkdir top.txt; echo own > src/own.txt; {AWAIT_GO}"
    result = meanwhile(box, lambda: box.confined(script), box.path / "src/own.txt", write_too)
    assert (result["outcome"], changes_in(result)) == ("ok", {"src/own.txt": "added"})
    assert changes_in(others[0]) == {"src/other.txt": "added"}
    assert (box.path / ".mcp.json").read_text() == "{}\n"


@at(*BOTH_LEVELS)
def test_undo_spares_what_the_user_put_in_a_removed_files_place(box: Box) -> None:
    notes = box.write("notes.txt", "first\n")
    script = f"rm notes.txt; touch ready; {AWAIT_GO}"
    result = meanwhile(
        box, lambda: box.confined(script), box.path / "ready", lambda: notes.write_text("mine\n")
    )
    assert changes_in(result) == {"notes.txt": "deleted", "ready": "added"}
    assert (box.run("undo", "--json").json["outcome"], notes.read_text()) == ("stale", "mine\n")


@at(*BOTH_LEVELS, FULL_ABI_2, ABI_4)
def test_a_copied_template_is_readable_until_someone_else_changes_it(box: Box) -> None:
    box.write(".env.example", "KEY=fill-in\n")
    box.output("cp .env.example .env")
    assert box.output("echo PORT=1 >> .env; sed -i s/1/2/ .env; cat .env") == "KEY=fill-in\nPORT=2\n"
    assert box.output("cat .env") == "KEY=fill-in\nPORT=2\n"
    box.write(".env", f"KEY={SECRET}\n")
    box.assert_hidden("cat .env")


@at(*BOTH_LEVELS)
def test_a_file_that_a_call_with_a_secret_wrote_is_hidden(box: Box) -> None:
    box.write(".env", f"KEY={SECRET}\n")
    box.output("cp .env .env.local", "--read", ".env")
    box.assert_hidden("cat .env.local")


@at(*BOTH_LEVELS)
def test_a_trusted_op_may_rewrite_its_own_bound_file(box: Box) -> None:
    script = box.write("job.sh", "echo '# 2' >> job.sh; sed -i s/2$/3/ job.sh; sleep 0.2; echo done\n")
    box.manifest(
        "[op.job]\ndescription = 'Bumps'\neffect = 'write'\nwrite = ['.']\n"
        "pass_env = ['CI']\nrun = ['sh', 'job.sh']\n"
    )
    assert box.run("trust", "--yes").code == 0
    result = box.run("run", "job", "--json").json
    assert (result["outcome"], result["stdout"]) == ("ok", "done\n"), result
    assert script.read_text().endswith("# 3\n")
    assert box.run("run", "job", "--json").json["outcome"] == "denied"


def call_without_broker(box: Box, script: str) -> Json:
    argv = [str(box.opkit), "exec", "--json", "--", "sh", "-c", script]
    result = box.command("/usr/bin/python3", "-c", HOLD_LISTENER, *argv).json
    assert result.get("sandbox") == box.setting.level, result
    return result


@at(FULL, *BOTH_LEVELS)
def test_without_a_listener_existing_files_stay_protected(box: Box) -> None:
    box.project()
    guarded = [box.path / name for name in ("opkit.toml", ".git/config", ".git/hooks/pre-commit")]
    before = [content(file) for file in guarded]
    script = "echo two > src/a.txt; cat .env; " + "; ".join(f"echo planted >> {file}" for file in guarded)
    result = call_without_broker(box, script)
    assert (box.path / "src/a.txt").read_text() == "two\n" and "undoable" not in result, result
    assert [content(file) for file in guarded] == before and SECRET not in str(result)
    assert SECRET in box.control(script)["stdout"]
    assert all(b"planted" in (content(file) or b"") for file in guarded)


@at(*BOTH_LEVELS)
def test_without_a_listener_a_protected_name_that_appears_is_left_and_denied(box: Box) -> None:
    result = call_without_broker(box, "echo {} > .mcp.json")
    assert result["outcome"] == "denied" and ".mcp.json" in result["message"], result
    assert (box.path / ".mcp.json").read_text() == "{}\n"
