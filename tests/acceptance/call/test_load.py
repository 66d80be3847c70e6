"""Many calls, and sudden deaths. OPKIT_LOAD=100 gives the sizes whose figures are in the docs."""

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import OPKIT, PATIENCE, Json, Workspace, finish, survivors, wait_until
from http_client import Server
from mcp_client import McpClient
from sandboxes import keepers
from trees import changes_in, tree, undo

pytestmark = pytest.mark.release

PERCENT = int(os.environ.get("OPKIT_LOAD", "2"))
BATCH = 25
IDLE_DESCRIPTORS = 16 * 5  # A server makes up to 16 sandboxes ahead.
# A server's memory grows with the number of journals that are kept, which would look like a leak.
FEW_JOURNALS = {"OPKIT_KEEP_BYTES": "128K"}

MANIFEST = """
[op.echo]
description = "Echo"
run = ["echo", "--", "{word}"]
args.word = { pattern = "[a-z0-9]+" }
[op.nothing]
description = "Find nothing"
run = ["false"]
exit = { 1 = "empty" }
[op.fail]
description = "Fail"
run = ["false"]
[op.slow]
description = "Time out"
run = ["sleep", "MARKER"]
timeout = "10ms"
[op.wait]
description = "Wait to be cancelled"
run = ["sleep", "MARKER"]
[op.delete]
description = "Delete in the shared sandbox"
run = ["rm", "files/{number}"]
args.number = { type = "integer" }
effect = "write"
shared = true
"""
MISHAP = "rm -r files/d; echo x > files/0; mv files/1 files/2; touch files/new"

KINDS = {"ok": 15, "deleted": 1, "invalid": 3, "empty": 2, "failed": 2, "timeout": 1, "cancelled": 1}
OPS = {"empty": "nothing", "failed": "fail", "timeout": "slow", "cancelled": "wait", "deleted": "delete"}

Call = tuple[str, str, Json]


def mixed_calls(dice: random.Random) -> list[Call]:
    kinds = dice.choices(list(KINDS), list(KINDS.values()), k=BATCH)
    words: dict[str, Callable[[], str]] = {"ok": lambda: f"w{dice.getrandbits(60)}", "invalid": lambda: "NO"}

    def arguments(number: int, kind: str) -> Json:
        return {"word": words[kind]()} if kind in words else {"number": number} if kind == "deleted" else {}

    return [(kind, OPS.get(kind, "echo"), arguments(number, kind)) for number, kind in enumerate(kinds)]


def prepare(ws: Workspace, marker: str, more_ops: str = "") -> None:
    ws.manifest(MANIFEST.replace("MARKER", marker) + more_ops)
    for name in (*range(BATCH), "d/a", "d/b"):
        ws.write(f"files/{name}", f"{name}\n")


def check_answer(call: Call, result: Json) -> Json:
    kind, op, arguments = call
    assert result["outcome"] == ("ok" if kind == "deleted" else kind), result
    assert kind != "deleted" or changes_in(result) == {f"files/{arguments['number']}": "deleted"}
    assert op != "echo" or kind != "ok" or result["stdout"] == f"-- {arguments['word']}\n"
    return result


def footprint(pid: int) -> tuple[int, int]:
    """Resident KiB and descriptors."""
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") // 1024, len(os.listdir(f"/proc/{pid}/fd"))


def soak(ws: Workspace, pid: int, marker: str, batch: Callable[[list[Call]], list[Json]]) -> None:
    """`batch` makes calls side by side, and gives their results."""
    dice = random.Random(1)
    batches = 500 * PERCENT // BATCH
    first = tree(ws.path / "files")
    samples = []
    undone = 0
    for number in range(1, batches + 1):
        changed = [result for result in batch(mixed_calls(dice)) if result.get("changes")]
        undone += len(batch([("ok", "_undo", {"id": result["id"]}) for result in changed]))
        assert tree(ws.path / "files") == first
        if number in (batches // 4, batches):
            assert survivors(marker) == []
            samples.append(footprint(pid))
    (early_memory, _), (memory, _) = samples
    print(f"{batches * BATCH} calls, {undone} undone. KiB and descriptors: {samples[0]} to {samples[1]}")
    assert undone > 0 and memory < early_memory + 8192
    assert wait_until(lambda: footprint(pid)[1] <= IDLE_DESCRIPTORS + 30, timeout=10)


def test_mixed_calls_over_stdio(ws: Workspace, marker: str) -> None:
    prepare(ws, marker)
    ws.env |= FEW_JOURNALS
    with McpClient(ws) as client:

        def batch(calls: list[Call]) -> list[Json]:
            results = []
            started = [(call, client.start_call(call[1], call[2])) for call in calls]
            for call, id in started:
                if call[0] == "cancelled":
                    client.notify("notifications/cancelled", {"requestId": id})
                else:
                    results.append(check_answer(call, client.call_result(id)))
            return results

        soak(ws, client.process.pid, marker, batch)
        assert client.unclaimed == []
    assert [file.name for file in ws.state.rglob("*") if ".new-" in file.name] == []


def test_mixed_calls_and_disconnects_over_http(ws: Workspace, marker: str) -> None:
    prepare(ws, marker)
    ws.env |= FEW_JOURNALS
    with Server(ws) as server:

        def batch(calls: list[Call]) -> list[Json]:
            results = []
            for call, exchange in [(call, server.call(call[1], call[2])) for call in calls]:
                if call[0] != "cancelled":
                    results.append(check_answer(call, exchange.call_result()))
                exchange.close()
            return results

        soak(ws, server.process.pid, marker, batch)


def kill_mishaps(ws: Workspace, wanted: int) -> Counter[str]:
    """Kills a call that writes, or its keeper, and then its undo. The files must come back all the same."""
    dice = random.Random(1)
    first = tree(ws.path / "files")
    kills: Counter[str] = Counter()
    lifetimes: dict[str, float] = {}

    def cut_short(victim: str, *words: str) -> None:
        started = time.monotonic()
        process = ws.start(*words)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(dice.uniform(0, 2 * lifetimes[victim]) if victim in lifetimes else PATIENCE)
        if victim != "keeper":
            process.kill()
        for pid in keepers(ws) if victim == "keeper" else []:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        was_killed = finish(process).code != 0
        kills[victim] += was_killed
        if not was_killed:
            lifetimes[victim] = time.monotonic() - started

    while kills.total() < wanted:
        cut_short(dice.choice(["call", "call", "keeper"]), "exec", "--", "sh", "-c", MISHAP)
        assert wait_until(lambda: undo(ws, "--dry-run")["outcome"] != "running")
        if tree(ws.path / "files") != first:
            cut_short("undo", "undo")
        if tree(ws.path / "files") != first:
            result = undo(ws)
            assert result["outcome"] == "ok" and tree(ws.path / "files") == first, result
    return kills


def test_killed_at_random_moments_it_loses_no_record_or_file_and_passes_no_gate(
    ws: Workspace, marker: str
) -> None:
    gate = f"[op.gate]\ndescription = 'Fail'\nrun = ['sh', '-c', 'sleep {marker} & exit 1']\ncheck = true\n"
    prepare(ws, marker, gate)
    ws.git_init()
    started = time.monotonic()
    assert ws.run("check").code == 1
    lifetime = time.monotonic() - started

    def kill_some(seed: int) -> tuple[list[str], int]:
        dice = random.Random(seed)
        acknowledged, kills = [], 0
        while kills < 10 * PERCENT // 4:
            words, share = dice.choice(
                [(("check",), 1.5), (("run", "echo", "word"), 0.4), (("run", "slow"), 1.0)]
            )
            process = ws.start(*words, "--json")
            time.sleep(dice.uniform(0, lifetime * share))
            process.kill()
            run = finish(process)
            kills += run.code == -signal.SIGKILL
            assert words != ("check",) or run.code != 0
            if run.stdout.endswith("\n") and words[0] == "run":
                acknowledged.append(run.json["id"])
        return acknowledged, kills

    with ThreadPoolExecutor(4) as racers:
        mishaps = racers.submit(kill_mishaps, ws, 10 * PERCENT // 4)
        tallies = list(racers.map(kill_some, range(3)))
    print(f"kills around writes: {mishaps.result()}")
    [log] = ws.state.glob("workspaces/*/log.jsonl")
    recorded = Counter(json.loads(line)["id"] for line in log.read_text().splitlines() if line)
    acknowledged = [id for ids, _ in tallies for id in ids]
    print(f"{sum(kills for _, kills in tallies)} other kills, {len(acknowledged)} acknowledged")
    assert all(recorded[id] == 1 for id in acknowledged)
    assert ws.run("evidence", "--json").json["outcome"] in (
        "failed",
        "lost",
    )  # Its last run may have been killed.
    assert ws.run("check").code == ws.run("evidence").code == 1
    assert survivors(marker) == []


@pytest.mark.parametrize("trouble", ["--tmpfs {0} --remount-ro {0}", "--size 16384 --tmpfs {0}"])
def test_a_read_only_or_full_state_folder_stops_gates_but_not_calls(ws: Workspace, trouble: str) -> None:
    ws.manifest("[op.gate]\ndescription = 'Pass'\nrun = ['echo', 'ran']\ncheck = true\n")
    ws.git_init()
    ws.state.mkdir()
    script = f'cat /dev/zero >"$OPKIT_STATE_DIR/filler" 2>/dev/null; exec "{OPKIT}" "$@"'
    wrapper = [shutil.which("bwrap") or "bwrap", "--dev-bind", "/", "/", *trouble.format(ws.state).split()]

    def run(*words: str) -> subprocess.CompletedProcess[str]:
        argv = [*wrapper, "sh", "-c", script, "sh", *words]
        return subprocess.run(argv, env=ws.env, cwd=ws.path, capture_output=True, text=True, check=False)

    result = json.loads(run("run", "gate", "--json").stdout)
    assert result["stdout"] == "ran\n" and "not recorded" in result["notes"][0]
    assert run("check").returncode == 10
