"""Runs a real agent host for a scripted model, and gives what the model was shown. See scripts/test-hosts.

    shown = converse(ws, "claude", [Shell("ls"), Shell("touch x")], User(deny=["touch"])).shown
"""

from __future__ import annotations

import json
import shlex
import shutil
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import OPKIT, Json, Run, Word, Workspace
from scripted_model import Call, ScriptedModel

PACKAGES = Path(__file__).parent / "node_modules"
PATIENCE = 300.0


@dataclass(frozen=True)
class Shell:
    """A call of the host's own shell tool. An option that it lacks goes into the command line."""

    command: str
    background: bool = False
    workdir: str | None = None  # Absolute, or from the folder where the host starts.
    timeout_ms: int | None = None  # Only Claude Code and opencode have one.


@dataclass(frozen=True)
class User:
    """What the user has set in the host's files in the home. A rule is the first words of a command."""

    allow: Sequence[str] | None = None  # None allows every command that is not denied.
    deny: Sequence[str] = ()
    servers: Sequence[str] = ()  # MCP servers whose tools need no approval. Codex goes by their annotations.
    codex_sandbox: str = "danger-full-access"


# A function is called when its turn has come, with what was shown so far. It may look at the files too.
Step = Shell | Call | Callable[[list[str]], Shell | Call]


@dataclass(frozen=True)
class Conversation:
    shown: list[str]  # One for each step.
    requests: list[Json]  # As the host sent them to the model.
    run: Run


def given(**arguments: object) -> Json:
    return {name: value for name, value in arguments.items() if value}


def merged(old: Json, new: Json) -> Json:
    nested = {key: merged(old[key], new[key]) for key in new if isinstance(old.get(key), dict)}
    return old | new | nested


def add_settings(ws: Workspace, file: str, settings: Json) -> None:
    """Keeps the other keys, which a test or opkit may have put there."""
    path = ws.home / file
    ws.write(path, json.dumps(merged(json.loads(path.read_text()) if path.exists() else {}, settings)))


def native_program(pattern: str) -> Path:
    """The packages' install scripts, which are not run, would only pick one of these."""
    return min(PACKAGES.glob(pattern))


Launch = tuple[list[Word], dict[str, str]]


def claude_shell(shell: Shell) -> Call:
    line = f"cd {shlex.quote(shell.workdir)} && {shell.command}" if shell.workdir else shell.command
    return Call("Bash", given(command=line, run_in_background=shell.background, timeout=shell.timeout_ms))


def claude(ws: Workspace, url: str, user: User) -> Launch:
    allow = ["Bash"] if user.allow is None else [f"Bash({words}:*)" for words in user.allow]
    permissions = {
        "defaultMode": "default",
        "allow": [*allow, "Skill", *(f"mcp__{server}" for server in user.servers)],
        "deny": [f"Bash({words}:*)" for words in user.deny],
    }
    add_settings(
        ws, ".claude/settings.json", {"permissions": permissions, "enabledMcpjsonServers": user.servers}
    )
    add_settings(ws, ".claude.json", {"projects": {str(ws.path): {"hasTrustDialogAccepted": True}}})
    env = {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "none",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "ENABLE_TOOL_SEARCH": "false",  # So that it offers a server's tools at once.
    }
    return [native_program("@anthropic-ai/claude-code-linux-*/claude"), "-p", "Plan"], env


def codex_shell(shell: Shell) -> Call:
    wait_ms = 250 if shell.background else 30_000
    return Call("exec_command", given(cmd=shell.command, workdir=shell.workdir, yield_time_ms=wait_ms))


def codex(ws: Workspace, url: str, user: User) -> Launch:
    rules = [(words, "allow") for words in user.allow or ()] + [(words, "forbidden") for words in user.deny]
    lines = [f'prefix_rule(pattern={words.split()}, decision="{decision}")\n' for words, decision in rules]
    ws.write(ws.home / ".codex/rules/default.rules", "".join(lines))
    config = ws.home / ".codex/config.toml"
    old = config.read_text() if config.exists() else ""
    if (trust := f'\n[projects."{ws.path}"]\ntrust_level = "trusted"\n') not in old:
        ws.write(config, old + trust)
    settings = [
        'model="scripted"',
        'model_provider="scripted"',
        "check_for_update_on_startup=false",
        "analytics.enabled=false",
        "features.apps=false",
        "features.plugins=false",
        'otel.metrics_exporter="none"',
        f'model_providers.scripted={{ name = "scripted", base_url = "{url}/v1", wire_api = "responses" }}',
    ]
    flags = [word for setting in settings for word in ("-c", setting)]
    return [PACKAGES / ".bin/codex", "exec", *flags, "--sandbox", user.codex_sandbox, "Plan"], {}


def gemini_shell(shell: Shell) -> Call:
    arguments = given(command=shell.command, dir_path=shell.workdir, is_background=shell.background)
    return Call("run_shell_command", arguments)


def gemini(ws: Workspace, url: str, user: User) -> Launch:
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
    }
    add_settings(ws, ".gemini/settings.json", settings)
    shell = {"toolName": "run_shell_command"}
    allow = {"decision": "allow", "priority": 100}
    rules: list[Json] = [{"toolName": "activate_skill", **allow}]
    rules += [{"toolName": "*", "mcpName": server, **allow} for server in user.servers]
    rules += [{**shell, "commandPrefix": words, **allow} for words in user.allow or ()]
    rules += [{**shell, "commandPrefix": words, "decision": "deny", "priority": 200} for words in user.deny]
    tables = ["".join(f"{key} = {json.dumps(value)}\n" for key, value in rule.items()) for rule in rules]
    ws.write(ws.home / ".gemini/policies/user.toml", "".join(f"[[rule]]\n{table}" for table in tables))
    mode = "yolo" if user.allow is None else "default"
    env = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "none", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    return [PACKAGES / ".bin/gemini", "-m", "scripted", "--approval-mode", mode, "-p", "Plan"], env


def opencode_shell(shell: Shell) -> Call:
    line = f"{shell.command} >/dev/null 2>&1 &" if shell.background else shell.command
    return Call("bash", given(command=line, workdir=shell.workdir, timeout=shell.timeout_ms))


def opencode(ws: Workspace, url: str, user: User) -> Launch:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1"},
        "models": {"scripted": {"modalities": {"input": ["text", "image"], "output": ["text"]}}},
    }
    # The last rule that matches wins. A question would end the headless run, so the rest is denied.
    rules = {"*": "allow" if user.allow is None else "deny"}
    rules |= {f"{words}*": "allow" for words in user.allow or ()}
    rules |= {f"{words}*": "deny" for words in user.deny}
    settings = {
        "provider": {"scripted": provider},
        "model": "scripted/scripted",
        "permission": {"bash": rules, "external_directory": "allow"},
    }
    add_settings(ws, ".config/opencode/opencode.json", settings)
    switches = ("PURE", "DISABLE_AUTOUPDATE", "DISABLE_MODELS_FETCH", "DISABLE_DEFAULT_PLUGINS")
    env = {f"OPENCODE_{name}": "1" for name in switches}
    return [native_program("opencode-linux-*/bin/opencode"), "run", "Plan"], env


HOSTS: dict[str, tuple[Callable[[Workspace, str, User], Launch], Callable[[Shell], Call]]] = {
    "claude": (claude, claude_shell),
    "codex": (codex, codex_shell),
    "gemini": (gemini, gemini_shell),
    "opencode": (opencode, opencode_shell),
}


def host_workspace(root: Path) -> Workspace:
    """A workspace whose user has bash as the shell, and opkit and node on PATH."""
    ws = Workspace(root)
    programs = ws.root / "bin"
    programs.mkdir()
    (programs / "opkit").symlink_to(OPKIT)
    (programs / "node").symlink_to(shutil.which("node") or "node")
    ws.env |= {"PATH": f"{programs}:{ws.env['PATH']}", "SHELL": "/bin/bash"}
    # Codex runs a login shell, in which /etc/profile replaces PATH.
    ws.write(ws.home / ".profile", f'PATH="{programs}:$PATH"\n')
    return ws


def converse(
    ws: Workspace, host: str, steps: Sequence[Step], user: User = User(), folder: Word = "."
) -> Conversation:
    """Starts the host in `folder`, and has the model take every step."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this through scripts/test-hosts"
    launch, shell_call = HOSTS[host]

    def script(shown: list[str]) -> Call | None:
        if len(shown) == len(steps):
            return None
        step = steps[len(shown)]
        call = step if isinstance(step, Shell | Call) else step(shown)
        return shell_call(call) if isinstance(call, Shell) else call

    with ScriptedModel(script) as model:
        try:
            argv, env = launch(ws, model.url, user)
            run = ws.command(*argv, env=env, cwd=folder, timeout=PATIENCE)
        finally:
            model.shutdown()
    for call, result in zip(model.calls, model.results):
        print(f"----- {call}\n{result[:1500]}")
    if model.faults:
        raise model.faults[0]
    assert run.code == 0 and len(model.results) == len(steps), run.stdout + run.stderr
    return Conversation(model.results, model.requests, run)
