"""`opkit log` on a million records, against grep over the same file"""

from collections.abc import Iterator

from history import write_log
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


def compare(setting: Setting) -> Iterator[Comparison]:
    log = write_log(setting, 1_000_000)
    probes = {
        "grep": command([program("sh"), "-c", '! grep -F \'"op":"absent"\' "$0"', str(log)], setting.env)
    }
    for name, flags in QUERIES.items():
        probes[name] = command([setting.opkit, "log", *flags], setting.env, hide_stderr=True)
    yield Comparison("A million records", "ms", in_turn(probes, setting.rounds))
