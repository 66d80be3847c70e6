"""What the released opkit stored and documented, with today's. Run by scripts/test-upgrade."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

import pytest
from test_docs import check_page

from harness import OPKIT, Json, Run, Word, Workspace
from model_mocks import ModelServer, turn

RELEASED = Path(os.environ["OPKIT_RELEASED"])
PAGES = sorted([*RELEASED.glob("README.md"), *RELEASED.glob("docs/*.md")])
HOSTS = ["claude", "codex", "gemini", "opencode", "cursor", "vscode"]
TOKEN = "kept-since-the-first-version"

# The parts of their expected output that CHANGELOG.md names as changed.
CHANGED = {
    "README.md": r"(?<=allow it with --read \.env)(?=\n\[exit 1\])",
    "trace.md": r"command  calls  failures.*?give it the grants that it needs\.",
}

MANIFEST = """
[op.test]
description = "Pass"
run = ["true"]
check = true

[op.count]
description = "Print many lines"
run = ["seq", "50000"]

[op.deploy]
description = "Say how long the token is"
run = ["sh", "-c", 'echo ${#DEPLOY_TOKEN}']
secrets = ["DEPLOY_TOKEN"]
"""


@pytest.fixture
def ws(tmp_path: Path) -> Iterator[Workspace]:
    workspace = Workspace(tmp_path)
    yield workspace
    workspace.close()


def released(ws: Workspace, *words: Word, stdin: str | None = None) -> Run:
    run = ws.command(ws.root / "bin/opkit", *words, stdin=stdin)
    assert run.code == 0, run
    return run


def install(ws: Workspace, program: Path) -> None:
    link = ws.root / "bin/opkit"
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(program)


@pytest.fixture
def old(ws: Workspace) -> Workspace:
    ws.env["PATH"] += f":{ws.root}/bin"
    install(ws, RELEASED / "build/dev/bin/opkit")
    ws.manifest(MANIFEST)
    ws.git_init()
    return ws


def holds(now: object, before: object) -> bool:
    """Whether all that was said before is still said. New fields may have come."""
    if isinstance(before, dict) and isinstance(now, dict):
        return all(key in now and holds(now[key], value) for key, value in before.items())
    if isinstance(before, list) and isinstance(now, list):
        return len(now) == len(before) and all(map(holds, now, before))
    return now == before


def test_records_output_jobs_and_evidence_read_as_before(old: Workspace) -> None:
    call = released(old, "run", "count", "--json").json["id"]
    job = released(old, "job", "start", "--key", "once", "count").stdout.strip()
    released(old, "job", "wait", job)
    released(old, "check")
    questions = [
        ["log"],
        ["output", call, "--grep", "^25000$"],
        ["job", "status", job],
        ["job", "list"],
        ["job", "logs", job],
        ["evidence"],
    ]
    before: list[Json] = [released(old, *words, "--json").json for words in questions]
    assert len(before[0]["data"]["records"]) >= 3 and "25000" in json.dumps(before[1])
    for words, answer in zip(questions, before, strict=True):
        now = old.run(*words, "--json").json
        assert now["outcome"] == answer["outcome"] and holds(now.get("data"), answer.get("data")), (
            now,
            answer,
        )
    assert old.run("job", "start", "--key", "once", "count").stdout.strip() == job


def test_trust_and_secrets_still_hold(old: Workspace) -> None:
    released(old, "secret", "set", "DEPLOY_TOKEN", stdin=TOKEN)
    assert old.run("run", "deploy", "--json").json["outcome"] == "denied"
    released(old, "trust", "--yes")
    assert old.run("run", "deploy").stdout == f"{len(TOKEN)}\n"


def test_a_transcript_is_read(old: Workspace) -> None:
    with ModelServer(old) as model:
        model.replies += [turn("openai", ("test", {}), ("count", {})), turn("openai", text="Done")]
        released(old, *model.words())
    [transcript] = old.state.rglob("transcripts/*.jsonl")
    before = released(old, "trace", transcript, "--json").json["data"]
    now = old.run("trace", transcript, "--json").json["data"]
    assert now["calls"] == before["calls"] == 2


@pytest.mark.parametrize("host", HOSTS)
def test_a_host_entry_is_updated_and_removed(old: Workspace, host: str) -> None:
    released(old, "install", host)
    released(old, "install", host, "--skill")
    assert old.git("status", "--short")
    install(old, OPKIT)
    for flags in (list[str](), ["--skill"]):
        assert [old.run(step, host, *flags).code for step in ("install", "uninstall")] == [0, 0]
    assert old.git("status", "--short") == ""


@pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])
def test_the_released_examples_still_run(ws: Workspace, page: Path) -> None:
    text = page.read_text()
    if page.name in CHANGED:
        text, count = re.subn(CHANGED[page.name], "...", text, flags=re.DOTALL)
        assert count == 1
    check_page(ws, text)
