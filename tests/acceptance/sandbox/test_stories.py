"""Each story goes under opkit, with no flag, as in a plain shell: the same exit codes, output and tree.

Both runs use the same paths, port and dates, one after the other, so little but durations may differ.
"""

from __future__ import annotations

import contextlib
import fnmatch
import importlib.util
import itertools
import os
import re
import shlex
import shutil
import signal
import socket
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from harness import SAMPLE_STEP, Run, Word, paths_below, processes_with, survivors
from sandboxes import ABI_2, ABI_4, BOTH_LEVELS, FULL, SECRET, Box, at
from stories import STORIES
from stories.projects import NOTES
from stories.story import Project, Step, Story
from trees import tree

pytestmark = pytest.mark.release

LONG_AGO = 1_700_000_000
DURATION = re.compile(rb"(?<=[\s(]) *\d+(\.\d+)? ?(ms|s|sec)\b")

# An index holds its files' times and inodes. What it lists is compared instead.
ALWAYS_VARYING = ("*.git/index",)


class PlainShell:
    """How a step is run. A subclass runs it in another way."""

    def __init__(self, box: Box) -> None:
        self.box = box

    def argv(self, step: Step) -> list[Word]:
        if step.background:
            return ["bash", "-c", 'bash -c "$0" > /dev/null 2>&1 &', step.script]
        return ["bash", "-c", step.script]

    def run(self, step: Step) -> Run:
        return self.box.command(*self.argv(step), env=step.env, stdin=step.stdin, cwd=step.cwd)

    def close(self) -> None:
        pass


class Exec(PlainShell):
    def argv(self, step: Step) -> list[Word]:
        verb = ["job", "start"] if step.background else ["exec"]
        return [self.box.opkit, *verb, "--", "bash", "-c", step.script]

    def run(self, step: Step) -> Run:
        run = super().run(step)
        note = rb"note: %s went to the sandbox's own home.*\n" % re.escape(step.strands.encode())
        rest, count = re.subn(note, b"", run.stderr_bytes)
        assert count == bool(step.strands), (step.script, run)
        return replace(run, stderr_bytes=rest)

    def close(self) -> None:
        self.box.run("sandbox", "stop")


class Shell(Exec):
    """The plain shell's own line, so that `&` starts what lasts."""

    def argv(self, step: Step) -> list[Word]:
        line = f"bash -c {shlex.quote(step.script)} &" if step.background else step.script
        return [self.box.opkit, "shell", "-c", line]

    def run(self, step: Step) -> Run:
        run = super().run(step)
        note = rb"note: a pipe hid that `.+` exited with code %d\b.*\n\Z" % step.hides
        rest, count = re.subn(note, b"", run.stderr_bytes)
        assert count == bool(step.hides), (step.script, run)
        return replace(run, stderr_bytes=rest)


@dataclass(frozen=True)
class Answer:
    code: int
    stdout: str
    stderr: str


@dataclass(frozen=True)
class Telling:
    """What came of a story in one shell."""

    answers: list[Answer]
    tree: dict[str, tuple[int, bytes]]
    staged: str


class Stage:
    """A box, with the word and the port that fill a story's blanks."""

    def __init__(self, box: Box) -> None:
        self.box = box
        self.word = f"story{uuid.uuid4().int % 10**12:012d}"
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
        box.env |= {f"GIT_{role}_DATE": f"{LONG_AGO} +0000" for role in ("AUTHOR", "COMMITTER")}

    def tell(self, story: Story, shell: PlainShell) -> Telling:
        self._lay_out(story.project)
        try:
            answers = [self._take(step, shell) for step in story.steps]
            assert not survivors(self.word), "the story left a process running"
            return Telling(answers, self._tree(story), self.box.git("ls-files", "--stage"))
        finally:
            shell.close()
            self._tidy_up()

    def _lay_out(self, project: Project) -> None:
        for folder in (self.box.path, self.box.home):
            shutil.rmtree(folder)
            folder.mkdir()
        for name, text in project.files.items():
            self.box.write(name, text, 0o755 if text.startswith("#!") else 0o644)
        self.box.write(".gitignore", "\n".join([".env", *project.ignored.split(), ""]))
        self.box.write(".env", f"KEY={SECRET}\n")
        for path in paths_below(self.box.path):
            os.utime(path, (LONG_AGO, LONG_AGO))
        self.box.git_init()

    def _take(self, step: Step, shell: PlainShell) -> Answer:
        script = step.script.replace("@ID@", self.word).replace("@PORT@", str(self.port))
        run = shell.run(replace(step, script=script))
        stdout = b"" if step.background else run.stdout_bytes  # A job's id.
        answer = Answer(run.code, without_durations(stdout), without_durations(run.stderr_bytes))
        output = answer.stdout + answer.stderr
        as_written = answer.code == step.code and (step.shows in output if step.shows else not output)
        assert as_written, f"{type(shell).__name__}: $ {script}\n{output}[exit {answer.code}]"
        return answer

    def _tree(self, story: Story) -> dict[str, tuple[int, bytes]]:
        found = tree(self.box.path)
        for pattern in (*ALWAYS_VARYING, *story.varying):
            found |= {name: (found[name][0], b"") for name in fnmatch.filter(found, pattern)}
        return found

    def _tidy_up(self) -> None:
        for pid in processes_with(self.word):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for path in Path("/tmp").glob(f"*{self.word}*"):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()


def without_durations(output: bytes) -> str:
    return DURATION.sub(b"TIME", output).decode(errors="backslashreplace")


def is_installed(box: Box, need: str) -> bool:
    if need.startswith("python:"):
        return importlib.util.find_spec(need.removeprefix("python:")) is not None
    return shutil.which(need, path=box.env["PATH"]) is not None


def assert_alike(story: Story, shell: PlainShell) -> None:
    if missing := [need for need in story.needs if not is_installed(shell.box, need)]:
        pytest.skip(f"needs {', '.join(missing)}")
    stage = Stage(shell.box)
    plain = stage.tell(story, PlainShell(shell.box))
    other = stage.tell(story, shell)
    for step, expected, answer in zip(story.steps, plain.answers, other.answers):
        assert answer == expected, step.script
    assert {name for name, _ in other.tree.items() ^ plain.tree.items()} == set(), "the trees differ"
    assert other.staged == plain.staged


def tellings() -> Iterator[object]:
    """In CI a story takes one way at one level and the other way at the other."""
    for number, story in enumerate(STORIES):
        for turn, (setting, way) in enumerate(itertools.product(BOTH_LEVELS, (Exec, Shell))):
            if SAMPLE_STEP == 1 or (turn in (0, 3)) == (number % 2 == 0):
                yield pytest.param(setting, story, way, id=f"{story.name}-{setting.name}-{way.__name__}")


@pytest.mark.parametrize("box, story, way", list(tellings()), indirect=["box"])
def test_a_story_goes_as_in_a_plain_shell(box: Box, story: Story, way: type[PlainShell]) -> None:
    assert_alike(story, way(box))


@at(ABI_2, ABI_4)
@pytest.mark.parametrize(
    "story", STORIES[::SAMPLE_STEP], ids=[story.name for story in STORIES[::SAMPLE_STEP]]
)
def test_a_story_goes_so_on_older_kernels_too(box: Box, story: Story) -> None:
    assert_alike(story, Exec(box))


@at(FULL)
@pytest.mark.parametrize(
    "step, complaint",
    [
        (Step("no-such-program | cat"), "PlainShell"),
        (Step("false"), "PlainShell"),
        (Step("echo read; cat .env 2> /dev/null; true", "read"), "echo read"),
        (Step("cat .env > copy 2> /dev/null; true"), "the trees differ"),
    ],
    ids=["both-complain", "both-fail", "other-output", "other-tree"],
)
def test_a_story_can_fail(box: Box, step: Step, complaint: str) -> None:
    with pytest.raises(AssertionError, match=complaint):
        assert_alike(Story("broken", NOTES, step), Exec(box))
