"""Jobs on a real one-node Slurm. Stand-ins for squeue give only the answers that it cannot be made to."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import OPKIT, Json, Word, survivors, wait_until
from slurm_cluster import Cluster, LoginNode, running_cluster

PENDING = ("--partition", "closed")
TOKEN = "tok-5f0c1e9a77b2"
# Ends well on TERM, which must not make a stopped job look like a finished one.
GRACEFUL = 'trap "exit 0" TERM; echo begun; sleep "$0" & wait'


@pytest.fixture(scope="module")
def cluster() -> Iterator[Cluster]:
    with running_cluster() as running:
        yield running


@pytest.fixture
def login(tmp_path: Path, cluster: Cluster) -> LoginNode:
    return LoginNode(tmp_path, cluster)


def submit(login: LoginNode, *args: Word) -> str:
    run = login.run("job", "start", "--on", "slurm", *args)
    assert run.code == 0, run
    return run.stdout.strip()


def ask(login: LoginNode, question: str, *args: str) -> Json:
    return login.run("job", question, "--json", *args).json


def in_slurm(login: LoginNode, job: str, fields: str = "%T") -> str:
    return login.command("squeue", "-h", "-t", "all", "-n", f"opkit-{job}", "-o", fields).stdout.strip()


def submit_running(login: LoginNode, marker: str) -> str:
    job = submit(login, "--", "sh", "-c", GRACEFUL, marker)
    assert wait_until(lambda: login.run("job", "logs", job).stdout == "begun\n"), ask(login, "status", job)
    return job


def assert_ended_as(login: LoginNode, job: str, outcome: str) -> None:
    for question in (["wait"], ["status"], ["result"], ["result", "--path", "report"]):
        answer = ask(login, *question, job)
        assert answer["outcome"] == outcome, answer
    assert [record["outcome"] for record in login.records() if record["id"] == job] == [outcome]
    assert not list(login.state.rglob("order.json"))


def replace_squeue(login: LoginNode, script: str) -> None:
    login.env["PATH"] = f"{login.root}/bin:/usr/bin:/bin"
    login.write(login.root / "bin/squeue", f"#!/bin/sh\n{script}\n", 0o755)


def test_success_is_confined_and_has_its_output_and_artifact(login: LoginNode) -> None:
    private = login.write(login.home / "private", "mine")
    resources = ("--cpus", "2", "--memory", "64MiB", "--time", "90s")
    job = submit(login, *resources, "--", "sh", "-c", 'echo 42 >report; cat "$0" || echo hidden', private)
    assert login.run("job", "logs", job, "--follow").stdout == "hidden\n"
    assert_ended_as(login, job, "ok")
    assert ask(login, "result", job)["sandbox"] == "full"
    assert login.run("job", "result", job, "--path", "report").stdout == "42\n"
    data = ask(login, "status", job)["data"]
    assert data["on"] == "slurm"
    assert in_slurm(login, job, "%i %c %m %l") == f"{data['slurm_id']} 2 64M 2:00"


def test_failure_timeout_and_an_absent_artifact(login: LoginNode) -> None:
    quiet = submit(login, "--", "true")
    failing = submit(login, "--", "sh", "-c", "exit 7")
    slow = submit(login, "--time", "100ms", "--", "sleep", "300")
    assert login.run("job", "wait", quiet, failing, slow).code == 1
    assert_ended_as(login, failing, "failed")
    assert ask(login, "result", failing)["exit_code"] == 7
    assert_ended_as(login, slow, "timeout")
    absent = login.run("job", "result", quiet, "--path", "report")
    assert absent.code == 4 and "ended as ok and left no" in absent.stderr
    assert login.run("job", "status", quiet).code == 0


def test_cancelling_a_pending_job_outlives_slurms_memory(login: LoginNode) -> None:
    job = submit(login, *PENDING, "--", "true")
    waited = login.run("job", "wait", "--json", "--timeout", "100ms", job)
    assert (waited.code, waited.json["data"]["state"]) == (5, "queued")
    (order,) = login.state.rglob("order.json")
    assert order.stat().st_mode & 0o777 == 0o600
    assert login.run("job", "cancel", job).code == 0
    assert in_slurm(login, job) == "CANCELLED"
    replace_squeue(login, "true")
    assert_ended_as(login, job, "cancelled")


@pytest.mark.parametrize("by", ["opkit", "scancel"])
def test_cancelling_a_running_job(login: LoginNode, marker: str, by: str) -> None:
    job = submit_running(login, marker)
    assert ask(login, "status", job)["data"]["state"] == "running"
    words: list[Word] = [OPKIT, "job", "cancel", job] if by == "opkit" else ["scancel", "-n", f"opkit-{job}"]
    assert login.command(*words).code == 0
    assert_ended_as(login, job, "cancelled")
    assert login.run("job", "result", job).stdout == "begun\n"
    assert not survivors(marker)


def test_a_killed_batch_job_is_lost(login: LoginNode, marker: str) -> None:
    job = submit_running(login, marker)
    assert login.command("scancel", "--batch", "--signal=USR1", "-n", f"opkit-{job}").code == 0
    lost = login.run("job", "wait", job)
    assert lost.code == 11 and "stored no result" in lost.stderr
    assert not survivors(marker)


def test_a_silent_controller_is_unavailable_and_a_forgotten_job_lost(login: LoginNode) -> None:
    job = submit(login, *PENDING, "--", "true")
    replace_squeue(login, "echo 'Unable to contact slurm controller' >&2; exit 1")
    for question in (["wait", job], ["status", job], ["result", job], ["list"]):
        assert ask(login, *question)["outcome"] == "unavailable"
    (login.root / "bin/squeue").unlink()
    assert ask(login, "status", job)["outcome"] == "running"
    replace_squeue(login, "true")
    assert_ended_as(login, job, "lost")


def test_slurm_is_asked_gently_and_where_the_job_went(login: LoginNode) -> None:
    jobs = [submit(login, *PENDING, "--", "true") for _ in range(3)]
    del login.env["SLURM_CONF"]
    calls = login.root / "calls"
    replace_squeue(login, f'printf x >>"{calls}"; exec /usr/bin/squeue "$@"')
    assert [job["state"] for job in ask(login, "list")["data"]["jobs"]] == ["queued"] * 3
    assert calls.read_text() == "x"
    assert login.run("job", "wait", "--timeout", "1s", jobs[0]).code == 5
    assert calls.read_text() in ("x", "xx")


def test_a_job_that_can_never_start_says_why(login: LoginNode) -> None:
    start = login.run("job", "start", "--on", "slurm", "--partition", "brief", "--time", "1h", "--", "true")
    assert "will not start it as things stand (Partition" in start.stderr and "--time" in start.stderr
    job = start.stdout.strip()
    # Slurm says PartitionConfig until its scheduler has looked at the job.
    assert wait_until(lambda: in_slurm(login, job, "%r") == "PartitionTimeLimit")
    # The wait comes too soon to ask Slurm again.
    for answer in (ask(login, "status", job), ask(login, "wait", "--timeout", "10ms", job)):
        assert (answer["data"]["state"], answer["data"]["reason"]) == ("queued", "PartitionTimeLimit")
        assert "PartitionTimeLimit" in answer["message"] and "--time" in answer["hint"]
    assert "queued (PartitionTimeLimit)" in login.run("job", "list").stdout
    assert "reason" not in ask(login, "cancel", job)["data"]


def test_sbatchs_variables_are_passed_on_or_named(login: LoginNode) -> None:
    login.env |= {"SBATCH_GRES": "widget:1", "SBATCH_CONSTRAINT": "fast", "SBATCH_ARRAY_INX": "1-3"}
    start = login.run("job", "start", "--on", "slurm", "--key", "k", "--", "true")
    assert start.stderr == "note: your SBATCH_ARRAY_INX does not go to sbatch\n"
    assert in_slurm(login, start.stdout.strip(), "%b %f").endswith("widget:1 fast")
    assert login.run("job", "wait", start.stdout.strip()).code == 0
    login.env["SBATCH_GRES"] = "widget:2"
    assert login.run("job", "start", "--on", "slurm", "--key", "k", "--", "true").code == 2
    assert (
        "SBATCH_GRES=widget:2 sbatch"
        in login.run("job", "start", "--on", "slurm", "--dry-run", "--", "true").stderr
    )


def test_warnings_are_shown_and_the_chosen_cluster_is_asked(login: LoginNode) -> None:
    """Several clusters need an accounting daemon, so these clients are stand-ins."""
    replace_squeue(login, 'echo "CLUSTER: far"; echo "PENDING $(cat "$0.name") On $SLURM_CLUSTERS"')
    script = 'printf "%s\\n" "$@" | sed -n s/--job-name=//p >"${0%/*}/squeue.name"\n'
    script += 'echo "sbatch: Warning: $SLURM_CLUSTERS is busy" >&2; echo "7;far"\n'
    login.write(login.root / "bin/sbatch", f"#!/bin/sh\n{script}", 0o755)
    start = login.run(
        "job", "start", "--on", "slurm", "--gpus", "1", "--", "true", env={"SBATCH_CLUSTERS": "far"}
    )
    assert "note: sbatch: Warning: far is busy\n" in start.stderr and "sees no GPU" in start.stderr
    data = ask(login, "status", start.stdout.strip())["data"]
    assert (data["slurm_id"], data["reason"]) == ("7", "On far")


def test_a_key_gives_one_job(login: LoginNode) -> None:
    job = submit(login, "--key", "k", *PENDING, "--", "true")
    assert submit(login, "--key", "k", *PENDING, "--", "true") == job
    for other in (("--on", "slurm", "--cpus", "2", *PENDING), ("--on", "local")):
        refused = login.run("job", "start", "--key", "k", *other, "--", "true")
        assert refused.code == 2 and job in refused.stderr


@pytest.mark.parametrize(
    "flags, code, words",
    [
        ("--on slurm --partition nowhere", 2, "nvalid partition"),
        ("--on slurm --memory 1TiB", 2, "Slurm did not take"),
        ("--on slurm --gpus 1", 2, "Slurm did not take"),
        ("--on slurm --constraint slow", 2, "nvalid feature"),
        ("--on slurm --time 20", 2, "needs a unit"),
        ("--on slurm --memory 4000", 2, "needs a unit"),
        ("--on slurm --cpus 0", 2, "--cpus"),
        ("--on pbs", 2, "local or slurm"),
        ("--cpus 2", 2, "--on slurm"),
        ("--on slurm --cpus 2 --dry-run", 0, "--cpus-per-task=2"),
    ],
)
def test_what_is_not_submitted_leaves_no_job(login: LoginNode, flags: str, code: int, words: str) -> None:
    run = login.run("job", "start", *flags.split(), "--", "true")
    assert run.code == code and words in run.stderr, run
    assert not list(login.state.glob("workspaces/*/jobs/*/"))


def test_no_token_is_written_down(login: LoginNode) -> None:
    login.env["API_TOKEN"] = TOKEN
    use = ("--secret", "API_TOKEN", "--", "sh", "-c", "echo ${#API_TOKEN} $API_TOKEN")
    for words in (use, ("--", "echo", TOKEN)):
        refused = login.run("job", "start", "--on", "slurm", *words)
        assert refused.code == 10 and "opkit secret set API_TOKEN" in refused.stderr
    login.run("secret", "set", "API_TOKEN", stdin="an older one")
    assert "differs" in login.run("job", "start", "--on", "slurm", *use).stderr
    login.run("secret", "set", "API_TOKEN", stdin=TOKEN)
    submit(login, *PENDING, *use)
    job = submit(login, *use)
    assert login.run("job", "logs", "--follow", job).stdout.startswith(f"{len(TOKEN)} ")

    def holding(text: str) -> list[str]:
        return login.command("grep", "-rlF", text, login.state, login.cluster.root).stdout.splitlines()

    assert any(file.endswith("/environment") for file in holding(str(login.home)))
    assert [Path(file).parent.name for file in holding(TOKEN)] == ["secrets"]


def test_a_command_gets_the_nodes_variables_and_only_the_named_ones_of_its_starter(login: LoginNode) -> None:
    login.env |= {"COLOUR": "green", "SHAPE": "round"}
    script = 'echo "$COLOUR,$SHAPE,$SLURM_NTASKS"'
    run = login.run("job", "start", "--on", "slurm", "--pass-env", "SHAPE", "--", "sh", "-c", script)
    assert run.stderr == "note: your COLOUR does not go to Slurm; pass it with --pass-env COLOUR\n"
    assert login.run("job", "logs", "--follow", run.stdout.strip()).stdout.startswith(",round,1\n")


def test_odd_paths_and_arguments_stay_text(tmp_path: Path, cluster: Cluster) -> None:
    root = tmp_path / "a %j \\ $(b) 'c\""
    root.mkdir()
    login = LoginNode(root, cluster)
    login.manifest('[op.say]\ndescription = "Say"\nrun = ["echo", "{text}"]\nargs.text = { type = "string" }')
    program = shutil.copy(OPKIT, root / "opkit")
    assert login.run("trust", "--yes").code == 0
    job = login.command(program, "job", "start", "--on", "slurm", "say", "$(id) %j").stdout.strip()
    assert login.run("job", "wait", job).code == 0
    assert login.run("job", "result", job).stdout == "$(id) %j\n"
    assert in_slurm(login, job) and len(list(tmp_path.rglob("slurm.log"))) == 1


# Last, since Slurm looks at time limits only every 30 seconds from its start.
def test_slurms_time_limit_is_a_timeout(login: LoginNode, marker: str) -> None:
    job = submit_running(login, marker)
    update = login.command("scontrol", "update", f"JobId={in_slurm(login, job, '%i')}", "EndTime=now+2")
    assert update.code == 0, update
    assert_ended_as(login, job, "timeout")
    assert "time limit" in ask(login, "status", job)["message"]
    assert not survivors(marker)
