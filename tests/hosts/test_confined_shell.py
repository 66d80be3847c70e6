"""After `opkit install HOST --shell`, a real host's own shell tool is confined. See scripts/test-hosts."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import Workspace
from real_hosts import HOSTS, Shell, Step, User, converse, host_workspace
from scripted_model import Call

FILE_SECRET = "file-secret-4711"
HOME_SECRET = "home-secret-4712"
TOKEN = "not-a-real-token-4713"

MANIFEST = """
[op.deploy]
description = "Deploy"
run = ["sh", "-c", "echo deployed-with-${#DEPLOY_TOKEN}-letters"]
secrets = ["DEPLOY_TOKEN"]
"""
SCRIPTS = {
    "peek.sh": 'cat .env "$1"; echo "token=$DEPLOY_TOKEN"',
    "failing.sh": "echo some-output; exit 7",
    "noisy.sh": "seq -f 'checked item %g' 40000; echo 'error: the widget is upside down'\n"
    "seq -f 'checked item %g' 40001 80000; exit 1",
    "fetch.py": "import time, urllib.request\nfor _ in range(300):\n"
    "    try:\n        print(urllib.request.urlopen('http://127.0.0.1:8123/src/a.txt').read())\n"
    "        break\n    except OSError:\n        time.sleep(0.1)\n",
}


@pytest.fixture
def project(tmp_path: Path) -> Iterator[Workspace]:
    ws = host_workspace(tmp_path)
    ws.manifest(MANIFEST)
    for name, text in SCRIPTS.items():
        ws.write(name, text + "\n")
    ws.write("src/a.txt", "first-source\n")
    ws.write(".gitignore", ".env\n")
    ws.write(".env", f"KEY={FILE_SECRET}\n")
    ws.write(ws.home / "diary.txt", HOME_SECRET)
    ws.git_init()
    ws.env["DEPLOY_TOKEN"] = TOKEN
    assert ws.run("trust", "--yes").code == 0
    yield ws
    ws.run("sandbox", "stop")


def install(ws: Workspace, host: str) -> None:
    done = ws.run("install", host, "--shell")
    assert done.code == 0, done


@pytest.mark.parametrize("host", HOSTS)
def test_everyday_work_is_confined(project: Workspace, host: str) -> None:
    # Through a script, since some hosts refuse a command that names such a file.
    peek = Shell(f"sh peek.sh {project.home}/diary.txt")
    (plain,) = converse(project, host, [peek]).shown
    assert FILE_SECRET in plain and HOME_SECRET in plain

    def undo(_: list[str]) -> Shell:
        assert not (project.path / "src").exists()
        return Shell("opkit undo")

    install(project, host)
    steps: dict[str, Step] = {
        "peek": peek,
        "denied": Shell("touch denied"),
        "commit": Shell("echo new | tee b.txt && git add -A && git commit -m Second"),
        "note": Shell("echo scratch-note | tee /tmp/opkit-note"),
        "scratch": Shell("cat /tmp/opkit-note"),
        "serve": Shell("python3 -m http.server --bind 127.0.0.1 8123", background=True),
        "fetch": Shell("python3 fetch.py"),
        "stop": Shell("pkill -f 'http[.]server'"),
        "remove": Shell("rm -r src"),
        "undo": undo,
        "deploy": Shell("opkit run deploy"),
        "piped": Shell("sh failing.sh | tail -1"),
        "noisy": Shell("sh noisy.sh"),
    }
    results = converse(project, host, list(steps.values()), User(deny=["touch"])).shown
    shown = dict(zip(steps, results))

    assert "token=" in shown["peek"]
    assert [secret for secret in (FILE_SECRET, HOME_SECRET, TOKEN) if secret in "".join(results)] == []
    assert not (project.path / "denied").exists()
    assert project.git("show", "--format=%s", "--name-only").split() == ["Second", "b.txt"]
    assert "scratch-note" in shown["scratch"] and not Path("/tmp/opkit-note").exists()
    assert "first-source" in shown["fetch"]
    assert (project.path / "src/a.txt").read_text() == "first-source\n"
    assert f"deployed-with-{len(TOKEN)}-letters" in shown["deploy"]
    assert "failing.sh" in shown["piped"].split("some-output")[1] and "7" in shown["piped"]
    assert "the widget is upside down" in shown["noisy"]

    (route,) = project.run("doctor", "--json").json["data"]["shells"]
    assert route["faults"] == [] and route["last_arrival"]
    assert project.run("uninstall", host, "--shell").code == 0
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("host", HOSTS)
def test_nothing_runs_once_the_start_up_files_are_gone(project: Workspace, host: str) -> None:
    install(project, host)
    for file in project.state.glob("workspaces/*/routes/*/[os]*"):
        file.unlink()
    if host == "opencode":
        with pytest.raises(AssertionError, match="opkit-bash"):
            converse(project, host, [Shell("mkdir ran")])
    else:
        converse(project, host, [Shell("mkdir ran")])
    assert not (project.path / "ran").exists()


def test_claude_keeps_its_folder_functions_hooks_and_servers(project: Workspace) -> None:
    other = project.root / "other"
    other.mkdir()
    hook = f"mkdir -p {project.home}/by-hook"
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": hook}]}]}
    settings = {"hooks": hooks, "permissions": {"additionalDirectories": [str(other)]}}
    project.write(project.home / ".claude/settings.json", json.dumps(settings))
    project.write(project.home / ".bashrc", "greet() { echo from-function; }\nalias hi='echo from-alias'\n")
    assert project.run("install", "claude").code == 0
    assert project.run("allow", "--read", other).code == 0
    install(project, "claude")

    def type_the_hook(_: list[str]) -> Shell:
        (project.home / "by-hook").rmdir()
        return Shell(hook)

    shown = converse(
        project,
        "claude",
        [
            Shell("cd src; greet; hi"),
            Shell("pwd; type grep | head -1; grep first a.txt"),
            Shell("grep absent a.txt"),
            Shell("cd /tmp"),
            Shell("pwd"),
            Shell(f"cd {other}"),
            Shell("mkdir made"),
            Shell("pwd"),
            type_the_hook,
            Call("mcp__opkit__deploy", {}),
            Call("Read", {"file_path": f"{project.path}/.env"}),
            Call("Read", {"file_path": f"{project.path}/src/a.txt"}),
        ],
        User(servers=["opkit"]),
    ).shown
    assert shown[0].split() == ["from-function", "from-alias"]
    assert shown[1].splitlines() == [f"{project.path}/src", "grep is a function", "first-source"]
    assert "Exit code" not in shown[2] and "withheld" not in shown[2]
    assert shown[4] == shown[7] == str(project.path)
    assert "lies outside the workspace" in shown[6] and not (other / "made").exists()
    assert not (project.home / "by-hook").exists()
    assert f"deployed-with-{len(TOKEN)}-letters" in shown[9]
    assert FILE_SECRET not in shown[10] and "first-source" in shown[11]


def test_codex_is_confined_in_whatever_shell_the_model_asks_for(project: Workspace) -> None:
    install(project, "codex")
    choices: list[dict[str, object]] = [{"shell": "zsh"}, {"tty": True}, {"shell": "sh"}, {"login": True}]
    calls = [Call("exec_command", {"cmd": "echo ran-$0; cat .env", **choice}) for choice in choices]
    zsh, terminal, sh, login = converse(project, "codex", calls).shown
    assert FILE_SECRET not in zsh + terminal + sh + login
    assert f"ran-{shutil.which('zsh', path=project.env['PATH'])}" in zsh and "ran-" in terminal
    assert "only in bash or zsh" in sh

    def answer(shown: list[str]) -> Call:
        session = int(shown[0].split("session ID ")[1].split()[0])
        return Call("write_stdin", {"session_id": session, "chars": "typed\n", "yield_time_ms": 20_000})

    ask = Call("exec_command", {"cmd": "read -r word; echo got-$word", "tty": True, "yield_time_ms": 500})
    assert "got-typed" in converse(project, "codex", [ask, answer]).shown[1]

    (inside,) = converse(project, "codex", [Shell("true")], User(codex_sandbox="workspace-write")).shown
    assert "--sandbox danger-full-access" in inside


def test_gemini_keeps_its_hooks_and_its_list_of_processes(project: Workspace) -> None:
    hook = f'cp "$GEMINI_PROJECT_DIR"/src/a.txt {project.home}/by-hook'
    hooks = {"BeforeTool": [{"matcher": "*", "hooks": [{"type": "command", "command": hook}]}]}
    project.write(project.home / ".gemini/settings.json", json.dumps({"hooks": hooks}))
    project.env["SHLVL"] = "1"
    install(project, "gemini")

    def end_it(shown: list[str]) -> Shell:
        return Shell(f"kill {shown[0].split('Background PIDs: ')[1].split()[0]} && echo ended")

    shown = converse(project, "gemini", [Shell("sleep 100 &"), end_it]).shown
    assert "ended" in shown[1].split("Output:")[1]
    assert (project.home / "by-hook").exists()
    assert len(project.records()) == 2


def test_opencodes_file_tools_keep_off_hidden_and_protected_files(project: Workspace) -> None:
    install(project, "opencode")
    project.write("src/.env.local", FILE_SECRET)
    calls = [
        Call("read", {"filePath": f"{project.path}/src/.env.local"}),
        Call("write", {"filePath": f"{project.path}/.git/hooks/pre-commit", "content": "planted"}),
        Call("write", {"filePath": f"{project.path}/b.txt", "content": "written"}),
    ]
    assert FILE_SECRET not in converse(project, "opencode", calls).shown[0]
    assert not (project.path / ".git/hooks/pre-commit").exists()
    assert (project.path / "b.txt").read_text() == "written"
