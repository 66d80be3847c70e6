"""What the server does for the ways of particular hosts. tests/hosts checks those on the real ones."""

from __future__ import annotations

import json
import shlex
from collections.abc import Callable

import pytest

import awkward_results
from awkward_results import CAUSE, FILES
from harness import OPKIT, Json, Workspace
from mcp_client import HANDSHAKE, STATELESS, McpClient, encode

# Whether each host shows a result whole.
FITS: dict[str, Callable[[Json], object]] = {
    "claude-code": lambda result: not result["isError"] or len(result["content"][0]["text"]) <= 10_000,
    "codex-mcp-client": lambda result: len(json.dumps(result["structuredContent"], separators=(",", ":")))
    < 11_950,
    "opencode": lambda result: result["isError"] or result["content"][0]["text"].count("\n") < 2000,
}
TOO_MUCH: dict[str, tuple[str, Json]] = {
    "claude-code": ("large", {"file": "log.txt", "code": 1}),
    "codex-mcp-client": ("show", {"file": "quotes.txt"}),
    "opencode": ("show", {"file": "short.txt"}),
}


def call(client: McpClient, name: str, arguments: Json) -> Json:
    return client.result("tools/call", {"name": name, "arguments": arguments})


@pytest.mark.parametrize("host", FITS)
def test_a_result_fits_its_host_and_the_rest_can_be_had(ws: Workspace, host: str) -> None:
    awkward_results.set_up(ws)
    op, arguments = TOO_MUCH[host]
    whole = FILES[arguments["file"]]
    with McpClient(ws) as stranger:
        control = call(stranger, op, arguments)
        assert control["structuredContent"]["stdout"] == whole and not FITS[host](control)

    with McpClient(ws, HANDSHAKE if host == "opencode" else STATELESS, name=host) as client:

        def fitted(name: str, arguments: Json) -> Json:
            result = call(client, name, arguments)
            assert FITS[host](result), name
            structured: Json = result["structuredContent"]
            return structured

        direct = fitted(op, arguments)
        job = {"id": fitted("_job_start", {"op": op, "arguments": arguments})["id"]}
        fitted("_job_status", job | {"wait": 45})
        for result in (direct, fitted("_job_result", job)):
            assert result["truncated"] and "_output" in result["hint"]
            assert len(result["stdout"]) > 3000 and (result["ok"] or CAUSE in result["stdout"])
        assert CAUSE in fitted("_job_logs", job)["stdout"]
        assert [CAUSE in gate["stdout"] for gate in fitted("_check", {})["data"]["gates"]] == [True, True]

        pages = [fitted("_output", {"id": direct["id"]})]
        while pages[-1]["truncated"]:
            pages.append(fitted("_output", {"id": direct["id"], "lines": pages[-1]["data"]["next"]}))
        assert "".join(page["stdout"] for page in pages) == whole


def test_claude_code_is_told_of_large_results_and_gets_less_of_failed_data(ws: Workspace) -> None:
    awkward_results.set_up(ws)
    with McpClient(ws, name="claude-code") as client:
        sizes = {name: tool["_meta"] for name, tool in client.tools().items() if "_meta" in tool}
        assert sizes["large"] == sizes["_job_result"] == {"anthropic/maxResultSizeChars": 500_000}
        assert "show" not in sizes
        result = call(client, "records", {})
    failed = result["structuredContent"]
    assert FITS["claude-code"](result) and len(failed["data"]) + failed["data_omitted"] == 3000
    assert [note.split(" element")[0] for note in failed["notes"]] == [
        f"data is not whole: {failed['data_omitted']}"
    ]


def test_gemini_gets_a_failure_in_one_form(ws: Workspace) -> None:
    awkward_results.set_up(ws)
    with McpClient(ws, HANDSHAKE, name="gemini-cli-mcp-client") as client:
        assert json.dumps(call(client, "show", {"file": "log.txt", "code": 1})).count(CAUSE) == 1
        assert call(client, "show", {"file": "log.txt"})["structuredContent"]["ok"]


def test_what_gemini_has_expanded_twice_is_restored_or_refused(ws: Workspace) -> None:
    ws.manifest(
        """
        [op.exported]
        description = "x"
        run = ["sh", "-c", "echo ${#TOKEN} $GIT_AUTHOR_NAME ${UNSET-unset} $REGION ${KEPT_BACK-unset}"]
        secrets = ["TOKEN"]
        pass_env = ["UNSET", "REGION", "KEPT_BACK"]

        [op.from_file]
        description = "x"
        run = ["true"]
        secrets = ["LATE_TOKEN"]
        """
    )
    assert ws.run("trust", "--yes").code == 0
    entry = ws.run("install", "gemini", "--json").json["data"]["entry"]["env"]
    assert entry["SSL_CERT_FILE"] == "${SSL_CERT_FILE}"
    exported = {"TOKEN": "password$rest", "GIT_AUTHOR_NAME": "Ke$ha", "KEPT_BACK": "the host's"}
    handed = {
        name: "" if value.startswith("$") else value for name, value in entry.items() if name != "KEPT_BACK"
    }
    handed |= {"TOKEN": "password", "GIT_AUTHOR_NAME": "Ke", "REGION": "north", "LATE_TOKEN": "cut-short"}
    server = [
        "env",
        "-u",
        "KEPT_BACK",
        *(f"{name}={value}" for name, value in handed.items()),
        str(OPKIT),
        "mcp",
    ]
    calls = [{"id": op, "method": "tools/call", "params": {"name": op}} for op in ("exported", "from_file")]
    done = ws.command(
        "sh", "-c", shlex.join(server) + "; exit", env=exported, stdin=b"".join(map(encode, calls))
    )
    results = {
        each["id"]: each["result"]["structuredContent"] for each in map(json.loads, done.stdout.splitlines())
    }
    assert results["exported"]["stdout"] == "13 Ke$ha unset north unset\n"
    assert results["from_file"]["outcome"] == "unavailable"
    assert "ignoring LATE_TOKEN" in done.stderr and "cut-short" not in done.stderr
