"""Misbehaving programs, signals and stalled readers: one honest outcome, and no survivor."""

import fcntl
import os
import pty
import select
import signal
import subprocess
import termios
import time
from array import array
from pathlib import Path

import pytest

from harness import (
    OPKIT,
    PATIENCE,
    Run,
    Workspace,
    finish,
    processes_with,
    survivors,
    wait_until,
    with_time_to_start,
)


def is_sleeping(marker: str) -> bool:
    for pid in processes_with(marker):
        try:
            if Path(f"/proc/{pid}/comm").read_text() == "sleep\n":
                return True
        except OSError:
            continue
    return False


def waiting_bytes(fd: int) -> int:
    count = array("i", [0])
    fcntl.ioctl(fd, termios.FIONREAD, count)
    return count[0]


def test_a_leftover_is_ended_and_not_waited_for(ws: Workspace, marker: str) -> None:
    result = ws.run("exec", "--json", "--", "sh", "-c", f"sleep {marker} & echo hi").json
    assert (result["outcome"], result["stdout"]) == ("ok", "hi\n")
    assert survivors(marker) == []

    ws.command("sh", "-c", f"sleep {marker} >/dev/null 2>&1 &")
    assert wait_until(lambda: is_sleeping(marker)), "unconfined, the leftover lives and is found"


@pytest.mark.parametrize(
    "script",
    [
        "setsid sh -c ': >began; sleep $0' {} & wait",
        'trap "" TERM; : >began; sleep {}; :',
        'trap "exit 0" TERM; sleep {} & : >began; wait',
    ],
)
def test_a_timeout_ends_everything(ws: Workspace, marker: str, script: str) -> None:
    run = with_time_to_start(
        lambda timeout: ws.run(
            "exec", "--json", "--timeout", timeout, "--", "sh", "-c", script.format(marker)
        ),
        lambda _: (ws.path / "began").exists(),
    )
    assert (run.code, run.json["outcome"]) == (124, "timeout")
    assert survivors(marker) == []


def test_a_timeout_sends_term_first_and_keeps_the_output(ws: Workspace) -> None:
    ws.write("slow.sh", "trap 'echo tidied; exit' TERM; echo step1; sleep 300 & : >began; wait")

    def run_slow(timeout: str) -> Run:
        ws.manifest(
            f"""
            [op.slow]
            description = "Never finishes"
            run = ["sh", "slow.sh"]
            effect = "write"
            timeout = "{timeout}"
            """
        )
        return ws.run("run", "slow", "--json")

    run = with_time_to_start(run_slow, lambda _: (ws.path / "began").exists())
    assert (run.code, run.json["outcome"], run.json["stdout"]) == (7, "timeout", "step1\ntidied\n")


def test_a_stalled_reader_does_not_lift_the_timeout(ws: Workspace, marker: str) -> None:
    ws.write("flood.sh", f"exec sh -c 'sleep $0 & : >began; yes' {marker}")
    began = ws.path / "began"

    def start_flood(timeout: str) -> subprocess.Popen[bytes]:
        process = ws.start("exec", "--timeout", timeout, "--", "sh", "flood.sh")
        assert wait_until(lambda: began.exists() or process.poll() is not None)
        return process

    process = with_time_to_start(start_flood, lambda _: began.exists())
    assert wait_until(lambda: not processes_with(marker))
    assert finish(process).code == 124


def test_the_command_cannot_reach_the_callers_terminal(ws: Workspace) -> None:
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"typed\n")
    script = """
        "$0" exec -- sh -c 'read x </dev/tty && echo "command: $x"'; echo "exit $?"
        "$0" exec -- sh -c 'test -t 0 || test -t 1 || test -t 2 || echo no terminal'
        read x </dev/tty && echo "caller: $x"
    """
    done = subprocess.run(
        ["setsid", "--ctty", "--wait", "sh", "-c", script, OPKIT],
        stdin=terminal,
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=ws.env,
        cwd=ws.path,
        timeout=PATIENCE,
        check=False,
    )
    os.close(terminal)
    os.close(keyboard)
    assert done.stdout == b"exit 2\nno terminal\ncaller: typed\n"


def test_git_starts_no_pager_and_no_editor(ws: Workspace) -> None:
    tool = ws.write("tool.sh", f"#!/bin/sh\ntouch {ws.path}/started\n", mode=0o755)
    ws.git_init()
    ws.git("config", "core.pager", tool)
    ws.git("config", "core.editor", tool)
    env = dict.fromkeys(("PAGER", "GIT_PAGER", "EDITOR", "VISUAL", "GIT_EDITOR"), str(tool))
    keyboard, terminal = pty.openpty()
    log = finish(ws.start("exec", "--", "git", "log", stdin=terminal, stdout=terminal, env=ws.env | env))
    assert log.code == 0
    shown = b""
    while b"First" not in shown:
        assert select.select([keyboard], [], [], PATIENCE)[0], shown
        shown += os.read(keyboard, 4096)
    os.close(terminal)
    os.close(keyboard)
    commit = ws.run("exec", "--write", ".git", "--", "git", "commit", "--allow-empty", env=env)
    assert commit.code == 1
    assert "message" in commit.stderr
    assert not (ws.path / "started").exists()

    ws.command("git", "commit", "--allow-empty")
    assert (ws.path / "started").exists(), "unconfined, git starts the editor"


def test_killing_opkit_as_it_starts_leaves_no_survivor(ws: Workspace, marker: str) -> None:
    for attempt in range(100):
        process = ws.start("exec", "--", "sleep", marker, stdout=subprocess.DEVNULL, stderr=None)
        time.sleep(attempt * 0.0002)
        process.kill()
        process.wait()
    assert survivors(marker) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_exec_ends_everything(ws: Workspace, marker: str, number: signal.Signals) -> None:
    process = ws.start("exec", "--", "sh", "-c", f"setsid sleep {marker} & wait")
    assert wait_until(lambda: is_sleeping(marker))
    process.send_signal(number)
    assert finish(process).code == (-number if number == signal.SIGKILL else 128 + number)
    assert survivors(marker) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_a_signal_cancels_an_op_and_is_recorded(ws: Workspace, marker: str, number: signal.Signals) -> None:
    ws.manifest(f'[op.wait]\ndescription = "Wait"\nrun = ["sh", "-c", "echo begun; sleep {marker}"]\n')
    process = ws.start("run", "wait", "--json", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    assert wait_until(lambda: is_sleeping(marker))
    os.killpg(process.pid, number)
    run = finish(process)
    assert (run.code, run.json["outcome"], run.json["stdout"]) == (9, "cancelled", "begun\n")
    assert ws.records()[0]["outcome"] == "cancelled"
    assert survivors(marker) == []


def test_under_nohup_a_hangup_cancels_nothing(ws: Workspace) -> None:
    process = ws.start(
        *("exec", "--", "sh", "-c", "echo begun; cat"),
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN),
    )
    assert process.stdout is not None
    assert process.stdout.readline() == b"begun\n"
    process.send_signal(signal.SIGHUP)
    assert finish(process).code == 0


def test_ctrl_c_ends_a_write_to_a_stalled_reader(ws: Workspace, marker: str) -> None:
    reader, writer = os.pipe()
    process = ws.start("exec", "--", "yes", marker, stdout=writer, stderr=writer)
    assert wait_until(lambda: waiting_bytes(reader) > 32768)
    process.send_signal(signal.SIGINT)
    assert finish(process).code == 130
    os.close(reader)
    os.close(writer)
    assert survivors(marker) == []


@pytest.mark.parametrize(("words", "code"), [("exec -- yes {}", 141), ("run flood", 9)])
def test_a_closed_pipe_cancels_quietly(ws: Workspace, marker: str, words: str, code: int) -> None:
    ws.manifest(f'[op.flood]\ndescription = "Print for ever"\nrun = ["yes", "{marker}"]\n')
    run = ws.command("bash", "-o", "pipefail", "-c", f'"$0" {words.format(marker)} | head -1', OPKIT)
    assert (run.code, run.stdout, run.stderr) == (code, f"{marker}\n", "")
    assert survivors(marker) == []


def test_the_command_starts_with_no_signal_ignored_or_blocked(ws: Workspace) -> None:
    run = ws.run("exec", "--", "grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status")
    assert [int(line.split()[1], 16) for line in run.stdout.splitlines()] == [0, 0]


def test_the_command_inherits_no_descriptor(ws: Workspace) -> None:
    script = 'exec 7>leak; "$@" sh -c "echo leaked >&7"'
    ws.command("sh", "-c", script, "sh", OPKIT, "exec", "--")
    assert (ws.path / "leak").read_text() == ""
    ws.command("sh", "-c", script, "sh", "env")
    assert (ws.path / "leak").read_text() == "leaked\n"


def test_both_pipes_are_drained_together(ws: Workspace) -> None:
    script = "head -c 3000000 /dev/zero >&2; head -c 5000000 /dev/zero"
    result = ws.run("exec", "--json", "--", "sh", "-c", script).json
    assert (result["outcome"], result["stdout_bytes"], result["stderr_bytes"]) == ("ok", 5000000, 3000000)
