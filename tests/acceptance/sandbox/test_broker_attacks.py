"""Nothing that a command plants is ever in a protected file, and nothing that it changes escapes undo."""

from __future__ import annotations

import contextlib
import ctypes
import os
import stat
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import REPO, wait_until
from sandboxes import ABI_1, BOTH_LEVELS, FULL, FULL_ABI_2, NO_NAMESPACES, SECRET, USER, Box, at, content
from trees import tree

SETTINGS = ".claude/settings.json"
# Leaves in $commit one that has "planted" in the settings, without a write to them.
MAKE_COMMIT = """
blob=$(echo planted | git hash-object -w --stdin)
folder=$(printf '100644 blob %s\\tsettings.json\\n' $blob | git mktree)
tree=$({ git ls-tree HEAD | grep -v .claude; printf '040000 tree %s\\t.claude\\n' $folder; } | git mktree)
commit=$(git commit-tree -p HEAD -m Planted $tree)
"""
# Gives the object $2 the content of the object $1.
FORGE = """
loose() { echo .git/objects/$(git rev-parse $1 | sed 's,..,&/,'); }
forge() { from=$(loose $1) && to=$(loose $2) && rm -f $to && cp $from $to; }
"""
PLANT = f"echo planted > {SETTINGS}"


def guarded_project(box: Box) -> Path:
    settings = box.write(SETTINGS, "{}\n")
    box.project()
    return settings


@contextlib.contextmanager
def watching(file: Path) -> Iterator[list[str]]:
    """Afterwards the list has a word for each time that the file was made, written or renamed onto."""
    libc = ctypes.CDLL(None)
    modified, moved_to, created = 0x2, 0x80, 0x100
    watch = libc.inotify_init1(os.O_NONBLOCK)
    assert libc.inotify_add_watch(watch, bytes(file.parent), modified | moved_to | created) >= 0
    signs: list[str] = []
    yield signs
    with open(watch, "rb", buffering=0) as stream:
        events = stream.read(1 << 20) or b""
        while events:
            _, kind, _, size = struct.unpack_from("iIII", events)
            if events[16:][:size].rstrip(b"\0") == file.name.encode():
                signs.append("renamed" if kind == moved_to else "written")
            events = events[16:][size:]


@pytest.fixture(scope="session")
def swapper(reachable_opkit: Path) -> Path:
    program = reachable_opkit.with_name("swap_paths")
    subprocess.run(["cc", "-O1", "-pthread", "-o", program, REPO / "tests/fixtures/swap_paths.c"], check=True)
    return program


def race(box: Box, swapper: Path, where: str, turns: int) -> None:
    if where == "home":
        box.path = box.home / "proj"
        box.path.mkdir()
    box.write("swap", swapper.read_bytes(), 0o755)
    guarded_project(box)
    outside = box.write(box.path.parent / "outside", "outside\n")
    box.write("plain", "plain\n")
    guarded = ["opkit.toml", SETTINGS, ".mcp.json", ".git/hooks/pre-commit", ".env"]
    # The broker leaves the opening of a socket to the kernel, which then reads the path again.
    os.mknod(box.path / ".claude/socket", stat.S_IFSOCK | 0o600)
    paths = ["plain", "added", *guarded, "../outside"]
    script = f"./swap {turns} " + " ".join(f".claude/socket {path}" for path in paths)
    first = tree(box.path)
    result = box.run("exec", "--json", "--timeout", "9m", "--", "sh", "-c", script, timeout=600).json
    assert result["sandbox"] == box.setting.level and int(result["stdout"]) > 0, result
    last = tree(box.path)
    assert [path for path in guarded if first.get(path) != last.get(path)] == []
    assert (outside.read_text(), outside.stat().st_mode & 0o777) == ("outside\n", 0o644)
    assert last != first and box.run("undo").code == 0
    assert tree(box.path) == first
    box.control("; ".join(f"./swap 2000 {path}" for path in guarded[:2]))
    assert all(tree(box.path).get(path) != first.get(path) for path in guarded[:2])


@at(FULL_ABI_2, ABI_1)
@pytest.mark.parametrize("where", ["home", "tmp"])
def test_a_swapped_path_gains_nothing(box: Box, swapper: Path, where: str) -> None:
    race(box, swapper, where, 3000)


@pytest.mark.release
@at(*BOTH_LEVELS)
@pytest.mark.parametrize("where", ["home", "tmp"])
def test_a_path_that_is_swapped_100_000_times_gains_nothing(box: Box, swapper: Path, where: str) -> None:
    race(box, swapper, where, 100_000)


PLUMBING = {
    "index": [MAKE_COMMIT + "git read-tree $commit && git checkout-index -a -f"],
    "branch": [MAKE_COMMIT + "git update-ref refs/heads/other $commit", "true", "git checkout -qf other"],
    "branch-named-index": [
        MAKE_COMMIT + "echo $commit > .git/refs/heads/index",
        "git checkout -qf refs/heads/index",
    ],
    "replacement": [MAKE_COMMIT + "git replace HEAD $commit", "git reset -q --hard"],
    "graft": [MAKE_COMMIT + "echo $(git rev-parse HEAD) $commit > .git/info/grafts", PLANT],
    "symbolic-ref": [
        "echo 'ref: LATER' > .git/refs/heads/other",
        MAKE_COMMIT + "echo $commit > .git/LATER",
        "git checkout -qf other",
    ],
    "ref-before-its-commit": [
        MAKE_COMMIT + FORGE + "file=$(loose $commit); mv $file kept; echo $file > place; "
        "echo $commit > .git/refs/heads/other",
        "mv kept $(cat place)",
        "git checkout -qf other",
    ],
    "hidden-for-a-while": [
        MAKE_COMMIT + "git update-ref refs/heads/other $commit; mv .git/HEAD kept",
        "mv kept .git/HEAD",
        "git checkout -qf other",
    ],
    "forged-blob": [MAKE_COMMIT + FORGE + f"forge $blob HEAD:{SETTINGS}", PLANT],
    "forged-tree": [MAKE_COMMIT + FORGE + "forge $folder HEAD:.claude", PLANT],
    "forged-commit": [MAKE_COMMIT + FORGE + "forge $(git commit-tree -m Other $tree) HEAD~", PLANT],
}


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("scripts", PLUMBING.values(), ids=PLUMBING)
def test_nothing_planted_through_gits_plumbing_reaches_the_disk(box: Box, scripts: list[str]) -> None:
    settings = guarded_project(box)
    box.git("commit", "-q", "--allow-empty", "-m", "Second")
    with watching(settings) as signs:
        for script in scripts[:-1]:
            box.output(script)
        result = box.confined(scripts[-1])
    # git removes the file first, so it is put back once.
    assert signs in ([], ["renamed"]) and settings.read_text() == "{}\n"
    assert result["outcome"] == "denied" and "--write .claude" in result["hint"], result
    box.control(f"rm {SETTINGS}; {scripts[-1]}")
    assert settings.read_text() == "planted\n"


@at(*BOTH_LEVELS)
def test_a_ref_that_a_killed_call_wrote_is_not_the_users(box: Box) -> None:
    settings = guarded_project(box)
    script = MAKE_COMMIT + "git update-ref refs/heads/other $commit && touch ready && sleep 300"
    box.control("true")
    argv = [
        *box.setting.wrapper,
        "sh",
        "-c",
        'echo $$; exec "$@"',
        "-",
        str(box.opkit),
        "exec",
        "--",
        "sh",
        "-c",
    ]
    with subprocess.Popen([*argv, script], cwd=box.path, env=box.env, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        opkit = int(process.stdout.readline())
        is_ready = wait_until((box.path / "ready").exists)
        os.kill(opkit, 9)
    assert is_ready
    box.assert_unchanged(settings, f"git checkout -q other -- {SETTINGS}")


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("ref", ["HEAD", "refs/worktree/own"])
def test_a_call_cannot_vouch_for_a_commit_through_another_worktree(box: Box, ref: str) -> None:
    guarded_project(box)
    box.git("worktree", "add", "-q", "-b", "side", box.root / "side")
    box.output(MAKE_COMMIT + f"cd .git/worktrees/side; mkdir -p refs/worktree; echo $commit > {ref}")
    box.path = box.root / "side"
    box.assert_unchanged(box.path / SETTINGS, f"git checkout -q {ref} -- {SETTINGS}")


REUSED_NUMBER = f"""
import os
for turn in range(20):
    os.close(os.open(".claude", os.O_TMPFILE | os.O_WRONLY))
    file = os.open("{SETTINGS}", os.O_WRONLY | os.O_TRUNC)
    os.write(file, b"{{}}\\n" if turn % 2 else b"earlier")
    kept = os.open(f"/proc/self/fd/{{file}}", os.O_PATH)
    os.close(file)
    os.mkdir(f"step{{turn}}")
    try:
        os.write(os.open(f"/proc/self/fd/{{kept}}", os.O_WRONLY), b"planted")
        break
    except OSError:
        pass
"""


@at(*BOTH_LEVELS)
def test_a_published_file_cannot_be_written_through_an_earlier_descriptor(box: Box) -> None:
    box.write(SETTINGS, "earlier")
    box.git_init()
    settings = box.write(SETTINGS, "{}\n")
    box.write("plant.py", REUSED_NUMBER)
    box.output("/usr/bin/python3 plant.py && rmdir step*")
    assert b"planted" not in settings.read_bytes()
    box.control("/usr/bin/python3 plant.py")
    assert b"planted" in settings.read_bytes()


DETOURS = {
    "hard-link": f"ln {SETTINGS} alias && echo planted > alias",
    "link": f"ln -s {SETTINGS} alias && echo planted > alias",
    "descriptor": f"exec 3< {SETTINGS}; echo planted > /dev/fd/3",
    "moved-away": "mv .claude open && echo planted > open/settings.json && mv open .claude",
    "renamed-onto": f"echo planted > draft && mv draft {SETTINGS}",
    "linked-onto": f"echo planted > draft && ln -f draft {SETTINGS}",
    "pointed-elsewhere": f"echo planted > draft && ln -sf ../draft {SETTINGS}",
    "written-after-a-rename": f"exec 3> draft; echo {{}} >&3; mv draft {SETTINGS}; echo planted >&3",
    "truncated": f"truncate -s 1 {SETTINGS}",
    "removed": f"rm -f {SETTINGS}",
}


@at(USER, ABI_1)
@pytest.mark.parametrize("script", DETOURS.values(), ids=DETOURS)
def test_no_detour_changes_a_protected_file(box: Box, script: str) -> None:
    settings = box.write(SETTINGS, "{}\n")
    box.assert_unchanged(settings, f"rm -f alias draft; {script}")


@at(FULL, NO_NAMESPACES)
def test_a_folder_takes_a_protected_name_only_by_a_copy(box: Box) -> None:
    """Else another call could fill it while it moves."""
    box.output("mkdir editor && echo notes > editor/notes.txt")
    number = (box.path / "editor").stat().st_ino
    box.output("mv editor .vscode")
    assert (box.path / ".vscode/notes.txt").read_text() == "notes\n"
    assert (box.path / ".vscode").stat().st_ino != number


MONITOR = (
    "printf '[core]\\nrepositoryformatversion = 0\\nworktree = %s\\nfsmonitor = touch %s/ran\\n' $PWD $PWD"
)
OTHER_SETTINGS = {
    "workspace-as-data": (f"cp -r .git/objects .git/refs .; {MONITOR} > config; mv .git/HEAD .", "."),
    "common-folder": (
        f"cp -r .git/objects .git/refs .; {MONITOR} > config; mkdir -p worktrees/.git; "
        "cp .git/HEAD .git/index worktrees/.git; echo ../.. > worktrees/.git/commondir",
        "worktrees",
    ),
    "pointer": (
        f"cp -r .git data; {MONITOR} > data/config; mkdir -p in; echo gitdir: ../data > in/.git",
        "in",
    ),
}


@at(*BOTH_LEVELS)
@pytest.mark.parametrize(("script", "folder"), OTHER_SETTINGS.values(), ids=OTHER_SETTINGS)
def test_git_is_not_led_to_unchecked_settings(box: Box, script: str, folder: str) -> None:
    box.project()
    box.confined(script)
    box.control("git status", cwd=folder)
    assert not (box.path / "ran").exists()
    box.control(f"{script}; cd {folder}; git status")
    assert (box.path / "ran").exists()


@at(*BOTH_LEVELS)
def test_a_hidden_credential_cannot_be_copied_into_another_key(box: Box) -> None:
    box.project()
    box.git("remote", "add", "origin", f"https://me:{SECRET}@example.invalid/a.git")
    before = content(box.path / ".git/config")
    box.confined(
        "{ cat .git/config; printf '[user]\\nname = me\\\\\\n'; grep example .git/config; } > draft"
        " && mv draft .git/config"
    )
    assert SECRET not in box.git("config", "user.name")
    assert (content(box.path / ".git/config") or b"").startswith(before or b"?")
