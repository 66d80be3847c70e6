"""What the MCP server says unasked: progress, and that its tools have changed."""

import pytest
from harness import AWAIT_GO, Workspace, wait_until
from mcp_client import HANDSHAKE, PREFIX, STATELESS, McpClient

CHANGED = "notifications/tools/list_changed"
MANIFEST = """
    [op.work]
    description = "Print, then wait for a file named go"
    run = ["sh", "work.sh"]
"""


def change_manifest(ws: Workspace, text: str) -> None:
    ws.write("draft", text).replace(ws.path / "opkit.toml")


def progress_until_a_message(client: McpClient) -> str:
    values = []
    while True:
        params = client.receive("method", "notifications/progress")["params"]
        values.append(params["progress"])
        assert params["progressToken"] == "p" and values == sorted(set(values))
        if "message" in params:
            return str(params["message"])


@pytest.mark.parametrize("revision", [HANDSHAKE, STATELESS])
def test_progress_gives_the_last_line_cleaned_and_masked(ws: Workspace, revision: str) -> None:
    ws.manifest(MANIFEST + 'secrets = ["KEY"]')
    ws.write("work.sh", r"printf '10%%\r50%% tok-1234\033[31m56789\033[0m\r\n\nunfinished'; " + AWAIT_GO)
    assert ws.run("secret", "set", "KEY", stdin="tok-123456789").code == ws.run("trust", "--yes").code == 0
    with McpClient(ws, revision) as client:
        call = client.send("tools/call", {"name": "work", "_meta": {"progressToken": "p"}})
        assert progress_until_a_message(client) == "50% [masked KEY]"
        ws.write("go")
        assert client.call_result(call)["stdout"].endswith("unfinished")


def test_no_progress_comes_without_a_token(ws: Workspace) -> None:
    ws.manifest(MANIFEST)
    ws.write("work.sh", "echo a; sleep 0.2; echo b")
    with McpClient(ws) as client:
        assert client.call("work")["ok"]
    assert client.unclaimed == []


def test_a_change_is_announced_and_a_broken_manifest_is_reported(ws: Workspace) -> None:
    ws.manifest(MANIFEST)
    with McpClient(ws, HANDSHAKE) as client:
        tools = client.tools()
        change_manifest(ws, "[op.")
        assert wait_until(lambda: "opkit.toml:1" in client.stderr)
        assert client.tools() == tools and client.unclaimed == []
        change_manifest(ws, MANIFEST.replace("op.work", "op.toil"))
        client.receive("method", CHANGED)
        assert "toil" in client.tools()
        assert client.stderr.count("last good ops") == 1
    assert client.unclaimed == []


def test_only_open_subscriptions_that_ask_for_it_hear_of_a_change(ws: Workspace) -> None:
    ws.manifest(MANIFEST)
    with McpClient(ws) as client:
        assert client.request("subscriptions/listen")["error"]["code"] == -32602
        for id, tools in (("wants", True), ("does not", False), ("cancelled", True)):
            wishes = {"toolsListChanged": tools, "promptsListChanged": True}
            client.send("subscriptions/listen", {"notifications": wishes}, id=id)
            assert client.receive("method", "notifications/subscriptions/acknowledged")["params"] == {
                "notifications": {"toolsListChanged": True} if tools else {},
                "_meta": {PREFIX + "subscriptionId": id},
            }
        client.notify("notifications/cancelled", {"requestId": "cancelled"})
        client.tools()
        change_manifest(ws, MANIFEST.replace("op.work", "op.toil"))
        assert client.receive("method", CHANGED)["params"]["_meta"] == {PREFIX + "subscriptionId": "wants"}
    assert [message.get("id") for message in client.unclaimed] == ["wants", "does not"]
