"""`exec` and ad hoc jobs share one sandbox: its folders, its loopback and its processes, but no rights."""

import contextlib
import os
import shutil
import signal
import socket
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Json, finish, paths_below, processes_with, survivors, wait_until
from mcp_client import McpClient
from sandboxes import BOTH_LEVELS, FULL, FULLS, NO_LISTENER, SECRET, USER, Box, at, keepers, serving

PLACES = '"$TMPDIR" ~ /dev/shm'


def start_job(box: Box, script: str, *flags: str | Path) -> str:
    started = box.run("job", "start", *flags, "--", "sh", "-c", script)
    assert started.code == 0, started
    return started.stdout.strip()


def status(box: Box) -> Json:
    data: Json = box.run("sandbox", "status", "--json").json["data"]
    return data


def pid_of(box: Box, word: str) -> int:
    """Waits for the process that has this argument, and gives its id as commands see it."""

    def pids() -> list[int]:
        return [each["pid"] for each in status(box)["processes"] if word in each["argv"]]

    assert wait_until(pids)
    return pids()[0]


def outcome_of_job(box: Box, job: str) -> str:
    box.run("job", "wait", job)
    return str(next(each["outcome"] for each in box.records() if each["id"] == job))


@pytest.fixture(autouse=True)
def stopped_afterwards(box: Box) -> Iterator[None]:
    box.env["OPKIT_SANDBOX_IDLE"] = "60s"
    yield
    box.run("sandbox", "stop")


@pytest.mark.smoke
@at(*BOTH_LEVELS, NO_LISTENER)
def test_the_temporary_folder_and_the_home_last(box: Box) -> None:
    box.output('echo kept > "$TMPDIR/a"; mkdir -p ~/.config/tool; echo too > ~/.config/tool/b')
    assert box.output('cat "$TMPDIR/a" ~/.config/tool/b') == "kept\ntoo\n"
    assert box.run("sandbox", "stop").code == 0
    assert box.output('cat "$TMPDIR/a" ~/.config/tool/b') == "kept\ntoo\n"
    assert not (box.home / ".config").exists()


@at(*BOTH_LEVELS)
def test_only_calls_that_ask_for_it_share(box: Box) -> None:
    look = 'cat "$TMPDIR/a" ~/a'
    box.manifest(
        f"""
        [op.fresh]
        description = "Look"
        run = ["sh", "-c", '{look}']
        [op.shared]
        description = "Look"
        run = ["sh", "-c", '{look}']
        shared = true
        """
    )
    box.write(".env", SECRET)
    box.env["API_TOKEN"] = SECRET
    box.output('echo kept | tee "$TMPDIR/a" ~/a')
    assert box.run("run", "shared").stdout == "kept\nkept\n"
    assert box.run("run", "fresh").stdout == ""
    for flags in (["--fresh"], ["--secret", "API_TOKEN"], ["--read", ".env"], ["--max-temp", "1MiB"]):
        seen = box.confined(f'{look}; echo leak | tee "$TMPDIR/a" ~/a >/dev/null', *flags)
        assert seen["stdout"] == "" and seen["exit_code"] == 0, flags
    assert box.output(look) == "kept\nkept\n"


def test_a_standing_grant_of_a_hidden_file_keeps_calls_together(box: Box) -> None:
    box.write(".env", SECRET)
    box.manifest('[op.look]\ndescription = "Look"\nrun = ["sh", "-c", "cat ~/.cache/a /tmp/a"]\n')
    assert box.run("allow", "--read", ".env").code == 0
    box.output("mkdir -p ~/.cache; tee ~/.cache/a /tmp/a < .env")
    assert box.output("cat /tmp/a") == SECRET
    assert box.run("run", "look").stdout == ""


def test_a_preview_is_fresh(box: Box) -> None:
    box.output("echo kept > /tmp/a")
    assert box.confined("cat /tmp/a; echo lost > /tmp/a", "--preview")["stdout"] == ""
    assert box.output("cat /tmp/a") == "kept\n"


@pytest.mark.parametrize("line", ['secrets = ["A_TOKEN"]', "check = true", "sandbox = false"])
def test_an_op_that_cannot_share_is_refused(box: Box, line: str) -> None:
    box.manifest(f'[op.x]\ndescription = "X"\nrun = ["true"]\nshared = true\n{line}\n')
    refusal = box.run("run", "x", "--json").json
    assert refusal["outcome"] == "bad_config" and "never runs in the shared sandbox" in refusal["message"]


def test_a_shared_op_over_mcp_meets_exec(box: Box) -> None:
    box.manifest('[op.look]\ndescription = "Look"\nrun = ["cat", "/tmp/a"]\nshared = true\n')
    with McpClient(box) as client:
        assert client.call("look", {})["outcome"] == "failed"
        box.output("echo kept > /tmp/a")
        assert client.call("look", {})["stdout"] == "kept\n"


@pytest.mark.smoke
@at(*FULLS)
def test_a_jobs_server_is_reached_seen_and_ended_by_later_calls(box: Box) -> None:
    box.write("page.txt", "hello")
    job = start_job(box, "exec python3 -S -m http.server 8123 --bind 127.0.0.1")
    assert wait_until(lambda: [each["ports"] for each in status(box)["processes"]] == [[8123]])
    (process,) = status(box)["processes"]
    assert process["call"] == job
    assert f"{job}  8123" in box.run("sandbox", "status").stdout
    fetch = "curl -s 127.0.0.1:8123/page.txt"
    assert box.output(fetch) == "hello"
    assert box.confined(fetch, "--fresh")["exit_code"] == 7
    assert "servers on port 8123 cannot be reached" in box.confined("false", "--network")["notes"][0]
    assert box.output(fetch, "--allow-host", "example.invalid") == "hello"
    assert box.output("pgrep -f '[h]ttp.server'") == f"{process['pid']}\n"
    box.output(f"kill {process['pid']}")
    assert outcome_of_job(box, job) == "killed"


@at(*BOTH_LEVELS)
def test_exec_names_what_it_ended_and_spares_other_calls(box: Box, marker: str) -> None:
    start_job(box, f"(setsid sleep {marker}1 &); sleep 300")
    pid_of(box, f"{marker}1")
    leave = (
        f"(setsid sleep {marker}2 & echo $! > pid); until grep -q ^sleep /proc/$(cat pid)/comm; do :; done"
    )
    for flags in ((), ("--fresh",)):
        result = box.confined(leave, *flags)
        assert result["outcome"] == "ok" and result["ended_processes"] == [f"sleep {marker}2"]
        assert "opkit job start" in result["notes"][0]
        assert processes_with(f"{marker}2") == []
    assert f"sleep {marker}1" in box.run("sandbox", "status").stdout
    assert "ended_processes" not in box.confined("sleep 0 & wait")


def test_a_process_whose_first_thread_has_ended_is_ended_too(box: Box) -> None:
    box.write(
        "stay.py",
        "import ctypes, fcntl, threading, time\n"
        "held = open('lock', 'w')\n"
        "fcntl.flock(held, fcntl.LOCK_EX)\n"
        "threading.Thread(target=time.sleep, args=[300]).start()\n"
        "ctypes.CDLL(None).pthread_exit(0)\n",
    )
    box.output("python3 -S stay.py & until grep -q zombie /proc/$!/status; do sleep 0.01; done")
    assert box.control("flock -n lock true")["exit_code"] == 0


@at(FULL, USER)
def test_a_call_cannot_use_anothers_grants_or_descriptors(box: Box, marker: str) -> None:
    data = box.write(box.root / "data/private.txt", SECRET)
    holder = f"exec 7< {data}; HELD={SECRET} exec sleep {marker}"
    start_job(box, holder, "--read", data.parent)
    reach = "cat {0} /proc/{1}/fd/7 /proc/{1}/root{0} /proc/{1}/environ; ls /proc/{1}/cwd/"
    result = box.confined(reach.format(data, pid_of(box, marker)))
    assert result["stdout"] == "" and result["stderr"].count("Permission denied") == 4
    (outside,) = [pid for pid in processes_with(marker) if Path(f"/proc/{pid}/comm").read_text() == "sleep\n"]
    if box.setting is FULL:
        assert box.control(reach.format(data, outside))["stdout"].count(SECRET) == 4


@at(FULL, *BOTH_LEVELS)
def test_a_call_cannot_use_anothers_proxy_or_forwarded_port(box: Box, marker: str) -> None:
    with serving() as server:
        address = f"127.0.0.1:{server.address[1]}"
        start_job(box, f"curl -s {address} > got; exec sleep {marker}", "--allow-host", address)
        pid_of(box, marker)
        assert (box.path / "got").read_text() == "pong" and server.visits == 1
        every_port = "ss -Hltn | awk '{print $4}'; echo 127.0.0.1:48080"
        box.confined(f"curl -s {address}; for p in $({every_port}); do curl -sm2 -x $p {address}; done")
        assert server.visits == 1


def test_a_call_with_secrets_shares_nothing(box: Box, marker: str) -> None:
    box.env["API_TOKEN"] = SECRET
    serve = "exec python3 -S -m http.server 8124 --bind 127.0.0.1 --directory /tmp/" + marker
    script = (
        f"mkdir /tmp/{marker}; for d in {PLACES} ~/.cache; do mkdir -p $d; echo x > $d/held; done; {serve}"
    )
    look = (
        f"ls {PLACES} ~/.cache/ | grep -c held; pgrep -fc '[h]ttp.server'; curl -so /dev/null 127.0.0.1:8124"
    )
    for flags, seen, code in ((("--secret", "API_TOKEN"), "0\n0\n", 7), ((), "4\n1\n", 0)):
        job = start_job(box, script, *flags)
        assert wait_until(lambda: "Serving" in box.run("job", "logs", job).stdout)  # noqa: B023
        result = box.confined(look)
        assert (result["stdout"], result["exit_code"]) == (seen, code)
        box.run("job", "cancel", job)


def test_a_command_cannot_end_a_supervisor_or_the_keeper(box: Box, marker: str) -> None:
    before = box.output("readlink /proc/self/ns/pid")
    result = box.confined(f"setsid sleep {marker} & kill -9 1 $PPID")  # Its parent's id is 0: its own group.
    assert result["signal"] == signal.SIGKILL and survivors(marker) == []
    assert box.output("readlink /proc/self/ns/pid") == before


def test_the_keeper_has_none_of_the_callers_variables(box: Box) -> None:
    box.env["API_TOKEN"] = SECRET
    assert box.output("cat /proc/1/mountinfo") == ""
    (keeper,) = keepers(box)
    assert Path(f"/proc/{keeper}/environ").read_bytes() == b""


@at(*BOTH_LEVELS)
def test_stop_ends_its_processes_and_reset_also_empties_it(box: Box, marker: str) -> None:
    box.output('head -c 5000 /dev/zero > "$TMPDIR/a"; mkdir ~/closed; touch ~/closed/b; chmod 0 ~/closed')
    job = start_job(box, f"sleep {marker}")
    pid_of(box, marker)
    assert box.run("sandbox", "stop").stdout == "stopped the shared sandbox\n"
    assert outcome_of_job(box, job) == "cancelled" and survivors(marker) == []
    assert box.run("sandbox", "stop", "--json").json["outcome"] == "empty"
    assert box.run("sandbox", "reset", "--json").json["outcome"] == "denied"
    assert box.run("clean").code == 0 and status(box)["bytes"] >= 5000

    start_job(box, f"sleep {marker}")
    pid_of(box, marker)
    assert box.run("sandbox", "reset", "--yes").code == 0
    assert survivors(marker) == [] and status(box) == {"running": False, "bytes": 0, "processes": []}
    assert box.confined('ls -d "$TMPDIR/a" ~/closed')["stdout"] == ""


def test_racing_starts_get_one_sandbox(box: Box) -> None:
    racers = [box.start("exec", "--", "readlink", "/proc/self/ns/pid", "/proc/self/ns/net") for _ in range(8)]
    runs = [finish(racer) for racer in racers]
    assert len({run.stdout for run in runs}) == 1 and {(run.code, run.stderr) for run in runs} == {(0, "")}
    assert len(keepers(box)) == 1


@at(FULL, *BOTH_LEVELS[1:])
def test_a_killed_keeper_takes_its_processes_and_is_replaced(box: Box, marker: str) -> None:
    box.output('echo kept > "$TMPDIR/a"')
    job = start_job(box, f"setsid sleep {marker} & wait")
    pid_of(box, marker)
    (keeper,) = keepers(box)
    os.kill(keeper, signal.SIGKILL)
    assert outcome_of_job(box, job) == "cancelled" and survivors(marker) == []
    assert box.output('cat "$TMPDIR/a"') == "kept\n"


def test_the_keeper_ends_what_a_killed_opkit_and_its_supervisor_left(box: Box, marker: str) -> None:
    call = box.start("exec", "--", "sh", "-c", f"setsid sleep {marker} & wait")
    pid_of(box, marker)
    supervisor = int(Path(f"/proc/{call.pid}/task/{call.pid}/children").read_text())
    os.kill(call.pid, signal.SIGSTOP)
    os.kill(supervisor, signal.SIGKILL)
    call.kill()
    assert survivors(marker) == []


@at(*BOTH_LEVELS)
def test_nothing_is_left_running_once_it_is_idle(box: Box) -> None:
    box.env["OPKIT_SANDBOX_IDLE"] = "100ms"
    start_job(box, "until [ -e go ]; do sleep 0.02; done")
    assert wait_until(lambda: status(box)["processes"])
    (keeper,) = keepers(box)
    family = [keeper, *map(int, Path(f"/proc/{keeper}/task/{keeper}/children").read_text().split())]
    box.write("go")
    assert wait_until(lambda: not set(family) & set(processes_with("keep-sandbox")))


def test_a_keeper_of_another_version_is_not_spoken_to(box: Box) -> None:
    box.output("true")
    box.run("sandbox", "stop")
    (own,) = [path for path in paths_below(box.state) if path.is_socket()]
    assert box.run("--version").stdout.split()[-1] in own.name
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as other, contextlib.chdir(own.parent):
        other.bind(own.name.split("-")[0] + "-0.0.1-1-full")
        other.listen()
        other.setblocking(False)
        assert "notes" not in box.confined("true")
        with pytest.raises(BlockingIOError):
            other.accept()


@pytest.mark.parametrize(
    "change",
    [
        "rm .env; echo {0} > .env",
        "echo {0} > new; mv new .env",
        "echo {0} > d70/deep/.env",
        "mkdir -p d70/deep/a/b; echo {0} > d70/deep/a/b/.env",
        "mkdir ../moved; echo {0} > ../moved/.env; mv ../moved d70/deep/a",
    ],
)
def test_secret_files_made_between_calls_are_hidden(box: Box, change: str) -> None:
    """The tree is large enough for the keeper to watch it."""
    box.write(".env", "old")
    for number in range(80):
        box.write(f"d{number}/deep/file")
    assert len({box.output("readlink /proc/self/ns/mnt") for _ in range(4)}) == 1
    box.control(change.format(SECRET))
    for flags in (["--fresh"], list[str]()):
        box.assert_hidden("cat .env d70/deep/.env d70/deep/a/.env d70/deep/a/b/.env", *flags)


@at(FULL, USER)
def test_a_grant_leaves_no_trace_in_the_shared_folders(box: Box) -> None:
    box.write(box.home / "notes.txt", "notes\n")
    box.write(box.home / "data/a", "a\n")
    before = box.output("ls -A ~")
    assert box.output("cat ~/notes.txt ~/data/a", "--read", "~/notes.txt", "--read", "~/data") == "notes\na\n"
    box.output("echo made > ~/made.txt; cat ~/made.txt", "--write", "~/made.txt")
    assert (box.home / "made.txt").read_text() == "made\n"
    assert box.output("ls -A ~") == before


@at(FULL, USER)
def test_what_a_command_puts_in_the_way_of_a_grant_is_kept_and_not_followed(box: Box) -> None:
    box.write(box.home / "data/inner/a", "real\n")
    target = box.root / "elsewhere"
    target.mkdir()
    box.output(f"ln -s {target} ~/data; ln -sf {target}/planted ~/.gitconfig")
    assert box.output("cat ~/data/inner/a", "--read", "~/data/inner") == "real\n"
    assert list(target.iterdir()) == []
    assert box.output("readlink ~/data.moved-*") == f"{target}\n"


@at(*BOTH_LEVELS)
def test_git_settings_follow_the_users_until_a_command_changes_them(box: Box) -> None:
    box.git_init()
    assert box.output("git config --global user.name") == "Test\n"
    box.git("config", "--global", "user.name", "Renamed")
    assert box.output("git config --global user.name; git config --global alias.st status") == "Renamed\n"
    assert box.output("git st --short; git config user.name") == "Renamed\n"
    assert "alias" not in (box.home / ".gitconfig").read_text()


@at(*BOTH_LEVELS)
def test_undo_brings_back_what_a_fresh_sandbox_threw_away(box: Box) -> None:
    box.write("notes.txt", "only copy")
    box.output('mv notes.txt "$TMPDIR"', "--fresh")
    assert box.run("undo").code == 0 and (box.path / "notes.txt").read_text() == "only copy"


def test_a_folder_that_the_host_has_too_is_simply_made(box: Box) -> None:
    (box.home / ".tool").mkdir()
    assert box.confined("echo x > ~/.tool/a")["refused_writes"][0]["path"] == "~/.tool/a"
    assert "refused_writes" not in box.confined("touch ~/.tool/a || { mkdir ~/.tool; touch ~/.tool/a; }")


@at(*FULLS, *BOTH_LEVELS[1:])
def test_a_socket_file_leads_to_the_sandboxs_servers_alone(box: Box) -> None:
    serve = (
        "import socket, time; s = socket.socket(1); s.bind('own.sock'); s.listen(); print(1); time.sleep(99)"
    )
    job = start_job(box, f'python3 -S -c "{serve}"')
    assert wait_until(lambda: box.run("job", "logs", job).stdout)
    dial = "python3 -S -c \"import socket; socket.socket(1).connect('{}')\""
    assert box.confined(dial.format("own.sock"))["ok"]
    assert not box.confined(dial.format("own.sock"), "--fresh")["ok"]
    with serving(box.path / "host.sock") as server:
        assert not box.confined(dial.format("host.sock"))["ok"] and server.visits == 0
        assert box.control(dial.format("host.sock"))["exit_code"] == 0
    box.output("rm own.sock host.sock")


@at(FULL, USER)
def test_a_call_cannot_take_or_fill_the_place_of_anothers_grant(box: Box) -> None:
    box.write(box.home / "work/out/old")
    box.write(box.home / ".deep/out/old")
    script = "touch started; until [ -e go ]; do sleep 0.02; done; touch ~/.deep/out/made"
    job = start_job(box, script, "--write", "~/.deep/out")
    assert wait_until((box.path / "started").exists)
    box.output("true", "--read", "~/work/out")
    result = box.confined("rm -r ~/.deep/out; mv ~/.deep ~/moved; touch ~/.deep/out/a; ls -d ~/work")
    assert result["stdout"] == "" and len(result["stderr"].splitlines()) == 4
    assert "~/.deep/out/a" in [each["path"] for each in result["refused_writes"]]
    box.write("go")
    assert outcome_of_job(box, job) == "ok" and (box.home / ".deep/out/made").exists()


@at(*BOTH_LEVELS)
def test_a_call_that_had_to_be_fresh_says_so_where_it_matters(box: Box) -> None:
    box.write(".env", SECRET)
    box.output("echo one > /tmp/a; echo two > /var/tmp/a")
    assert box.output("cat /tmp/a /var/tmp/a") == "one\ntwo\n"
    assert "fresh sandbox" in box.confined("cat /tmp/a", "--read", ".env")["notes"][0]
    assert box.confined("touch /tmp/b", "--read", ".env")["notes"][0].endswith("threw away /tmp/b")
    assert "notes" not in box.confined("rm $(mktemp)", "--read", ".env")
    assert "notes" not in box.confined("touch /tmp/b; false", "--fresh")


@at(*BOTH_LEVELS)
def test_a_file_that_the_user_will_not_find_in_the_home_is_named(box: Box) -> None:
    box.write("report.txt", "for the user\n")
    [note] = box.confined("mv report.txt ~ && mkdir ~/tree")["notes"]
    assert note.startswith("~/report.txt, ~/tree went to the sandbox's own home")
    assert not (box.home / "report.txt").exists()
    assert "notes" not in box.confined("touch ~/.toolrc /tmp/a ~/brief && rm ~/brief")


def test_its_processes_end_when_the_state_folder_is_removed(box: Box, marker: str) -> None:
    start_job(box, f"sleep {marker}")
    pid_of(box, marker)
    shutil.rmtree(box.state)
    assert survivors(marker) == []
