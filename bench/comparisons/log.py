"""`opkit log` on a million records, against grep over the same file"""

import json
import subprocess
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from measure import Comparison, command, in_turn
from setting import Setting, program

QUERIES: dict[str, list[str]] = {
    "latest page": [],
    "no such op": ["--op", "absent"],
    "oldest op": ["--op", "early"],
    "no such pair": ["--op", "lint", "--outcome", "ok"],
    "until, oldest": ["--until", "2020-01-01T00:01Z"],
    "since, none": ["--since", "1h"],
}


def write_log(setting: Setting) -> Path:
    """Copies of a real record, one a second."""
    subprocess.run([setting.opkit, "exec", "--", "true"], env=setting.env, check=True)
    [log] = Path(setting.env["OPKIT_STATE_DIR"]).rglob("log.jsonl")
    record = json.loads(log.read_text())
    with log.open("w") as file:
        for n in range(1_000_000):
            op = "early" if n < 20 else ("build", "lint")[n % 2]
            time = (datetime(2020, 1, 1) + timedelta(seconds=n)).isoformat() + ".000Z"
            record |= {
                "id": f"{n:012}",
                "time": time,
                "op": op,
                "outcome": "failed" if op == "lint" else "ok",
            }
            file.write(json.dumps(record, separators=(",", ":")) + "\n")
    return log


def compare(setting: Setting) -> Iterator[Comparison]:
    log = write_log(setting)
    probes = {
        "grep": command([program("sh"), "-c", '! grep -F \'"op":"absent"\' "$0"', str(log)], setting.env)
    }
    for name, flags in QUERIES.items():
        probes[name] = command([setting.opkit, "log", *flags], setting.env)
    yield Comparison("A million records", "ms", in_turn(probes, setting.rounds))
