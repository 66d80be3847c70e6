"""Many jobs at once, and supervisors that die at any moment."""

import contextlib
import json
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import Workspace, processes_with, survivors
from job_states import cancelling_jobs, op, start

pytestmark = pytest.mark.release

OUTCOMES = ["ok", "empty", "failed", "killed"]
SCRIPT = "echo $0 >> ran; echo $0; [ $(($0 % 4)) = 3 ] && kill -KILL $$; exit $(($0 % 4))"


def test_a_thousand_jobs_of_sixteen_racing_callers_all_end_rightly(ws: Workspace) -> None:
    keys = 'exit = { 1 = "empty" }\nargs.number = { type = "integer" }'
    ws.manifest(op("count", SCRIPT, keys).replace("''']", "''', '{number}']"))
    with cancelling_jobs(ws), ThreadPoolExecutor(16) as callers:
        ids = list(callers.map(lambda number: start(ws, "count", str(number)), range(1000)))
        assert ws.run("job", "wait", *ids, timeout=300).code == 1
        results = list(callers.map(lambda job: ws.run("job", "result", job, "--json").json, ids))
    expected = [(OUTCOMES[number % 4], f"{number}\n") for number in range(1000)]
    assert [(result["outcome"], result["stdout"]) for result in results] == expected
    assert sorted(map(int, (ws.path / "ran").read_text().split())) == list(range(1000))
    recorded = sorted((record["id"], record["outcome"]) for record in ws.records(2000))
    assert recorded == sorted((result["id"], result["outcome"]) for result in results)


def supervisor_of(job: str, tag: str) -> int | None:
    """It has its starter's command line, or with a key its own. So have some of its descendants."""
    candidates = processes_with(tag) + processes_with(f"supervise\0{job}")
    for pid in candidates:
        with contextlib.suppress(OSError):
            parent = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
            if parent not in candidates:
                return pid
    return None


@pytest.mark.parametrize("level", ["full", "basic"])
def test_supervisors_killed_at_random_moments(ws: Workspace, marker: str, level: str) -> None:
    ws.env |= {"OPKIT_MAX_JOBS": "3", "OPKIT_SANDBOX": level}

    def start_and_kill(seed: int) -> str:
        chance = random.Random(seed)
        ending = "echo done" if seed % 2 else "wait"
        tag = f"{marker}-{seed}-tag"
        key = ["--key", str(seed)] if seed % 3 == 0 else []
        job = start(ws, *key, "--", "sh", "-c", f"sleep {marker} & {ending}", tag)
        if pid := supervisor_of(job, tag):
            time.sleep(chance.choice([0, 0.005, 0.1]) * chance.random())
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return job

    with cancelling_jobs(ws), ThreadPoolExecutor(6) as callers:
        ids = list(callers.map(start_and_kill, range(100)))
        jobs = ws.run("job", "wait", "--json", *ids).json["data"]["jobs"]
        assert survivors(marker) == []
    assert {job["outcome"] for job in jobs[::2]} == {"lost"}
    for job in jobs[1::2]:
        result = ws.run("job", "result", job["id"], "--json").json
        assert (result["outcome"], result.get("stdout")) in [("lost", None), ("ok", "done\n")]
    for file in ws.state.rglob("jobs/*/*.json"):
        assert json.loads(file.read_text())["v"] == 1
    lines = [line for file in ws.state.rglob("*.jsonl") for line in file.read_text().splitlines() if line]
    recorded = {json.loads(line)["id"] for line in lines}
    assert recorded >= {job["id"] for job in jobs if job["outcome"] == "ok"}
    assert ws.run("job", "wait", start(ws, "--", "true")).code == 0
