"""The official MCP conformance suite against `opkit serve`, as conformance_plan.toml lays it out."""

import json
import re
import tomllib

import pytest
from harness import REPO, Run, Word, Workspace
from http_client import Server
from outside import NODE
from relay import relay_to

CLIENTS = REPO / "tests/clients"
PLAN = tomllib.loads((CLIENTS / "conformance_plan.toml").read_text())
RUNS = [(revision, scenario) for revision, scenarios in PLAN["run"].items() for scenario in scenarios]

# It validates whatever was sent, so alone it shows nothing about a scenario.
OF_EVERY_SCENARIO = "wire-schema-valid"

# The suite's name for this tool is one character too long for an op.
RENAMED = {b"test_input_required_result_tampered_state": b"tampered_state"}


def conformance(ws: Workspace, *args: Word) -> Run:
    shim = CLIENTS / "node18.mjs"
    suite = "node_modules/@modelcontextprotocol/conformance/dist/index.js"
    return ws.command(NODE, "--no-warnings", "--loader", shim, "--import", shim, CLIENTS / suite, *args)


def test_every_scenario_is_run_or_left_out_for_a_reason(ws: Workspace) -> None:
    known = re.findall(r"^  - (\S+)", conformance(ws, "list", "--server").stdout, re.MULTILINE)
    left_out = [name for group in PLAN["left_out"] if group["reason"] for name in group["scenarios"]]
    assert sorted(known) == sorted([*{scenario for _, scenario in RUNS}, *left_out])


@pytest.mark.parametrize("revision, scenario", RUNS)
def test_scenario(ws: Workspace, revision: str, scenario: str) -> None:
    ws.manifest((CLIENTS / "conformance.toml").read_text())
    assert ws.run("trust", "--yes").code == 0
    results = ws.root / "results"
    is_extension = scenario.startswith("tasks-")
    # Far from both the quick calls, which must not become tasks, and the slow ones, which must.
    flags = ["--detach-after", "1500ms"] if is_extension else []
    with Server(ws, *flags) as server, relay_to(server, RENAMED) as url:
        selection = ["--scenario", scenario, *([] if is_extension else ["--spec-version", revision])]
        done = conformance(ws, "server", "--url", url, *selection, "-o", results)

    checks = [check for file in results.glob("*/checks.json") for check in json.loads(file.read_text())]
    passed = {check["id"] for check in checks if check["status"] == "SUCCESS"}
    assert passed - {OF_EVERY_SCENARIO}, done.stdout + done.stderr
    unmet = [check for check in checks if check["status"] not in ("SUCCESS", "INFO")]
    told = "\n".join(f"{each['id']}: {each['status']} {each.get('errorMessage')}" for each in unmet)
    assert {check["id"] for check in unmet} == set(PLAN["excused"].get(scenario, {})), told
