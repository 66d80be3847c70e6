"""Capturing 1 GiB and its peak memory, against cat, tee and tail"""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import Comparison, command, in_turn
from setting import Setting, program

MIB = 1 << 20
ORDINARY = "".join(f"[{n}/99999] Building CXX object src/part{n % 97}/unit{n}.cpp.o\n" for n in range(20_000))
ALARMING = "".join(f"src/unit{n}.cpp:{n}:5: error: nothing is named so\n" for n in range(30_000))
ONE_STREAM = "cat big; exit 1"
CASES = {
    "ordinary lines": (ORDINARY, ONE_STREAM),
    "one line": ("x" * MIB, ONE_STREAM),
    "very short lines": ("1\n2\n" * MIB, ONE_STREAM),
    "errors on both streams": (ALARMING, "head -c 512M big >&2 & head -c 512M big; wait; exit 1"),
}


def write_big(text: str) -> None:
    block = text.encode()[:MIB]
    with Path("big").open("wb") as file:
        for _ in range(1024):
            file.write(block)


def peak_mib(argv: list[str], setting: Setting) -> float:
    """Through `time`, since a child of this process would start with its peak."""
    done = subprocess.run([program("time"), "-f", "peak %M", *argv], env=setting.env, capture_output=True)
    return int(re.findall(rb"peak (\d+)", done.stderr)[-1]) / 1024


def compare(setting: Setting) -> Iterator[Comparison]:
    for title, (text, script) in CASES.items():
        write_big(text)
        opkit = [setting.opkit, "exec", "--json", "--", "sh", "-c", script]
        whole = '"$@" | grep -qE \'"stdout_bytes":(1073741824|536870912)\''
        probes = {
            "tee and tail": command([program("sh"), "-c", "cat big | tee copy | tail -c 8192"], setting.env),
            "opkit": command([program("sh"), "-c", whole, "sh", *opkit], setting.env),
        }
        title = f"Capturing 1 GiB of {title}, at a peak of {peak_mib(opkit, setting):.1f} MiB"
        yield Comparison(title, "ms", in_turn(probes, min(setting.rounds, 5)))
