"""Real agent hosts, registered by `opkit install`, call ops for a scripted model. See scripts/test-hosts."""

from __future__ import annotations

import base64
import json
import re
import struct
from pathlib import Path

import pytest

import awkward_results
from harness import OPKIT, Json, Workspace
from real_hosts import HOSTS, User, converse, host_workspace
from scripted_model import Call

SECRET = "not-a-real$token-${HOME}-4711"

MANIFEST = """
name = "venues"

[op.search]
description = "Search the venue notes"
run = ["grep", "--", "{query}", "venues.txt"]
args.query = "Word to look for"
exit = { 1 = "empty" }

[op.book]
description = "Book a venue"
run = ["sh", "-c", ". ./book.sh"]
secrets = ["VENUE_TOKEN", "STORED_KEY"]
pass_env = ["VENUE_REGION", "UNSET_NAME"]
"""
BOOK = """
echo "asked-$VENUE_REGION-${#VENUE_TOKEN}-${#STORED_KEY} by $GIT_AUTHOR_NAME, ${UNSET_NAME-unset}"
echo fully-booked >&2
exit 3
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
    found = re.search(r'"(?:outcome|text)":"(\w+)', result) or re.search(r"^(\w+)", result, re.MULTILINE)
    return found[1] if found else ""


@pytest.fixture
def project(tmp_path: Path) -> Workspace:
    ws = host_workspace(tmp_path)
    ws.manifest(MANIFEST)
    ws.write("venues.txt", "\n".join(NOTES) + "\n")
    ws.write("notes/plan.txt")
    ws.write("book.sh", BOOK)
    ws.git_init()
    ws.env |= {"VENUE_TOKEN": SECRET, "VENUE_REGION": "north", "GIT_AUTHOR_NAME": "An$Author"}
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
    assert failed.count("fully-booked") == 1
    assert f"asked-north-{len(SECRET)}-{len(SECRET)} by An$Author, unset" in failed
    # The server found the same state folder as the command line.
    assert [record["outcome"] for record in project.records()] == ["failed", "empty", "ok"]

    assert project.run("uninstall", host).code == 0
    assert project.git("status", "--porcelain") == ""


def forms_of(result: Json) -> list[str]:
    """The ways in which the hosts spell a result: its text, as it is or escaped, or its structured form."""
    text = result["content"][0]["text"]
    compact = json.dumps(result.get("structuredContent", {"absent": True}), separators=(",", ":"))
    return [text.strip(), json.dumps(text), compact]


@pytest.mark.parametrize("host", HOSTS)
def test_the_host_cuts_nothing_and_repeats_nothing(tmp_path: Path, host: str) -> None:
    ws = host_workspace(tmp_path)
    awkward_results.set_up(ws)
    assert ws.run("install", host).code == 0
    (ws.root / "bin/opkit").unlink()
    ws.write(ws.root / "bin/opkit", f'#!/bin/sh\n{OPKIT} "$@" | tee -a {ws.root}/sent\n', 0o755)
    calls = [
        Call(".*venues.*show", {"file": file, "code": code, "files": 100})
        for file in ("quotes.txt", "short.txt", "log.txt")
        for code in (0, 1)
    ]
    calls.append(Call(".*venues.*_check"))
    if host == "claude":  # The others' limits are the user's to raise.
        calls += [Call(".*venues.*large", {"file": "log.txt", "code": code}) for code in (0, 1)]
    shown = converse(ws, host, calls, User(servers=["venues"])).shown

    responses = [json.loads(line).get("result", {}) for line in (ws.root / "sent").read_text().splitlines()]
    sent = [result for result in responses if "content" in result]
    for call, result, seen in zip(calls, sent, shown, strict=True):
        assert sum(seen.count(form) for form in forms_of(result)) == 1, call
        assert awkward_results.CAUSE in seen or not result["isError"], call


def test_codex_starts_a_job_beside_risky_ops(project: Workspace) -> None:
    risky = """
        [op.wipe]
        description = "Wipe the notes"
        effect = "destructive"
        run = ["rm", "venues.txt"]
        [op.post]
        description = "Post the notes"
        effect = "write"
        network = true
        run = ["true"]
        [op.save]
        description = "Save a note"
        effect = "write"
        run = ["touch", "saved"]
        """
    project.manifest(MANIFEST + risky)
    assert project.run("trust", "--yes").code == project.run("install", "codex").code == 0
    calls = [Call(".*_job_start", {"op": "save"}), Call(".*_job_start_risky", {"op": "post"})]
    started, refused = converse(project, "codex", calls, User(codex_sandbox="read-only")).shown
    assert project.run("job", "wait", json.loads(started.partition("Output:")[2])["id"]).code == 0
    assert (project.path / "saved").exists() and "approval" in refused


def test_gemini_cannot_hand_over_a_secret_cut_short(project: Workspace) -> None:
    del project.env["VENUE_TOKEN"]
    project.write(".env", "VENUE_TOKEN='a-long-password$rest'\n")
    assert project.run("install", "gemini").code == 0
    [refused] = converse(project, "gemini", CALLS[-1:], User(servers=["venues"])).shown
    assert "unavailable" in refused and "opkit secret set VENUE_TOKEN" in refused


@pytest.mark.parametrize("host", HOSTS)
def test_the_model_is_shown_a_functions_image_and_data(project: Workspace, host: str) -> None:
    usage = OPKIT.with_name("usage")
    arguments = {"groups": [{"folder": ".", "suffix": "venues.txt"}, {"folder": "notes"}], "unit": "bytes"}
    chart = project.command(usage, "compare", "--args", json.dumps(arguments)).stdout_bytes
    assert project.run("install", host).code == 0
    (project.root / "bin/opkit").unlink()
    project.write(project.root / "bin/opkit", f"#!/bin/sh\nexec {usage} mcp\n", 0o755)
    talk = converse(project, host, [Call(".*venues.*compare", arguments)], User(servers=["venues"]))

    assert str((project.path / "venues.txt").stat().st_size) in talk.shown[0]
    # As an image, and not as text.
    encoded = base64.b64encode(chart).decode()
    assert encoded not in talk.shown[0]
    sent = json.dumps(talk.requests[-1])
    if host == "codex":  # It makes a PNG of a GIF.
        [png] = re.findall(r"data:image/png;base64,([^\"]+)", sent)
        assert struct.unpack(">II", base64.b64decode(png)[16:24]) == struct.unpack("<HH", chart[6:10])
    else:
        assert encoded in sent
