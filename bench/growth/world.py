"""A workspace of a given size, with a job, a saved output, changes and evidence to ask about."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from history import write_log
from servers import Json
from setting import Setting

OP = """
[op.op{n}]
description = "Print a word several times, as op number {n} does"
run = ["/bin/echo", "{{word}}", "{{count}}"]
args.word = {{ description = "The word", default = "marmalade", pattern = "[a-z]+" }}
args.count = {{ type = "integer", default = 1, min = 1, max = 100 }}
check = {gate}
read = {read}

[[op.op{n}.example]]
args = {{ word = "toast" }}
stdout.contains = "toast"
"""
WRITING_OP = '[op.write]\ndescription = "Write anywhere"\nrun = ["true"]\neffect = "write"\n'
CASES = '[[case]]\nname = "say"\ntask = "Say done"\nanswer.contains = "done"\nchanges = "none"\n'


@dataclass(frozen=True)
class Sizes:
    ops: int = 1
    files: int = 1000
    records: int = 1000
    jobs: int = 1
    outputs: int = 1
    lines: int = 10_000  # Of each saved output. Much fewer would not be saved.
    changed: int = 1  # Files that one call has written.
    journals: int = 1  # Calls that have changed a file.


class World:
    """Every op has an example. Every tenth is a gate, and another tenth need trust."""

    def __init__(self, opkit: Path, root: Path, sizes: Sizes) -> None:
        self.setting = Setting(opkit, root, rounds=0, files=sizes.files)
        self.setting.manifest(
            "".join(
                OP.format(n=n, gate=json.dumps(n % 10 == 0), read=["/var"] * (n % 10 == 1))
                for n in range(sizes.ops)
            )
            + WRITING_OP
        )
        (self.setting.workspace / "evals.toml").write_text(CASES)
        (self.setting.workspace / "Makefile").write_text("test:\n\ttrue\n")
        self._state = write_log(self.setting, sizes.records).parent
        self.output: str = self.ask("exec", "--json", "--", "seq", str(sizes.lines))["id"]
        self._copy_output(sizes.outputs - 1)
        self.job: str = self.ask("job", "start", "--json", "op0")["id"]
        self.ask("job", "wait", "--json", self.job)
        self._copy_job(sizes.jobs - 1)
        self.change = self._make_changes(sizes)
        for words in (["trust", "--yes"], ["skill"], ["install", "claude"], ["check"]):
            self.ask(*words, "--json")
        os.sync()

    def ask(self, *words: str) -> Json:
        setting = self.setting
        answer: Json = json.loads(
            subprocess.check_output([setting.opkit, *words], env=setting.env, cwd=setting.workspace)
        )
        return answer

    def _make_changes(self, sizes: Sizes) -> str:
        """Gives the id of the large call. The other journals are older."""
        self.ask("exec", "--json", "--", "touch", "touched.txt")
        (journal,) = (self._state / "changes").glob("*-*")
        first_write = int(journal.name.partition("-")[0])
        for n in range(1, sizes.journals):
            shutil.copytree(journal, journal.with_name(f"{first_write - n}-{n:012}"))
        script = f"mkdir made && cd made && seq {sizes.changed} | split -l 1 -d -a 7"
        call: str = self.ask("exec", "--json", "--", "sh", "-c", script)["id"]
        return call

    def _copy_output(self, copies: int) -> None:
        for file in list(Path(self.setting.env["OPKIT_STATE_DIR"], "output").glob(f"*{self.output}*")):
            for n in range(copies):
                shutil.copy(file, file.with_name(file.name.replace(self.output, f"{n:012}")))

    def _copy_job(self, copies: int) -> None:
        folder = self._state / "jobs" / self.job
        for n in range(copies):
            shutil.copytree(folder, folder.with_name(f"{n:012}"), ignore=shutil.ignore_patterns("events"))
