"""`opkit trace` on what real hosts save of a session and of its fork. See scripts/test-hosts."""

from __future__ import annotations

from pathlib import Path

import pytest

from real_hosts import HOSTS, PATIENCE, Shell, User, host_workspace
from scripted_model import ScriptedModel

# Where a host saves its sessions, and the words that fork one, by its id.
SESSIONS = {"claude": (".claude/projects", "--fork-session --resume"), "codex": (".codex/sessions", "fork")}


@pytest.mark.parametrize("host", SESSIONS)
def test_a_fork_adds_only_its_own_calls(tmp_path: Path, host: str) -> None:
    ws = host_workspace(tmp_path)
    ws.write("Makefile", "test:\n\tfalse\n")
    ws.git_init()
    launch, shell_call = HOSTS[host]
    folder, fork = SESSIONS[host]
    steps = [shell_call(Shell(line)) for line in ("make test 2>&1 | tail -3", "git log | head")]
    with ScriptedModel(lambda shown: steps[len(shown)] if len(shown) < len(steps) else None) as model:
        argv, env = launch(ws, model.url, User())
        assert ws.command(*argv, env=env, timeout=PATIENCE).code == 0
        [session] = (ws.home / folder).rglob("*.jsonl")
        steps.append(shell_call(Shell("ls")))
        model.calls.pop()
        run = ws.command(*argv[:-1], *fork.split(), session.stem[-36:], "More", env=env, timeout=PATIENCE)
        model.shutdown()
    assert run.code == 0, run
    data = ws.run("trace", ws.home / folder, "--json").json["data"]
    print(data)
    assert (data["files"], data["calls"], data["errors"]) == (2, 3, 0)
    assert [(found["kind"], found["command"]) for found in data["findings"]] == [("hidden_exit", "make test")]
