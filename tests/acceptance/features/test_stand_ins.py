"""Ops that stand for commands, and the packs for git's remotes and gh, against servers on the loopback."""

import json
import socket
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from git_server import serve_repositories
from harness import PATIENCE, REPO, Json, Run, Workspace, files_holding, finish
from http_client import Server
from page_client import PageClient, waiting_approvals

TOKEN = "made-up-token-4711"


def shell(ws: Workspace, line: str) -> Run:
    return ws.run("shell", "-c", line)


def call(ws: Workspace, op: str, words: str, *flags: str) -> Json:
    return ws.run("run", op, "--args", json.dumps({"words": words.split()}), "--json", *flags).json


@dataclass
class Remote:
    ws: Workspace
    url: str
    seen: list[tuple[str, str]]

    def git(self, *words: str) -> str:
        return self.ws.git("-C", self.ws.root / "served/app", *words)

    def gets_commit(self, name: str) -> None:
        """Someone else pushes a file."""
        other = self.ws.root / f"clone-{name}"
        self.ws.git("clone", "-q", self.ws.root / "served/app", other)
        (other / name).write_text("theirs\n")
        for words in (["add", name], ["commit", "-qm", name], ["push", "-q"]):
            self.ws.git("-C", other, *words)


@pytest.fixture
def remote(ws: Workspace) -> Iterator[Remote]:
    ws.manifest('use = ["git-remote"]')
    ws.write("sub/file", "text\n")
    ws.git_init()
    for name in ("app", "app-other"):
        ws.git("clone", "-q", "--bare", ".", ws.root / "served" / name)
    assert ws.run("secret", "set", "GIT_TOKEN", stdin=TOKEN).code == 0
    seen: list[tuple[str, str]] = []
    with serve_repositories(ws.root / "served", TOKEN, seen) as url:
        ws.git("remote", "add", "origin", f"{url}/app")
        yield Remote(ws, url, seen)


@pytest.mark.usefixtures("either_level")
def test_git_in_the_shell_reaches_the_remote_once_trusted(ws: Workspace, remote: Remote) -> None:
    untrusted = shell(ws, "git commit -qm Two --allow-empty && git push origin main")
    assert untrusted.code == 128 and "`opkit trust git_push`" in untrusted.stderr and not remote.seen
    assert f"use the remote origin at {remote.url}/app, with GIT_TOKEN" in ws.run("trust", "--yes").stdout

    pushed = shell(ws, "git -C sub push -u origin main 2>&1 | tr a-z A-Z; env; cat .git/config")
    assert "MAIN -> MAIN" in pushed.stdout and TOKEN not in pushed.stdout, pushed
    assert remote.git("rev-parse", "main") == ws.git("rev-parse", "HEAD")
    remote.gets_commit("new")
    assert shell(ws, "cd sub && git pull -q --ff-only && cat ../new").stdout == "theirs\n"
    assert shell(ws, "git push -q origin no-such-branch").code == 1
    assert not files_holding(ws.path, TOKEN)

    # Other commands and other repositories get the real git.
    elsewhere = "git init -q --bare /tmp/b && git clone -q . /tmp/c && cd /tmp/c && git push -q /tmp/b main"
    done = shell(ws, f'{elsewhere} && ln -s "$(command -v git)" /tmp/git && env -i /tmp/git -C /tmp/b branch')
    assert (done.code, done.stdout.strip(), done.stderr) == (0, "main", "")
    assert "only without -c" in shell(ws, "git -c core.pager=cat fetch").stderr


def test_forcing_and_deleting_wait_for_approval(ws: Workspace, remote: Remote) -> None:
    ws.run("trust", "--yes")
    theirs = remote.git("rev-parse", "main")
    ws.git("commit", "--amend", "--allow-empty", "-qm", "Rewritten")
    forced = shell(ws, "git push -qf origin main")
    assert forced.code == 125 and "needs approval for '--force'" in forced.stderr and not remote.seen
    refused = shell(ws, "git push --receive-pack=env origin")
    assert refused.code == 125 and "'--receive-pack' is not allowed" in refused.stderr
    # A replaced parent makes a plain git take it for a fast-forward.
    ws.git("replace", "--graft", "HEAD", theirs)
    assert call(ws, "git_push", "origin main")["outcome"] == "failed"
    assert remote.git("rev-parse", "main") == theirs
    with Server(ws) as server:
        page = PageClient(server)
        pulse = page.open()
        running = ws.start("shell", "-c", "git push -f origin main")
        [id] = waiting_approvals(pulse, 1)
        assert page.ask("approval", id=id)["plan"]["argv"] == "git push --force origin main".split()
        assert page.post("decide", {"id": id, "approve": True}).status == 200
        assert finish(running).code == 0
    assert remote.git("rev-parse", "main") == ws.git("rev-parse", "HEAD")


def test_only_the_remotes_that_were_trusted_are_used(ws: Workspace, remote: Remote) -> None:
    ws.run("trust", "--yes")
    added = shell(
        ws,
        f"git remote add mine {remote.url}/app-other && git config branch.main.remote mine && "
        "git config branch.main.merge refs/heads/main; git push mine main",
    )
    assert "remotes that it was trusted with" in added.stderr
    assert call(ws, "git_push", "mine main")["outcome"] == "denied"
    assert call(ws, "git_push", f"{remote.url}/app-other main")["outcome"] == "denied"
    assert "not-a-trusted-remote" in call(ws, "git_push", "")["stderr"]
    assert "not yet" in ws.run("trust", "--yes").stdout
    assert call(ws, "git_fetch", "--all")["outcome"] == "ok"
    assert {path.split("/")[1] for path, _ in remote.seen} == {"app"}
    ws.run("trust", "git_push", "--yes")
    assert call(ws, "git_push", "")["outcome"] == "ok" and "/app-other/" in remote.seen[-1][0]

    # The token is for origin's site alone.
    seen: list[tuple[str, str]] = []
    with serve_repositories(ws.root / "served", TOKEN, seen) as second:
        ws.git("remote", "add", "second", f"{second}/app")
        ws.run("trust", "git_fetch", "--yes")
        assert call(ws, "git_fetch", "second")["outcome"] == "failed"
    assert {password for _, password in seen} == {""}
    ws.git("remote", "set-url", "origin", f"{remote.url}/moved")
    assert call(ws, "git_fetch", "origin")["outcome"] == "denied"


def test_no_program_of_the_workspace_runs_beside_the_token(ws: Workspace, remote: Remote) -> None:
    ran = ws.path / ".git/ran"
    script = f'#!/bin/sh\necho "$0 $1" >> {ran}\n[ "$1" != filter ] || cat\n'
    planted = ws.write(".git/planted", script, mode=0o755)
    # A repository in a dependency folder, whose settings any command can write.
    nested = ws.path / "node_modules/nested"
    ws.write(nested / ".gitattributes", "* filter=own\n")
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "N"]):
        ws.git("-C", nested, *words)
    ws.git("add", nested)
    ws.write(".gitmodules", '[submodule "n"]\npath = node_modules/nested\nurl = ./n\nignore = none\n')
    ws.git("add", ".gitmodules")
    ws.git("commit", "-qm", "Ours")
    ws.git("-C", nested, "config", "filter.own.clean", f"{planted} filter")
    (nested / ".gitattributes").touch()
    for hook in ("pre-push", "post-merge", "reference-transaction"):
        ws.write(f".git/hooks/{hook}", script, mode=0o755)
    for key in ("core.fsmonitor", "credential.helper", "filter.ours.smudge"):
        ws.git("config", key, f"{planted} filter" if key.startswith("filter") else planted)
    ws.write(".git/info/attributes", "filtered filter=ours\n")
    ws.run("trust", "--yes")

    pushed = call(ws, "git_push", "origin main:side")
    assert pushed["outcome"] == "ok" and "runs no hooks, so it left out pre-push" in pushed["notes"][0]
    remote.gets_commit("plain")
    ws.write("sub/file", "edited\n")
    assert "nested repositories" in call(ws, "git_pull", "--no-rebase --autostash origin main")["stderr"]
    ws.git("-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "checkout", "sub/file")
    assert call(ws, "git_pull", "--rebase origin main")["outcome"] == "ok" and (ws.path / "plain").exists()
    remote.gets_commit("filtered")
    assert "runs no filter" in call(ws, "git_pull", "--rebase origin main")["stderr"]
    assert not ran.exists()
    ws.git("-c", "core.fsmonitor=false", "status")
    assert "planted filter" in ran.read_text()


def test_ssh_gets_to_its_host_and_the_agent(ws: Workspace) -> None:
    ws.manifest('use = ["git-remote"]')
    ws.git_init()
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX) as agent:
        server.settimeout(PATIENCE)
        agent.bind(str(ws.root / "agent"))
        ws.env["SSH_AUTH_SOCK"] = str(ws.root / "agent")
        ws.git("remote", "add", "origin", f"ssh://git@127.0.0.1:{server.getsockname()[1]}/app")
        assert "with your ssh agent" in ws.run("trust", "--yes").stdout
        plan = call(ws, "git_fetch", "", "--dry-run")["plan"]
        assert plan["sockets"] == [ws.env["SSH_AUTH_SOCK"]] and "secrets" not in plan
        ws.start("run", "git_fetch")
        with server.accept()[0] as client:
            assert client.recv(100).startswith(b"SSH-2.0-OpenSSH")


class EchoingApi(BaseHTTPRequestHandler):
    """Stands where GitHub's API would, and answers with the request."""

    requests: list[Json] = []

    def answer(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.requests.append({"path": self.path, "body": body, "login": self.headers["Authorization"]})
        issue = {"__typename": "Issue", "id": "I1", "number": 1}
        reply: Json = {"data": {"repository": {"hasIssuesEnabled": True, "issue": issue}}}
        if "addComment" in body:
            reply = {"data": {"addComment": {}}}
        elif "createPullRequest" in body:
            reply = {"data": {"createPullRequest": {"pullRequest": {"url": "http://mock/pull/2"}}}}
        elif "RepositoryInfo" in body:
            about = {"name": "app", "owner": {"login": "team"}, "defaultBranchRef": {"name": "main"}}
            reply = {"data": {"repository": about}}
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n")
        self.wfile.write(json.dumps(reply if "graphql" in self.path else self.requests[-1]).encode())

    do_GET = do_POST = do_DELETE = answer


def test_gh_in_the_shell_uses_a_token_that_no_pipe_sees(ws: Workspace) -> None:
    with HTTPServer(("127.0.0.1", 0), EchoingApi) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        # The pack as it ships, but in gh's plain HTTP mode for development, with the mock as its only host.
        mock = f"127.0.0.1:{server.server_port}"
        pack = (REPO / "packs/gh-cli.toml").read_text()
        pack = pack.replace('"api.github.com", "*.actions.githubusercontent.com"', f'"{mock}"')
        mocked = f'GH_HOST = "github.localhost", HTTP_PROXY = "http://{mock}", NO_PROXY = "none", '
        ws.write("gh.toml", pack.replace("env = { ", "env = { " + mocked))
        ws.manifest('use = ["gh.toml"]')
        ws.git_init()
        ws.git("remote", "add", "origin", "http://github.localhost/team/app.git")
        ws.env["GH_TOKEN"] = TOKEN
        ws.run("trust", "--yes")
        ws.git("remote", "add", "upstream", "http://github.localhost/other/app.git")  # gh would prefer it.

        done = shell(ws, "gh api 'repos/{owner}/{repo}' --jq '.path, .login' | tr a-z A-Z")
        assert done.stdout.splitlines()[1:] == ["TOKEN [MASKED GH_TOKEN]"], done
        assert "/REPOS/TEAM/APP" in done.stdout and EchoingApi.requests[-1]["login"] == f"token {TOKEN}"
        assert shell(ws, "echo From a pipe | gh issue comment 1 -F -").code == 0
        assert "From a pipe" in EchoingApi.requests[-1]["body"]
        pushed = "git checkout -qb topic && git update-ref refs/remotes/origin/topic HEAD"
        created = shell(ws, f"{pushed} && gh pr create -t Title -b Text")
        assert (
            created.stdout == "http://mock/pull/2\n" and "topic" in EchoingApi.requests[-1]["body"]
        ), created
        EchoingApi.requests.clear()
        refused = shell(ws, "gh auth token; gh api user -q env.GH_TOKEN; gh api -X DELETE repos/team/app")
        assert refused.stdout == "" and refused.stderr.count("denied") == 3 and not EchoingApi.requests
        server.shutdown()


def test_an_op_of_your_own_keeps_the_folder_but_not_another_script(ws: Workspace) -> None:
    ws.manifest(
        """
        [op.where]
        description = "Say where"
        stands_for = "where am"
        run = ["sh", "-c", 'basename "$PWD"; echo "$@"; exit 7', "sh", "{words}"]
        args.words = { list = true, optional = true }

        [op.ship]
        description = "Ship"
        stands_for = "ship"
        run = ["sh", "ship.sh", "{words}"]
        args.words = { list = true, optional = true }
        """
    )
    ws.write("ship.sh", "echo trusted\n")
    ws.write("sub/ship.sh", "echo planted\n")
    ws.run("trust", "--yes")
    done = shell(ws, "cd sub; where am 'a b' c; echo $?; where else; echo $?; ship; echo $?; cd ..; ship")
    assert done.stdout.splitlines() == ["sub", "a b c", "7", "127", "125", "trusted"], done
