"""Compiles each source file alone, without generating code, which shows a missing include.

Usage: check_units.py COMPILE_COMMANDS [FILE...]

A unity build lends a file the includes of its neighbours, and the build's precompiled header lends it the
libraries. Here a file gets a precompiled header only of something that it includes anyway.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

# Slow to parse, and included by most files. A file gets the first of these that it reaches.
COMMON_HEADERS = ["opkit/call.hpp", "opkit/op.hpp", "opkit/json.hpp", "opkit/outcome.hpp"]
LEAST_USERS = 3
INCLUDE = re.compile(r'^#include ["<]([^">]+)[">]', re.MULTILINE)


class Setup(NamedTuple):
    compiler: tuple[str, ...]
    folder: str
    common_header: str | None


@cache
def includes_of(file: Path) -> list[str]:
    return INCLUDE.findall(file.read_text()) if file.is_file() else []


def reached_from(file: Path) -> set[str]:
    reached: set[str] = set()
    pending = list(includes_of(file))
    while pending:
        if (header := pending.pop()) not in reached:
            reached.add(header)
            pending += includes_of(Path("src", header)) + includes_of(Path("include", header))
    return reached


def setup_of(entry: dict[str, str]) -> Setup:
    words = shlex.split(entry["command"])
    reached = reached_from(Path(entry["file"]))
    common_header = next((header for header in COMMON_HEADERS if header in reached), None)
    return Setup(tuple(words[: words.index("-o")]), entry["directory"], common_header)


def compiles(setup: Setup, *words: str) -> bool:
    done = subprocess.run([*setup.compiler, *words], cwd=setup.folder, capture_output=True, text=True)
    print(done.stderr, end="", flush=True)
    return done.returncode == 0


def precompile(setup: Setup, scratch: str) -> list[str]:
    """Gives the flags that use the result. Without them a file is only slower to check."""
    header = Path(tempfile.mkdtemp(dir=scratch), "common.hpp")
    header.write_text(f'#include "{setup.common_header}"\n')
    made = compiles(setup, "-fpch-instantiate-templates", "-xc++-header", str(header), "-o", f"{header}.pch")
    return ["-include-pch", f"{header}.pch"] if made else []


def main(database: str, *only: str) -> int:
    wanted = {Path(name).resolve() for name in only}
    entries = json.loads(Path(database).read_text())
    units = {e["file"]: setup_of(e) for e in entries if not wanted or Path(e["file"]).resolve() in wanted}
    if not units:
        print("no sources found")
        return 1
    users = Counter(units.values())
    shared = [setup for setup in users if setup.common_header and users[setup] >= LEAST_USERS]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        flags = dict(zip(shared, pool.map(lambda setup: precompile(setup, scratch), shared)))

        def check(file: str) -> bool:
            return compiles(units[file], *flags.get(units[file], []), "-fsyntax-only", file)

        passed = list(pool.map(check, units))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
