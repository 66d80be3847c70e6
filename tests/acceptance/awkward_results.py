"""Ops whose output is within opkit's default budget or shortened to it, and yet more than some host shows."""

from __future__ import annotations

import json

from harness import Workspace

CAUSE = "error: the one cause"

MANIFEST = """
name = "venues"

[op.show]
description = "Print a file, make some files, and exit"
run = ["sh", "-c", "cat $0; for n in $(seq $2); do date +%N > a-long-name-of-a-made-file-$n; done; exit $1",
       "{file}", "{code}", "{files}"]
effect = "write"
args.file = "The file"
args.code = { type = "integer", default = 0 }
args.files = { type = "integer", default = 0 }

[op.large]
description = "Print a file with a raised budget"
run = ["sh", "-c", "cat $0; exit $1", "{file}", "{code}"]
args.file = "The file"
args.code = { type = "integer", default = 0 }
max_output = 100000

[op.records]
description = "Fail with much JSON"
run = ["sh", "-c", "cat records.json; exit 1"]
output = "json"
max_output = 20000

[op.lint]
description = "A gate that fails"
run = ["sh", "-c", "cat quotes.txt; exit 1"]
check = true

[op.test]
description = "Another gate that fails"
run = ["sh", "-c", "cat log.txt; exit 1"]
check = true
"""


def around_the_cause(lines: list[str]) -> str:
    return "\n".join([*lines[: len(lines) // 2], CAUSE, *lines[len(lines) // 2 :]]) + "\n"


FILES = {
    "quotes.txt": around_the_cause([f"{number} " + '"\\' * 18 for number in range(195)]),
    "short.txt": around_the_cause([str(number % 10) for number in range(4000)]),
    "log.txt": around_the_cause([f"step {number} went well" for number in range(3500)]),
    "records.json": json.dumps([{"number": number} for number in range(3000)]),
}


def set_up(ws: Workspace) -> None:
    ws.manifest(MANIFEST)
    for name, content in FILES.items():
        ws.write(name, content)
    ws.git_init()
