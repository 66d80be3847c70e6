"""`run` and `exec`: output modes, exit codes, approval and the flags of `exec`."""

import os
import pty

import pytest

from harness import OPKIT, Workspace, finish

MANIFEST = """
    [op.search]
    description = "Search a file"
    run = ["grep", "--", "{query}", "{file}"]
    args.query = "Word to look for"
    args.file = { type = "path", default = "notes.txt" }
    exit = { 1 = "empty" }

    [op.clear]
    description = "Delete the notes"
    run = ["rm", "notes.txt"]
    effect = "destructive"

    [op.cat]
    description = "Copy standard input"
    run = ["cat"]
"""


@pytest.fixture(autouse=True)
def notes(ws: Workspace) -> None:
    ws.manifest(MANIFEST)
    ws.write("notes.txt", "one\ntwo\n")


def test_the_three_modes(ws: Workspace) -> None:
    plain = ws.run("run", "search", "two")
    assert (plain.code, plain.stdout, plain.stderr) == (0, "two\n", "")
    brief = ws.run("run", "search", "two", "--brief")
    assert (brief.code, brief.stderr) == (0, "")
    assert brief.stdout.startswith("ok")
    assert "two\n" in brief.stdout
    typed = ws.run("run", "--json", "search", "two")
    expected = {"op": "search", "ok": True, "outcome": "ok", "stdout": "two\n", "sandbox": "full"}
    assert (typed.code, typed.stderr) == (0, "")
    assert typed.json.items() >= expected.items()
    assert ws.run("run", "search", "two", "--json", "--brief").code == 2


def test_no_match_is_empty_and_a_missing_file_is_failed(ws: Workspace) -> None:
    nothing = ws.run("run", "search", "three")
    assert (nothing.code, nothing.stdout, nothing.stderr) == (0, "", "")
    assert ws.run("run", "search", "three", "--json").json["outcome"] == "empty"
    plain = ws.run("run", "search", "one", "--file", "gone.txt")
    assert (plain.code, plain.stdout) == (1, "")
    assert "\nopkit: failed: " in plain.stderr
    typed = ws.run("run", "search", "one", "--file", "gone.txt", "--json")
    assert (typed.code, typed.stderr, typed.json["outcome"], typed.json["exit_code"]) == (1, "", "failed", 2)


def test_plain_mode_passes_every_byte_both_ways(ws: Workspace) -> None:
    payload = bytes(range(256)) * 8192
    run = ws.run("exec", "--", "cat", stdin=payload)
    assert (run.code, run.stderr) == (0, "")
    assert run.stdout_bytes == payload


def test_an_op_does_not_get_the_callers_input(ws: Workspace) -> None:
    run = ws.run("run", "cat", stdin="private")
    assert (run.code, run.stdout) == (0, "")


def test_bounded_modes_keep_the_budget_and_count_every_byte(ws: Workspace) -> None:
    result = ws.run("exec", "--json", "--max-output", "1000", "--", "seq", "100000").json
    assert (result["truncated"], result["stdout_bytes"]) == (True, 588895)
    assert len(result["stdout"].encode()) <= 1000


def test_a_destructive_op_needs_approval(ws: Workspace) -> None:
    for mode in ("", "--brief", "--json"):
        refused = ws.run("run", "clear", *mode.split(), stdin="y\n")
        assert (refused.code, refused.stdout) == (6, "")
    assert ws.run("run", "clear", "--dry-run", "--json").json["plan"]["argv"] == ["rm", "notes.txt"]
    assert "rm notes.txt" in ws.run("run", "clear", "--dry-run", "--yes").stdout
    assert (ws.path / "notes.txt").exists()
    assert ws.run("run", "clear", "--yes").code == 0
    assert not (ws.path / "notes.txt").exists()


@pytest.mark.parametrize(("answer", "code"), [(b"y\n", 0), (b"n\n", 6), (b"\n", 6), (b"\x04", 6)])
def test_a_terminal_is_shown_the_plan_and_asked(ws: Workspace, answer: bytes, code: int) -> None:
    keyboard, terminal = pty.openpty()
    process = ws.start("run", "clear", stdin=terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    while b"[y/N]" not in shown:
        shown += os.read(keyboard, 4096)
    assert b"rm notes.txt" in shown
    os.write(keyboard, answer)
    assert finish(process).code == code
    os.close(keyboard)
    assert (ws.path / "notes.txt").exists() == (code != 0)


@pytest.mark.parametrize(
    ("words", "code", "outcome"),
    [
        (["true"], 0, "ok"),
        (["--", "sh", "-c", "exit 42"], 42, "failed"),
        (["--", "sh", "-c", "exit 127"], 127, "failed"),
        (["--", "sh", "-c", "kill -USR1 $$"], 138, "killed"),
        (["--timeout", "50ms", "--", "sleep", "30"], 124, "timeout"),
        (["--", "./notes.txt"], 126, "unavailable"),
        (["--", "no-such-program"], 127, "unavailable"),
        ([], 125, "invalid"),
        (["--red-only", "--", "true"], 125, "invalid"),
        (["--timeout", "soon", "--", "true"], 125, "invalid"),
        (["--max-output", "3", "--", "true"], 125, "invalid"),
        (["--max-memory", "lots", "--", "true"], 125, "invalid"),
        (["--max-processes", "-1", "--", "true"], 125, "invalid"),
        (["--write", "", "--", "true"], 125, "invalid"),
        (["--network", "--allow-host", "127.0.0.1:1", "--dry-run", "--", "true"], 125, "invalid"),
        (["--secret", "UNSET_SECRET", "--", "true"], 125, "unavailable"),
    ],
)
def test_exec_exits_like_a_wrapper(ws: Workspace, words: list[str], code: int, outcome: str) -> None:
    assert ws.run("exec", *words).code == code
    run = ws.run("exec", "--json", *words)
    assert (run.code, run.json["outcome"]) == (code, outcome)
    assert (run.stdout == "") == (outcome in ("invalid", "unavailable"))


def test_exec_adds_nothing_to_a_plain_failure(ws: Workspace) -> None:
    run = ws.run("exec", "--", "sh", "-c", "echo out; echo err >&2; exit 3")
    assert (run.code, run.stdout, run.stderr) == (3, "out\n", "err\n")


def test_exec_leaves_the_commands_own_words_alone(ws: Workspace) -> None:
    words = ["--json", "--help", "--", "-C", "{x}", "[a,b]", ""]
    assert ws.run("exec", "--", "printf", "%s\n", *words).stdout.splitlines() == words
    assert ws.run("exec", "printf", "%s\n", *words).stdout.splitlines() == words


def test_exec_needs_no_sound_manifest(ws: Workspace) -> None:
    ws.manifest("not toml")
    assert ws.run("exec", "--", "echo", "hi").stdout == "hi\n"


@pytest.mark.parametrize(
    ("flags", "written"),
    [
        ("", {"sub", "sub/out"}),
        ("--read-only", set()),
        ("--write ../../outside", {"sub", "sub/out", "../outside"}),
        ("--read-only --write out", {"sub/out"}),
    ],
)
def test_exec_writes_what_its_flags_grant(ws: Workspace, flags: str, written: set[str]) -> None:
    folders = ["sub", "sub/out", "../outside"]
    for folder in folders:
        (ws.path / folder).mkdir()
    ws.run("exec", *flags.split(), "--", "touch", "made", "out/made", "../../outside/made", cwd="sub")
    assert {folder for folder in folders if (ws.path / folder / "made").exists()} == written


def test_exec_reads_and_passes_what_its_flags_name(ws: Workspace) -> None:
    file = ws.write(ws.home / "data/file", "content\n")
    script = ["--", "sh", "-c", 'cat "$0"; echo "$COLOUR"', str(file)]
    env = {"COLOUR": "green"}
    ws.write(".env", "COLOUR=green\n")
    assert ws.run("exec", *script, env=env).stdout == "\n"
    granted = ws.run("exec", "--read", "../home/data", "--pass-env", "COLOUR", *script, env=env)
    assert granted.stdout == "content\ngreen\n"


def test_exec_builds_a_cmake_project(ws: Workspace) -> None:
    ws.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(hello CXX)\nadd_executable(hello hello.cpp)\n",
    )
    ws.write("hello.cpp", '#include <cstdio>\nint main() { std::puts("built"); }\n')
    for step in (["-G", "Ninja", "-B", "build"], ["--build", "build"]):
        run = ws.run("exec", "--brief", "--", "cmake", *step)
        assert run.code == 0, run
    assert ws.command("build/hello").stdout == "built\n"
    assert [record["sandbox"] for record in ws.records()] == ["full", "full"]

    ws.write("hello.cpp", "int main() { return undeclared_name; }\n")
    broken = ws.run("exec", "--brief", "--", "cmake", "--build", "build")
    assert broken.code == 1
    assert broken.stdout.startswith("failed")
    assert "undeclared_name" in broken.stdout


def test_both_streams_keep_their_order_in_one_file(ws: Workspace) -> None:
    script = "for i in $(seq 50); do echo $i; echo $i >&2; done"
    run = ws.command("sh", "-c", '"$0" exec -- sh -c "$1" 2>&1', OPKIT, script)
    assert run.stdout.split() == [str(i // 2) for i in range(2, 102)]


def test_a_script_with_crlf_is_told_why_it_cannot_start(ws: Workspace) -> None:
    ws.write("run.sh", b"#!/bin/sh\r\ntrue\r\n", 0o755)
    assert "carriage return" in ws.run("exec", "--", "./run.sh").stderr
