"""The filters and bounds of `opkit log`."""

import json
from datetime import datetime, timedelta

import pytest

from harness import Workspace

COUNT = 5000


def time_of(number: int) -> str:
    return f"{datetime(2020, 1, 1) + timedelta(minutes=number):%Y-%m-%dT%H:%M:%S}.000Z"


def fill_log(ws: Workspace) -> None:
    """Records numbered by their id, one a minute. The last ran for long, so it started before all others."""
    ws.run("exec", "--", "true")
    [log] = ws.state.rglob("log.jsonl")
    real = json.loads(log.read_text())
    records = [
        real
        | {"id": str(n), "time": time_of(n), "op": ("build", "build_all")[n % 2]}
        | {"outcome": "failed" if n % 1000 == 7 else "ok", "argv": ['"op":"lint","outcome":"timeout",']}
        for n in range(1, COUNT)
    ]
    records.append(real | {"id": "0", "time": time_of(0), "duration_ms": COUNT * 60_000})
    log.write_text("".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records))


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
