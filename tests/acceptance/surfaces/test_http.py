"""`opkit serve`: who may call, MCP's headers and sessions, cancellation, and limits."""

import contextlib
import json
import re
import resource
import socket
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Json, Workspace, processes_with, survivors, wait_until
from http_client import Headers, Server
from mcp_client import HANDSHAKE, PREFIX, STATELESS, encode

MIB = 1024 * 1024
PING = {"id": 1, "method": "ping"}

MANIFEST = """
    [op.mark]
    description = "Leave a mark"
    run = ["touch", "mark"]
    effect = "write"

    [op.wipe]
    description = "Leave a mark, if approved"
    run = ["touch", "mark"]
    effect = "destructive"

    [op.hold]
    description = "Wait for the file go"
    run = ["sh", "-c", "until [ -e go ]; do sleep $1; done; echo done", "sh", "{pause}"]
    args.pause = { default = "0.05" }
"""


@pytest.fixture
def server(ws: Workspace) -> Iterator[Server]:
    ws.manifest(MANIFEST)
    with Server(ws) as running:
        yield running


@pytest.fixture
def many_files() -> Iterator[None]:
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (before[1], before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


def old_call(name: str, **arguments: str) -> Json:
    return {"id": 7, "method": "tools/call", "params": {"name": name, "arguments": arguments}}


def outcomes(ws: Workspace) -> list[str]:
    return [record["outcome"] for record in ws.records()]


def raw_head(server: Server, *lines: str) -> bytes:
    usual = ["POST /mcp HTTP/1.1", f"Host: 127.0.0.1:{server.port}", f"Authorization: Bearer {server.token}"]
    return "\r\n".join([*usual, *lines, "", ""]).encode()


def read_to_end(connection: socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(MIB), b""))


@pytest.mark.smoke
def test_it_says_where_it_listens_and_serves_a_call(ws: Workspace, server: Server) -> None:
    link = re.fullmatch(rf"http://127\.0\.0\.1:{server.port}/#(\w{{40}})", server.ready["url"])
    assert link and link[1] != server.token and server.ready["outcome"] == "ok"
    with open("/proc/net/tcp") as table:
        listening = [row[1] for row in map(str.split, table) if row[3] == "0A"]
    assert f"0100007F:{server.port:04X}" in listening

    answer = server.call("mark")
    assert (answer.status, answer.response.getheader("Content-Type")) == (200, "application/json")
    assert answer.call_result()["outcome"] == "ok" and (ws.path / "mark").exists()
    page = server.http("GET", headers={"Authorization": None}, path="/").response.read().decode()
    assert "/mcp" in page and server.token not in page and link[1] not in page


def test_a_request_without_the_token_or_from_elsewhere_runs_nothing(ws: Workspace, server: Server) -> None:
    owner = server.ready["url"].split("#")[1]
    tokens = [None, "", "Bearer", server.token, f"Bearer {server.token[:-1]}", f"Bearer {owner}"]
    for token in tokens:
        refusal = server.call("mark", headers={"Authorization": token}).response
        assert (refusal.status, refusal.getheader("WWW-Authenticate")) == (401, "Bearer"), token
    port = server.port
    for origin in [
        "http://a.example",
        "null",
        "",
        f"http://localhost:{port - 1}",
        f"http://a.example:{port}",
    ]:
        assert server.call("mark", headers={"Origin": origin}).status == 403, origin
    for host in ["a.example", f"localhost.example:{port}", f"127.0.0.1:{port}@a.example", ""]:
        assert server.call("mark", headers={"Host": host}).status == 403, host
        assert server.http("GET", headers={"Host": host}, path="/").status == 403, host
    assert ws.records() == [] and not (ws.path / "mark").exists()
    local = {"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}
    assert server.call("mark", headers=local).call_result()["outcome"] == "ok"


def test_the_token_may_come_from_the_environment(ws: Workspace) -> None:
    ws.manifest('[op.env]\ndescription = "Show the environment"\nrun = ["env"]')
    with Server(ws, env=ws.env | {"OPKIT_TOKEN": "a-token-that-stays-1"}) as server:
        assert server.token == "a-token-that-stays-1"
        shown = server.call("env").call_result()["stdout"]
        assert "PATH=" in shown and server.token not in shown
    for weak in ("", "short"):
        assert ws.run("serve", "--port", "0", env={"OPKIT_TOKEN": weak}).code == 14


def test_a_port_that_cannot_be_used_is_explained(ws: Workspace, server: Server) -> None:
    taken = ws.run("serve", "--port", str(server.port))
    assert (taken.code, taken.stdout) == (10, "") and "--port" in taken.stderr
    assert ws.run("serve", "--port", "65536").code == 2


def test_faults_have_their_status_and_code(ws: Workspace, server: Server) -> None:
    def revision(name: str) -> Json:
        return {"_meta": {PREFIX + "protocolVersion": name}}

    version = "MCP-Protocol-Version"
    wrong: list[Headers] = [
        {name: value} for name in (version, "Mcp-Method", "Mcp-Name") for value in (None, "x", "=?base64?*?=")
    ]
    cases = [(server.call("mark", headers=headers), 400, -32020) for headers in wrong] + [
        (server.request("tools/list", revision(HANDSHAKE)), 400, -32020),
        (server.request("tools/list", revision("2099-01-01")), 400, -32020),
        (server.request("tools/list", revision("2099-01-01"), {version: "2099-01-01"}), 400, -32022),
        (server.post(PING, {version: "2099-01-01"}), 400, -32022),
        (server.post({"id": 1, "method": "tools/list"}, {version: STATELESS}), 400, -32602),
        (server.request("tasks/get", {"taskId": "a"}, {"Mcp-Name": "a"}), 400, -32021),
        (server.request("ping"), 404, -32601),
        (server.post({"id": 1, "method": "nothing"}), 200, -32601),
        (server.call("nothing"), 200, -32602),
        (server.post(PING, {"Mcp-Session-Id": "unknown"}), 404, -32600),
        (server.http("POST", b"{"), 400, -32700),
        (server.http("POST", b"[" * 100_000), 400, -32700),
    ]
    assert [(each.status, each.last()["error"]["code"]) for each, *_ in cases] == [case[1:] for case in cases]
    assert [server.http(verb).status for verb in ("GET", "DELETE", "PUT")] == [405] * 3
    assert server.http("GET", path="/mcp/more").status == 404
    assert not (ws.path / "mark").exists()
    assert server.call("mark", headers={"Mcp-Name": "=?base64?bWFyaw==?="}).call_result()["outcome"] == "ok"


def test_leaving_cancels_a_stateless_call(ws: Workspace, server: Server, marker: str) -> None:
    call = server.call("hold", {"pause": marker})
    assert wait_until(lambda: processes_with(marker))
    call.close()
    assert wait_until(lambda: outcomes(ws) == ["cancelled"]) and not survivors(marker)


def test_leaving_does_not_cancel_an_older_call(ws: Workspace, server: Server, marker: str) -> None:
    pause = "0.0" + marker.removeprefix("300.")
    call = server.post(old_call("hold", pause=pause), server.session())
    assert wait_until(lambda: processes_with(pause))
    call.close()
    assert server.post(PING).status == 200
    ws.write("go")
    assert wait_until(lambda: outcomes(ws) == ["ok"])


def test_only_its_own_session_cancels_an_older_call(ws: Workspace, server: Server) -> None:
    mine, other = server.session(), server.session()
    call = old_call("hold")
    call["params"]["_meta"] = {"progressToken": 1}
    cancelled, spared = server.post(call, mine), server.post(call, other)
    assert (cancelled.status, spared.status) == (200, 200)
    nobody: Headers = {}
    for headers in (nobody, mine):
        notice = {"method": "notifications/cancelled", "params": {"requestId": 7}}
        assert server.post(notice, headers).status == 202
    assert {message.get("method") for message in cancelled.messages()} == {"notifications/progress"}
    ws.write("go")
    assert spared.call_result()["stdout"] == "done\n"
    assert sorted(outcomes(ws)) == ["cancelled", "ok"]


def test_only_its_own_session_approves_a_call(ws: Workspace, server: Server) -> None:
    mine, other = server.session({"elicitation": {}}), server.session({"elicitation": {}})
    for approve, outcome in ((False, "denied"), (True, "ok")):
        call = server.post(old_call("wipe"), mine)
        question = next(call.messages())
        for headers, said in ((other, not approve), (mine, approve)):
            answer = {"id": question["id"], "result": {"action": "accept", "content": {"approve": said}}}
            assert server.post(answer, headers).status == 202
        assert (call.call_result()["outcome"], (ws.path / "mark").exists()) == (outcome, approve)


def test_ending_a_session_ends_its_calls_and_its_stream(server: Server, marker: str) -> None:
    session = server.session()
    notices, call = server.http("GET", headers=session), server.post(old_call("hold", pause=marker), session)
    assert notices.status == 200 and wait_until(lambda: processes_with(marker))
    assert server.http("DELETE", headers=session).status == 200
    assert [*call.messages(), *notices.messages(), *survivors(marker)] == []
    assert server.post(PING, session).status == 404


def test_the_oldest_idle_session_gives_way(server: Server) -> None:
    listening, idle = server.session(), server.session()
    assert server.http("GET", headers=listening).status == 200
    assert server.post(PING, idle).status == 200
    newer = [server.session() for _ in range(1023)]
    assert [server.post(PING, each).status for each in (listening, idle, newer[0])] == [200, 404, 200]


def test_a_signal_cancels_every_call(ws: Workspace, server: Server, marker: str) -> None:
    call = old_call("hold", pause=marker)
    call["params"]["_meta"] = {"progressToken": 1}
    calls = [
        server.post(call),
        server.post(call, server.session()),
        server.request("tools/call", call["params"]),
    ]
    assert [each.status for each in calls] == [200] * 3
    server.stop()
    assert outcomes(ws) == ["cancelled"] * 3 and not survivors(marker)


def test_bad_requests_never_end_the_server(server: Server) -> None:
    chunked = raw_head(server, "Transfer-Encoding: chunked")
    for sent, status in [
        (b"\x16\x03\x01\x00\xff\r\n\r\n", 400),
        (raw_head(server, "Content-Length: -1"), 400),
        (raw_head(server, "Content-Length: 1", "Content-Length: 2"), 400),
        (raw_head(server, "Padding: " + "x" * 40_000), 431),
        (raw_head(server, f"Content-Length: {16 * MIB + 1}"), 413),
        (chunked + b"zz\r\n", 400),
        (chunked + b"1000001\r\n", 413),
        (chunked + b"1;" + b"x" * 100_000, 431),
        (b"GET / HTTP/1.0\r\n\r\n", 403),
    ]:
        connection = server.connect()
        connection.sendall(sent)
        assert read_to_end(connection).startswith(f"HTTP/1.1 {status} ".encode()), sent[-40:]
    server.connect().sendall(raw_head(server, "Content-Length: 9") + b"{")
    assert server.post(PING).last()["result"] == {}


def test_a_body_may_be_16_mib_and_no_more(server: Server) -> None:
    assert server.http("POST", encode(PING).ljust(16 * MIB)).last()["result"] == {}
    assert server.http("POST", encode(PING).ljust(16 * MIB + 1)).status == 413


def announce(server: Server, size: int) -> tuple[socket.socket, bytes]:
    connection = server.connect()
    connection.sendall(raw_head(server, f"Content-Length: {size}", "Expect: 100-continue"))
    return connection, connection.recv(4096)


def test_bodies_that_are_arriving_may_be_128_mib_together(server: Server) -> None:
    held = [announce(server, 16 * MIB) for _ in range(8)]
    assert all(answer.startswith(b"HTTP/1.1 100 ") for _, answer in held)
    assert re.match(rb"HTTP/1.1 503 .*Retry-After", announce(server, MIB)[1], re.DOTALL)
    chunked = server.connect()
    chunked.sendall(raw_head(server, "Transfer-Encoding: chunked") + b"%x\r\n" % MIB + bytes(MIB))
    assert chunked.recv(100).startswith(b"HTTP/1.1 503 ")
    assert server.post(PING).last()["result"] == {}

    held[0][0].sendall(encode(PING).ljust(16 * MIB))
    assert held[0][0].recv(100).startswith(b"HTTP/1.1 200 ")
    assert announce(server, 16 * MIB)[1].startswith(b"HTTP/1.1 100 ")
    held[1][0].close()
    assert wait_until(lambda: announce(server, 16 * MIB)[1].startswith(b"HTTP/1.1 100 "))


@pytest.mark.release
def test_100_large_requests_at_once_take_little_memory(server: Server) -> None:
    body = encode(PING).ljust(15 * MIB)
    connections = [server.connect() for _ in range(100)]
    for connection in connections:
        connection.sendall(raw_head(server, f"Content-Length: {len(body)}"))
    for connection in connections:
        with contextlib.suppress(OSError):  # One that was refused is closed after a while.
            connection.sendall(memoryview(body)[:-1])
    for connection in connections:
        with contextlib.suppress(OSError):
            connection.sendall(body[-1:])
    peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[0]
    print(f"peak {peak} KiB")
    assert int(peak) < 256 * 1024
    assert wait_until(lambda: server.http("POST", body).status == 200)


def test_one_connection_carries_requests_in_any_framing(server: Server) -> None:
    first, second, third = (encode(PING | {"id": id}) for id in (1, 2, 3))
    connection = server.connect()
    connection.sendall(raw_head(server, f"Content-Length: {len(first)}", "Expect: 100-continue"))
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    chunks = raw_head(server, "Transfer-Encoding: chunked") + b"%x\r\n%s\r\n0\r\n\r\n" % (len(second), second)
    last = raw_head(server, f"Content-Length: {len(third)}", "Connection: close") + third
    connection.sendall(first + chunks + last)
    assert [json.loads(body)["id"] for body in re.findall(rb"\{.*?\}\}", read_to_end(connection))] == [
        1,
        2,
        3,
    ]


@pytest.mark.usefixtures("many_files")
def test_connections_past_the_limit_are_refused_until_one_closes(server: Server) -> None:
    held = [server.connect() for _ in range(1024)]
    assert read_to_end(server.connect()).startswith(b"HTTP/1.1 503 ")
    for connection in held[:10]:
        connection.close()
    assert wait_until(lambda: server.post(PING).status == 200)


@pytest.mark.release
def test_300_calls_may_be_in_flight_under_the_usual_limit_of_files(ws: Workspace) -> None:
    ws.manifest(MANIFEST)
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with Server(ws, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, most))) as server:
        calls = [server.call("hold", {"pause": "1"}) for _ in range(300)]
        assert server.post(PING).status == 200
        ws.write("go")
        assert [call.call_result()["outcome"] for call in calls] == ["ok"] * 300
