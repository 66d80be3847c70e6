"""What opkit does when the system refuses it: inside an agent host's own sandbox, and call by call."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import (
    AWAIT_GO,
    OPKIT,
    SAMPLE_STEP,
    Run,
    Workspace,
    finish,
    processes_with,
    survivors,
    wait_until,
)
from sandboxes import BWRAP, SECRET

LEVELS = pytest.mark.parametrize("level", ["full", "basic"])

STRACE = ("strace", "-f", "-qq")
# Lets go of the command when it starts, so that only opkit's own calls fail.
SPARING = ("-b", "execve")
# Several times cheaper, but it cannot let go.
FILTERING = ("--seccomp-bpf",)
# What Codex forbids while its network is off.
SOCKET_CALLS = "connect,accept,accept4,bind,listen,getpeername,getsockname,shutdown,sendto,sendmmsg,recvmmsg"
# Linux never fails these; `close` may say so, but has closed.
INFALLIBLE = {"close", "exit", "exit_group", "rt_sigreturn", "brk", "sched_yield", "umask"}
INFALLIBLE |= {"getpid", "getppid", "gettid", "getuid", "geteuid", "getgid", "getegid"}

# A system call, and its number among those of its name in its process.
Call = tuple[str, int]

SCRIPT = "cat .env app/.env $0/.ssh/key 2>/dev/null; echo whole"


def project(ws: Workspace, level: str) -> Workspace:
    ws.env["OPKIT_SANDBOX"] = level
    ws.env["OPKIT_SANDBOX_IDLE"] = "10ms"  # strace waits for a keeper that it follows.
    ws.env["TMPDIR"] = str(ws.root / "tmp")
    (ws.root / "tmp").mkdir()
    for name in (".env", "app/.env", f"{ws.home}/.ssh/key"):
        ws.write(name, SECRET + "\n")
    run = json.dumps(["sh", "-c", SCRIPT + "; exit 3", str(ws.home)])
    ws.manifest(f'[op.fails]\ndescription = "Looks for secrets, and fails"\nrun = {run}\n')
    ws.write(".gitignore", ".env\n")
    ws.git_init()
    return ws


def refusing(
    calls: str, when: str = "1+", error: str = "EPERM", way: tuple[str, ...] = SPARING
) -> tuple[str, ...]:
    inject = f"inject={calls}:error={error}:when={when}"
    return (*STRACE, *way, "-o", "/dev/null", "-e", f"trace={calls}", "-e", inject)


def look_for_secrets(ws: Workspace, *wrapper: str | Path) -> Run:
    return ws.command(*wrapper, OPKIT, "exec", "--json", "--", "sh", "-c", SCRIPT, ws.home)


@pytest.fixture(autouse=True)
def no_leak_check(ws: Workspace) -> None:
    """LeakSanitizer cannot work in a process that is traced."""
    ws.env["ASAN_OPTIONS"] = ws.env.get("ASAN_OPTIONS", "") + ":detect_leaks=0"


@LEVELS
def test_it_works_where_sockets_may_not_send(ws: Workspace, level: str) -> None:
    result = look_for_secrets(project(ws, level), *refusing(SOCKET_CALLS)).json
    assert (result["outcome"], result["stdout"], result["sandbox"]) == ("ok", "whole\n", level)


@LEVELS
@pytest.mark.parametrize("call", ["sendmsg", "recvmsg", "socketpair", "wait4", "signalfd4"])
def test_a_call_that_it_needs_is_reported_at_once(ws: Workspace, level: str, call: str) -> None:
    result = look_for_secrets(project(ws, level), *refusing(call)).json
    assert result["outcome"] == "unavailable" and "Operation not permitted" in result["message"]
    assert wait_until(lambda: not os.listdir(ws.root / "tmp"))


@pytest.mark.parametrize("level, flags", [("full", ()), ("basic", ("--disable-userns",))])
def test_it_works_where_only_the_workspace_and_tmpdir_are_writable(
    ws: Workspace, level: str, flags: tuple[str, ...]
) -> None:
    temp = project(ws, level).root / "tmp"
    del ws.env["OPKIT_SANDBOX"]
    host = (*BWRAP[:2], *flags, "--ro-bind", "/", "/", "--dev", "/dev", "--bind", "/proc", "/proc")
    host += ("--bind", str(ws.path), str(ws.path), "--bind", str(temp), str(temp))
    assert "Read-only" in ws.command(*host, "mktemp", "-p", "/tmp").stderr
    result = look_for_secrets(ws, *host).json
    assert (result["outcome"], result["stdout"]) == ("ok", "whole\n"), result
    assert result["sandbox"] in (level, "basic") and "not recorded" in result["notes"][1]
    assert "got a fresh sandbox" in result["notes"][0]
    assert ws.command(*host, OPKIT, "exec", "--", "mktemp").code == 0
    assert os.listdir(temp) == []

    ws.env |= {"TMPDIR": "", "OPKIT_SANDBOX": "basic"}
    result = look_for_secrets(ws, *host).json
    assert result["outcome"] == "unavailable" and "set TMPDIR" in result["hint"]


def test_a_tmpdir_that_other_commands_can_read_is_passed_over(ws: Workspace) -> None:
    project(ws, "basic")
    real_path = "cp /bin/cat /tmp/own && /tmp/own /proc/self/maps | grep -om1 '/.*/own'"
    words = ("exec", "--fresh", "--read-only", "--", "sh", "-c", real_path)
    assert ws.run(*words).stdout.startswith(str(ws.root / "tmp"))
    assert ws.run(*words, env={"TMPDIR": str(ws.path / "app")}).stdout.startswith("/tmp/opkit-")


def parent_of(pid: int) -> int:
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


@LEVELS
@pytest.mark.parametrize("call", ["ppoll", "wait4", "sendmsg", "kill,pidfd_send_signal"])
@pytest.mark.skipif(os.geteuid() != 0, reason="only root may attach to a running process")
def test_a_supervisor_that_is_refused_midway_is_reported(
    ws: Workspace, marker: str, level: str, call: str
) -> None:
    script = f"sleep $0 & touch started; {AWAIT_GO}"
    ws.env["OPKIT_SANDBOX"] = level
    process = ws.start("exec", "--json", "--", "sh", "-c", script, marker)
    assert wait_until((ws.path / "started").exists)
    [supervisor] = [
        pid for pid in processes_with(script) if pid != process.pid and is_child(pid, process.pid)
    ]
    with subprocess.Popen([*refusing(call), "-p", str(supervisor)]):
        status = Path(f"/proc/{supervisor}/status")
        assert wait_until(lambda: process.poll() is not None or not is_untraced(status))
        ws.write("go")
        result = finish(process).json
    assert result["outcome"] == "unavailable" and "Operation not permitted" in result["message"], result
    # Without namespaces, nothing but `kill` can end a process.
    assert (level == "basic" and "kill" in call) or survivors(marker) == []


def is_child(pid: int, parent: int) -> bool:
    try:
        return parent_of(pid) == parent
    except OSError:
        return False


def is_untraced(status: Path) -> bool:
    try:
        return "TracerPid:\t0\n" in status.read_text()
    except OSError:
        return False


def calls_made(trace: Path) -> tuple[set[Call], set[Call]]:
    """From `main` on: all calls, and those that a process made after it had become another program."""
    counts: Counter[tuple[str, str]] = Counter()
    every: set[Call] = set()
    foreign: set[Call] = set()
    programs = set()
    for pid, name, rest in re.findall(r"^(\d+) +(\w+)\((.*)", trace.read_text(), re.MULTILINE):
        counts[pid, name] += 1
        if name in INFALLIBLE or not (every or rest.startswith("0, F_GETFD")):
            continue
        every.add((name, counts[pid, name]))
        if pid in programs:
            foreign.add((name, counts[pid, name]))
        if name == "execve":
            programs.add(pid)
    return every, foreign


@pytest.mark.release
@pytest.mark.parametrize("command, level", [("exec", "full"), ("run", "basic")])
def test_each_system_call_may_fail(tmp_path: Path, command: str, level: str) -> None:
    """`exec` succeeds, and starts with no state. `run` fails, and has the state of an earlier call.
    Each call fails once, and then each kind of call fails for good. The two cases share out the levels."""

    def attempt(ws: Workspace, *wrapper: str | Path) -> Run:
        if command == "run":
            return ws.command(*wrapper, OPKIT, "run", "fails", "--json")
        shutil.rmtree(ws.state, ignore_errors=True)
        return look_for_secrets(ws, *wrapper)

    def settled(name: str) -> Workspace:
        (tmp_path / name).mkdir()
        ws = project(Workspace(tmp_path / name), level)
        assert ws.command("sh", "-c", SCRIPT, ws.home).stdout.count(SECRET) == 3
        for _ in range(3):
            assert attempt(ws).json["stdout"] == "whole\n"
        return ws

    def try_out(ws: Workspace, faults: list[tuple[str, ...]]) -> Counter[str]:
        outcomes: Counter[str] = Counter()
        for fault in faults:
            run = attempt(ws, *fault)
            about = (fault[-1], run)
            assert SECRET not in run.stdout + run.stderr, about
            if run.code == 0 or '"ok":true' in run.stdout:
                assert (command, run.code, run.json["stdout"]) == ("exec", 0, "whole\n"), about
            outcomes["ok" if run.code == 0 else "not ok"] += 1
            # What a failed look at the files has left in the state must not mislead the next call.
            if command == "exec" and re.search("stat|open|dents|read|write", fault[-1]):
                assert look_for_secrets(ws).json["stdout"] == "whole\n", about
        return outcomes

    spaces = [settled("a"), settled("b")]
    trace = tmp_path / "trace"
    attempt(spaces[0], *STRACE, *SPARING, "-o", trace)
    calls = sorted(calls_made(trace)[0])
    attempt(spaces[0], *STRACE, "-o", trace)
    commands = calls_made(trace)[1]
    first_calls = dict(reversed(calls))
    assert {"clone", "openat", "landlock_restrict_self", "recvmsg", "wait4"} <= first_calls.keys()
    faults = [
        refusing(name, str(number), "ENOMEM", SPARING if (name, number) in commands else FILTERING)
        for name, number in calls[::SAMPLE_STEP]
    ]
    faults += [refusing(name, f"{number}+", "ENOMEM") for name, number in first_calls.items()]
    with ThreadPoolExecutor(2) as pool:
        outcomes = sum(pool.map(try_out, spaces, (faults[::2], faults[1::2])), Counter[str]())
    print(f"{len(faults)} faults: {dict(outcomes)}")
    assert command == "run" or min(outcomes["ok"], outcomes["not ok"]) > 20
