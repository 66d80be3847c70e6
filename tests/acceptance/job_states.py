"""Every state that a job can be in, how to get one there, and what each question about it must answer.

The jobs are declared ops, so every surface can be asked about them.
"""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import Json, Word, Workspace, wait_until
from sandboxes import UNUSED_ID

ARTIFACT = "report.txt"
REPORT = "findings\n"

EXIT_CODES = {
    "ok": 0,
    "empty": 0,
    "failed": 1,
    "invalid": 2,
    "not_found": 3,
    "absent": 4,
    "running": 5,
    "denied": 6,
    "timeout": 7,
    "killed": 8,
    "cancelled": 9,
    "unavailable": 10,
    "lost": 11,
    "stale": 12,
    "bad_output": 13,
}
ROUTINE = ("ok", "empty", "absent", "running")


def op(name: str, script: str, keys: str = "") -> str:
    run = f"run = ['sh', '-c', '''{script} ''']"
    return f'[op.{name}]\ndescription = "A job"\neffect = "write"\n{run}\n{keys}\n'


# Most of them write the artifact, to show that the job's state comes before the file.
WRITE = f"echo findings > {ARTIFACT}"
MANIFEST = "".join(
    [
        op("report", f"{WRITE}; echo done"),
        op("quiet", "true"),
        op("nothing", "exit 1", 'exit = { 1 = "empty" }'),
        op("fail", f"{WRITE}; exit 7"),
        op("invalid", f"{WRITE}; exit 2", 'exit = { 2 = "invalid" }'),
        op("missing", f"{WRITE}; exit 3", 'exit = { 3 = "not_found" }'),
        op("refuse", f"{WRITE}; exit 6", 'exit = { 6 = "denied" }'),
        op("hang", f"{WRITE}; sleep 300"),
        op("slow", f"{WRITE}; sleep 300", 'timeout = "200ms"'),
        op("crash", f"{WRITE}; kill -KILL $$"),
        op("garble", f"{WRITE}; echo not json", 'output = "json"'),
        '[op.uninstalled]\ndescription = "A job"\nrun = ["no-such-program"]\n',
    ]
)


def start(ws: Workspace, *words: Word) -> str:
    started = ws.run("job", "start", *words)
    assert started.code == 0, started
    return started.stdout.strip()


def finished(ws: Workspace, *words: Word) -> str:
    job = start(ws, *words)
    ws.run("job", "wait", job)
    return job


def summary(ws: Workspace, job: str) -> Json:
    data: Json = ws.run("job", "status", job, "--json").json["data"]
    return data


def job_folder(ws: Workspace, job: str) -> Path:
    (file,) = ws.state.rglob(f"jobs/{job}/job.json")
    return file.parent


def give_away(path: Path) -> None:
    """Only root can make a file another user's. For anyone else it is closed, as another's would be."""
    if os.geteuid() == 0:
        os.chown(path, UNUSED_ID, UNUSED_ID)
    else:
        path.chmod(0)


@contextlib.contextmanager
def cancelling_jobs(ws: Workspace) -> Iterator[None]:
    """Jobs outlive their starter, so a test must end its own."""
    try:
        yield
    finally:
        for job in ws.run("job", "list", "--json", "--limit", "10000").json.get("data", {}).get("jobs", []):
            if job["outcome"] == "running":
                ws.run("job", "cancel", job["id"])


def running(ws: Workspace) -> str:
    job = start(ws, "hang")
    assert wait_until((ws.path / ARTIFACT).exists)
    return job


def queued(ws: Workspace) -> str:
    ws.env["OPKIT_MAX_JOBS"] = "1"
    running(ws)
    return start(ws, "report")


def cancelled(ws: Workspace, job: str) -> str:
    assert ws.run("job", "cancel", job).code == 0
    return job


def lost(ws: Workspace) -> str:
    job = running(ws)
    os.kill(summary(ws, job)["supervisor_pid"], signal.SIGKILL)
    ws.run("job", "wait", job)
    return job


def foreign_job(ws: Workspace) -> str:
    job = finished(ws, "report")
    give_away(job_folder(ws, job) / "job.json")
    return job


def foreign_artifact(ws: Workspace) -> str:
    job = finished(ws, "report")
    give_away(ws.path / ARTIFACT)
    return job


def left_from_before(ws: Workspace) -> str:
    ws.write(ARTIFACT, REPORT)
    return finished(ws, "quiet")


def changed_since(ws: Workspace) -> str:
    job = finished(ws, "report")
    ws.write(ARTIFACT, REPORT.upper())
    return job


def after(*words: str) -> Callable[[Workspace], str]:
    return lambda ws: finished(ws, *words)


@dataclass(frozen=True)
class State:
    name: str
    make: Callable[[Workspace], str]
    outcome: str  # Of status, wait and result.
    with_path: str  # Of result --path.
    state: str | None = "ended"  # None where the id gives no job.
    own_outcome: str | None = None  # The op's, where it differs.
    exit_code: int | None = None

    def reach(self, ws: Workspace) -> str:
        """Gives the id to ask about. The workspace must have MANIFEST."""
        return self.make(ws)

    def expected(self, question: str) -> str:
        return self.with_path if question == "path" else self.outcome

    def check(self, question: str, answer: Json) -> None:
        """Judges the result object of `status`, `wait`, `result` or `path`, from any surface."""
        outcome = self.expected(question)
        assert (answer["outcome"], answer["ok"]) == (outcome, outcome in ROUTINE), (question, answer)
        assert "no such file" not in answer.get("message", "").lower(), answer
        assert answer.get("message") or outcome in ("ok", "empty"), answer
        if self.exit_code is not None:
            assert answer["exit_code"] == self.exit_code, answer
        if self.state and (question != "result" or self.own_outcome):
            told = (answer["data"]["state"], answer["data"]["outcome"])
            assert told == (self.state, self.own_outcome or self.outcome), answer
        if question == "path":
            assert answer.get("stdout", "") == (REPORT if outcome == "ok" else ""), answer


STATES = [
    State("queued", queued, "running", "running", state="queued"),
    State("running", running, "running", "running", state="running"),
    State("ok", after("report"), "ok", "ok", exit_code=0),
    State("ok-without-artifact", after("quiet"), "ok", "absent", exit_code=0),
    State("artifact-from-before", left_from_before, "ok", "absent"),
    State("artifact-changed-since", changed_since, "ok", "stale"),
    State("artifact-of-another-user", foreign_artifact, "ok", "denied"),
    State("empty", after("nothing"), "empty", "absent", exit_code=1),
    State("failed", after("fail"), "failed", "failed", exit_code=7),
    State("op-invalid", after("invalid"), "failed", "failed", own_outcome="invalid", exit_code=2),
    State("op-not-found", after("missing"), "failed", "failed", own_outcome="not_found", exit_code=3),
    State("op-denied", after("refuse"), "failed", "failed", own_outcome="denied", exit_code=6),
    State("timeout", after("slow"), "timeout", "timeout"),
    State("idle-timeout", after("--idle-timeout", "200ms", "hang"), "timeout", "timeout"),
    State("killed", after("crash"), "killed", "killed"),
    State("cancelled-queued", lambda ws: cancelled(ws, queued(ws)), "cancelled", "cancelled"),
    State("cancelled-running", lambda ws: cancelled(ws, running(ws)), "cancelled", "cancelled"),
    State("unavailable", after("uninstalled"), "unavailable", "unavailable"),
    State("bad-output", after("garble"), "bad_output", "bad_output"),
    State("lost", lost, "lost", "lost", state="lost"),
    State("unknown-id", lambda _: "0123456789ab", "not_found", "not_found", state=None),
    State("malformed-id", lambda _: "../Jobs", "invalid", "invalid", state=None),
    State("job-of-another-user", foreign_job, "denied", "denied", state=None),
]
