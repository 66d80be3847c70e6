"""`opkit clean`, and the bounds that keep the state folder from growing for ever."""

from __future__ import annotations

import os
import shutil
import time
from pathlib import Path

import pytest
from harness import AWAIT_GO, Json, Workspace, finish, paths_below, wait_until
from sandboxes import BOTH_LEVELS, Box, at

MIB = 1 << 20
DAY = 24 * 3600

MANIFEST = """
    [op.gate]
    description = "Passes"
    run = ["true"]
    check = true

    [op.deploy]
    description = "Needs trust and a secret"
    run = ["true"]
    secrets = ["KEY"]
"""
REMADE = {"cache", "output", "log", "transcripts", "evidence"}
PRECIOUS = {"sandbox", "jobs", "rescued", "quarantine", "trust", "secrets"}


def state_of(ws: Workspace) -> Path:
    return Path(ws.run("clean", "--dry-run", "--json", "log").json["data"]["workspaces"][0]["folder"])


def use(ws: Workspace) -> Path:
    """Leaves something of each kind, and gives the workspace's folder in the state."""
    ws.manifest(MANIFEST)
    ws.git_init()
    assert ws.run("secret", "set", "KEY", stdin="value-of-key").code == 0
    assert ws.run("trust", "--yes").code == ws.run("check").code == 0
    job = ws.run("job", "start", "gate", "--json").json["id"]
    assert ws.run("job", "wait", job).code == 0
    script = "echo x > $XDG_CACHE_HOME/tool; seq 100000"
    assert ws.run("exec", "--json", "--", "sh", "-c", script).code == 0
    folder = state_of(ws)
    ws.write(folder / "transcripts/a.jsonl", "{}\n")
    for left_by_earlier_version in ("quarantine/a/hook", "rescued/a/home/notes"):
        ws.write(folder / left_by_earlier_version, "x")
    assert wait_until(lambda: held(ws, "jobs")[str(ws.path)]["jobs"]["in_use"] == 0)
    return folder


def held(ws: Workspace, *words: str) -> dict[str, Json]:
    listed = ws.run("clean", "--dry-run", "--json", *words).json["data"]["workspaces"]
    return {each["workspace"]: each["kinds"] for each in listed}


def move_to(ws: Workspace, name: str) -> Path:
    """Goes on in a new workspace, and gives the one before."""
    before, ws.path = ws.path, ws.root / name
    ws.path.mkdir()
    return before


def age(path: Path, seconds: float) -> None:
    os.utime(path, (time.time() - seconds,) * 2)


def sparse(path: Path, size: int) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.truncate(size)
    return path


def test_a_dry_run_shows_what_is_held_and_removes_nothing(ws: Workspace) -> None:
    assert ws.run("clean", "--json").json["outcome"] == "empty"
    sparse(use(ws) / "cache/big", 3 * MIB)
    before = set(paths_below(ws.state))
    kinds = held(ws)[str(ws.path)]
    assert kinds.keys() == REMADE | PRECIOUS and 3 * MIB < kinds["cache"]["bytes"] < 4 * MIB
    assert {name for name, kind in kinds.items() if kind["freed_bytes"]} == REMADE
    assert "`opkit clean secrets` frees it" in ws.run("clean", "--dry-run").stdout
    assert set(paths_below(ws.state)) == before


def test_what_cannot_be_made_again_goes_only_by_name(ws: Workspace) -> None:
    use(ws)
    planned = ws.run("clean", "--dry-run", "--json").json["data"]["freed_bytes"]
    assert ws.run("clean", "--json").json["data"]["freed_bytes"] == planned > 500_000
    assert held(ws)[str(ws.path)].keys() == PRECIOUS
    assert ws.records() == [] and ws.run("evidence").code != 0
    assert ws.run("run", "deploy").code == ws.run("check").code == 0

    assert ws.run("clean", "trust", "rescued", "jobs").code == 0
    assert held(ws)[str(ws.path)].keys() >= {"secrets", "quarantine", "log", "evidence"}
    assert held(ws)[str(ws.path)].keys().isdisjoint({"trust", "rescued", "jobs"})
    assert ws.run("run", "deploy", "--json").json["outcome"] == "denied"
    assert "secrets" in ws.run("clean", "secret", "--json").json["hint"]


def test_removed_workspaces_are_cleaned_and_others_are_not(ws: Workspace) -> None:
    gone_state = use(ws)
    gone = move_to(ws, "other")
    use(ws)
    other = move_to(ws, "here")
    shutil.rmtree(gone)
    assert ws.run("clean").code == ws.run("clean", "secrets").code == 0
    assert {name: set(kinds) for name, kinds in held(ws, "--all").items()} == {
        str(gone): PRECIOUS,
        str(other): REMADE | PRECIOUS,
    }
    assert ws.run("clean", "--removed", *PRECIOUS).code == ws.run("clean", "--all").code == 0
    assert {name: set(kinds) for name, kinds in held(ws, "--all").items()} == {str(other): PRECIOUS}
    assert not gone_state.exists()


def test_what_running_calls_use_stays(ws: Workspace) -> None:
    script = f"echo kept > $XDG_CACHE_HOME/tool; touch started; {AWAIT_GO}; cat $XDG_CACHE_HOME/tool"
    job = ws.run("job", "start", "--json", "--", "sh", "-c", "echo first; " + script).json["id"]
    assert wait_until((ws.path / "started").exists)
    assert ws.run("clean", "cache", "output", "jobs").stdout.count("kept; in use") == 3
    ws.write("go")
    assert ws.run("job", "wait", job).code == 0
    assert ws.run("job", "result", job).stdout == "first\nkept\n"


@at(*BOTH_LEVELS)
def test_a_link_or_a_locked_folder_in_the_cache_misleads_nothing(box: Box) -> None:
    kept = box.write("src/a.txt", "one\n")
    box.output(
        f"cd $XDG_CACHE_HOME; ln -s {kept.parent} link; mkdir -p a/b; touch a/b/c; chmod 500 a/b a; mkfifo p"
    )
    assert box.run("clean").code == 0
    assert kept.exists() and box.output("ls -A $XDG_CACHE_HOME") == ""


def test_the_largest_caches_and_the_oldest_transcripts_go_past_their_bounds(ws: Workspace) -> None:
    folder = use(ws)
    for name, size in (("huge", 8 * 1024), ("large", 3 * 1024), ("small", 1)):
        sparse(folder / "cache" / name / "data", size * MIB)
    for days in range(1, 5):
        age(sparse(folder / f"transcripts/{days}.jsonl", 200 * MIB), days * DAY)
    age(folder / "workspace", 2 * 3600)
    assert ws.run("run", "gate").code == 0
    assert sorted(os.listdir(folder / "cache")) == ["large", "small", "tool"]
    assert sorted(os.listdir(folder / "transcripts")) == ["1.jsonl", "2.jsonl", "a.jsonl"]

    age(folder / "workspace", 2 * 3600)
    assert ws.run("run", "gate", env={"OPKIT_KEEP_CACHE": "2MiB"}).code == 0
    assert sorted(os.listdir(folder / "cache")) == ["small", "tool"]
    assert ws.run("log", "--json", env={"OPKIT_KEEP_CACHE": "lots"}).json["outcome"] == "bad_config"


def test_a_cache_in_use_is_not_trimmed(ws: Workspace) -> None:
    folder = use(ws)
    running = ws.start("exec", "--", "sh", "-c", f"touch started; {AWAIT_GO}")
    assert wait_until((ws.path / "started").exists)
    huge = sparse(folder / "cache/huge", 11 * 1024 * MIB)
    age(folder / "workspace", 2 * 3600)
    assert ws.run("run", "gate").code == 0 and huge.exists()
    ws.write("go")
    assert finish(running).code == 0


@pytest.mark.parametrize(
    "removed, days, gone",
    [
        (False, 29, set()),
        (False, 31, {"cache", "sandbox"}),
        (True, 2, {"cache"}),
        (True, 31, REMADE | {"jobs", "sandbox"}),
    ],
)
def test_unused_and_removed_workspaces_expire(
    ws: Workspace, removed: bool, days: int, gone: set[str]
) -> None:
    folder = use(ws)
    old = move_to(ws, "here")
    if removed:
        shutil.rmtree(old)
    for stamp in (folder / "workspace", ws.state / "swept"):
        age(stamp, days * DAY)
    assert ws.run("exec", "--", "true").code == 0
    assert held(ws, "--all")[str(old)].keys() == (REMADE | PRECIOUS) - gone


def test_state_that_names_no_workspace_is_never_taken_for_removed(ws: Workspace) -> None:
    folder = use(ws)
    (folder / "workspace").unlink()
    shutil.rmtree(move_to(ws, "here"))
    for stamp in (folder / "log.jsonl", ws.state / "swept"):
        age(stamp, 400 * DAY)
    assert ws.run("exec", "--", "true").code == ws.run("clean").code == 0
    assert (folder / "log.jsonl").exists()
    assert "an unknown workspace" in ws.run("clean", "--all").stdout and not (folder / "log.jsonl").exists()


def test_the_oldest_lists_of_files_go_past_their_bound(ws: Workspace) -> None:
    evidence = use(ws) / "evidence"
    trees = list(evidence.glob("*.tree"))
    for number in range(3):
        sparse(trees[-1], 100 * MIB)
        ws.write("file", str(number))
        assert ws.run("check").code == 0
        trees += set(evidence.glob("*.tree")) - set(trees)
    assert [tree.exists() for tree in trees] == [False, True, True, True]
    assert ws.run("evidence").code == 0
