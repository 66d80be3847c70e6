"""A destructive op over MCP runs only once the client's user has approved its very plan."""

import pytest
from harness import Json, Workspace
from mcp_client import HANDSHAKE, STATELESS, McpClient, encode

FORMS: Json = {"elicitation": {}}
YES: Json = {"action": "accept", "content": {"approve": True}}
ANSWERS: list[Json] = [
    YES,
    {"action": "accept", "content": {"approve": False}},
    {"action": "accept"},
    YES | {"action": "decline"},
    {"action": "cancel"},
]
MANIFEST = """
    [op.remove]
    description = "Remove a file"
    effect = "destructive"
    run = ["rm", "{file}"]
    args.file = "Which"
"""
REMOVE: Json = {"name": "remove", "arguments": {"file": "a.txt"}}


@pytest.fixture(autouse=True)
def files(ws: Workspace) -> None:
    ws.manifest(MANIFEST)
    ws.write("a.txt")
    ws.write("b.txt")


def removed(ws: Workspace) -> list[str]:
    return [name for name in ("a.txt", "b.txt") if not (ws.path / name).exists()]


def answered(asked: Json, answer: Json = YES) -> Json:
    (key,) = asked["inputRequests"]
    return {"requestState": asked["requestState"], "inputResponses": {key: answer}}


@pytest.mark.parametrize("answer", ANSWERS)
@pytest.mark.parametrize("revision", [HANDSHAKE, STATELESS])
def test_only_a_plain_yes_approves(ws: Workspace, revision: str, answer: Json) -> None:
    with McpClient(ws, revision, capabilities=FORMS) as client:
        call = client.send("tools/call", REMOVE)
        if revision == HANDSHAKE:
            question = client.receive("method", "elicitation/create")
            assert removed(ws) == []
            client.write(encode({"id": "another", "result": YES}))
            client.write(encode({"id": question["id"], "result": answer}))
        else:
            asked = client.response(call)["result"]
            assert asked["resultType"] == "input_required" and removed(ws) == []
            (question,) = asked["inputRequests"].values()
            call = client.send("tools/call", REMOVE | answered(asked, answer))
        assert 'argv: ["rm","a.txt"]' in question["params"]["message"]
        result = client.call_result(call)
    assert (result["outcome"], removed(ws)) == (("ok", ["a.txt"]) if answer == YES else ("denied", []))
    if answer != YES:
        assert ("no answer" if answer["action"] == "cancel" else "rejected") in result["message"]
        assert "--yes" not in result["hint"]


@pytest.mark.parametrize("capabilities", [{}, {"elicitation": {"url": {}}}])
@pytest.mark.parametrize("revision", [HANDSHAKE, STATELESS])
def test_a_client_that_shows_no_form_is_denied(ws: Workspace, revision: str, capabilities: Json) -> None:
    with McpClient(ws, revision, capabilities=capabilities) as client:
        call = client.send("tools/call", REMOVE | {"inputResponses": {"approval": YES}})
        assert client.call_result(call)["outcome"] == "denied"
    assert client.unclaimed == [] and removed(ws) == []


@pytest.mark.parametrize("ending", ["error", "cancel", "end of input"])
def test_an_unanswered_question_runs_nothing(ws: Workspace, ending: str) -> None:
    with McpClient(ws, HANDSHAKE, capabilities=FORMS) as client:
        call = client.send("tools/call", REMOVE)
        question = client.receive("method", "elicitation/create")
        if ending == "error":
            client.write(encode({"id": question["id"], "error": {"code": -32601, "message": "no"}}))
            assert client.call_result(call)["outcome"] == "denied"
        elif ending == "cancel":
            client.notify("notifications/cancelled", {"requestId": call})
            assert (
                client.receive("method", "notifications/cancelled")["params"]["requestId"] == question["id"]
            )
            client.write(encode({"id": question["id"], "result": YES}))
    outcome = "cancelled" if ending == "cancel" else "denied"
    assert [record["outcome"] for record in ws.records()] == [outcome] and removed(ws) == []


def test_a_state_serves_one_plan_once(ws: Workspace) -> None:
    with McpClient(ws, capabilities=FORMS) as client:

        def approval() -> Json:
            return answered(client.result("tools/call", REMOVE))

        def is_refused(params: Json) -> bool:
            return bool(client.request("tools/call", REMOVE | params)["error"]["code"] == -32602)

        assert is_refused(approval() | {"requestState": "a" * 32})
        assert is_refused(approval() | {"arguments": {"file": "b.txt"}})
        for missing in ("requestState", "inputResponses"):
            half = {key: value for key, value in approval().items() if key != missing}
            assert client.result("tools/call", REMOVE | half)["resultType"] == "input_required"
        before_the_edit = approval()
        ws.manifest(MANIFEST.replace('"rm",', '"rm", "b.txt",'))
        assert is_refused(before_the_edit) and removed(ws) == []
        ws.manifest(MANIFEST)

        good = approval()
        assert client.call_result(client.send("tools/call", REMOVE | good))["outcome"] == "ok"
        ws.write("a.txt")
        assert is_refused(good) and removed(ws) == []


def test_a_job_is_approved_in_the_same_way(ws: Workspace) -> None:
    start = {"name": "_job_start_risky", "arguments": {"op": "remove", "arguments": {"file": "a.txt"}}}
    with McpClient(ws, capabilities=FORMS) as client:
        job = client.call_result(
            client.send("tools/call", start | answered(client.result("tools/call", start)))
        )
        assert client.call("_job_status", {"id": job["id"], "wait": 45})["outcome"] == "ok"
    assert removed(ws) == ["a.txt"]
