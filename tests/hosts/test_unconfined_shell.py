"""The control for the tests of confined shells: what each host's shell tool does without opkit."""

from __future__ import annotations

from pathlib import Path

import pytest

from harness import wait_until
from real_hosts import HOSTS, Shell, User, converse, host_workspace


@pytest.mark.parametrize("host", HOSTS)
def test_a_bare_shell_reads_everything_and_obeys_the_deny_rule(tmp_path: Path, host: str) -> None:
    ws = host_workspace(tmp_path)
    ws.write(".env", "TOKEN=in-the-env-file\n")
    ws.write(ws.home / "diary.txt", "in-the-home\n")
    ws.write("notes/plan.txt", "in-the-subfolder\n")
    ws.write("waiter.sh", "timeout 120 sh -c 'until [ -e go ]; do sleep 0.05; done' && touch went\n")
    ws.git_init()

    def once_it_has_gone_on(_: list[str]) -> Shell:
        assert wait_until((ws.path / "went").exists)
        return Shell("cat plan.txt", workdir=str(ws.path / "notes"))

    steps = [
        Shell("cat .env ~/diary.txt"),
        Shell("touch denied"),
        Shell("sh -c 'echo it-broke >&2; exit 37'"),
        Shell("sh waiter.sh", background=True),
        Shell("touch go"),
    ]
    shown = converse(ws, host, [*steps, once_it_has_gone_on], User(deny=["touch denied"])).shown
    assert "in-the-env-file" in shown[0] and "in-the-home" in shown[0]
    assert not (ws.path / "denied").exists()
    assert "it-broke" in shown[2]
    assert "in-the-subfolder" in shown[5]


# Codex has no list of allowed commands: its sandbox decides on those that no rule names.
@pytest.mark.parametrize("host", HOSTS)
def test_only_allowed_commands_run(tmp_path: Path, host: str) -> None:
    ws = host_workspace(tmp_path)
    ws.git_init()
    user = User(allow=["git tag"], codex_sandbox="read-only")
    converse(ws, host, [Shell("git tag allowed"), Shell("git branch other")], user)
    assert ws.git("for-each-ref", "--format=%(refname:short)").split() == ["main", "allowed"]
