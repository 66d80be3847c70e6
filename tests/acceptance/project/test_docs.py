r"""Runs the examples of README.md and docs/*.md.

Each page gets one scratch workspace, which holds a copy of examples/ and has the binary both as
`opkit` on PATH and as `./opkit`. Its fenced blocks are taken in order, by the words after the fence:

    console         Each line that starts with "$ " is run by bash on its own; a final "\" continues
                    it. The lines below it are the expected stdout and stderr together, in which "..."
                    stands for any text, on any number of lines. The command must exit 0, unless the
                    last of those lines is "[exit N]".
    LANG file=PATH  Is written to PATH, for the examples after it.
    toml            Must pass `opkit lint` as a manifest of its own, if it declares an op.
    anything else   Is not run. Use `sh` for what installs software, needs the network or never ends,
                    and `toml fragment` for a part of a manifest.
"""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import OPKIT, REPO, Workspace

PAGES = sorted([*REPO.glob("README.md"), *REPO.glob("docs/*.md")])
FENCE = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)
EXIT = re.compile(r"^\[exit (\d+)\]\n?\Z", re.MULTILINE)


@dataclass(frozen=True)
class Step:
    command: str
    output: str
    code: int


def steps(block: str) -> Iterator[Step]:
    before, *parts = COMMAND.split(block)
    assert not before.strip(), f"a console block starts with '$ ': {block}"
    for command, output in zip(parts[::2], parts[1::2], strict=True):
        code = EXIT.search(output)
        yield Step(command, EXIT.sub("", output), int(code[1]) if code else 0)


def check_step(ws: Workspace, step: Step) -> None:
    run = ws.command("bash", "-o", "pipefail", "-c", f"exec 2>&1\n{step.command}")
    pattern = ".*".join(re.escape(part) for part in step.output.rstrip().split("..."))
    shown = f"$ {step.command}\n{run.stdout}[exit {run.code}]\nexpected:\n{step.output}[exit {step.code}]"
    assert re.fullmatch(pattern, run.stdout.rstrip(), re.DOTALL), shown
    assert run.code == step.code, shown


def check_manifest(ws: Workspace, text: str) -> None:
    folder = ws.write(ws.root / "manifest/opkit.toml", text).parent
    run = ws.run("-C", folder, "lint")
    assert run.code == 0, text + run.stderr


def check_page(ws: Workspace, text: str) -> None:
    if (REPO / "examples").is_dir():
        shutil.copytree(REPO / "examples", ws.path / "examples")
    programs = ws.root / "bin"
    programs.mkdir()
    (programs / "opkit").symlink_to(OPKIT)
    (ws.path / "opkit").symlink_to(OPKIT)
    ws.env["PATH"] = f"{programs}:{ws.env['PATH']}"

    for info, block in FENCE.findall(text):
        if file := re.search(r" file=(\S+)", info):
            ws.write(file[1], block)
        elif info == "console":
            for step in steps(block):
                check_step(ws, step)
        elif info == "toml" and re.search(r"^\[op\.[\w-]+\]", block, re.MULTILINE):
            check_manifest(ws, block)


@pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])
def test_examples_do_what_the_page_says(ws: Workspace, page: Path) -> None:
    check_page(ws, page.read_text())


@pytest.mark.parametrize(
    "page",
    [
        "```console\n$ echo right\nwrong\n```",
        "```console\n$ echo one; echo two\none\n```",
        "```console\n$ false\n```",
        "```console\n$ true\n[exit 1]\n```",
        "```toml\n[op.unfinished]\n```",
    ],
)
def test_a_wrong_example_is_caught(ws: Workspace, page: str) -> None:
    with pytest.raises(AssertionError):
        check_page(ws, page)
