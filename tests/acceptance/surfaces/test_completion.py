"""Completion, by pressing Tab in the real shells, and the man page."""

from __future__ import annotations

import contextlib
import os
import pty
import re
import select
import subprocess
from collections.abc import Callable, Iterator

import pytest
from harness import OPKIT, PATIENCE, Workspace

ODD = "a b:$(touch ran)`touch ran`;'\"\\*"
MANIFEST = r"""
    [op.search]
    description = "Search $(touch ran) `touch ran`: \u001b[31mnotes\nsecond\tline"
    run = ["touch", "ran", "{mode}", "{file}", "{max_lines}", "{odd}"]
    effect = "write"
    args.mode = { description = "How", choices = ["exact", "key:value", "two words"] }
    args.file = { description = "Where", type = "path" }
    args.max_lines = { type = "integer", default = 10 }
    args.odd = { optional = true, choices = ["a b:$(touch ran)`touch ran`;'\"\\*"] }

    [op.build]
    description = "Named like a folder"
    run = ["touch", "ran"]
    """

# What is typed before Tab, and the last word that the program then gets.
CASES = {
    "desc": "describe",
    "job star": "start",
    "help secret li": "list",
    "log --lim": "--limit",
    "log --op sea": "search",
    "completion z": "zsh",
    "install curs": "cursor",
    "run sea": "search",
    "run --brief bu": "build",
    "job start sea": "search",
    "run search --max": "--max-lines",
    "run search --dry": "--dry-run",
    "run search --mode ex": "exact",
    "run search --mode=ex": "--mode=exact",
    "run search --mode key:v": "key:value",
    "run search --mode tw": "two words",
    "run search --mode 'tw": "two words",
    "run search --mode two\\ w": "two words",
    "run search --odd a": ODD,
    "run search ex": "exact",
    "run search exact not": "notes.txt",
    "run search --mode exact not": "notes.txt",
    "run search --file=not": "--file=notes.txt",
    "run search --max-lines not": "not",
    "run search -- --max": "--max",
    "-C 'other place' run el": "elsewhere",
    "-C ~ run at": "at_home",
    "-C nowhere run sea": "sea",
    "-C broken run sea": "sea",
    "exec --read not": "notes.txt",
    "eval not": "notes.txt",
    "exec -- sha512s": "sha512sum",
    "exec cat not": "notes.txt",
    "job start -- sha512s": "sha512sum",
}

# Each shell gets a function `opkit` that shows its last argument, so that Enter runs nothing.
SHOW = """opkit() { printf '<%s>%s\\n' "${@: -1}" shown; }"""
SHELLS = {
    "bash": (["bash", "--norc"], f"source <(opkit completion bash); {SHOW}"),
    "zsh": (["zsh", "-f"], f"autoload compinit; compinit -u -D; source <(opkit completion zsh); {SHOW}"),
    "fish": (
        ["fish", "--no-config"],
        "set fish_autosuggestion_enabled 0; opkit completion fish | source;"
        "function opkit; printf '<%s>%s\\n' $argv[-1] shown; end",
    ),
}


@pytest.fixture(autouse=True)
def workspace(ws: Workspace) -> None:
    ws.manifest(MANIFEST)
    ws.write("notes.txt")
    ws.write("build/file")
    ws.write("broken/opkit.toml", "[op.search")
    ws.write("other place/opkit.toml", '[op.elsewhere]\ndescription = "There"\nrun = ["true"]\n')
    ws.write(ws.home / "opkit.toml", '[op.at_home]\ndescription = "There"\nrun = ["true"]\n')
    (ws.root / "bin").mkdir()
    (ws.root / "bin/opkit").symlink_to(OPKIT)
    ws.env["PATH"] = f"{ws.root}/bin:{ws.env['PATH']}"


@contextlib.contextmanager
def interactive(ws: Workspace, argv: list[str]) -> Iterator[Callable[[str], str]]:
    """Gives a function that types a line and waits for the word that it shows."""
    keyboard, device = pty.openpty()
    shell = subprocess.Popen(
        ["setsid", "--ctty", *argv],
        stdin=device,
        stdout=device,
        stderr=device,
        env=ws.env | {"TERM": "vt100"},
        cwd=ws.path,
    )

    def enter(keys: str) -> str:
        os.write(keyboard, keys.encode() + b"\n")
        seen = b""
        while not (word := re.search(rb"<([^<\n]*)>shown", seen)):
            assert select.select([keyboard], [], [], PATIENCE)[0], (keys, seen)
            seen += os.read(keyboard, 65536)
        return word[1].decode()

    try:
        yield enter
    finally:
        shell.kill()
        shell.wait()
        os.close(keyboard)
        os.close(device)


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_and_runs_nothing(ws: Workspace, shell: str) -> None:
    argv, setup = SHELLS[shell]
    # Without this folder, fish starts to index every man page in the background.
    (ws.home / ".local/share/fish/generated_completions").mkdir(parents=True)
    with interactive(ws, argv) as enter:
        assert enter(f"{setup}; opkit ready") == "ready"
        assert {typed: enter(f"opkit {typed}\t") for typed in CASES} == CASES
        assert enter("opkit -C bui\t").rstrip("/") == "build"
    assert not (ws.path / "ran").exists()
    assert not ws.state.exists()


def offered(ws: Workspace, typed: str) -> list[str]:
    run = ws.run("complete", "--", typed)
    assert (run.code, run.stderr) == (0, "")
    return [line.split("\t")[0] for line in run.stdout.splitlines()[1:]]


def flags_in_help(ws: Workspace, name: str) -> set[str]:
    flags = ws.run("help", *name.split()).stdout.split("Flags:\n")[1].split("\n\n")[0]
    return set(re.findall(r"^  (?:-\w, )?(-[\w-]+)", flags, re.MULTILINE))


def test_every_command_and_flag_is_offered_and_in_the_man_page(ws: Workspace) -> None:
    ws.write("opkit.1", ws.run("manual").stdout)
    man = ws.command("man", "--warnings=w", "-l", "opkit.1", env={"MANWIDTH": "80"})
    assert (man.code, man.stderr) == (0, "")
    assert """$ echo '{"query":"vegan"}' | opkit run search --args - --json""" in man.stdout
    assert re.search(r"^ +7 +timeout", man.stdout, re.MULTILINE)
    assert "supervise" not in man.stdout and "supervise" not in offered(ws, "opkit job ")

    names = ws.command_names()
    assert sorted(offered(ws, "opkit ")) == sorted({name.split()[0] for name in names})
    common = flags_in_help(ws, "list")
    for name in names:
        flags = flags_in_help(ws, name)
        assert set(offered(ws, f"opkit {name} -")) == flags
        section = man.stdout.split(f"\n   opkit {name} [FLAGS]")[1].split("\n   opkit ")[0]
        assert flags - common <= set(section.split())


def test_a_description_is_one_printable_line(ws: Workspace) -> None:
    head, offer = ws.run("complete", "--", "opkit run se").stdout.splitlines()
    assert head == "words\tse" and offer.startswith("search\tSearch $(touch ran)")
    assert "\x1b" not in offer and offer.endswith("notes")


@pytest.mark.parametrize("typed", ["", "opkit", "opkit nothing ", "opkit run nothing -", "opkit list '\\"])
def test_a_line_that_leads_nowhere_offers_nothing(ws: Workspace, typed: str) -> None:
    assert offered(ws, typed) == []


def test_an_unknown_shell_is_refused(ws: Workspace) -> None:
    run = ws.run("completion", "csh")
    assert (run.code, run.stdout) == (2, "") and "zsh" in run.stderr
