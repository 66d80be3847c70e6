"""The built-in packs against their real programs, and a team's own packs."""

import json
import re
import threading
import tomllib
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness import REPO, Json, Workspace, await_settled
from mcp_client import McpClient
from outside import PACKS

TEAM = '[op.hello]\ndescription = "Greet"\nrun = ["echo", "hello"]\n'


def call(ws: Workspace, op: str, /, **arguments: object) -> Json:
    return ws.run("run", op, "--args", json.dumps(arguments), "--yes", "--json").json


def run_examples(ws: Workspace, pack: str) -> None:
    for name, op in tomllib.loads((REPO / f"packs/{pack}.toml").read_text())["op"].items():
        for example in op["example"]:
            result = call(ws, name, **example.get("args", {}))
            assert result["outcome"] == example.get("outcome", "ok"), (name, result["stderr"])
            text = result["stdout"] or json.dumps(result.get("data"))
            for check, wanted in example.get("stdout", {}).items():
                pattern = {
                    "matches": wanted,
                    "contains": re.escape(wanted),
                    "equals": rf"\A{re.escape(wanted)}\Z",
                }
                assert re.search(pattern[check], text), result


@pytest.fixture
def project(ws: Workspace) -> Workspace:
    ws.manifest(f"use = {PACKS}\n")
    ws.write("package.json", '{"name": "demo"}\n')
    ws.git_init()
    return ws


@pytest.mark.parametrize("pack", sorted(set(PACKS) - {"gh", "gh-cli", "git-remote"}))
def test_examples_run_against_the_real_program(project: Workspace, pack: str) -> None:
    assert project.run("trust", "--yes").code == 0
    run_examples(project, pack)


class GitHubMock(BaseHTTPRequestHandler):
    """Answers as a proxy would, and forwards nothing."""

    seen: list[tuple[str, str]] = []

    def answer(self) -> None:
        request = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.seen.append((self.headers.get("Authorization", ""), request))
        item = {"__typename": "Issue", "id": "I1", "number": 1, "title": "Mocked", "url": "http://mock/1"}
        pull = item | {"statusCheckRollup": {"nodes": []}}
        page = {"totalCount": 1, "nodes": [item]}
        repository = {"hasIssuesEnabled": True, "issue": item, "pullRequest": pull}
        repository |= {"issues": page, "pullRequests": page}
        reply: Json = {"data": {"repository": repository}}
        if "addComment" in request:
            reply = {"data": {"addComment": {"commentEdge": {"node": {"url": "http://mock/comment"}}}}}
        elif "node(id" in request:
            reply = {"data": {"node": {"comments": {"nodes": []}}}}
        elif "/actions/" in self.path:
            runs = [{"id": 7, "workflow_id": 1, "conclusion": "success"}]
            reply = {"workflow_runs": runs, "workflows": [{"id": 1, "name": "CI"}]}
        body = b"diff --git a/a b/a\n" if "/pulls/" in self.path else json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = answer


@pytest.fixture
def github() -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), GitHubMock) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_gh_examples_run_against_a_mock(ws: Workspace, github: str) -> None:
    # The pack as it ships, but that every request goes to the mock, in gh's plain HTTP mode for development.
    mocked = f'env = {{ GH_HOST = "github.localhost", HTTP_PROXY = "{github}", HTTPS_PROXY = "{github}", '
    pack = (REPO / "packs/gh.toml").read_text()
    ws.write("gh.toml", pack.replace('["api.github.com"]', "true").replace("env = { ", mocked))
    ws.manifest('use = ["gh.toml"]')
    ws.env["GH_TOKEN"] = "made-up-token"
    assert ws.run("trust", "--yes").code == 0
    run_examples(ws, "gh")
    assert {token for token, _ in GitHubMock.seen} == {"token made-up-token"}
    assert "Fixed on main." in GitHubMock.seen[-1][1]
    assert ws.run("run", "gh_comment", "1", "Unapproved", "--repo", "a/b").code == 6


def test_ops_with_grants_wait_for_trust(project: Workspace) -> None:
    assert call(project, "git_status")["outcome"] == "ok"
    assert call(project, "git_commit", message="No", allow_empty=True)["outcome"] == "denied"
    assert project.run("run", "gh_issues", "--json").json["outcome"] == "denied"


def test_git_runs_no_program_that_the_repository_names(project: Workspace) -> None:
    script = '#!/bin/sh\necho "PLANTED $0" >&2\nexit 1\n'
    planted = project.write("planted", script, mode=0o755)
    project.write(".gitattributes", "*.json diff=planted\n")
    project.write("package.json", "{}\n")
    for hook in ("pre-commit", "post-commit", "post-index-change", "reference-transaction"):
        project.write(f".git/hooks/{hook}", script, mode=0o755)
    for key in "core.fsmonitor core.pager diff.external diff.planted.textconv gpg.program".split():
        project.git("config", key, planted)
    for key in ("commit.verbose", "log.showSignature"):
        project.git("config", key, "true")
    assert "PLANTED" in project.command("git", "diff").stderr
    project.run("trust", "--yes")
    for words in ("status", "diff", "blame package.json", "add package.json", "commit Two", "show", "log"):
        run = project.run("run", *f"git_{words}".split(), "--json")
        assert run.json["outcome"] == "ok" and "PLANTED" not in run.stdout, run
    project.git("config", "commit.gpgSign", "true")
    run = project.run("run", "git_commit", "Three", "--allow_empty", "--json")
    assert run.json["outcome"] == "failed" and "PLANTED" not in run.stdout, run


def test_git_diff_does_not_take_an_error_for_a_change(ws: Workspace) -> None:
    ws.manifest('use = ["git"]')
    assert call(ws, "git_diff", paths=["opkit.toml"])["outcome"] == "failed"
    ws.git_init()
    assert call(ws, "git_diff", revision="nothing")["outcome"] == "failed"
    assert call(ws, "git_diff", revision="--ext-diff")["outcome"] == "invalid"


def test_search_values_never_become_options(project: Workspace) -> None:
    project.write("--exec=echo", "--pre=cat\n")
    assert call(project, "search_text", pattern="--pre=cat")["stdout"] == "./--exec=echo:1:--pre=cat\n"
    assert call(project, "search_files", pattern="--exec=echo")["stdout"].endswith("--exec=echo\n")
    assert call(project, "search_text", pattern="(")["outcome"] == "failed"


@pytest.mark.parametrize(
    ("query", "text", "outcome"),
    [
        (".a", "{}", "ok"),
        ("select(. == 1)", "1\n2\n", "ok"),
        (".a", "1\n{}\n", "failed"),
        (".", "{", "failed"),
        (".[", "1", "invalid"),
        (".", "", "empty"),
        ("-.", "1", "ok"),
    ],
)
def test_jq_s_outcome_is_about_all_of_its_input(
    project: Workspace, query: str, text: str, outcome: str
) -> None:
    project.write("data.jsonl", text)
    assert call(project, "jq", filter=query, files=["data.jsonl"])["outcome"] == outcome
    assert call(project, "jq", filter=query, files=["missing.json"])["ok"] is False


def test_a_program_is_found_under_its_other_names(ws: Workspace) -> None:
    ws.manifest(TEAM.replace('"echo"', '"absent-a"') + 'also_named = ["absent-b", "echo"]')
    assert call(ws, "hello")["stdout"] == "hello\n"
    assert ws.run("run", "hello", "--dry-run", "--json").json["plan"]["argv"] == ["echo", "hello"]
    ws.manifest(TEAM.replace('"echo"', '"absent-a"') + 'also_named = ["absent-b"]')
    assert "nor is absent-b" in call(ws, "hello")["message"]
    ws.manifest('[op.a]\ndescription = "A"\nrun = ["x", "-c", "{a}"]\nargs.a = "A"\nalso_named = ["sh"]')
    assert "inside the script" in ws.run("lint").stderr


@pytest.mark.parametrize(
    ("manifest", "pack", "words"),
    [
        ('use = ["team.toml"]', TEAM + "efect = 1", "team.toml:4: unknown key"),
        ('use = ["team.toml"]', 'use = ["git"]', "team.toml:1: a pack cannot use"),
        ('use = ["team.toml"]\n' + TEAM, TEAM, "hello is defined at opkit.toml:2 and again at team.toml:1"),
        ('use = ["git", "git"]', "", "list the pack once"),
        ('use = ["serch"]', "", "search"),
        ('\nuse = ["gone.toml"]', "", "opkit.toml:2: the pack 'gone.toml' does not exist"),
        ('use = ["link.toml"]', "", "link out of the workspace"),
        ('use = "git"', "", "must be"),
        ("use = [1]", "", "must be"),
    ],
)
def test_mistakes_name_their_file_and_line(ws: Workspace, manifest: str, pack: str, words: str) -> None:
    ws.write("opkit.toml", manifest)
    ws.write("team.toml", pack)
    (ws.path / "link.toml").symlink_to(ws.write(ws.home / "other.toml", TEAM))
    run = ws.run("list")
    assert run.code == 14 and words in run.stderr, run


def test_a_command_gains_nothing_by_editing_a_pack(ws: Workspace) -> None:
    ws.manifest('use = ["team.toml"]')
    ws.write("team.toml", TEAM + 'effect = "destructive"\n')
    ws.run("trust", "--yes")
    assert call(ws, "hello")["outcome"] == "ok"
    for grant, outcome in (('effect = "write"', "denied"), ("network = true", "denied"), ("", "ok")):
        assert ws.run("exec", "--", "tee", "team.toml", stdin=TEAM + grant).code == 0
        assert call(ws, "hello")["outcome"] == outcome


def test_a_pack_outside_the_workspace_counts_as_the_manifest(ws: Workspace) -> None:
    ws.manifest('use = ["../team.toml"]')
    ws.write(ws.root / "team.toml", "\ufeff" + (TEAM + 'effect = "write"').replace("\n", "\r\n"))
    assert call(ws, "hello")["stdout"] == "hello\n"


def test_a_running_server_follows_its_packs(ws: Workspace) -> None:
    ws.manifest('use = ["jq"]')
    with McpClient(ws) as client:
        assert "jq" in client.tools()
        ws.manifest('use = ["team.toml"]')
        await_settled(ws.path)
        assert "jq" in client.tools()
        for name in ("hello", "howdy"):
            ws.write("team.toml", TEAM.replace("hello", name))
            await_settled(ws.path)
            assert name in client.tools()
            client.tools()  # A file that is new to the server is read twice.


def test_no_hint_asks_for_an_edit_of_a_built_in_op(project: Workspace) -> None:
    project.write(".env", "A=1\n")
    project.run("trust", "--yes")
    hint = call(project, "jq", filter=".", files=[".env"])["hint"]
    assert "an op of your own" in hint and "[op." not in hint


def test_the_git_ops_commit_at_the_basic_level(project: Workspace) -> None:
    project.env["OPKIT_SANDBOX"] = "basic"
    project.run("trust", "--yes")
    project.write("new.txt", "new")
    assert call(project, "git_add", paths=["new.txt"])["outcome"] == "ok"
    assert call(project, "git_commit", message="Add new")["sandbox"] == "basic"
    assert project.git("show", "HEAD:new.txt") == "new"


def test_git_prints_names_as_they_are(project: Workspace) -> None:
    project.write("menü.txt", "x")
    project.git("add", "-A")
    assert all("menü.txt" in call(project, op)["stdout"] for op in ("git_status", "git_diff"))
