"""`opkit shell`: the line, its signals, what it leaves in the background, and a person's shell inside."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess

import pytest

from harness import AWAIT_GO, PATIENCE, Run, Workspace, finish, processes_with, survivors, wait_until
from terminal import Terminal

ZSH = shutil.which("zsh") or ""
needs_zsh = pytest.mark.skipif(not ZSH, reason="needs zsh")


def shell(ws: Workspace, line: str) -> Run:
    return ws.run("shell", "-c", line)


def under_way(ws: Workspace, *args: str) -> subprocess.Popen[bytes]:
    process = ws.start(*args)
    assert process.stdout is not None and process.stdout.readline() == b"ready\n"
    return process


def test_a_line_runs_unchanged_and_is_recorded(ws: Workspace) -> None:
    ws.write(".env", "KEY=hidden-value\n")
    line = "printf '%s\\n' \"a  b\" ${BASH_VERSION:+bash}; cat; echo é >&2; exit 7"
    run = ws.run("shell", "-c", line, stdin="piped\n", env={"SHELL": "/bin/sh"})
    assert run == Run(7, b"a  b\nbash\npiped\n", "é\n".encode())
    record = ws.records()[0]
    assert (record["op"], record["argv"][-1], record["exit_code"]) == ("shell", line, 7)
    assert ws.run("shell", stdin="x=script\necho $x\nexit 3\n") == Run(3, b"script\n", b"")
    assert shell(ws, "") == Run(0, b"", b"")
    assert "hidden-value" not in shell(ws, "cat .env").stdout
    assert "hidden-value" in ws.command("bash", "-c", "cat .env").stdout


@needs_zsh
def test_a_user_of_zsh_gets_zsh(ws: Workspace) -> None:
    assert ws.run("shell", "-c", "a=(x y); echo $a[1]", env={"SHELL": ZSH}) == Run(0, b"x\n", b"")


@pytest.mark.usefixtures("either_level")
def test_background_processes_live_on_and_stay_part_of_their_call(ws: Workspace, marker: str) -> None:
    ws.write("old.txt", "old\n")
    flood = f"({AWAIT_GO}; seq 200000; echo late > late.txt; exec sleep {marker})"
    # That this returns shows that the pipes are released.
    started = shell(ws, f"rm old.txt; {flood} & echo $!; exit 5")
    assert (started.code, started.stderr) == (5, "")
    pid = int(started.stdout)
    first = ws.records()[0]
    assert [change["path"] for change in first["changes"]] == ["old.txt"]

    ws.write("go")
    assert wait_until((ws.path / "late.txt").exists)
    assert wait_until(lambda: "200000" in ws.run("output", first["id"], "--grep", "^200000$").stdout)
    processes = ws.run("sandbox", "status", "--json").json["data"]["processes"]
    assert [(process["pid"], process["call"]) for process in processes] == [(pid, first["id"])]
    refused = ws.run("undo", first["id"])
    assert refused.code != 0 and f"process {pid} (" in refused.stderr

    assert shell(ws, f"kill {pid}; while kill -0 {pid} 2>/dev/null; do sleep 0.01; done") == Run(0, b"", b"")
    assert ws.run("undo", first["id"]).code == 0
    assert (ws.path / "old.txt").exists() and not (ws.path / "late.txt").exists()

    def changes() -> list[list[str]]:
        return [[c["path"] for c in each["changes"]] for each in ws.records() if each["id"] == first["id"]]

    assert wait_until(lambda: changes() == [["late.txt", "old.txt"]])


@pytest.mark.usefixtures("either_level")
def test_daemons_outlast_the_callers_group_until_they_are_stopped(ws: Workspace, marker: str) -> None:
    ws.env["SECONDS_TO_SLEEP"] = marker
    line = "nohup sleep $SECONDS_TO_SLEEP 1 &>/dev/null & setsid -f sleep $SECONDS_TO_SLEEP 2 &>/dev/null"
    reader, writer = os.pipe()
    process = ws.start("shell", "-c", line, pass_fds=[writer])
    os.close(writer)
    assert finish(process) == Run(0, b"", b"")
    with open(reader, "rb") as extra:
        assert extra.read() == b""
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    assert wait_until(lambda: len(processes_with(marker)) == 2)
    assert shell(ws, 'pkill -f "^sleep $SECONDS_TO_SLEEP 1"').code == 0
    assert wait_until(lambda: len(processes_with(marker)) == 1)
    assert ws.run("sandbox", "stop").code == 0
    assert not survivors(marker)


def test_a_login_shell_keeps_the_path(ws: Workspace) -> None:
    ws.write("bin/tool", "#!/bin/sh\necho found\n").chmod(0o755)
    line = "for sh in bash sh; do $sh -lc 'tool; opkit list >/dev/null 2>&1; command -v opkit'; done"
    env = {"PATH": f"{ws.path}/bin:/usr/bin:/bin"}
    door = ws.run("shell", "-c", "command -v opkit", env=env).stdout
    assert door and ws.run("shell", "-c", line, env=env).stdout == f"found\n{door}" * 2


@pytest.mark.usefixtures("either_level")
def test_undo_spares_what_others_wrote_while_a_process_lived_on(ws: Workspace, marker: str) -> None:
    ws.git_init()
    server = f"{AWAIT_GO}; echo late | tee -a again log >&3; echo late >&4; touch done; exec sleep {marker}"
    line = f"echo first | tee early again own; git add own; exec 3>held 4>own.log; ({server}) & echo $!"
    pid = shell(ws, line).stdout.split()[-1]
    call = ws.records()[0]["id"]
    for name in ("early", "again", "held"):
        with (ws.path / name).open("a") as file:
            file.write("mine\n")
    ws.git("add", "early")
    ws.write("go")
    assert wait_until((ws.path / "done").exists)
    shell(ws, f"sleep 0.1; kill {pid}; while kill -0 {pid} 2>/dev/null; do sleep 0.01; done")

    refused = ws.run("undo", call, "--json").json
    assert (refused["outcome"], refused["stale"]) == ("stale", ["again", "early", "held", ".git/index"])
    assert ws.run("undo", call, "own", "own.log", "log").code == 0
    assert not any((ws.path / name).exists() for name in ("own", "own.log", "log"))
    assert (ws.path / "again").read_text() == "first\nmine\nlate\n"


@pytest.mark.usefixtures("either_level")
def test_a_refusal_is_reported_although_a_process_lives_on(ws: Workspace, marker: str) -> None:
    ws.git_init()
    run = shell(ws, f"sleep {marker} &>/dev/null & echo planted > .git/hooks/pre-commit")
    assert ".git/hooks/pre-commit" in ws.records()[0]["refused_writes"][0]["path"], run
    assert not (ws.path / ".git/hooks/pre-commit").exists()


@pytest.mark.usefixtures("either_level")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_acts_as_on_a_plain_shell(ws: Workspace, marker: str, number: signal.Signals) -> None:
    process = under_way(ws, "shell", "-c", f"sh -c 'echo ready; exec sleep {marker}'; echo next")
    os.killpg(process.pid, number)
    assert finish(process) == Run(-number, b"", b"")
    assert not survivors(marker)
    assert wait_until(lambda: [record["outcome"] for record in ws.records()] == ["killed"])
    if number == signal.SIGKILL:
        return
    process = under_way(ws, "shell", "-c", f"trap 'echo caught' {number}; echo ready; {AWAIT_GO}; exit 4")
    process.send_signal(number)
    assert process.stdout is not None and process.stdout.readline() == b"caught\n"
    ws.write("go")
    assert finish(process).code == 4


def test_ctrl_c_reaches_a_command_of_exec_as_itself(ws: Workspace) -> None:
    script = f"trap 'echo INT; exit' INT; trap 'echo TERM; exit' TERM; echo ready; {AWAIT_GO}"
    process = under_way(ws, "exec", "--", "bash", "-c", script)
    process.send_signal(signal.SIGINT)
    run = finish(process)
    assert (run.code, run.stdout) == (130, "INT\n")


def test_a_reader_may_leave_or_stall(ws: Workspace) -> None:
    process = under_way(ws, "shell", "-c", "yes ready; echo $? > code")
    assert process.stdout is not None
    process.stdout.close()
    assert process.wait(PATIENCE) == 0 and (ws.path / "code").read_text() == "141\n"
    process = under_way(ws, "shell", "-c", "yes ready")
    process.terminate()
    assert process.wait(PATIENCE) == -signal.SIGTERM


@pytest.mark.parametrize(
    "program, level", [("/bin/bash", "full"), pytest.param(ZSH, "basic", marks=needs_zsh)]
)
def test_a_person_gets_a_shell_with_job_control(ws: Workspace, marker: str, program: str, level: str) -> None:
    ws.env |= {"SHELL": program, "TERM": "xterm", "OPKIT_SANDBOX": level}
    ws.write("nap", f"echo $((6 * 7))asleep; exec sleep {marker}")
    with Terminal(ws, "shell") as terminal:
        terminal.wait_for("(opkit) ")
        terminal.resize(31, 97)
        terminal.type("until [ \"$(stty size)\" = '31 97' ]; do sleep 0.02; done; echo $TERM; sh nap\r")
        terminal.answer("xterm\r\n42asleep", "\x1a")
        terminal.answer(
            "Stopped" if level == "full" else "suspended", "kill -TERM %1; fg; echo $((1 + 1))over\r"
        )
        terminal.answer("2over", "sh nap\r")
        terminal.answer("42asleep", "\x03")
        assert not survivors(marker)
        terminal.type("exit 9\r")
        assert terminal.finish() == 9 and terminal.echoes
