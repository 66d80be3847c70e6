"""Real agent hosts, registered by `opkit install`, call ops for a scripted model. See scripts/test-hosts."""

from __future__ import annotations

import json
import re
import shutil
import socket
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from harness import OPKIT, Run, Workspace
from scripted_model import Call, ScriptedModel

PACKAGES = Path(__file__).parent / "node_modules"
PATIENCE = 300.0
SECRET = "not-a-real-token-4711"

MANIFEST = """
name = "venues"

[op.search]
description = "Search the venue notes"
run = ["grep", "--", "{query}", "venues.txt"]
args.query = "Word to look for"
exit = { 1 = "empty" }

[op.book]
description = "Book a venue"
run = ["sh", "-c", "echo asked-$VENUE_REGION-${#VENUE_TOKEN}-${#STORED_KEY}; echo fully-booked >&2; exit 3"]
secrets = ["VENUE_TOKEN", "STORED_KEY"]
pass_env = ["VENUE_REGION"]
"""
# Near the default budget of a result, so that a host which cuts such a one shows.
NOTES = [f"venue-{number:03} serves vegan food until late" for number in range(180)]
CALLS: list[Call] = [("search", {"query": "vegan"}), ("search", {"query": "haggis"}), ("book", {})]


def run_codex(ws: Workspace, url: str, folder: str) -> Run:
    ws.write(
        ws.home / ".codex/config.toml",
        f"""
        model = "scripted"
        model_provider = "scripted"
        check_for_update_on_startup = false
        analytics.enabled = false
        features = {{ apps = false, plugins = false }}
        otel.metrics_exporter = "none"
        model_providers.scripted = {{ name = "scripted", base_url = "{url}/v1", wire_api = "responses" }}
        projects."{ws.path}".trust_level = "trusted"
        """,
    )
    return ws.command(PACKAGES / ".bin/codex", "exec", "Plan", cwd=folder, timeout=PATIENCE)


def run_gemini(ws: Workspace, url: str, folder: str) -> Run:
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
    }
    ws.write(ws.home / ".gemini/settings.json", json.dumps(settings))
    env = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "none", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    approve = ["--allowed-tools", "mcp_venues_search,mcp_venues_book"]
    command = ["-m", "scripted", *approve, "-p", "Plan"]
    return ws.command(PACKAGES / ".bin/gemini", *command, env=env, cwd=folder, timeout=PATIENCE)


def run_opencode(ws: Workspace, url: str, folder: str) -> Run:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1"},
        "models": {"scripted": {}},
    }
    settings = {"provider": {"scripted": provider}, "model": "scripted/scripted"}
    ws.write(ws.home / ".config/opencode/opencode.json", json.dumps(settings))
    switches = ("PURE", "DISABLE_AUTOUPDATE", "DISABLE_MODELS_FETCH", "DISABLE_DEFAULT_PLUGINS")
    env = {f"OPENCODE_{name}": "1" for name in switches}
    # The package's install script, which is not run, would only pick one of these.
    program = min(PACKAGES.glob("opencode-linux-*/bin/opencode"))
    return ws.command(program, "run", "Plan", env=env, cwd=folder, timeout=PATIENCE)


# Gemini CLI reads a project's settings only in the folder where it starts.
HOSTS: dict[str, tuple[Callable[[Workspace, str, str], Run], str]] = {
    "codex": (run_codex, "notes"),
    "gemini": (run_gemini, "."),
    "opencode": (run_opencode, "notes"),
}


def outcome_in(result: str) -> str:
    """From the structured result where the host shows that, else from the start of the text."""
    found = re.search(r'"outcome":"(\w+)"', result) or re.search(r"^(\w+)", result, re.MULTILINE)
    return found[1] if found else ""


@pytest.fixture
def model() -> Iterator[ScriptedModel]:
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this through scripts/test-hosts"
    with ScriptedModel("venues", CALLS) as server:
        yield server
        server.shutdown()


@pytest.fixture
def project(tmp_path: Path) -> Workspace:
    ws = Workspace(tmp_path)
    ws.manifest(MANIFEST)
    ws.write("venues.txt", "\n".join(NOTES) + "\n")
    ws.write("notes/plan.txt")
    ws.git_init()
    programs = ws.root / "bin"
    programs.mkdir()
    (programs / "opkit").symlink_to(OPKIT)
    (programs / "node").symlink_to(shutil.which("node") or "node")
    ws.env |= {"PATH": f"{programs}:{ws.env['PATH']}", "VENUE_TOKEN": SECRET, "VENUE_REGION": "north"}
    assert ws.run("secret", "set", "STORED_KEY", stdin=SECRET).code == 0
    assert ws.run("trust", "--yes").code == 0
    return ws


@pytest.mark.parametrize("flags", [[], ["--absolute"]], ids=["portable", "absolute"])
@pytest.mark.parametrize("host", HOSTS)
def test_the_model_sees_each_outcome_whole(
    project: Workspace, model: ScriptedModel, host: str, flags: list[str]
) -> None:
    assert project.run("install", host, *flags).code == 0
    start, folder = HOSTS[host]
    run = start(project, model.url, folder)
    assert run.code == 0 and len(model.results) == len(CALLS), run.stdout + run.stderr

    found, nothing, failed = model.results
    print(*(result[:400] for result in model.results), sep="\n-----\n")
    assert [outcome_in(result) for result in model.results] == ["ok", "empty", "failed"]
    assert [note for note in NOTES if note not in found] == []
    assert "venue-" not in nothing
    assert "fully-booked" in failed
    assert f"asked-north-{len(SECRET)}-{len(SECRET)}" in failed
    # The server found the same state folder as the command line.
    assert [record["outcome"] for record in project.records()] == ["failed", "empty", "ok"]

    assert project.run("uninstall", host).code == 0
    assert project.git("status", "--porcelain") == ""
