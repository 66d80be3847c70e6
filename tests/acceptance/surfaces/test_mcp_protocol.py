"""`opkit mcp`: both eras, the tool list and bad messages."""

import pytest
from harness import Json, Workspace
from mcp_client import HANDSHAKE, PREFIX, STATELESS, McpClient, decode, encode

MANIFEST = """
    name = "words"
    description = "Tools for words"

    [op.say]
    description = "Print a word"
    run = ["echo", "{word}"]
    args.word = "What to print"
"""
MIB = 1024 * 1024


@pytest.fixture(autouse=True)
def manifest(ws: Workspace) -> None:
    ws.manifest(MANIFEST)


@pytest.mark.parametrize(
    "asked, offered",
    [(HANDSHAKE, HANDSHAKE), ("2024-11-05", "2024-11-05"), ("1999-01-01", HANDSHAKE), (STATELESS, HANDSHAKE)],
)
def test_initialize_echoes_a_known_revision(ws: Workspace, asked: str, offered: str) -> None:
    with McpClient(ws, None) as client:
        result = client.result("initialize", {"protocolVersion": asked, "capabilities": {}})
        assert result["protocolVersion"] == offered
        assert (result["serverInfo"]["name"], result["instructions"]) == ("words", "Tools for words")
        assert "tools" in result["capabilities"]
        assert client.result("ping") == {}


def test_discovery_before_initialize_is_answered_and_writes_nothing(ws: Workspace) -> None:
    before = set(ws.root.rglob("*"))
    with McpClient(ws, None) as client:
        assert {STATELESS, HANDSHAKE} <= set(client.result("server/discover")["supportedVersions"])
        assert client.result("initialize", {"protocolVersion": HANDSHAKE})["protocolVersion"] == HANDSHAKE
        assert "resultType" not in client.result("tools/list")
    assert set(ws.root.rglob("*")) == before


def test_stateless_results_carry_their_required_fields(ws: Workspace) -> None:
    with McpClient(ws) as client:
        called = client.result("tools/call", {"name": "say", "arguments": {"word": "hi"}})
        cacheable = [client.result("server/discover"), client.result("tools/list")]
        for result in [called, *cacheable]:
            assert result["resultType"] == "complete"
            assert result["_meta"][PREFIX + "serverInfo"]["name"] == "words"
        assert [(result["ttlMs"], result["cacheScope"]) for result in cacheable] == [(0, "private")] * 2
        assert client.request("ping")["error"]["code"] == -32601


def test_stateless_requests_need_a_known_revision_and_capabilities(ws: Workspace) -> None:
    with McpClient(ws, None) as client:
        error = client.request("tools/list", {"_meta": {PREFIX + "protocolVersion": "2099-01-01"}})["error"]
        assert (error["code"], error["data"]["requested"]) == (-32022, "2099-01-01")
        assert STATELESS in error["data"]["supported"]
        error = client.request("tools/list", {"_meta": {PREFIX + "protocolVersion": STATELESS}})["error"]
        assert error["code"] == -32602 and "clientCapabilities" in error["message"]


@pytest.mark.parametrize("revision", [HANDSHAKE, STATELESS])
def test_text_and_structured_results_each_stand_alone(ws: Workspace, revision: str) -> None:
    with McpClient(ws, revision) as client:
        good = client.result("tools/call", {"name": "say", "arguments": {"word": "héllo"}})
        assert good["isError"] is False
        assert "héllo" in good["content"][0]["text"] and good["structuredContent"]["stdout"] == "héllo\n"
        bad = client.result("tools/call", {"name": "say"})
        assert bad["isError"] is True and "word" in bad["structuredContent"]["message"]
        assert bad["structuredContent"]["message"] in bad["content"][0]["text"]


def test_an_unknown_tool_is_a_protocol_error_and_is_recorded(ws: Workspace) -> None:
    with McpClient(ws) as client:
        error = client.request("tools/call", {"name": "sya"})["error"]
        assert error["code"] == -32602 and "say" in error["message"]
        assert client.request("tools/call", {"name": "exec"})["error"]["code"] == -32602
    records = [(record["op"], record["outcome"], record["surface"]) for record in ws.records()]
    assert records == [("exec", "invalid", "mcp"), ("sya", "invalid", "mcp")]


def test_annotations_promise_only_what_is_enforced(ws: Workspace) -> None:
    expected = {
        "reader": ("", True, False, False),
        "writer": ('effect = "write"', False, False, False),
        "remover": ('effect = "destructive"', False, True, False),
        "fetcher": ('network = ["example.org"]', True, False, True),
        "unconfined": ("sandbox = false", False, True, True),
        "docker": ('sockets = ["/run/example.sock"]', False, True, True),
    }
    ws.manifest(
        "".join(
            f'[op.{name}]\ndescription = "x"\nrun = ["true"]\n{row[0]}\n' for name, row in expected.items()
        )
    )
    with McpClient(ws) as client:
        tools = client.tools()
    assert list(tools)[: len(expected)] == list(expected)
    for name, (_, *hints) in expected.items():
        keys = ("readOnlyHint", "destructiveHint", "openWorldHint")
        assert [tools[name]["annotations"][key] for key in keys] == hints, name
    assert tools["reader"]["inputSchema"]["type"] == "object"
    assert tools["reader"]["inputSchema"]["properties"] == {}


def test_the_list_follows_the_manifest_and_survives_a_broken_one(ws: Workspace) -> None:
    with McpClient(ws) as client:
        assert "say" in client.tools()
        ws.manifest(MANIFEST.replace("op.say", "op.shout"))
        assert "shout" in client.tools() and "say" not in client.tools()
        ws.manifest("[op.")
        assert "shout" in client.tools()


BAD_MESSAGES: list[tuple[bytes, int | None, int]] = [
    (b"not json\n", None, -32700),
    (b'{"jsonrpc":"2.0","id":1,"method":"\xff"}\n', None, -32700),
    (b'{"jsonrpc":"2.0","id":1,"method":"ping"}\0\n', None, -32700),
    (b"[" * 200_000 + b"\n", None, -32700),
    (b"7\n", None, -32600),
    (b'[{"jsonrpc":"2.0","id":1,"method":"ping"}]\n', None, -32600),
    (b'{"id":1,"method":"ping"}\n', 1, -32600),
    (encode({"id": None, "method": "ping"}), None, -32600),
    (encode({"id": {}, "method": "ping"}), None, -32600),
    (encode({"id": 1}), 1, -32600),
    (encode({"id": 1, "method": "ping", "params": 3}), 1, -32600),
    (encode({"id": 1, "method": "prompts/list"}), 1, -32601),
    (encode({"id": 1, "method": "tools/call"}), 1, -32602),
    (encode({"id": 1, "method": "tools/call", "params": {"name": 3}}), 1, -32602),
    (encode({"id": 1, "method": "tools/call", "params": {"name": "say", "arguments": []}}), 1, -32602),
]


def test_a_bad_message_gets_its_error_and_the_server_goes_on(ws: Workspace) -> None:
    with McpClient(ws, None) as client:
        for line, id, code in BAD_MESSAGES:
            client.write(line)
            assert client.response(id)["error"]["code"] == code, line[:80]
        assert client.call("say", {"word": "alive"})["stdout"] == "alive\n"
    assert client.unclaimed == []


def test_notifications_and_responses_get_no_answer(ws: Workspace) -> None:
    with McpClient(ws, None) as client:
        client.notify("notifications/unknown")
        client.notify("notifications/cancelled")
        client.notify("notifications/cancelled", {"requestId": 99})
        client.notify("tools/call", {"name": "say", "arguments": {"word": "unasked"}})
        client.write(encode({"id": 5, "result": {}}))
    assert client.unclaimed == [] and ws.records() == []


def test_the_size_limit_is_16_mib(ws: Workspace) -> None:
    ping = encode({"id": 0, "method": "ping"}).rstrip()
    with McpClient(ws, None) as client:
        client.write(ping.ljust(16 * MIB + 1) + b"\n")
        assert "16 MiB" in client.response(None)["error"]["message"]
        client.write(ping.ljust(16 * MIB) + b"\n")
        assert client.response(0)["result"] == {}
    assert client.unclaimed == []


@pytest.mark.release
def test_an_endless_line_takes_bounded_memory(ws: Workspace) -> None:
    with McpClient(ws, None) as client:
        for _ in range(256):
            client.write(b"x" * MIB)
        client.write(b"\n")
        assert client.result("ping") == {}
        with open(f"/proc/{client.process.pid}/status") as status:
            peak_kib = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        assert peak_kib < 64 * 1024


def test_lines_as_files_hold_them(ws: Workspace) -> None:
    first: Json = {"id": "a", "method": "ping"}
    last: Json = {"id": 2**53 + 1, "method": "ping"}
    done = ws.run(
        "mcp", stdin=b"\xef\xbb\xbf" + encode(first).rstrip() + b"\r\n\r\n\n" + encode(last).rstrip()
    )
    answers = [decode(line) for line in done.stdout_bytes.splitlines()]
    assert (done.code, [(answer["id"], answer["result"]) for answer in answers]) == (
        0,
        [("a", {}), (2**53 + 1, {})],
    )
