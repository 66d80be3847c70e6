"""The official TypeScript SDK's clients list and call the example."""

import json
import shutil

import pytest
from harness import OPKIT, REPO, Json, Workspace
from http_client import Server
from mcp_client import HANDSHAKE, STATELESS

pytestmark = pytest.mark.parametrize("transport", ["stdio", "http"])


def run_client(ws: Workspace, transport: str, script: str, *args: str) -> Json:
    node = shutil.which("node")
    assert node, "run scripts/setup test"
    client = [node, str(REPO / "tests/clients" / script), *args]
    if transport == "stdio":
        done = ws.command(*client, OPKIT, "mcp")
    else:
        with Server(ws) as server:
            done = ws.command(*client, server.mcp_url, env={"OPKIT_TOKEN": server.token})
    assert done.code == 0, done.stderr
    return done.json


@pytest.mark.parametrize(
    "flavour, revision",
    [
        pytest.param("v1", None, marks=pytest.mark.smoke),
        ("v2", HANDSHAKE),
        ("v2-auto", STATELESS),
        ("v2-stateless", STATELESS),
    ],
)
def test_the_sdk_lists_and_calls_the_example(
    ws: Workspace, transport: str, flavour: str, revision: str | None
) -> None:
    ws.copy_example("venues")
    calls = [
        {"name": "search", "arguments": {"query": "vegan"}},
        {"name": "search", "arguments": {"query": "zeppelin"}},
        {"name": "search", "arguments": {}},
        {"name": "serach", "arguments": {}},
    ]
    seen = run_client(ws, transport, "sdk_client.mjs", flavour, json.dumps(calls))
    assert (seen["server"]["name"], seen["revision"], seen["errors"]) == ("venues", revision, [])

    tool = seen["tools"][0]
    assert (tool["name"], tool["inputSchema"]["required"]) == ("search", ["query"])
    assert tool["annotations"]["readOnlyHint"] is True

    *results, unknown = seen["results"]
    outcomes = [(result["structuredContent"]["outcome"], result["isError"]) for result in results]
    assert outcomes == [("ok", False), ("empty", False), ("invalid", True)]
    assert results[0]["structuredContent"]["sandbox"] == "full"
    assert "Albanach" in results[0]["content"][0]["text"]
    assert unknown["code"] == -32602 and "search" in unknown["message"]


@pytest.mark.parametrize("flavour", ["v1", "v2", "v2-stateless"])
def test_the_sdk_approves_follows_progress_and_hears_of_a_change(
    ws: Workspace, transport: str, flavour: str
) -> None:
    ws.manifest(
        """
        [op.remove]
        description = "Remove a file, and wait for the client to see progress"
        effect = "destructive"
        run = ["sh", "-c", "rm old; echo removed; while [ ! -e seen ]; do sleep 0.02; done; exit 3"]
        """
    )
    ws.write("old")
    seen = run_client(ws, transport, "sdk_dialogue.mjs", flavour)
    assert [result["structuredContent"]["outcome"] for result in seen["results"]] == ["denied", "failed"]
    assert len(seen["questions"]) == 2 and "rm old" in seen["questions"][0]
    assert "removed" in seen["progress"] and "added" in seen["tools"] and seen["errors"] == []
