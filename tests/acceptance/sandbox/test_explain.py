"""Reads that the sandbox made fail: `exec --explain` lists them, and a hint names them."""

import shlex

import pytest
from harness import Json
from sandboxes import ABI_2, BOTH_LEVELS, NO_LISTENER, SECRET, Box, at

PYTHON = "/usr/bin/python3 -S -I -c"


def unseen(box: Box, result: Json) -> list[str]:
    """Those of the test's own: what a program's start-up tries differs from machine to machine."""
    paths = [read["path"].replace(str(box.root), "ROOT") for read in result["refused_reads"]]
    return [path for path in paths if not path.startswith("/")]


def furnish(box: Box) -> None:
    box.project()
    box.write("svc/secrets.env", SECRET)
    box.write(box.home / "notes.txt", "notes\n")
    box.write(box.root / "other/my file", "other\n")
    box.write(box.root / "other/helper.py")
    box.write(box.root / "disk/a.txt", "disk\n")
    box.program(box.root / "other/tool", "echo tool")
    box.write("script", f"#!{box.root}/other/tool\n", 0o755)
    (box.home / "data").symlink_to(box.root / "disk")
    (box.path / "link").symlink_to(box.root / "disk/a.txt")


@at(*BOTH_LEVELS)
@pytest.mark.parametrize(
    ("script", "path"),
    [
        ("cat .env", ".env"),
        ("cd svc && cat secrets.env", "svc/secrets.env"),
        ("cat ~/notes.txt", "~/notes.txt"),
        ("cat ~/data/a.txt", "~/data/a.txt"),
        ("cat link", "ROOT/disk/a.txt"),
        ("cd src && cat '../../other/my file'", "ROOT/other/my file"),
        ("ls ../other", "ROOT/other"),
        ("../other/tool", "ROOT/other/tool"),
        ("./script", "ROOT/other/tool"),
        ("test -f ~/notes.txt", "~/notes.txt"),
        ("test -r ~/notes.txt", "~/notes.txt"),
        ("readlink ~/data", "~/data"),
        ("cd ~/data", "~/data"),
    ],
)
def test_a_silenced_read_is_listed_with_the_grant_that_mends_it(box: Box, script: str, path: str) -> None:
    furnish(box)
    quiet = f"({script}) >/dev/null 2>&1; echo $?"
    result = box.confined(quiet, "--explain")
    assert result["ok"] and result["stdout"] != "0\n" and unseen(box, result) == [path]
    [note] = [note for note in result["notes"] if path.replace("ROOT", str(box.root)) in note]
    granted = box.confined(quiet, "--explain", *shlex.split(note.split("allow it with ")[1]))
    assert granted["stdout"] == box.control(quiet)["stdout"] == "0\n" and unseen(box, granted) == []


@at(*BOTH_LEVELS, ABI_2)
def test_nothing_else_is_listed_and_the_work_is_the_same(box: Box) -> None:
    furnish(box)
    script = f"""
        cat missing ../missing ~/missing top.txt /dev/null /proc/self/stat >/dev/null 2>&1
        own=$(mktemp) && echo x > $own && cat $own && realpath src/a.txt && test -d ..
        echo two > src/a.txt && git commit -q -a -m Second && {PYTHON} 'import json; print(json.dumps(1))'
        echo x 2>/dev/null > ../other/new; exit 3"""
    result = box.confined(script, "--explain")
    assert (result["exit_code"], result["stdout"]) == (3, f"x\n{box.path}/src/a.txt\n1\n")
    assert unseen(box, result) == [] and box.git("log", "-1", "--format=%s") == "Second"
    assert {"path": "src/a.txt", "change": "modified"} in result["changes"] and result["refused_writes"]
    assert "refused_reads" not in box.confined("cat .env 2>/dev/null")


@at(*BOTH_LEVELS)
def test_the_list_is_bounded_and_masks_secrets(box: Box) -> None:
    box.env["API_TOKEN"] = SECRET
    box.write(box.home / f"a/{SECRET}.txt")
    for number in range(130):
        box.write(box.home / f"b/{number}")
    script = 'cat ~/a/"$API_TOKEN".txt $(seq -f ~/b/%g 0 129) $(seq -f ~/b/%g 0 129) 2>/dev/null'
    result = box.confined(script, "--explain", "--secret", "API_TOKEN")
    assert unseen(box, result)[:2] == ["~/a/[masked API_TOKEN].txt", "~/b/0"]
    assert (
        len(result["refused_reads"]) == 100
        and len(unseen(box, result)) + result["refused_reads_omitted"] == 131
    )
    assert SECRET not in str([result, box.records(), box.run("allow")])


def test_the_text_lists_them_and_allow_remembers(box: Box) -> None:
    furnish(box)
    box.confined("true")
    [log] = box.state.glob("workspaces/*/log.jsonl")
    run = box.run("exec", "--explain", "--", "sh", "-c", f"test -f ~/notes.txt; test -e {log}; true")
    assert run.code == 0 and "could not see ~/notes.txt; allow it with --read '~/notes.txt'\n" in run.stderr
    assert f"could not see {log}; no command may reach" in run.stderr
    listed = box.run("allow").stdout
    assert "opkit allow --read '~/notes.txt'" in listed and str(log) not in listed


@at(NO_LISTENER)
def test_without_a_broker_nothing_runs(box: Box) -> None:
    assert box.call("touch made", "--explain")["outcome"] == "unavailable"
    assert not (box.path / "made").exists()


@at(*BOTH_LEVELS)
@pytest.mark.parametrize(
    ("script", "fix"),
    [
        ("cat ~/data/a.txt", "--read '~/data/a.txt'"),
        ("cat ~/notes.txt .env", "--read '~/notes.txt' --read .env"),
        ("cd svc && cat secrets.env", "--read svc/secrets.env"),
        ("grep other 'ROOT/other/my file'", "--read 'ROOT/other/my file'"),
        ("cat ~/notes.txt | sort", "--read '~/notes.txt'"),
        ('test -f "$HOME/notes.txt"', "--read '~/notes.txt'"),
        ("./script", "--read ROOT/other/tool"),
        ("PYTHONPATH=../other /usr/bin/python3 -S -B -c 'import helper'", "--read ROOT/other"),
    ],
)
def test_the_hint_mends_it_at_once(box: Box, script: str, fix: str) -> None:
    furnish(box)
    script, fix = (text.replace("ROOT", str(box.root)) for text in (script, fix))
    result = box.confined(script)
    [advice] = result["notes"] if result["ok"] else [result["hint"]]
    assert advice.endswith("allow it with " + fix) and result["allow"] == "opkit allow " + fix
    granted = box.confined(script, *shlex.split(fix))
    assert granted["ok"] and granted["stdout"] == box.control(script)["stdout"] and "notes" not in granted


@at(*BOTH_LEVELS)
def test_an_interpreter_out_of_sight_is_named(box: Box) -> None:
    furnish(box)
    result = box.run("exec", "--json", "--", "./script").json
    assert result["hint"] == f"allow it with --read {box.root}/other/tool"


def test_no_result_suggests_opening_a_credential_for_good(box: Box) -> None:
    box.write(box.home / ".ssh/key", SECRET)
    result = box.confined("cat ~/.ssh/key")
    assert result["hint"].startswith("~/.ssh/key is hidden by the sandbox") and "allow" not in result
