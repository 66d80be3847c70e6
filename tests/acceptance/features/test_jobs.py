"""Starting, queueing, waiting for and stopping jobs."""

import fcntl
import os
import re
import shutil
import signal
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import AWAIT_GO, OPKIT, Workspace, files_holding, finish, processes_with, survivors, wait_until
from job_states import MANIFEST, cancelling_jobs, finished, job_folder, op, start, summary
from sandboxes import BOTH_LEVELS, BWRAP, SECRET, Box, at


@pytest.fixture(autouse=True)
def jobs(ws: Workspace) -> Iterator[None]:
    ws.manifest(MANIFEST + op("gated", f"echo first; {AWAIT_GO}; echo second"))
    with cancelling_jobs(ws):
        yield


def listed(ws: Workspace) -> list[str]:
    return [job["id"] for job in ws.run("job", "list", "--json").json["data"]["jobs"]]


def test_a_job_that_will_end_with_a_hosts_sandbox_says_so(ws: Workspace) -> None:
    sandbox = ["bwrap", "--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "--die-with-parent"]
    inside = ws.command(*sandbox, OPKIT, "job", "start", "gated")
    job = inside.stdout.strip()
    assert inside.code == 0 and f"opkit job wait {job}" in inside.stderr
    lost = ws.run("job", "wait", job, "--json").json
    assert lost["outcome"] == "lost" and "the sandbox that it was started in" in lost["message"]
    assert ws.run("job", "start", "gated").stderr == ""


@pytest.mark.smoke
def test_a_job_outlives_its_shell_and_holds_none_of_its_pipes(ws: Workspace) -> None:
    shell = ws.command("sh", "-c", 'id=$("$0" job start gated 7>&1); echo $id; kill -HUP 0', OPKIT)
    job = shell.stdout.strip()
    assert job.isalnum() and job == job.lower()
    assert ws.run("job", "status", job).code == 5
    ws.write("go")
    assert ws.run("job", "wait", job).code == 0
    assert ws.run("job", "result", job).stdout == "first\nsecond\n"
    assert [(record["id"], record["outcome"]) for record in ws.records()] == [(job, "ok")]


@pytest.mark.parametrize(
    ("keys", "words", "outcome"),
    [
        ("", ["nameless"], "invalid"),
        ("", ["it", "--surplus", "1"], "invalid"),
        ("", ["it", "--network"], "invalid"),
        ("", ["--key", "", "it"], "invalid"),
        ("", ["--idle-timeout", "soon", "it"], "invalid"),
        ("network = true", ["it"], "denied"),
        ("", ["--secret", "UNSET_TOKEN", "--", "touch", "ran"], "unavailable"),
        ("nonsense = 1", ["it"], "bad_config"),
    ],
)
def test_a_refused_start_makes_no_job(ws: Workspace, keys: str, words: list[str], outcome: str) -> None:
    ws.manifest(op("it", "touch ran", keys))
    refused = ws.run("job", "start", "--json", *words)
    assert (refused.json["outcome"], refused.stdout) == (outcome, "")
    assert not list(ws.state.rglob("job.json")) and not (ws.path / "ran").exists()


def test_approval_is_given_at_the_start(ws: Workspace) -> None:
    ws.manifest(op("it", "touch ran").replace('"write"', '"destructive"'))
    assert ws.run("job", "start", "it").code == 6
    assert ws.run("job", "start", "--dry-run", "it").code == 0
    assert listed(ws) == []
    finished(ws, "--yes", "it")
    assert (ws.path / "ran").exists()


def test_a_broken_manifest_reaches_neither_a_queued_job_nor_the_questions(ws: Workspace) -> None:
    ws.env["OPKIT_MAX_JOBS"] = "1"
    start(ws, "gated")
    job = start(ws, "report")
    ws.manifest("[broken")
    ws.write("go")
    assert ws.run("job", "wait", job).code == 0
    assert ws.run("job", "result", job).stdout == "done\n"


def test_a_trusted_script_that_is_edited_in_the_queue_does_not_run(ws: Workspace) -> None:
    ws.manifest(
        op("gated", AWAIT_GO) + '[op.it]\ndescription = "d"\nrun = ["sh", "it.sh"]\npass_env = ["CI"]\n'
    )
    ws.write("it.sh", "echo trusted")
    assert ws.run("trust", "--yes").code == 0
    ws.env["OPKIT_MAX_JOBS"] = "1"
    start(ws, "gated")
    job = start(ws, "it")
    ws.write("it.sh", "echo edited")
    ws.write("go")
    answer = ws.run("job", "wait", job, "--json").json
    assert (answer["outcome"], answer["data"]["outcome"]) == ("failed", "denied")
    assert ws.run("job", "result", job).stdout == ""


def test_racing_starts_with_one_key_give_one_job(ws: Workspace) -> None:
    words = ["job", "start", "--json", "--key", "k", "--", "sh", "-c", "echo ran >> count"]
    with ThreadPoolExecutor(12) as pool:
        answers = [run.json["data"] for run in pool.map(lambda _: ws.run(*words), range(12))]
    (job,) = {answer["id"] for answer in answers}
    assert sum(not answer["existing"] for answer in answers) == 1
    assert ws.run("job", "wait", job).code == 0
    assert ws.run(*words).json["id"] == job
    assert (ws.path / "count").read_text() == "ran\n" and listed(ws) == [job]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["--", "echo", "a"], ["--", "echo", "b"]),
        (["--", "true"], ["--read-only", "--", "true"]),
        (["--", "true"], ["--timeout", "5s", "--", "true"]),
        (["--idle-timeout", "50s", "--", "true"], ["--idle-timeout", "60s", "--", "true"]),
        (["feed", "a"], ["feed", "b"]),
    ],
)
def test_a_key_is_refused_for_other_arguments(ws: Workspace, first: list[str], second: list[str]) -> None:
    ws.manifest(op("feed", "cat", 'stdin = "{text}"\nargs.text = {}'))
    job = start(ws, "--key", "k", *first)
    refused = ws.run("job", "start", "--key", "k", *second)
    assert (refused.code, refused.stdout) == (2, "") and job in refused.stderr


def test_the_sweep_spares_a_key_that_a_start_has_locked(ws: Workspace) -> None:
    old = [finished(ws, "--key", key, "quiet") for key in ("held", "free")]
    folder = job_folder(ws, old[0]).parent
    held, free = (next(key for key in folder.glob("key-*") if key.read_text() == job) for job in old)
    for job in old:
        assert survivors(f"supervise\0{job}") == []
        shutil.rmtree(folder / job)
    for entry in folder.iterdir():
        os.utime(entry, (0, 0))
    with held.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        sweeper = finished(ws, "--key", "other", "quiet")
        assert survivors(f"supervise\0{sweeper}") == []
        assert held.exists() and not free.exists()


def test_a_key_that_is_swept_while_a_start_waits_for_it_is_not_lost(ws: Workspace) -> None:
    old = finished(ws, "--key", "k", "quiet")
    [key] = job_folder(ws, old).parent.glob("key-*")
    assert survivors(f"supervise\0{old}") == []
    shutil.rmtree(job_folder(ws, old))
    with key.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        waiting = ws.start("job", "start", "--key", "k", "quiet")
        assert wait_until(lambda: re.search(rf"-> FLOCK.* {waiting.pid} ", Path("/proc/locks").read_text()))
        key.unlink()
    assert finish(waiting).stdout.strip() == start(ws, "--key", "k", "quiet")


def test_one_wait_for_several_jobs_gives_one_code(ws: Workspace) -> None:
    ok, empty, failed, late, gated = (start(ws, name) for name in "quiet nothing fail slow gated".split())
    assert ws.run("job", "wait", ok, empty).code == 0
    assert ws.run("job", "wait", ok, failed, late).code == 1
    assert ws.run("job", "wait", late, failed).code == 7
    assert ws.run("job", "wait", ok, gated, "--timeout", "20ms").code == 5
    assert ws.run("job", "wait", gated, failed, "--timeout", "20ms").code == 1
    assert ws.run("job", "wait", gated, "0123456789ab").code == 3
    assert ws.run("job", "wait", ok, "--json", "--brief").code == 2
    waiting = ws.start("job", "wait", "--json", gated, empty)
    ws.write("go")
    assert [job["outcome"] for job in finish(waiting).json["data"]["jobs"]] == ["ok", "empty"]


def test_an_interrupted_wait_leaves_the_job_running(ws: Workspace) -> None:
    job = start(ws, "gated")
    ws.command("timeout", "-s", "INT", "0.2", OPKIT, "job", "wait", job)
    assert ws.run("job", "status", job).code == 5


def test_the_limit_queues_the_rest(ws: Workspace) -> None:
    ws.env["OPKIT_MAX_JOBS"] = "2"
    ids = [start(ws, "gated") for _ in range(4)]

    def states() -> list[str]:
        return [summary(ws, job)["state"] for job in ids]

    assert wait_until(lambda: states() == ["running", "running", "queued", "queued"])
    os.kill(summary(ws, ids[1])["supervisor_pid"], signal.SIGKILL)
    assert wait_until(lambda: states() == ["running", "lost", "running", "queued"])
    assert listed(ws) == ids[::-1]
    assert ws.run("job", "start", "quiet", env={"OPKIT_MAX_JOBS": "0"}).code == 14


def test_the_queue_keeps_its_order_when_some_leave_it(ws: Workspace) -> None:
    ws.env["OPKIT_MAX_JOBS"] = "1"
    start(ws, "gated")
    ids = [start(ws, "--", "sh", "-c", f"echo {number} >> order") for number in range(12)]
    for number in (5, 0, 4, 9):
        assert ws.run("job", "cancel", ids[number]).code == 0
    ws.write("go")
    assert ws.run("job", "wait", *ids).code == 9
    assert (ws.path / "order").read_text().split() == "1 2 3 6 7 8 10 11".split()


def test_time_in_the_queue_is_not_charged_and_output_resets_the_idle_timeout(ws: Workspace) -> None:
    ws.env["OPKIT_MAX_JOBS"] = "1"
    chatty = start(
        ws, "--idle-timeout", "4s", "--", "sh", "-c", "for i in $(seq 45); do echo; sleep .1; done"
    )
    assert ws.run("job", "wait", chatty, start(ws, "--timeout", "4s", "--", "true")).code == 0


def test_logs_show_the_output_so_far_and_follow_it(ws: Workspace) -> None:
    job = start(ws, "gated")
    following = ws.start("job", "logs", "--follow", job, bufsize=0)
    assert following.stdout and following.stdout.readline() == b"first\n"
    assert ws.run("job", "logs", job).stdout == "first\n"
    assert ws.run("job", "logs", job, "--json").json["stdout"] == "first\n"
    assert ws.run("job", "logs", job, "--follow", "--json").code == 2
    ws.write("go")
    rest = finish(following)
    assert (rest.code, rest.stdout) == (0, "second\n")


def test_a_result_is_whole_in_plain_mode_and_bounded_in_json(ws: Workspace) -> None:
    job = finished(ws, "--", "sh", "-c", "seq 100000; echo warning >&2")
    plain = ws.run("job", "result", job)
    assert (plain.stdout, plain.stderr) == (ws.command("seq", "100000").stdout, "warning\n")
    bounded = ws.run("job", "result", job, "--json").json
    assert bounded["truncated"] and len(bounded["stdout"]) <= 8192
    assert ws.run("output", job, "--lines", "50000:50000").stdout.split()[-1] == "50000"


def test_a_result_outlasts_its_saved_output(ws: Workspace) -> None:
    job = finished(ws, "report")
    for file in ws.state.rglob(f"*{job}.std*"):
        file.unlink()
    result = ws.run("job", "result", job)
    assert (result.code, result.stdout) == (0, "done\n") and "no longer kept" in result.stderr
    assert ws.run("job", "logs", job).code == 3


def test_an_op_that_reads_as_failed_keeps_its_data(ws: Workspace) -> None:
    ws.manifest(op("it", "echo [1]; exit 3", 'output = "json"\nexit = { 3 = "not_found" }'))
    data = ws.run("job", "result", finished(ws, "it"), "--json").json["data"]
    assert (data["outcome"], data["data"]) == ("not_found", [1])


@pytest.mark.release
def test_a_job_that_prints_for_ever_is_bounded_on_disk_and_in_memory(ws: Workspace) -> None:
    job = start(ws, "--", "sh", "-c", "yes | head -c 400000000; touch flooded; yes")
    assert wait_until((ws.path / "flooded").exists)
    with open(f"/proc/{summary(ws, job)['supervisor_pid']}/status") as status:
        peak_kib = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    assert peak_kib < 32 * 1024
    assert len(ws.run("job", "logs", job, "--json").stdout) < 32 * 1024
    assert ws.run("job", "cancel", job).code == 0
    assert sum(file.stat().st_size for file in ws.state.rglob("*")) < 65 * 2**20
    assert "not kept" in ws.run("job", "logs", job).stderr


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("at_once", [True, False])
def test_cancelling_nested_scripts_twice_ends_them_all(box: Box, marker: str, at_once: bool) -> None:
    box.write("1.sh", "sh 2.sh $1 & wait")
    box.write("2.sh", "setsid sh 3.sh $1 & wait")
    box.write("3.sh", "touch deep; sleep $1")
    job = start(box, "--", "sh", "1.sh", marker)
    assert at_once or wait_until((box.path / "deep").exists)
    assert [box.run("job", "cancel", job).code for _ in range(2)] == [0, 0]
    assert processes_with(marker) == []
    assert box.run("job", "status", job).code == 9


def test_cancel_changes_no_ended_job_and_nothing_in_a_dry_run(ws: Workspace) -> None:
    ended, gated = finished(ws, "fail"), start(ws, "gated")
    assert ws.run("job", "cancel", ended).code == ws.run("job", "cancel", gated, "--dry-run").code == 0
    ws.write("go")
    assert [ws.run("job", "wait", job).code for job in (ended, gated)] == [1, 0]


@at(*BOTH_LEVELS)
def test_a_killed_supervisor_takes_its_processes_along(box: Box, marker: str) -> None:
    job = start(box, "--", "sh", "-c", f"setsid sleep {marker} & echo so far; touch up; sleep {marker}")
    assert wait_until(lambda: (box.path / "up").exists() and box.run("job", "logs", job).stdout)
    os.kill(summary(box, job)["supervisor_pid"], signal.SIGKILL)
    assert box.run("job", "wait", job).code == 11
    assert survivors(marker) == []
    assert box.run("job", "logs", job).stdout == "so far\n"
    assert box.run("job", "cancel", job).code == 0


@at(*BOTH_LEVELS)
def test_a_job_is_confined(box: Box) -> None:
    private = box.write(box.home / "private", SECRET)
    script = f"cat {private} {box.state}/*/*/jobs/*/job.json; echo x > {private}; ls /proc/self/fd"
    result = box.run("job", "result", finished(box, "--", "sh", "-c", script), "--json").json
    assert result["sandbox"] == box.setting.level
    assert set(result["stdout"].split()) <= {"0", "1", "2", "3"} and private.read_text() == SECRET


def test_no_stored_file_holds_a_token(ws: Workspace) -> None:
    ws.env |= {"API_TOKEN": SECRET, "UNUSED_TOKEN": "unused-value", "OPKIT_MAX_JOBS": "1"}
    start(ws, "gated")
    job = start(ws, "--secret", "API_TOKEN", "--", "sh", "-c", "echo $API_TOKEN $0 | tee /dev/stderr", SECRET)
    while_queued = job_folder(ws, job).joinpath("job.json").read_text()
    ws.write("go")
    assert ws.run("job", "wait", job).code == 0
    assert "API_TOKEN" in ws.run("job", "result", job).stdout
    for value in (SECRET, "unused-value"):
        assert value not in while_queued
        assert files_holding(ws.state, value) == files_holding(ws.state, value.encode().hex()) == []


def test_a_full_disk_loses_no_outcome_and_refuses_new_jobs(ws: Workspace) -> None:
    script = f"""
        export OPKIT_MAX_JOBS=1
        echo old > old.txt
        first=$($0 job start -- sh -c 'touch up; {AWAIT_GO}; seq 100000; echo new > new.txt')
        second=$($0 job start quiet)
        until [ -e up ]; do sleep 0.02; done
        cat /dev/zero > $OPKIT_STATE_DIR/filler
        $0 job start quiet; echo start $?
        $0 job cancel $second >&2; $0 job status $second >&2; echo queued $?
        touch go
        $0 job wait $first >&2; echo wait $?
        $0 job result $first --path new.txt
        $0 job result $first --path old.txt; echo old $?
    """
    ws.state.mkdir()
    small = ("--perms", "0700", "--size", str(2**20), "--tmpfs", ws.state)
    done = ws.command(*BWRAP, *small, "sh", "-c", script, OPKIT)
    assert done.stdout.splitlines() == ["start 10", "queued 9", "wait 0", "new", "old 4"], done.stderr


def test_old_jobs_go_with_their_keys_but_a_running_one_stays(ws: Workspace) -> None:
    old, gated = finished(ws, "--key", "k", "quiet"), start(ws, "gated")
    assert wait_until(lambda: summary(ws, gated)["state"] == "running")
    folder = job_folder(ws, old).parent
    assert survivors(f"supervise\0{old}") == [] and (folder / "last-sweep").exists()
    for entry in folder.iterdir():
        os.utime(entry, (0, 0))
    recent = finished(ws, "quiet")
    assert wait_until(lambda: listed(ws) == [recent, gated])
    assert start(ws, "--key", "k", "report") != old
