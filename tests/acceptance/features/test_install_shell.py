"""`opkit install HOST --shell`: the files, and each route's command started as its host starts it."""

from __future__ import annotations

import json
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

from harness import OPKIT, Json, Run, Word, Workspace

FILES = {
    "claude": ".claude/settings.local.json",
    "codex": ".codex/config.toml",
    "gemini": ".gemini/.env",
    "opencode": ".opencode/opencode.json",
}
USERS_OWN = {
    "claude": '\ufeff{\r\n  // mine\r\n  "permissions": {"deny": ["Bash(curl:*)"]}\r\n}\r\n',
    "codex": "allow_login_shell = true  # mine\n\n[features]\napps = false\n",
    "gemini": '# mine\nNOTE="two\nBASH_ENV=lines"',
    "opencode": '{"agent": {"build": {"permission": {"edit": "deny"}}}}',
}
SECRET = "file-secret-4711"


@pytest.fixture
def repo(ws: Workspace) -> Workspace:
    ws.write(".gitignore", "/.env\n")
    ws.write(".env", f"KEY={SECRET}\n")
    ws.write("src/a.txt", "a\n")
    ws.git_init()
    return ws


def install(ws: Workspace, host: str, *flags: str) -> Json:
    done = ws.run("install", host, "--shell", "--json", *flags)
    assert done.code == 0, done
    data: Json = done.json["data"]
    return data


def claude_prefix(ws: Workspace) -> str:
    return str(json.loads((ws.path / FILES["claude"]).read_text())["env"]["CLAUDE_CODE_SHELL_PREFIX"])


def send(ws: Workspace, host: str, command: str, cwd: Word = ".", shell: str = "bash") -> Run:
    """With the wrapping and the variables that the real host was seen to use."""
    text = (ws.path / FILES[host]).read_text()
    for report in ("claude-1a2b-cwd", "bgpids.tmp"):
        (ws.root / report).unlink(missing_ok=True)
    if host == "claude":
        snapshot = ws.home / ".claude/shell-snapshots/snapshot-bash-1.sh"
        ws.write(snapshot, "greet() { echo from-snapshot; }\nexport PATH=/usr/bin:/bin\n")
        script = f"source {snapshot} 2>/dev/null || true && eval {shlex.quote(command + ' ')} < /dev/null"
        return ws.command(claude_prefix(ws), f"{script} && pwd -P >| {ws.root}/claude-1a2b-cwd", cwd=cwd)
    if host == "opencode":
        return ws.command(json.loads(text)["shell"], "-c", command, cwd=cwd)
    if host == "codex":
        env = tomllib.loads(text)["shell_environment_policy"]["set"]
        return ws.command(shell, "-c", command, env=env, cwd=cwd)
    script = f"shopt -u promptvars; _bgpids_file={ws.root}/bgpids.tmp\n(\n"
    script += f"  trap 'jobs -p > \"$_bgpids_file\"' EXIT\n{command}\n)\n__code=$?\nexit $__code"
    env = {"BASH_ENV": text.split("'")[1], "GEMINI_CLI_IN_SHELL": "1"}
    return ws.command("bash", "-c", script, env=env, cwd=cwd)


@pytest.mark.parametrize("host", FILES)
def test_commands_arrive_in_the_pinned_workspace_or_do_not_run(repo: Workspace, host: str) -> None:
    install(repo, host)
    assert repo.git("status", "--porcelain") == ""
    repo.write("src/opkit.toml", "")
    repo.git("init", "-q", "src")
    assert SECRET in repo.command("cat", "../.env", cwd="src").stdout
    command = "cat ../.env; bash -c 'echo nested >../made'; exit 3"
    done = send(repo, host, command, cwd="src")
    assert done.code == 3 and SECRET not in done.stdout
    assert (repo.path / "made").read_text() == "nested\n"

    outside = send(repo, host, "echo ran >ran", cwd=repo.home)
    assert "lies outside the workspace" in outside.stderr and not (repo.home / "ran").exists()
    denied, failed = repo.records()
    assert denied["outcome"] == "denied" and failed["argv"][2].strip() == command

    # Each start-up file in turn: cut short, empty, and gone.
    for file in repo.state.glob("workspaces/*/routes/*/[os]*"):
        whole = file.read_bytes()
        for content in (whole[: len(whole) // 2], b"#!/bin/sh\n"):
            file.write_bytes(content)
            send(repo, host, "echo ran >ran")
        file.unlink()
        if host in ("codex", "gemini"):
            assert send(repo, host, "echo ran >ran").code != 0
        assert install(repo, host)["changed"] and file.read_bytes() == whole
    assert not (repo.path / "ran").exists()


def test_the_files_of_the_hosts_scripts_work(repo: Workspace) -> None:
    install(repo, "claude")
    folder = repo.root / "claude-1a2b-cwd"
    done = send(repo, "claude", "exec 3>three 4>four; cd src; greet; opkit --version")
    assert done.stdout.startswith("from-snapshot\nopkit ") and folder.read_text() == f"{repo.path}/src\n"
    assert send(repo, "claude", "cd src; false").code == 1 and not folder.exists()
    send(repo, "claude", "true", cwd=repo.home)
    assert folder.read_text() == f"{repo.path}\n"

    install(repo, "gemini")
    done = send(repo, "gemini", "sleep 1 & echo $!")
    assert (repo.root / "bgpids.tmp").read_text() == done.stdout != ""

    install(repo, "codex")
    done = send(repo, "codex", "echo $ZSH_NAME $ZDOTDIR; cat .env", shell="zsh")
    assert done.stdout.startswith("zsh\n") and SECRET not in done.stdout
    if Path("/bin/sh").resolve().name == "dash":
        assert "only in bash or zsh" in send(repo, "codex", "cat .env", shell="sh").stderr


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_codex_runs_nothing_once_the_state_folder_is_gone(repo: Workspace, shell: str) -> None:
    install(repo, "codex")
    shutil.rmtree(repo.state)
    assert send(repo, "codex", "echo ran >ran", shell=shell).code != 0 and not (repo.path / "ran").exists()
    install(repo, "codex")
    assert send(repo, "codex", "echo ${ZDOTDIR-unset}", shell=shell).stdout == "unset\n"
    assert repo.run("uninstall", "codex", "--shell").code == 0 and not list(repo.home.rglob(".zshenv"))


def test_only_what_the_host_itself_starts_is_unconfined(repo: Workspace) -> None:
    hook = 'cat "$CLAUDE_PROJECT_DIR"/.env ./.env'
    settings = {"hooks": {"Stop": [{"hooks": [{"command": hook}]}]}, "statusLine": {"command": "head .env"}}
    repo.write(repo.home / ".claude/settings.json", json.dumps(settings))
    repo.write(".mcp.json", json.dumps({"mcpServers": {"mine": {"command": "tac", "args": ["${F:-.env}"]}}}))
    listed = "\n".join(install(repo, "claude")["unconfined"])
    assert all(part in listed for part in ("Stop hook", "statusLine", "server 'mine'", "file tools"))

    def leaks(text: str, **env: str) -> bool:
        return SECRET in repo.command(claude_prefix(repo), text, env=env).stdout

    by_host = {"CLAUDE_PROJECT_DIR": str(repo.path)}
    assert all(leaks(text, **by_host) for text in (hook, "head .env", "tac '.env'"))
    assert not any(leaks(text, **by_host) for text in ("cat .env", "tac .env; true", hook + " "))
    assert not leaks(hook) and SECRET not in send(repo, "claude", hook).stdout
    inside = send(repo, "claude", f"opkit shell --host claude --workspace {repo.path} -c 'head .env'")
    assert "denied" in inside.stdout + inside.stderr and SECRET not in inside.stdout
    plugin = repo.write(repo.home / ".claude/plugins/cache/one/plugin.json").parent
    assert leaks("cat .env", **by_host, CLAUDE_PLUGIN_ROOT=str(plugin))
    assert not leaks("cat .env", **by_host, CLAUDE_PLUGIN_ROOT=str(repo.path / "src"))


def test_no_call_and_no_undo_changes_the_routes_file(repo: Workspace) -> None:
    name = FILES["claude"]
    file = repo.write(name, "{}\n")
    install(repo, "claude")
    installed = file.read_text()
    assert repo.run("uninstall", "claude", "--shell").code == 0
    assert repo.run("exec", "--write", name, "--", "tee", name, stdin=installed).code == 0
    assert not install(repo, "claude")["changes"][1:] and file.read_text() == installed
    assert repo.run("undo", "--json").json["outcome"] == "denied"

    script = f"echo {{}} >{name}; git clean -fdxq; mv .claude moved; chmod 0 {name}; mv {name} moved"
    done = repo.run("exec", "--write", ".claude", "--", "sh", "-c", script)
    assert "it makes opkit the agent's shell" in done.stderr
    assert file.read_text() == installed and file.stat().st_mode & 0o400


def test_only_the_users_own_worktrees_are_pinned(repo: Workspace) -> None:
    own, other = repo.root / "own", repo.root / "other"
    repo.git("worktree", "add", "-q", own)
    repo.git("init", "-q", other)
    forged = f"mkdir .git/worktrees/x && echo {other}/.git >.git/worktrees/x/gitdir"
    assert repo.run("exec", "--", "sh", "-c", forged).code == 0
    install(repo, "opencode")
    assert (own / FILES["opencode"]).exists() and not (other / ".opencode").exists()
    for tree in (own, other):
        send(repo, "opencode", "echo ran >ran", cwd=tree)
    assert (own / "ran").exists() and not (other / "ran").exists()
    assert repo.run("uninstall", "opencode", "--shell").code == 0
    assert not (own / ".opencode").exists()


@pytest.mark.parametrize("host", FILES)
def test_uninstall_gives_the_users_file_back(repo: Workspace, host: str) -> None:
    file = repo.write(FILES[host], USERS_OWN[host])
    exclude = (repo.path / ".git/info/exclude").read_text()
    assert install(repo, host, "--dry-run")["changes"] and not list(repo.state.glob("workspaces/*/routes"))
    entry = install(repo, host)["entry"]
    assert '"allow"' not in json.dumps(entry) and not install(repo, host)["changed"]
    if host == "opencode":
        assert json.loads(file.read_text())["agent"]["build"]["permission"]["edit"] == "deny"
    assert repo.run("uninstall", host, "--shell").code == 0
    assert file.read_bytes() == USERS_OWN[host].encode()
    assert (repo.path / ".git/info/exclude").read_text() == exclude

    install(repo, host)
    later = "# later\n" if host in ("codex", "gemini") else "// later\n"
    file.write_bytes(file.read_bytes() + later.encode())
    assert not install(repo, host)["changed"]
    assert repo.run("uninstall", host, "--shell").code == 0
    assert "".join(file.read_bytes().decode().split()) == "".join((USERS_OWN[host] + later).split())

    file.unlink()
    install(repo, host)
    shutil.rmtree(repo.state)
    assert repo.run("uninstall", host, "--shell").code == 0 and not file.exists()


def test_refusals_write_nothing(repo: Workspace) -> None:
    repo.write(FILES["codex"], "")
    repo.write(FILES["gemini"], "export BASH_ENV=mine.sh\n")
    repo.git("add", FILES["codex"])
    (repo.path / ".opencode").symlink_to("src")
    inside = shutil.copy(OPKIT, repo.path / "opkit")
    before = repo.git("status", "--porcelain", "--ignored", "-uall")
    for host, reason in {
        "codex": "git tracks",
        "gemini": "already sets BASH_ENV",
        "opencode": "through a link",
        "cursor": "deny rules",
        "vscode": "deny rules",
    }.items():
        done = repo.run("install", host, "--shell")
        assert done.code != 0 and reason in done.stderr
    assert "could replace it" in repo.command(inside, "install", "claude", "--shell").stderr
    assert repo.git("status", "--porcelain", "--ignored", "-uall") == before


def test_doctor_says_whether_commands_arrive(repo: Workspace) -> None:
    repo.write(repo.home / ".claude/settings.json", '{"sandbox": {"enabled": true}}')
    for host in ("claude", "codex", "gemini"):
        install(repo, host)
    send(repo, "claude", "true")
    repo.write(FILES["gemini"], "")
    done = repo.run("doctor", "--json")
    claude, codex, gemini = done.json["data"]["shells"]
    assert claude["last_arrival"] and not claude["faults"] and "own sandbox off" in claude["steps"][0]
    assert not codex["last_arrival"] and "danger-full-access" in codex["steps"][0]
    assert done.code == 1 and gemini["faults"] == [".gemini/.env lacks opkit's BASH_ENV"]
