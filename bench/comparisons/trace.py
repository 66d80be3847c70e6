"""`opkit trace` on 1 GiB of transcripts, against `jq -c .type`"""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import Comparison, Probe, command, in_turn
from setting import Setting, program

SIZE = 1 << 30
MOST_ROUNDS = 3
# Each command, the lines of its output, and whether it fails.
CALLS = [
    ("git status --short", 4, False),
    ("grep -rn 'old name' src", 0, True),
    ("cmake --build build 2>&1 | tail -20", 20, False),
    ("sed -n 1,60p src/main.cpp", 60, False),
    ("ctest --test-dir build", 30, True),
    ("git log -p", 400, False),
]


def one_run() -> Iterator[dict[str, object]]:
    """Claude Code's stream-json, which holds each output twice."""
    yield {"type": "system", "subtype": "init", "session_id": "s"}
    for n, (script, lines, fails) in enumerate(CALLS * 10):
        output = "".join(f'src/main.cpp:{line}:\tcall("argument", {n});\n' for line in range(lines))
        call = {"type": "tool_use", "id": f"tRUN-{n}", "name": "Bash", "input": {"command": script}}
        usage = {"input_tokens": 3, "cache_read_input_tokens": 9000, "output_tokens": 80}
        yield {"type": "assistant", "message": {"id": f"mRUN-{n}", "content": [call], "usage": usage}}
        text = "Exit code 1\n" * fails + output
        result = {"type": "tool_result", "tool_use_id": f"tRUN-{n}", "content": text, "is_error": fails}
        yield {"type": "user", "message": {"content": [result]}, "tool_use_result": {"stdout": output}}
    yield {"type": "result", "subtype": "success", "session_id": "s"}


def write_transcripts(file: Path) -> None:
    run = "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in one_run())
    with file.open("w") as stream:
        stream.writelines(run.replace("RUN", str(n)) for n in range(SIZE // len(run) + 1))


def peak_memory(argv: list[str], setting: Setting) -> Probe:
    def probe() -> float:
        timed = [program("time"), "-f", "%M", *argv]
        done = subprocess.run(
            timed, env=setting.env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
        )
        return int(done.stderr) / 1024

    return probe


def compare(setting: Setting) -> Iterator[Comparison]:
    file = setting.workspace / "runs.jsonl"
    write_transcripts(file)
    sides = {"jq": [program("jq"), "-c", ".type", str(file)], "opkit": [setting.opkit, "trace", str(file)]}
    times = {name: command(argv, setting.env) for name, argv in sides.items()}
    yield Comparison("1 GiB of transcripts", "ms", in_turn(times, min(setting.rounds, MOST_ROUNDS)))
    yield Comparison("Peak memory", "MiB", in_turn({"opkit": peak_memory(sides["opkit"], setting)}, 2))
