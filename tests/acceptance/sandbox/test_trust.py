"""Trust and approval: what needs them, how they are given, and what ends them."""

from __future__ import annotations

import json
import socket

import pytest

from harness import Workspace
from mcp_client import McpClient
from terminal import Terminal


def declare(ws: Workspace, keys: str = 'pass_env = ["CI"]', run: str = "true") -> None:
    ws.manifest(f'[op.job]\ndescription = "A job"\nrun = {json.dumps(run.split())}\n{keys}\n')


def outcome(ws: Workspace, *flags: str) -> str:
    return str(ws.run("run", "job", "--json", *flags).json["outcome"])


def trust(ws: Workspace) -> None:
    assert outcome(ws) == "denied"
    assert ws.run("trust", "--yes").code == 0


@pytest.mark.parametrize(
    ("keys", "ask"),
    [
        ("network = true", "reach any host"),
        ('network = ["127.0.0.1:1"]', "reach the host 127.0.0.1:1"),
        ("publish = [3000]", "offer its port 3000"),
        ('sockets = ["~/s"]', "connect to the socket ~/s"),
        ('secrets = ["KEY"]', "get the secret KEY"),
        ('pass_env = ["CI"]', "get your variable CI"),
        ('read = [".env"]', "read .env"),
        ('read = ["~/notes"]', "read ~/notes, outside"),
        ('effect = "write"\nwrite = ["~/notes"]', "change ~/notes, outside"),
        ('effect = "write"\nwrite = ["opkit.toml"]', "change opkit.toml"),
        ("sandbox = false", "run unconfined"),
    ],
)
def test_each_grant_is_denied_until_it_is_trusted(
    ws: Workspace, keys: str, ask: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    declare(ws, keys, "echo ran")
    ws.env["KEY"] = "a-long-value"
    ws.write(".env")
    ws.write(ws.home / "notes")
    monkeypatch.chdir(ws.home)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("s")
    refused = ws.run("run", "job")
    assert (refused.code, refused.stdout) == (6, "")
    assert ask in refused.stderr and "opkit trust" in refused.stderr
    assert ask in ws.run("trust", "--yes").stdout
    assert ws.run("run", "job").stdout == "ran\n"


def test_an_op_within_the_defaults_needs_none(ws: Workspace) -> None:
    declare(ws, 'effect = "write"\nwrite = ["build"]')
    assert outcome(ws) == "ok"
    assert ws.run("trust", "--json").json["outcome"] == "empty"
    assert "needs no trust" in ws.run("trust", "job").stdout
    assert "trust" not in ws.run("list").stdout


def test_without_a_terminal_it_shows_the_op_and_is_denied(ws: Workspace) -> None:
    ws.write("job.sh")
    declare(ws, 'pass_env = ["CI"]\nenv.MODE = "fast"', "sh job.sh")
    refused = ws.run("trust", stdin="y\n")
    assert (refused.code, refused.stdout) == (6, "")
    assert all(part in refused.stderr for part in ("sh job.sh", "variable CI", "bound to", "fast", "--yes"))
    assert ws.run("trust", "--json").json["data"]["ops"][0]["files"] == ["job.sh"]
    assert ws.run("trust", "--dry-run", "--yes").code == 0
    assert ws.run("trust", "job", "jbo", "--yes").code == 2
    assert outcome(ws) == "denied"


def test_a_terminal_is_asked_about_each_op(ws: Workspace) -> None:
    ops = (f'[op.{name}]\ndescription = "d"\nrun = ["true"]\npass_env = ["CI"]\n' for name in ("one", "two"))
    ws.manifest("".join(ops))
    with Terminal(ws, "trust") as terminal:
        terminal.answer("Trust one? [y/N]", "y\n")
        terminal.answer("Trust two? [y/N]", "n\n")
        assert terminal.finish() == 6
    assert [ws.run("run", name).code for name in ("one", "two")] == [0, 6]


def test_only_what_was_shown_is_accepted(ws: Workspace) -> None:
    ws.write("job.sh")
    declare(ws, run="sh job.sh")
    with Terminal(ws, "trust") as terminal:
        terminal.wait_for("[y/N]")
        ws.write("job.sh", "echo other")
        terminal.type("y\n")
        assert terminal.finish() == 0
    assert outcome(ws) == "denied"


def test_listings_follow_trust_and_an_edit_to_the_definition(ws: Workspace) -> None:
    def state() -> str:
        name = str(ws.run("list", "--json").json["data"]["ops"][0]["trust"])
        assert ws.run("describe", "job", "--json").json["data"]["trust"] == name
        for words in (["list"], ["describe", "job"]):
            assert ("not trusted" in ws.run(*words).stdout) == (name != "trusted")
        return name

    declare(ws)
    assert state() == "untrusted"
    trust(ws)
    assert ws.run("trust", "--json").json["data"]["ops"][0]["accepted"] is False
    declare(ws, '# A comment is no edit.\npass_env = ["CI"]')
    assert state() == "trusted"
    declare(ws, run="echo")
    assert (state(), outcome(ws)) == ("changed", "denied")
    assert '`run` was ["true"] and is now ["echo"]' in ws.run("trust", "--dry-run").stdout


@pytest.mark.parametrize(
    ("run", "file"),
    [
        ("sh job.sh", "job.sh"),
        ("./job.sh", "job.sh"),
        ("npm test", "package.json"),
        ("make", "Makefile"),
        ("make -C sub", "sub/Makefile"),
        ("python3 -m tools.job", "tools/job.py"),
    ],
)
def test_an_edit_to_a_bound_file_ends_trust(ws: Workspace, run: str, file: str) -> None:
    ws.write(file, "one")
    declare(ws, run=run)
    trust(ws)
    ws.write("unrelated.txt", "new")
    assert ws.run("trust").code == 0
    ws.write(file, "two")
    refused = ws.run("run", "job")
    assert refused.code == 6 and f"the file {file} was edited" in refused.stderr


def test_a_file_with_a_space_in_its_name_is_bound_too(ws: Workspace) -> None:
    run = json.dumps(["sh", "-c", "sh 'my task.sh'"])
    ws.manifest(f'[op.job]\ndescription = "A job"\nrun = {run}\npass_env = ["CI"]\n')
    ws.write("my task.sh", "true\n")
    trust(ws)
    assert outcome(ws) == "ok"
    ws.write("my task.sh", "echo changed\n")
    assert outcome(ws) == "denied"


def test_a_new_file_that_the_runner_prefers_ends_trust(ws: Workspace) -> None:
    ws.write("Makefile", "all:\n")
    declare(ws, run="make")
    trust(ws)
    ws.write("GNUmakefile", "all:\n")
    assert outcome(ws) == "denied"


def test_an_ops_own_output_does_not_end_its_trust(ws: Workspace) -> None:
    ws.write("job.sh", "echo one")
    ws.manifest(
        """
        [op.job]
        description = "Append to a log"
        run = ["sh", "-c", "echo start >> log;sh job.sh >>log 2>&1"]
        effect = "write"
        pass_env = ["CI"]
        """
    )
    trust(ws)
    assert [outcome(ws), outcome(ws)] == ["ok", "ok"]
    ws.write("job.sh", "echo two")
    assert outcome(ws) == "denied"


def test_a_retargeted_link_ends_trust_even_with_the_same_content(ws: Workspace) -> None:
    link = ws.path / "job.sh"
    link.symlink_to(ws.write("a/job.sh", "true"))
    declare(ws, run="sh job.sh")
    trust(ws)
    assert outcome(ws) == "ok"
    link.unlink()
    link.symlink_to(ws.write("b/job.sh", "true"))
    assert outcome(ws) == "denied"


def test_a_running_server_follows_trust_edits_and_revocation(ws: Workspace) -> None:
    ws.write("job.sh", "echo one")
    declare(ws, run="sh job.sh")
    with McpClient(ws) as client:
        assert client.call("job")["outcome"] == "denied"
        trust(ws)
        assert client.call("job")["stdout"] == "one\n"
        ws.write("job.sh", "echo two")
        assert client.call("job")["outcome"] == "denied"
        trust(ws)
        declare(ws, run="sh -e job.sh")
        assert client.call("job")["outcome"] == "denied"
        trust(ws)
        assert client.call("job")["stdout"] == "two\n"
        ws.run("trust", "--revoke")
        assert client.call("job")["outcome"] == "denied"


def test_revoking_is_idempotent_and_needs_no_sound_manifest(ws: Workspace) -> None:
    declare(ws)
    trust(ws)
    assert ws.run("trust", "--revoke", "--dry-run").stdout == "would revoke job\n"
    assert ws.run("trust", "--revoke", "jbo").code == 2
    assert outcome(ws) == "ok"
    ws.manifest("[broken")
    assert ws.run("trust", "--revoke", "job").stdout == "revoked job\n"
    declare(ws)
    assert ws.run("trust", "--revoke", "job", "--json").json["outcome"] == "empty"
    assert outcome(ws) == "denied"


def test_trust_stays_in_its_workspace(ws: Workspace) -> None:
    declare(ws)
    trust(ws)
    other = ws.write(ws.root / "other/opkit.toml", (ws.path / "opkit.toml").read_text()).parent
    assert [ws.run("-C", folder, "run", "job").code for folder in (ws.path, other)] == [0, 6]


def test_approval_is_for_one_call_and_never_comes_from_mcp(ws: Workspace) -> None:
    notes = ws.write("notes")
    declare(ws, 'effect = "destructive"', "rm notes")
    assert [outcome(ws, *flag.split()) for flag in ("", "--dry-run", "--preview")] == ["denied", "ok", "ok"]
    with McpClient(ws) as client:
        assert client.call("job")["outcome"] == "denied"
        assert client.call("job", {"yes": True})["outcome"] == "invalid"
    assert notes.exists()
    assert outcome(ws, "--yes") == "ok" and not notes.exists()
    ws.write("notes")
    assert outcome(ws) == "denied" and notes.exists()


def test_approval_does_not_give_trust(ws: Workspace) -> None:
    declare(ws, 'effect = "destructive"\npass_env = ["CI"]')
    assert [outcome(ws, flag) for flag in ("--yes", "--preview")] == ["denied", "denied"]


@pytest.mark.parametrize(("answer", "code"), [("y\n", 0), ("n\n", 6)])
def test_an_answer_is_about_the_plan_that_was_shown(ws: Workspace, answer: str, code: int) -> None:
    shown, other = ws.write("shown"), ws.write("other")
    declare(ws, 'effect = "destructive"', "rm shown")
    with Terminal(ws, "run", "job") as terminal:
        terminal.wait_for("[y/N]")
        declare(ws, 'effect = "destructive"', "rm other")
        terminal.type(answer)
        assert terminal.finish() == code
    assert (shown.exists(), other.exists()) == (code != 0, True)
