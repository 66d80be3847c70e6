"""Drives the real binary in a scratch workspace, with a scratch home and a clean environment."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import textwrap
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

REPO = Path(__file__).resolve().parents[2]
OPKIT = Path(os.environ.get("OPKIT_BIN", REPO / "build/dev/bin/opkit")).resolve()

# Far above any real wait, so that a loaded machine passes and a hang still ends.
PATIENCE = float(os.environ.get("OPKIT_TEST_PATIENCE", 60))

# CI has 25 minutes, so the longest suites take a sample unless OPKIT_LOAD is 100.
SAMPLE_STEP = 1 if os.environ.get("OPKIT_LOAD") == "100" else 6

SANITIZER_VARIABLES = ("ASAN_OPTIONS", "UBSAN_OPTIONS", "LSAN_OPTIONS", "TSAN_OPTIONS")
SANITIZER_REPORTS = ("AddressSanitizer", "LeakSanitizer", "ThreadSanitizer", ": runtime error: ")

Json = dict[str, Any]
Word = str | Path
Attempt = TypeVar("Attempt")

# A script that goes on once the test has written the file `go`.
AWAIT_GO = "until [ -e go ]; do sleep 0.02; done"


def assert_no_sanitizer_report(stderr: str) -> None:
    assert not any(report in stderr for report in SANITIZER_REPORTS), stderr


@dataclass(frozen=True)
class Run:
    """A finished command."""

    code: int
    stdout_bytes: bytes
    stderr_bytes: bytes

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")

    @property
    def json(self) -> Json:
        """The one result object of `--json`: from stdout, or from stderr for a refusal."""
        line = (self.stdout_bytes or self.stderr_bytes).decode()
        assert line.endswith("\n") and line.count("\n") == 1, self
        result: Json = json.loads(line)
        return result


class Workspace:
    """A folder to work in (`path`), with a `home` and a `state` folder outside it."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.path = self.root / "work"
        self.home = self.root / "home"
        self.state = self.root / "state"
        self.path.mkdir()
        self.home.mkdir()
        self.env = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "OPKIT_STATE_DIR": str(self.state),
            "OPKIT_SANDBOX_IDLE": "1s",
        } | {name: os.environ[name] for name in SANITIZER_VARIABLES if name in os.environ}
        self._started: list[subprocess.Popen[bytes]] = []

    def write(self, name: Word, content: str | bytes = "", mode: int | None = None) -> Path:
        """Writes a file and its folders. A relative name is in the workspace."""
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        if mode is not None:
            file.chmod(mode)
        return file

    def manifest(self, text: str) -> Path:
        """Writes opkit.toml, less its common indentation and leading blank lines."""
        return self.write("opkit.toml", textwrap.dedent(text).lstrip("\n"))

    def copy_example(self, name: str) -> None:
        shutil.copytree(REPO / "examples" / name, self.path, dirs_exist_ok=True)

    def git(self, *args: Word) -> str:
        """Runs the real git, unconfined, and gives its trimmed output."""
        done = self.command("git", *args)
        assert done.code == 0, done
        return done.stdout.strip()

    def git_init(self) -> str:
        """Makes the workspace a repository, commits what it holds, and gives the commit."""
        self.write(self.home / ".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")
        self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "First")
        return self.git("rev-parse", "HEAD")

    def command(
        self,
        *argv: Word,
        stdin: str | bytes | None = None,
        env: Mapping[str, str] | None = None,
        cwd: Word = ".",
        timeout: float = PATIENCE,
    ) -> Run:
        """Runs any program, unconfined, without a terminal. `env` adds to the clean environment."""
        done = subprocess.run(
            argv,
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            stdin=subprocess.DEVNULL if stdin is None else None,
            capture_output=True,
            env={**self.env, **(env or {})},
            cwd=self.path / cwd,
            timeout=timeout,
            start_new_session=True,
            check=False,
        )
        run = Run(done.returncode, done.stdout, done.stderr)
        assert_no_sanitizer_report(run.stderr)
        return run

    def run(self, *args: Word, **options: Any) -> Run:
        """Runs opkit to its end, with the options of `command`."""
        return self.command(OPKIT, *args, **options)

    def start(self, *args: Word, **options: Any) -> subprocess.Popen[bytes]:
        """Starts opkit with piped output; `options` go to Popen. It is killed when the test ends."""
        defaults: dict[str, Any] = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "env": self.env,
            "cwd": self.path,
            "start_new_session": True,
        }
        process = subprocess.Popen([OPKIT, *args], **(defaults | options))
        self._started.append(process)
        return process

    def records(self, limit: int = 100) -> list[Json]:
        """The workspace's records, newest first."""
        records: list[Json] = self.run("log", "--json", "--limit", str(limit)).json["data"]["records"]
        return records

    def command_names(self) -> list[str]:
        """All that `opkit --help` names, with each group such as `job` spelled out."""
        _, everyday, more, *_ = self.run("--help").stdout.split("\n\n")
        names = [line.split()[0] for line in everyday.splitlines()[1:]]
        for name in (
            name for line in more.splitlines()[1:] for name in line.split("  ")[-1].strip().split(", ")
        ):
            _, is_group, listed = self.run("help", name).stdout.partition("\nCommands:\n")
            names += [line.strip().split("  ")[0] for line in listed.splitlines()] if is_group else [name]
        return names

    def close(self) -> None:
        for process in self._started:
            process.kill()
            process.wait()
            for pipe in (process.stdin, process.stdout, process.stderr):
                if pipe is not None:
                    pipe.close()


def finish(process: subprocess.Popen[bytes]) -> Run:
    """Waits for a process from `Workspace.start` and reads the rest of its output."""
    stdout, stderr = process.communicate(timeout=PATIENCE)
    run = Run(process.returncode, stdout or b"", stderr or b"")
    assert_no_sanitizer_report(run.stderr)
    return run


def wait_until(condition: Callable[[], object], timeout: float = PATIENCE) -> bool:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def await_settled(folder: Path) -> None:
    """Waits until all below `folder` is old enough for opkit to remember what it reads there."""
    newest = max(path.lstat().st_ctime_ns for path in [folder, *folder.rglob("*")])
    tick = 0.02 if newest % 10**9 else 2  # As `has_settled` in src/core/base/files.cpp.
    assert wait_until(lambda: time.time_ns() - newest > tick * 10**9)


def with_time_to_start(attempt: Callable[[str], Attempt], started: Callable[[Attempt], object]) -> Attempt:
    """For a test of what a timeout does to a command that is under way. A loaded machine may not get it
    under way in time, and such an attempt shows nothing, so the next one is given a longer timeout."""
    for timeout in ("500ms", "3s", "20s"):
        if started(result := attempt(timeout)):
            return result
    raise AssertionError(f"the command never got under way: {result}")


def succeed(ws: Workspace, *argv: Word, cwd: Word = ".") -> str:
    """The output of a long command, such as a build. It runs as the user of the tests, even in a Box."""
    run = Workspace.command(ws, *argv, cwd=cwd, timeout=600)
    assert run.code == 0, run.stdout + run.stderr
    return run.stdout


def paths_below(folder: Path) -> Iterator[Path]:
    """Unlike `rglob`, it steps over a folder that is removed meanwhile."""
    for parent, folders, files in os.walk(folder):
        yield from (Path(parent, name) for name in folders + files)


def files_holding(folder: Path, text: str) -> list[Path]:
    found = []
    for path in paths_below(folder):
        with contextlib.suppress(FileNotFoundError):  # A job's supervisor may still be tidying up.
            if path.is_file() and text.encode() in path.read_bytes():
                found.append(path)
    return found


def new_marker() -> str:
    """A word that no other process has in its command line. `sleep` takes it as about 300 seconds."""
    return f"300.{uuid.uuid4().int % 10**15:015d}"


def processes_with(marker: str) -> list[int]:
    """The living processes whose command line holds `marker`."""
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):  # It may end meanwhile.
            if marker.encode() in Path("/proc", pid, "cmdline").read_bytes():
                found.append(int(pid))
    return found


def survivors(marker: str) -> list[int]:
    """Those that are still there once the kernel has had time to end them."""
    wait_until(lambda: not processes_with(marker), timeout=10)
    return processes_with(marker)
