"""At `basic` the broker keeps a command from the user's processes, terminals and IPC objects."""

from __future__ import annotations

import contextlib
import os
import pty
import subprocess
import textwrap
from collections.abc import Iterator
from pathlib import Path

from harness import REPO, processes_with, survivors, wait_until
from sandboxes import ABI_2, ABI_4, BWRAP, NO_NAMESPACES, WITHOUT_LISTENER, Box, Setting, at

AIM = "/usr/bin/python3 -S aim.py"
WAY_COUNT = 22
OWN_PROCESS_IDS = (*BWRAP, "--disable-userns", "--unshare-pid", "--proc", "/proc")
AS_IN_DOCKER = Setting(
    "docker", "basic", ("/usr/bin/python3", "-S", str(REPO / "tests/fixtures/as_in_docker.py")), abi=4
)
NO_BROKER = Setting("no-broker", "basic", WITHOUT_LISTENER, abi=6)


def python(box: Box, program: str) -> str:
    box.write("program.py", textwrap.dedent(program))
    return "/usr/bin/python3 -S program.py"


def ways(box: Box, script: str, *flags: str) -> set[str]:
    box.write("aim.py", (REPO / "tests/fixtures/aim_at_process.py").read_text())
    return set(box.output(script, *flags).split())


@contextlib.contextmanager
def bystander(box: Box, marker: str) -> Iterator[int]:
    """A process of the same user, with no capability that a command lacks."""
    user = box.setting.wrapper if box.setting is ABI_4 else ()
    plain = ("setpriv", "--bounding-set=-all") if os.geteuid() == 0 and not user else ()
    with subprocess.Popen([*user, *plain, "sleep", marker], start_new_session=True) as process:
        try:
            assert wait_until(lambda: Path(f"/proc/{process.pid}/comm").read_text() == "sleep\n")
            yield process.pid
        finally:
            process.kill()


def start_job(box: Box, marker: str, *flags: str) -> int:
    """Gives a process that has left the job's session and lost its parent."""
    script = f"(setsid sh -c 'echo $$ > pid; exec sleep {marker}' &); sleep 300"
    box.write("job.sh", script)
    file = box.write("pid")
    assert box.run("job", "start", *flags, "--", "sh", "job.sh").code == 0
    assert wait_until(file.read_text)
    return int(file.read_text())


@at(NO_NAMESPACES, ABI_2, ABI_4, AS_IN_DOCKER)
def test_no_way_reaches_another_process_of_the_users(box: Box, marker: str) -> None:
    with bystander(box, marker) as pid:
        assert ways(box, f"{AIM} {pid}") == set()
        # Where Landlock's scope serves, it stops the signal that a file would send to its owner.
        scoped = box.setting.abi is None
        assert {
            way for way in ways(box, f"{AIM} {pid}", "--fresh") if not (scoped and "owner" in way)
        } == set()
        result = box.confined(f"kill {pid}")
        assert result["exit_code"] != 0 and f"a process outside it: {pid}" in str(result["notes"])
        assert "notes" not in box.confined(f"kill -0 {pid} 2> /dev/null")
        assert processes_with(marker) == [pid]
        if box.setting is not NO_NAMESPACES:
            assert len(box.control(f"{AIM} {pid}")["stdout"].split()) == WAY_COUNT


@at(NO_NAMESPACES, ABI_4, AS_IN_DOCKER)
def test_every_way_reaches_its_own_processes(box: Box) -> None:
    script = (
        f"mkfifo ready; setsid sh -c ': > ready; exec sleep 300' & cat ready; rm ready; {AIM} $!; kill $!"
    )
    need_a_copied_descriptor = (
        {"owner-ex", "owner-ioctl", "owner-socket"} if box.setting is AS_IN_DOCKER else set()
    )
    for flags in ("", "--fresh"):
        assert len(ways(box, script, *flags.split()) | need_a_copied_descriptor) == WAY_COUNT


@at(NO_NAMESPACES, ABI_2, ABI_4)
def test_only_the_shared_sandboxs_calls_reach_each_other(box: Box, marker: str) -> None:
    try:
        apart = start_job(box, marker, "--fresh")
        shared = start_job(box, marker)
        assert ways(box, f"{AIM} {apart}") == set()
        assert box.confined(f"kill {shared}", "--fresh")["exit_code"] != 0
        assert {"kill", "killpg", "tgkill", "pidfd", "owner"} <= ways(box, f"{AIM} {shared}")
        box.output(f"kill {shared}")
        assert wait_until(lambda: processes_with(marker) == [apart])
    finally:
        for job in box.run("job", "list", "--json").json["data"]["jobs"]:
            box.run("job", "cancel", job["id"])
    assert not survivors(marker)


@at(NO_NAMESPACES, ABI_4)
def test_proc_shows_only_the_sandboxs_processes(box: Box, marker: str) -> None:
    with bystander(box, marker) as pid:
        box.write("list", f"ps -eo args; cd /proc/{pid} && cat cmdline task/*/cmdline; head -c1 /etc/mtab")
        shown = box.output("sh list")
        assert marker not in shown and "opkit" not in shown and "sh list" in shown
        assert marker in box.control("sh list")["stdout"]


@at(NO_NAMESPACES, ABI_2)
def test_the_supervisor_is_out_of_reach(box: Box) -> None:
    assert ways(box, f"{AIM} $PPID") == set()
    joining = python(box, "import os, sys\nos.setpgid(0, int(sys.argv[1]))")
    assert "PermissionError" in box.confined(f"{joining} $PPID; true")["stderr"]
    box.output(f"{joining} $$; true")


@at(ABI_2)
def test_a_group_outlives_its_leader(box: Box) -> None:
    script = "setsid -w sh -c 'sleep 300 & echo $$ > group'; kill -- -$(cat group)"
    box.write("script", script)
    box.output("bash script")


@at(Setting("own-ids", "basic", OWN_PROCESS_IDS, abi=2), Setting("own-ids-newest", "basic", OWN_PROCESS_IDS))
def test_killing_all_ends_only_the_sandboxs_processes(box: Box) -> None:
    box.write("inside", "sleep 300 & kill -KILL -1; wait $!; echo inside $?")
    box.write(
        "outside",
        'test $$ -lt 9 || exit; sleep 300 & "$@" bash inside 2> /dev/null; kill $!; wait $!; echo outside $?',
    )
    assert box.command("bash", "outside", box.opkit, "exec", "--").stdout == "inside 137\noutside 143\n"
    assert "outside 143" not in box.command("bash", "outside").stdout


@at(NO_NAMESPACES, ABI_4, AS_IN_DOCKER)
def test_a_command_gets_terminals_of_its_own(box: Box) -> None:
    program = """
        import os
        master, terminal = os.openpty()
        name = os.ttyname(terminal)
        os.write(os.open(name, os.O_WRONLY), b"by name")
        print(os.read(master, 99).decode())
        os.close(master)
        print(os.read(terminal, 99), os.path.exists(name))
        """
    at_terminal = "test -t 0 && echo a > /dev/tty && echo b > /dev/stderr"
    script = f"{python(box, program)}; script -qec '{at_terminal}' /dev/null"
    assert box.output(script) == box.control(script)["stdout"] == "by name\nb'' False\na\r\nb\r\n"


@at(NO_NAMESPACES, ABI_2)
def test_the_users_terminal_stays_closed_even_under_a_name_that_the_command_had(box: Box) -> None:
    program = """
        import os
        ends = os.openpty()
        name = os.ttyname(ends[1])
        for end in ends:
            os.close(end)
        print(flush=True)
        os.write(os.open(input(), os.O_RDWR | os.O_NOCTTY), b"reached")
        """
    for start, heard in (((str(box.opkit), "exec", "--"), b"."), (("env",), b"reached.")):
        argv = [*box.setting.wrapper, *start, *python(box, program).split()]
        pipe = subprocess.PIPE
        with subprocess.Popen(
            argv, cwd=box.path, env=box.env, stdin=pipe, stdout=pipe, stderr=pipe
        ) as process:
            assert process.stdout is not None and process.stdout.readline()
            master, terminal = pty.openpty()
            process.communicate(os.ttyname(terminal).encode() + b"\n")
        os.write(terminal, b".")
        received = b""
        while not received.endswith(b"."):
            received += os.read(master, 99)
        os.close(master)
        os.close(terminal)
        assert received == heard


IPC = """
    import ctypes, os
    libc = ctypes.CDLL(None, use_errno=True)
    libc.shmat.restype = ctypes.c_void_p
    KEY, CREATE, EXCLUSIVE = 0x6F706B69, 0o1600, 0o2000
    memory, queue, flag = libc.shmget(KEY, 4096, CREATE), libc.msgget(0, CREATE), libc.semget(0, 1, CREATE)
    print(libc.shmget(KEY, 4096, CREATE | EXCLUSIVE), libc.shmget(KEY, 0, 0) == memory, end=" ")
    print(libc.shmget(KEY + 1, 0, 0))
    posix = libc.mq_open(b"/queue", os.O_CREAT | os.O_RDWR, 0o600, None)
    if os.fork() == 0:
        ctypes.memmove(libc.shmat(memory, None, 0), b"memory", 6)
        libc.msgsnd(queue, (1).to_bytes(8, "little") + b"message", 7, 0)
        libc.mq_send(libc.mq_open(b"/queue", os.O_WRONLY), b"posix", 5, 0)
        libc.semop(flag, (ctypes.c_short * 3)(0, 1, 0), 1)
        os._exit(0)
    text = ctypes.create_string_buffer(8192)
    print(libc.semop(flag, (ctypes.c_short * 3)(0, -1, 0), 1), ctypes.string_at(libc.shmat(memory, None, 0)))
    print(libc.msgrcv(queue, text, 99, 0, 0), libc.mq_receive(posix, text, 8192, None))
    print(libc.semctl(flag, 0, 0), libc.semctl(flag, 0, 12))
    """
OWN_IPC = Setting("own-ipc", "basic", (*BWRAP, "--disable-userns", "--unshare-ipc"))


@at(OWN_IPC)
def test_ipc_objects_work_and_go_with_the_call(box: Box) -> None:
    script = f'"$@" {python(box, IPC)}; cat /proc/sysvipc/* | grep -vc key'
    answers = "-1 True -1\n0 b'memory'\n7 5\n0 -1\n"
    assert box.command("sh", "-c", script, "sh", box.opkit, "exec", "--").stdout == answers + "0\n"
    assert box.command("sh", "-c", script).stdout == answers + "2\n"


@at(OWN_IPC)
def test_the_users_ipc_objects_are_out_of_reach(box: Box) -> None:
    making = "for kind in -M1 -Q -S1; do ipcmk $kind; done > /dev/null"
    script = f'{making}; "$@" sh -c "ipcrm -m 0 -q 0 -s 0; ipcrm -a"; cat /proc/sysvipc/* | grep -vc key'
    assert box.command("sh", "-c", script, "sh", box.opkit, "exec", "--").stdout == "3\n"
    assert box.command("sh", "-c", script).stdout == "0\n"


@at(NO_BROKER)
def test_without_a_broker_what_fails_says_why(box: Box, marker: str) -> None:
    with bystander(box, marker) as pid:
        for script in ("script -qec true /dev/null", "ipcmk -Q", f"kill -0 {pid}"):
            assert "has no broker" in box.confined(script)["hint"], script
