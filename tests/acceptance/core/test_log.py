"""The filters and bounds of `opkit log`."""

import json
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from harness import Workspace, finish

COUNT = 5000
FULL = 8 << 20


def time_of(number: int) -> str:
    return f"{datetime(2020, 1, 1) + timedelta(minutes=number):%Y-%m-%dT%H:%M:%S}.000Z"


def fill_log(ws: Workspace, count: int = COUNT) -> Path:
    """Records numbered by their id, one a minute. The last ran for long, so it started before all others."""
    ws.run("exec", "--", "true")
    [log] = ws.state.rglob("log.jsonl")
    real = json.loads(log.read_text())
    records = [
        real
        | {"id": str(n), "time": time_of(n), "op": ("build", "build_all")[n % 2]}
        | {"outcome": "failed" if n % 1000 == 7 else "ok", "argv": ['"op":"lint","outcome":"timeout",']}
        for n in range(1, count)
    ]
    records.append(real | {"id": "0", "time": time_of(0), "duration_ms": count * 60_000})
    log.write_text("".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records))
    return log


@pytest.mark.parametrize(
    "flags, ids",
    [
        ((), [0, *range(4999, 4980, -1)]),
        (("--op", "build", "--limit", "2"), [4998, 4996]),
        (("--outcome", "failed"), [4007, 3007, 2007, 1007, 7]),
        (("--op", "build", "--outcome", "failed"), []),
        (("--op", "lint"), []),
        (("--outcome", "timeout"), []),
        (("--since", time_of(4997)), [4999, 4998, 4997]),
        (("--until", time_of(3)), [0, 2, 1]),
        (("--since", time_of(1000), "--until", time_of(3007), "--outcome", "failed"), [2007, 1007]),
        (("--since", "1h"), []),
    ],
)
def test_filters(ws: Workspace, flags: tuple[str, ...], ids: list[int]) -> None:
    fill_log(ws)
    result = ws.run("log", "--json", *flags).json
    assert [int(record["id"]) for record in result["data"]["records"]] == ids
    assert result["outcome"] == ("ok" if ids else "empty")


@pytest.mark.parametrize("flags", [("--limit", "10001"), ("--outcome", "faild"), ("--since", "lately")])
def test_a_bad_filter_is_invalid(ws: Workspace, flags: tuple[str, ...]) -> None:
    assert ws.run("log", "--json", *flags).json["outcome"] == "invalid"


def found(ws: Workspace, *flags: str) -> list[int]:
    return [int(record["id"]) for record in ws.run("log", "--json", *flags).json["data"]["records"]]


def test_a_long_log_of_an_earlier_version_stays_whole(ws: Workspace) -> None:
    log = fill_log(ws, 60_000)
    assert log.stat().st_size > FULL
    for _ in range(2):
        assert found(ws, "--op", "build_all", "--outcome", "failed", "--limit", "99") == list(
            range(59_007, 0, -1000)
        )
        assert found(ws, "--op", "build", "--outcome", "failed") == found(ws, "--op", 'build"') == []
        assert found(ws, "--until", time_of(3)) == [0, 2, 1]
        assert "output is saved only" in ws.run("output", "4321", "--json").json["hint"]
        assert "no call" in ws.run("output", "60000", "--json").json["message"]
        ws.run("exec", "--", "true")
        assert log.read_text().count("\n") <= 2


def fill_up(log: Path, room: int = 0) -> None:
    with log.open("a") as file:
        file.write(" " * (FULL - room - log.stat().st_size - 1) + "\n")


def test_the_oldest_records_go_when_the_log_is_full(ws: Workspace) -> None:
    for number in range(8):
        ws.run("exec", "--", "true", str(number))
        [log] = ws.state.rglob("log.jsonl")
        fill_up(log)
    assert [record["argv"][1] for record in ws.records()] == list("76543")
    assert sum(file.stat().st_size for file in ws.state.rglob("*.jsonl")) == 5 * FULL


def test_calls_that_race_to_rotate_the_log_are_each_recorded_once(ws: Workspace) -> None:
    ids = [ws.run("exec", "--json", "--", "true").json["id"]]
    [log] = ws.state.rglob("log.jsonl")
    for _ in range(3):
        fill_up(log, room=300)
        racers = [ws.start("exec", "--json", "--", "true") for _ in range(10)]
        meanwhile = [record["id"] for record in ws.records()]
        assert len(set(meanwhile)) == len(meanwhile) and set(meanwhile) >= set(ids)
        ids += [finish(racer).json["id"] for racer in racers]
    assert sorted(record["id"] for record in ws.records()) == sorted(ids)


def test_a_day_that_does_not_exist_is_refused(ws: Workspace) -> None:
    assert ws.run("log", "--since", "2027-02-30").code == 2
