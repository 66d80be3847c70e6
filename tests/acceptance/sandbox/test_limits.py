"""Limits on memory, processes and temporary space. Every command here also ends by itself."""

from __future__ import annotations

import pytest

from harness import Json, Workspace, survivors


@pytest.fixture(autouse=True, params=["full", "basic"])
def level(ws: Workspace, request: pytest.FixtureRequest) -> str:
    ws.env["OPKIT_SANDBOX"] = request.param
    return str(request.param)


def call(ws: Workspace, *words: str) -> Json:
    return ws.run("exec", "--json", "--timeout", "40s", *words).json


def assert_killed_for(result: Json, limit: str) -> None:
    assert (result["outcome"], result.get("limit")) == ("killed", limit), result
    assert f"{limit} limit" in result["message"]
    assert limit in result["hint"]


def test_memory_is_counted_over_all_processes(ws: Workspace, marker: str) -> None:
    hold = "python3 -c 'import time; held = b\"x\" * (40 << 20); time.sleep(50)' $0"
    script = f"setsid {hold} & {hold} & {hold}"
    assert_killed_for(call(ws, "--max-memory", "100MiB", "--", "sh", "-c", script, marker), "memory")
    assert survivors(marker) == []


def test_shared_and_untouched_memory_count_once_or_not_at_all(ws: Workspace) -> None:
    script = """
import mmap, os, subprocess, time
reserved = mmap.mmap(-1, 1 << 30, flags=mmap.MAP_PRIVATE)
held = b"x" * (60 << 20)
for _ in range(3):
    if os.fork() == 0:
        time.sleep(0.3)
        os._exit(0)
for _ in range(3):
    os.wait()
for _ in range(100):
    subprocess.run("true")
"""
    result = call(ws, "--max-memory", "100MiB", "--", "python3", "-c", script)
    assert result["outcome"] == "ok", result


def test_processes_that_end_while_they_are_measured_count_once(ws: Workspace) -> None:
    script = """
import os, subprocess, time
held = b"x" * (60 << 20)
end = time.monotonic() + 2
while time.monotonic() < end:
    subprocess.run("true")
    for turn in range(4):
        if os.fork() == 0:
            time.sleep(0.004 * turn)
            os._exit(0)
    for _ in range(4):
        os.wait()
"""
    result = call(ws, "--max-memory", "90MiB", "--", "python3", "-c", script)
    assert result["outcome"] == "ok", result


def test_too_many_processes(ws: Workspace, marker: str) -> None:
    script = "for i in $(seq 30); do setsid sleep $0 & done; sleep $0"
    assert_killed_for(call(ws, "--max-processes", "10", "--", "sh", "-c", script, marker), "processes")
    assert survivors(marker) == []


def test_processes_that_have_ended_do_not_count(ws: Workspace) -> None:
    script = "for i in $(seq 30); do sleep 0.01; done"
    assert call(ws, "--max-processes", "3", "--", "sh", "-c", script)["outcome"] == "ok"


def test_too_much_temporary_space(ws: Workspace, level: str, marker: str) -> None:
    script = 'head -c 8M /dev/zero > "$TMPDIR/big" && sleep $0'
    result = call(ws, "--max-temp", "2MiB", "--", "sh", "-c", script, marker)
    if level == "basic":
        assert_killed_for(result, "temp")
    else:
        assert result["outcome"] == "failed", result
    assert "--max-temp" in result["hint"]
    assert survivors(marker) == []


def test_hard_links_take_no_space(ws: Workspace) -> None:
    script = 'cd "$TMPDIR" && head -c 1M /dev/zero > a && ln a b && ln a c && ln a d && sleep 0.3'
    assert call(ws, "--max-temp", "3MiB", "--", "sh", "-c", script)["outcome"] == "ok"


def test_a_manifest_sets_limits(ws: Workspace, marker: str) -> None:
    ws.manifest(
        f"""
        [op.many]
        description = "Start three sleepers"
        run = ["sh", "-c", "sleep $0 & sleep $0 & sleep $0", "{marker}"]
        limits = {{ processes = 2 }}
        """
    )
    run = ws.run("run", "many", "--json")
    assert run.code == 8
    assert_killed_for(run.json, "processes")


def test_the_defaults_let_ordinary_work_through(ws: Workspace) -> None:
    script = """set -e
        for i in $(seq 100); do sleep 0.5 & done
        head -c 100M /dev/zero > "$TMPDIR/big"
        python3 -c 'import time; held = b"x" * (300 << 20); time.sleep(0.2)'
        wait"""
    result = call(ws, "--", "sh", "-c", script)
    assert result["outcome"] == "ok", result
