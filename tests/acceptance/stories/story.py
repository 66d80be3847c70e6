"""What a story is made of.

In a script, `@ID@` stands for a word and `@PORT@` for a free port that no other story has. The plain shell
runs on the real machine, so a name in /tmp must start with that word, and a process that lasts must have it
in its command line.
"""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Step:
    """One call of a shell. `shows` and `code` keep a story from passing by failing in both ways."""

    script: str
    shows: str = ""  # A part of its output. With none, it must print nothing.
    code: int = 0
    env: Mapping[str, str] = field(default_factory=dict)
    stdin: str | None = None
    cwd: str = "."
    background: bool = False
    hides: int = 0  # The code of a failure that a pipe hides, which `opkit shell` must name.
    strands: str = ""  # What it leaves in the sandbox's home, which opkit must name.


@dataclass(frozen=True)
class Project:
    """The committed files of a repository. An ignored `.env` lies beside them."""

    files: Mapping[str, str]
    ignored: str = ""
    needs: str = ""
    varying: str = ""


class Story:
    """`needs` names programs beyond bash, git and the base system, and modules as `python:NAME`. `varying`
    has patterns for files whose bytes hold a time or a random name. Only their modes are compared."""

    def __init__(self, name: str, project: Project, *steps: Step, needs: str = "", varying: str = "") -> None:
        self.name = name
        self.project = project
        self.steps = steps
        self.needs = f"{project.needs} {needs}".split()
        self.varying = f"{project.varying} {varying}".split()


def background(script: str) -> Step:
    return Step(script, background=True)


def until(condition: str) -> Step:
    loop = f"until {{ {condition}; }} >/dev/null 2>&1; do sleep 0.02; done"
    return Step(f"timeout 40 bash -c {shlex.quote(loop)}")


def heredoc(command: str, text: str) -> str:
    return f"{command} <<'EOF'\n{textwrap.dedent(text).strip()}\nEOF"
