"""What a caller passes by a path is there: descriptors, paths through links, and the machine's limits."""

from __future__ import annotations

import os
import subprocess

import pytest
from harness import Run, Workspace, finish
from sandboxes import ABI_1, BOTH_LEVELS, NO_LISTENER, SECRET, Box, at


def in_bash(box: Box, script: str, *, confined: bool = True) -> Run:
    """Runs a script in which `"$@"` stands before a command."""
    before = [str(box.opkit), "exec", "--"] if confined else ["env"]
    return box.command("bash", "-c", script, "bash", *before)


@at(*BOTH_LEVELS, ABI_1, NO_LISTENER)
def test_named_pipes_and_files_pass_as_in_a_shell(box: Box) -> None:
    box.write(box.home / "list", "b\n")
    script = """
        "$@" diff <(echo a) <(echo b)
        "$@" grep --file=<(echo b) /proc/self/fd/7 7<~/list
        "$@" sh -c 'echo out > "$0"' >(tr a-z A-Z); wait $!
        "$@" sh -c 'cat /dev/fd/3' 3<<<text
    """
    run = in_bash(box, script)
    assert run == in_bash(box, script, confined=False) and run.stdout.endswith("> b\nb\nOUT\ntext\n")


@at(*BOTH_LEVELS, ABI_1, NO_LISTENER)
def test_a_file_passed_for_reading_cannot_be_written(box: Box) -> None:
    file = box.write(box.home / "list", "kept\n")
    script = """ "$@" sh -c 'echo new > /dev/fd/7' 7<~/list """
    assert in_bash(box, script).code != 0 and file.read_text() == "kept\n"
    assert in_bash(box, script, confined=False).code == 0 and file.read_text() == "new\n"


@at(*BOTH_LEVELS)
def test_a_folder_and_what_is_not_named_stay_outside(box: Box) -> None:
    box.write(box.home / "notes", "private\n")
    script = """ "$@" sh -c 'cat /dev/fd/7/notes; cat <&8; cat /dev/fd/9' 7<~ 8<~/notes 9< <(echo named) """
    run = in_bash(box, script)
    assert run.stdout == "named\n" and "descriptor 7 was not passed" in run.stderr
    assert in_bash(box, script, confined=False).stdout == "private\nprivate\nnamed\n"


@pytest.mark.parametrize("confined", [True, False])
def test_a_terminal_is_not_passed(ws: Workspace, confined: bool) -> None:
    master, terminal = os.openpty()
    words = ["sh", "-c", f": /dev/fd/{terminal}; test -t {terminal}"]
    if confined:
        assert finish(ws.start("exec", "--", *words, pass_fds=[terminal])).code == 1
    else:
        subprocess.run(words, pass_fds=[terminal], check=True)
    os.close(master)
    os.close(terminal)


def test_a_job_is_refused_a_descriptor_of_its_shell(box: Box) -> None:
    run = box.command("bash", "-c", '"$0" job start --json -- cat <(echo a)', box.opkit)
    assert run.json["outcome"] == "invalid" and "bash -c" in run.json["hint"]


@at(*BOTH_LEVELS)
@pytest.mark.parametrize(
    ("link", "target", "spelled"),
    [("home/project", "work", "home/project"), ("above", ".", "above/work"), ("short", "work/src", "short")],
)
def test_paths_work_as_the_caller_spells_them(box: Box, link: str, target: str, spelled: str) -> None:
    box.project()
    (box.root / link).symlink_to(box.root / target)
    box.program(box.root / spelled / "bin/greet", "echo hello")
    script = f"""
        cd {box.root / spelled}
        "$@" sh -c 'pwd; echo made > "$PWD/new"'
        PATH=$PWD/bin:$PATH "$@" greet
        spelled=$PWD; cd -P .
        "$@" cat "$spelled/new"
        "$@" sh -c "cd $spelled && rm new"
    """
    run = in_bash(box, script)
    assert run == in_bash(box, script, confined=False)
    assert run.stdout == f"{box.root / spelled}\nhello\nmade\n"


@at(*BOTH_LEVELS)
def test_another_spelling_shows_nothing_more(box: Box) -> None:
    box.project()
    box.write(box.home / "notes", SECRET)
    (box.root / "above").symlink_to(box.root)
    box.assert_hidden(f"cat {box.root}/above/work/.env {box.root}/above/home/notes")
    box.assert_unchanged(box.path / "opkit.toml", f"echo >> {box.root}/above/work/opkit.toml")


@at(*BOTH_LEVELS)
def test_runtimes_find_the_machines_limits(box: Box) -> None:
    script = """
        cd /sys
        cat /proc/self/cgroup devices/system/cpu/online devices/system/node/online
        cat kernel/mm/transparent_hugepage/hpage_pmd_size
        own=$(sed -n 's/^0:://p' /proc/self/cgroup); memory=$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)
        cat fs/cgroup$own/cpu.max fs/cgroup$own/memory.max fs/cgroup/memory$memory/memory.limit_in_bytes
        grep ' - cgroup' /proc/self/mountinfo | cut -d ' ' -f 4,5 | sort
        nproc
    """
    assert box.output(script) == box.control(script)["stdout"]
