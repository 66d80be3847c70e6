"""The filters and bounds of `opkit log`."""

import json
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from harness import Workspace

COUNT = 5000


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


def test_a_long_log_gives_the_same_answers_through_its_index(ws: Workspace) -> None:
    log = fill_log(ws, 16_000)
    assert found(ws, "--outcome", "failed") == list(range(15_007, 0, -1000))
    assert log.with_name("log.index").exists()
    assert found(ws, "--op", "build_all", "--outcome", "failed") == list(range(15_007, 0, -1000))
    assert found(ws, "--op", "build", "--outcome", "failed") == found(ws, "--op", 'build"') == []
    assert found(ws, "--until", time_of(3)) == [0, 2, 1]
    assert found(ws, "--since", time_of(1), "--until", time_of(4000), "--limit", "9999") == list(
        range(3999, 0, -1)
    )
    assert "output is saved only" in ws.run("output", "4321", "--json").json["hint"]
    assert "no call" in ws.run("output", "16000", "--json").json["message"]


@pytest.mark.parametrize("change", ["grown", "rewritten", "cut", "index zeroed", "index cut"])
def test_the_index_follows_the_log(ws: Workspace, change: str) -> None:
    log = fill_log(ws, 16_000)
    assert found(ws, "--op", "early") == []
    text, index = log.read_text(), log.with_name("log.index")
    renamed = text.replace('"op":"build"', '"op":"early"')
    if change == "grown":
        with log.open("a") as file:
            file.write(renamed + text)
    elif change.startswith("index"):
        heading, _, body = index.read_bytes().partition(b"\n")
        index.write_bytes(heading + b"\n" + (bytes(len(body)) if change == "index zeroed" else body[:5000]))
    else:
        log.write_text(renamed if change == "rewritten" else renamed[: len(text) * 2 // 3])
    op = "build" if change.startswith("index") else "early"
    assert found(ws, "--op", op, "--until", time_of(5)) == [4, 2]


def test_a_day_that_does_not_exist_is_refused(ws: Workspace) -> None:
    assert ws.run("log", "--since", "2027-02-30").code == 2
