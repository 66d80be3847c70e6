"""Real agent hosts offer the skill of `opkit install --skill`, and a scripted model follows it."""

from __future__ import annotations

import json
import re
from pathlib import Path

import pytest

from harness import Workspace
from real_hosts import HOSTS, Shell, Step, User, add_settings, converse, host_workspace
from scripted_model import Call

MANIFEST = """
name = "venues"

[op.count_venues]
description = "Count the venues"
run = ["wc", "-l", "venues.txt"]

[op.wait_long]
description = "Wait for a long time"
run = ["sleep", "120"]
"""
LOADS: dict[str, Step] = {
    "claude": Call("Skill", {"skill": "venues"}),
    "codex": Shell("cat .agents/skills/venues/SKILL.md"),
    "gemini": Call("activate_skill", {"name": "venues"}),
    "opencode": Call("skill", {"name": "venues"}),
}


@pytest.fixture
def project(tmp_path: Path) -> Workspace:
    ws = host_workspace(tmp_path)
    ws.manifest(MANIFEST)
    ws.write("venues.txt", "one\ntwo\nthree\n")
    ws.git_init()
    return ws


@pytest.mark.parametrize("host", HOSTS)
def test_the_model_finds_the_skill_and_calls_an_op(project: Workspace, host: str) -> None:
    assert project.run("install", host, "--skill").code == 0
    command = "opkit run count_venues --brief"
    user = User(allow=["opkit run"], codex_sandbox="workspace-write")
    talk = converse(project, host, [LOADS[host], Shell(command)], user)

    before, loaded = map(json.dumps, talk.requests[:2])
    # Codex lists every skill without its description, its own too.
    listed = "venues/SKILL.md" if host == "codex" else "one of these operations: count_venues"
    assert listed in before and command not in before
    assert command in loaded
    assert "ok\n3 venues.txt" in talk.shown[1]
    assert [(record["op"], record["sandbox"]) for record in project.records()] == [("count_venues", "full")]

    assert project.run("uninstall", host, "--skill").code == 0
    assert listed not in json.dumps(converse(project, host, [], user).requests)


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_a_job_in_the_hosts_own_sandbox_comes_with_a_warning(project: Workspace, host: str) -> None:
    sandbox = {"enabled": True, "failIfUnavailable": True, "filesystem": {"allowWrite": [str(project.state)]}}
    add_settings(project, ".claude/settings.json", {"sandbox": sandbox})
    project.state.mkdir(0o700)
    [shown] = converse(
        project, host, [Shell("opkit job start wait_long")], User(codex_sandbox="workspace-write")
    ).shown
    job = re.search(r"the job is lost when that ends.*opkit job wait (\w+)", shown)
    assert (
        job
        and "the sandbox that it was started in"
        in project.run("job", "wait", job[1], "--json").json["message"]
    )
