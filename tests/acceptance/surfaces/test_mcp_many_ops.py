"""Above 40 ops, the MCP server lists tools that find and call them."""

import json

from harness import Workspace
from mcp_client import McpClient

WRITER = """
[op.save]
description = "Store a note"
effect = "write"
run = ["touch", "{name}"]
args.name = "Its file"
"""


def declare(ws: Workspace, count: int) -> None:
    reader = '[op.read_{0}]\ndescription = "Show note {0}"\nrun = ["echo", "{0}"]\n'
    ws.manifest("".join(reader.format(n) for n in range(count - 1)) + WRITER)


def test_the_list_stays_small(ws: Workspace) -> None:
    declare(ws, 40)
    with McpClient(ws) as client:
        assert "save" in client.tools() and "_search" not in client.tools()
        for count in (41, 500):
            declare(ws, count)
            assert all(name.startswith("_") for name in client.tools())
        assert len(json.dumps(client.request("tools/list"), separators=(",", ":"))) < 7200


def test_a_risky_op_has_a_tool_of_its_own(ws: Workspace) -> None:
    declare(ws, 41)
    manifest = (ws.path / "opkit.toml").read_text()
    ws.manifest(manifest + '[op.post]\ndescription = "x"\neffect = "write"\nnetwork = true\nrun = ["true"]\n')
    assert ws.run("trust", "--yes").code == 0
    with McpClient(ws) as client:
        reach = {name: tool["annotations"]["openWorldHint"] for name, tool in client.tools().items()}
        assert (reach["_call_write"], reach["_call_risky"]) == (False, True)
        assert client.call("_describe", {"op": "post"})["data"]["call_with"] == "_call_risky"
        assert client.call("_call_write", {"op": "post"})["hint"] == "use _call_risky"
        assert client.call("_call_risky", {"op": "post"})["ok"]


def test_every_op_can_be_found(ws: Workspace) -> None:
    declare(ws, 50)
    with McpClient(ws) as client:
        pages = [client.call("_search", {"skip": skip}) for skip in (0, 20, 40)]
        assert len({op["name"] for page in pages for op in page["data"]["ops"]}) == 50
        assert "skip 20" in pages[0]["hint"] and "hint" not in pages[2]
        for query, best in (("Store NOTE", "save"), ("read_4", "read_4"), ("note 37", "read_37")):
            assert client.call("_search", {"query": query})["data"]["ops"][0]["name"] == best
        assert client.call("_search", {"query": "zeppelin"})["outcome"] == "empty"
        about = client.call("_describe", {"op": "save"})["data"]
        assert (about["inputSchema"]["required"], about["call_with"]) == (["name"], "_call_write")
        assert "save" in client.call("_describe", {"op": "sav"})["hint"]


def test_reading_and_writing_calls_are_apart(ws: Workspace) -> None:
    declare(ws, 50)
    save = {"op": "save", "arguments": {"name": "note"}}
    with McpClient(ws) as client:
        tools = client.tools()
        assert [tools[name]["annotations"]["readOnlyHint"] for name in ("_call_read", "_call_write")] == [
            True,
            False,
        ]
        assert client.call("_call_read", {"op": "read_7"})["stdout"] == "7\n"
        assert client.call("_call_read", save)["outcome"] == "denied" and not (ws.path / "note").exists()
        assert "`arguments`" in client.call("_call_write", {"op": "save", "name": "note"})["hint"]
        assert client.call("_call_write", save)["ok"] and (ws.path / "note").exists()
