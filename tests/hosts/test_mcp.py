"""Real agent hosts, registered by `opkit install`, call ops for a scripted model. See scripts/test-hosts."""

from __future__ import annotations

import re
from pathlib import Path

import pytest

from harness import Workspace
from real_hosts import HOSTS, User, converse, host_workspace
from scripted_model import Call

SECRET = "not-a-real-token-4711"

MANIFEST = """
name = "venues"

[op.search]
description = "Search the venue notes"
run = ["grep", "--", "{query}", "venues.txt"]
args.query = "Word to look for"
exit = { 1 = "empty" }

[op.book]
description = "Book a venue"
run = ["sh", "-c", "echo asked-$VENUE_REGION-${#VENUE_TOKEN}-${#STORED_KEY}; echo fully-booked >&2; exit 3"]
secrets = ["VENUE_TOKEN", "STORED_KEY"]
pass_env = ["VENUE_REGION"]
"""
# Near the default budget of a result, so that a host which cuts such a one shows.
NOTES = [f"venue-{number:03} serves vegan food until late" for number in range(180)]
CALLS = [
    Call(".*venues.*search", {"query": "vegan"}),
    Call(".*venues.*search", {"query": "haggis"}),
    Call(".*venues.*book"),
]


def outcome_in(result: str) -> str:
    """From the structured result where the host shows that, else from the start of the text."""
    found = re.search(r'"outcome":"(\w+)"', result) or re.search(r"^(\w+)", result, re.MULTILINE)
    return found[1] if found else ""


@pytest.fixture
def project(tmp_path: Path) -> Workspace:
    ws = host_workspace(tmp_path)
    ws.manifest(MANIFEST)
    ws.write("venues.txt", "\n".join(NOTES) + "\n")
    ws.write("notes/plan.txt")
    ws.git_init()
    ws.env |= {"VENUE_TOKEN": SECRET, "VENUE_REGION": "north"}
    assert ws.run("secret", "set", "STORED_KEY", stdin=SECRET).code == 0
    assert ws.run("trust", "--yes").code == 0
    return ws


@pytest.mark.parametrize("flags", [[], ["--absolute"]], ids=["portable", "absolute"])
@pytest.mark.parametrize("host", HOSTS)
def test_the_model_sees_each_outcome_whole(project: Workspace, host: str, flags: list[str]) -> None:
    assert project.run("install", host, *flags).code == 0
    # Gemini CLI reads a project's settings only in the folder where it starts.
    folder = "." if host == "gemini" else "notes"
    user = User(allow=[], servers=["venues"], codex_sandbox="read-only")
    shown = converse(project, host, CALLS, user, folder).shown

    found, nothing, failed = shown
    assert [outcome_in(result) for result in shown] == ["ok", "empty", "failed"]
    assert [note for note in NOTES if note not in found] == []
    assert "venue-" not in nothing
    assert "fully-booked" in failed
    assert f"asked-north-{len(SECRET)}-{len(SECRET)}" in failed
    # The server found the same state folder as the command line.
    assert [record["outcome"] for record in project.records()] == ["failed", "empty", "ok"]

    assert project.run("uninstall", host).code == 0
    assert project.git("status", "--porcelain") == ""
