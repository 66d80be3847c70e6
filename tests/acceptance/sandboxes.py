"""The kinds of machine on which confinement is tested, and a workspace that runs on one of them."""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pytest
from harness import OPKIT, REPO, Json, Run, Word, Workspace, paths_below, processes_with

SECRET = "s3cret-value"
UNUSED_ID = 61234

Test = TypeVar("Test", bound=Callable[..., None])


@dataclass(frozen=True)
class Setting:
    name: str
    level: str
    wrapper: tuple[str, ...] = ()
    abi: int | None = None


BWRAP = ("bwrap", "--unshare-user", "--dev-bind", "/", "/")
SETPRIV = ("setpriv", f"--reuid={UNUSED_ID}", f"--regid={UNUSED_ID}", "--clear-groups")
WITHOUT_LISTENER = ("/usr/bin/python3", "-S", str(REPO / "tests/fixtures/without_listener.py"))

CONTROL = Setting("unconfined", "none")
FULL = Setting("full", "full")
USER = Setting("user", "full", SETPRIV if os.geteuid() == 0 else ())
FULL_ABI_2 = Setting("full-abi2", "full", abi=2)
NO_NAMESPACES = Setting("no-namespaces", "basic", (*BWRAP, "--disable-userns"))
ABI_1 = Setting("abi1", "basic", abi=1)
ABI_2 = Setting("abi2", "basic", abi=2)
ABI_4 = Setting("abi4", "basic", USER.wrapper, abi=4)
NO_LISTENER = Setting("no-listener", "full", WITHOUT_LISTENER)
BASIC_NO_LISTENER = Setting("basic-no-listener", "basic", WITHOUT_LISTENER, abi=4)

FULLS = (FULL, USER, FULL_ABI_2)
BASICS = (NO_NAMESPACES, ABI_1, ABI_2, ABI_4)
EVERY = (*FULLS, *BASICS)
BOTH_LEVELS = (USER, NO_NAMESPACES)


def at(*settings: Setting) -> Callable[[Test], Test]:
    """Runs a test that takes `box` once for each setting."""
    # These run the same code as their neighbours, and the sanitizers make a test three times as slow.
    quick = (FULL_ABI_2, ABI_1, ABI_4) if len(settings) > 4 else ()
    cases = [
        pytest.param(each, id=each.name, marks=[pytest.mark.release] * (each in quick)) for each in settings
    ]
    return pytest.mark.parametrize("box", cases, indirect=True)


class Box(Workspace):
    """A workspace in which every command, confined or not, runs under one setting."""

    def __init__(self, root: Path, setting: Setting, opkit: Path) -> None:
        super().__init__(root)
        self.setting = setting
        self.basic = setting.level == "basic"
        self.opkit = opkit
        if setting.abi is not None:
            self.env |= {"OPKIT_SANDBOX": setting.level, "OPKIT_LANDLOCK_ABI": str(setting.abi)}

    def command(self, *argv: Word, **options: Any) -> Run:
        if self.setting.wrapper == SETPRIV:
            for path in (self.root, *paths_below(self.root)):
                with contextlib.suppress(FileNotFoundError):  # A running job's files come and go.
                    if path.lstat().st_uid != UNUSED_ID:
                        os.lchown(path, UNUSED_ID, UNUSED_ID)
        return super().command(*self.setting.wrapper, *argv, **options)

    def run(self, *args: Word, **options: Any) -> Run:
        return self.command(self.opkit, *args, **options)

    def call(self, script: str, *flags: Word, cwd: Word = ".") -> Json:
        """The result of `opkit exec`, whether or not the script was started."""
        return self.run("exec", "--json", *flags, "--", "sh", "-c", script, cwd=cwd).json

    def confined(self, script: str, *flags: Word, cwd: Word = ".") -> Json:
        """The result of a script that did start, at the setting's level."""
        if self.setting is CONTROL:
            return self.control(script, cwd=cwd)
        result = self.call(script, *flags, cwd=cwd)
        assert result.get("sandbox") == self.setting.level, result
        return result

    def control(self, script: str, cwd: Word = ".") -> Json:
        """Runs a script without opkit."""
        done = self.command("sh", "-c", script, cwd=cwd)
        return {"exit_code": done.code, "stdout": done.stdout, "stderr": done.stderr}

    def output(self, script: str, *flags: Word, cwd: Word = ".") -> str:
        """What a confined script prints. It must succeed."""
        result = self.confined(script, *flags, cwd=cwd)
        assert result["exit_code"] == 0, result
        return str(result["stdout"])

    def assert_hidden(self, script: str, *flags: Word, cwd: Word = ".") -> None:
        result = self.confined(script, *flags, cwd=cwd)
        assert SECRET not in str(result) and not result["truncated"], result
        assert SECRET in self.control(script, cwd=cwd)["stdout"]

    def assert_unchanged(self, file: Path, script: str, *flags: Word) -> None:
        before = content(file)
        result = self.confined(script, *flags)
        assert content(file) == before, result
        self.control(script)
        assert content(file) != before

    def program(self, path: Path, script: str) -> Path:
        return self.write(path, f"#!/bin/sh\n{script}\n", 0o755)

    def put_on_path(self, folder: Path) -> None:
        self.env["PATH"] = f"{folder}:{self.env['PATH']}"

    def project(self) -> None:
        """A repository with a manifest, a source file and an ignored `.env`."""
        self.manifest('[op.hello]\ndescription = "Greets"\nrun = ["echo", "hello"]\n')
        self.write(".gitignore", ".env\n")
        self.write("src/a.txt", "one\n")
        self.write("top.txt", "top\n")
        self.write(".env", f"KEY={SECRET}\n")
        self.git_init()

    def enter_linked_worktree(self) -> None:
        self.git("worktree", "add", "-q", "-b", "side", self.root / "side")
        self.path = self.root / "side"


def content(file: Path) -> bytes | None:
    return file.read_bytes() if file.exists() else None


@pytest.fixture(scope="session")
def reachable_opkit() -> Iterator[Path]:
    """A copy of the binary that another user can run, wherever the checkout lies."""
    with tempfile.TemporaryDirectory(prefix="binary-") as folder:
        Path(folder).chmod(0o755)
        yield Path(shutil.copy(OPKIT, folder))


@pytest.fixture
def box(request: pytest.FixtureRequest, reachable_opkit: Path) -> Iterator[Box]:
    # pytest's own folders are closed to other users, and too long for a socket's name. A job's
    # supervisor may still write there after its job has ended.
    with tempfile.TemporaryDirectory(prefix="box-", ignore_cleanup_errors=True) as root:
        yield Box(Path(root), getattr(request, "param", FULL), reachable_opkit)


class Server:
    """Answers any request with `pong` over HTTP, and counts its visitors."""

    def __init__(self, listener: socket.socket) -> None:
        self.address = listener.getsockname()
        self.visits = 0
        self._listener = listener

    def serve(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                with self._listener.accept()[0] as visitor:
                    self.visits += 1
                    visitor.recv(65536)
                    visitor.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: 4\r\n\r\npong")


@contextlib.contextmanager
def serving(socket_name: Word | None = None) -> Iterator[Server]:
    """A server outside the sandbox: on a named socket, else on a loopback port."""
    with socket.socket(socket.AF_UNIX if socket_name else socket.AF_INET) as listener:
        listener.bind(str(socket_name) if socket_name else ("127.0.0.1", 0))
        listener.listen()
        server = Server(listener)
        thread = threading.Thread(target=server.serve)
        thread.start()
        try:
            yield server
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()


def write_cmake_project(box: Box) -> None:
    box.write("main.c", "int main(void) { return 0; }\n")
    box.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)\nproject(demo C)\nenable_testing()\n"
        "add_executable(demo main.c)\nadd_test(NAME runs COMMAND demo)\n",
    )


def write_cargo_project(box: Box) -> None:
    box.write("Cargo.toml", '[package]\nname = "demo"\nversion = "0.1.0"\nedition = "2021"\n')
    box.write("src/lib.rs", "pub fn answer() -> u32 { 42 }\n")
    box.write("src/main.rs", 'fn main() { println!("{}", demo::answer()); }\n')


def keepers(ws: Workspace) -> list[int]:
    """The processes that hold a keeper's lock of this workspace."""
    found = []
    for pid in processes_with("keep-sandbox"):
        with contextlib.suppress(OSError):
            if any(str(fd.readlink()).startswith(str(ws.state)) for fd in Path(f"/proc/{pid}/fd").iterdir()):
                found.append(pid)
    return found
