"""`opkit mcp`: calls side by side, cancellation and the ways a server ends."""

import signal
import subprocess
from collections import Counter

import pytest
from harness import OPKIT, PATIENCE, Workspace, processes_with, survivors, wait_until
from mcp_client import McpClient, encode

FUNCTION_SERVER = OPKIT.parent / "fixture-function_server"


@pytest.fixture(autouse=True)
def manifest(ws: Workspace) -> None:
    ws.manifest(
        """
        [op.say]
        description = "Print a word"
        run = ["echo", "{word}"]
        args.word = "What to print"

        [op.sleep]
        description = "Wait"
        run = ["sleep", "{seconds}"]
        args.seconds = "How long"
        """
    )


def start_sleep(client: McpClient, marker: str) -> int | str:
    id = client.start_call("sleep", {"seconds": marker})
    assert wait_until(lambda: processes_with(marker))
    return id


@pytest.mark.smoke
def test_a_slow_call_holds_up_no_other_and_can_be_cancelled(ws: Workspace, marker: str) -> None:
    with McpClient(ws) as client:
        slow = start_sleep(client, marker)
        assert client.call("say", {"word": "quick"})["stdout"] == "quick\n"
        client.notify("notifications/cancelled", {"requestId": str(slow)})
        assert client.call("say", {"word": "another id"})["ok"] and processes_with(marker)
        client.notify("notifications/cancelled", {"requestId": slow})
        assert survivors(marker) == []
    assert client.unclaimed == []
    assert [record["outcome"] for record in ws.records() if record["op"] == "sleep"] == ["cancelled"]


def test_an_id_in_use_is_refused(ws: Workspace, marker: str) -> None:
    with McpClient(ws) as client:
        slow = start_sleep(client, marker)
        client.send("tools/call", {"name": "say", "arguments": {"word": "twin"}}, id=slow)
        assert client.response(slow)["error"]["code"] == -32600
        client.notify("notifications/cancelled", {"requestId": slow})


@pytest.mark.release
def test_300_calls_at_once_each_get_their_own_answer(ws: Workspace) -> None:
    with McpClient(ws) as client:
        calls = {client.start_call("say", {"word": f"w{n}"}): f"w{n}\n" for n in range(300)}
        assert {id: client.call_result(id).get("stdout") for id in calls} == calls
    assert len({record["id"] for record in ws.records(limit=400)}) == 300


def test_the_end_of_input_waits_for_calls_in_flight(ws: Workspace) -> None:
    with McpClient(ws) as client:
        id = client.start_call("sleep", {"seconds": "0.5"})
    assert client.call_result(id)["outcome"] == "ok"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_cancels_calls_in_flight(ws: Workspace, marker: str, number: signal.Signals) -> None:
    with McpClient(ws) as client:
        start_sleep(client, marker)
        client.process.send_signal(number)
        client.process.wait(PATIENCE)
    assert survivors(marker) == []
    assert [record["outcome"] for record in ws.records()] == ["cancelled"]


@pytest.mark.parametrize("input_ended", [False, True])
def test_a_client_that_leaves_cancels_its_calls(ws: Workspace, marker: str, input_ended: bool) -> None:
    server = ws.start("mcp", stdin=subprocess.PIPE, bufsize=0)
    assert server.stdin and server.stdout
    params = {"name": "sleep", "arguments": {"seconds": marker}}
    server.stdin.write(encode({"id": 1, "method": "tools/call", "params": params}))
    if input_ended:
        server.stdin.close()
    assert wait_until(lambda: processes_with(marker))
    server.stdout.close()
    assert server.wait(PATIENCE) == 0
    assert survivors(marker) == []
    assert [record["outcome"] for record in ws.records()] == ["cancelled"]


def test_a_client_that_does_not_read_cannot_block_a_signal(ws: Workspace) -> None:
    server = ws.start("mcp", stdin=subprocess.PIPE, bufsize=0)
    assert server.stdin and server.stdout
    server.stdin.write(encode({"id": "x" * 1_000_000, "method": "ping"}))
    assert server.stdout.read(1) == b"{"
    server.terminate()
    assert server.wait(PATIENCE) >= 0


def test_a_blocked_function_holds_up_no_other_request(ws: Workspace) -> None:
    with McpClient(ws, executable=FUNCTION_SERVER) as client:
        blocked = [client.start_call("block") for _ in range(20)]
        assert "block" in client.tools() and client.unclaimed == []
        client.call("release")
        assert [client.call_result(id)["data"] for id in blocked] == ["released"] * 20


def test_a_function_that_prints_or_throws_harms_nothing(ws: Workspace) -> None:
    with McpClient(ws, executable=FUNCTION_SERVER) as client:
        thrown = client.call("raise")
        assert thrown["outcome"] == "failed" and "it broke" in thrown["message"]
        assert client.call("print")["data"] == "printed"
        assert "a stray line" in client.stderr


def test_calls_past_the_limit_are_refused_until_there_is_room(ws: Workspace) -> None:
    with McpClient(ws, executable=FUNCTION_SERVER) as client:
        held = [client.start_call("block") for _ in range(1024)]
        refused = client.call("print")
        assert refused["outcome"] == "unavailable" and "1024" in refused["message"]
        assert client.unclaimed == []
        for id in held[:-1]:
            client.notify("notifications/cancelled", {"requestId": id})
        assert wait_until(lambda: client.call("release")["ok"])
    assert Counter(message["id"] for message in client.unclaimed) == {held[-1]: 1}
