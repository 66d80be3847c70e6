"""What differs between revisions on the wire: batches, and the id of an error that belongs to no request."""

from __future__ import annotations

import json
from typing import Any

import pytest

from harness import Json, Workspace
from http_client import Server

BATCHING = "2025-03-26"


@pytest.fixture(autouse=True)
def manifest(ws: Workspace, marker: str) -> None:
    ws.manifest(
        '[op.say]\ndescription = "x"\nrun = ["echo", "said"]\n'
        f'[op.endless]\ndescription = "x"\nrun = ["sleep", "{marker}"]\n'
    )


def message(method: str, id: int | None = None, **params: Any) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params} | ({} if id is None else {"id": id})


NOTICE = message("notifications/initialized")
MIXED = [
    message("tools/call", 1, name="say"),
    NOTICE,
    message("ping", 2),
    7,
    message("initialize", 3),
    message("tools/call", 4, name="endless"),
    message("notifications/cancelled", requestId=4),
]


def check_mixed(responses: list[Json]) -> None:
    by_id = {response["id"]: response for response in responses}
    assert len(responses) == 4
    assert by_id[1]["result"]["structuredContent"]["stdout"] == "said\n"
    assert by_id[2]["result"] == {}
    assert by_id[3]["error"]["code"] == by_id[None]["error"]["code"] == -32600


def answers_on_stdio(ws: Workspace, revision: str, *lines: str) -> list[Any]:
    opening = json.dumps(message("initialize", 0, protocolVersion=revision))
    done = ws.run("mcp", stdin="\n".join([opening, *lines]))
    return [json.loads(line) for line in done.stdout.splitlines()][1:]


def test_batches_on_stdio(ws: Workspace) -> None:
    too_many = [message("ping", id) for id in range(1025)]
    lines = [json.dumps(batch) for batch in ([NOTICE], [], too_many, MIXED)]
    broken, empty, refused, mixed = answers_on_stdio(ws, BATCHING, "[{", *lines)
    errors = [(each["id"], each["error"]["code"]) for each in (broken, empty, refused)]
    assert errors == [(None, -32700), (None, -32600), (None, -32600)]
    check_mixed(mixed)


def test_batches_over_http(ws: Workspace) -> None:
    with Server(ws) as server:
        opened = server.post(message("initialize", 0, protocolVersion=BATCHING))
        session = {"Mcp-Session-Id": opened.response.getheader("Mcp-Session-Id")}
        for headers in (session, dict.fromkeys(session)):
            check_mixed(json.load(server.http("POST", json.dumps(MIXED).encode(), headers).response))
        assert server.http("POST", json.dumps([NOTICE]).encode(), session).status == 202
        assert server.http("POST", b"[]", session).status == 400
        assert server.http("POST", json.dumps(MIXED).encode(), server.session()).status == 400


def test_other_revisions_have_no_batches_and_the_newer_ones_no_null_id(ws: Workspace) -> None:
    ids: dict[str, Json] = {
        "2024-11-05": {"id": None},
        "2025-06-18": {"id": None},
        "2025-11-25": {},
        "2026-07-28": {},
    }
    bodies = ["not json", json.dumps([message("ping", 1)])]
    with Server(ws) as server:
        for revision, id in ids.items():
            posts = [
                server.http("POST", body.encode(), {"MCP-Protocol-Version": revision}) for body in bodies
            ]
            for answers in (answers_on_stdio(ws, revision, *bodies), [post.last() for post in posts]):
                assert [answer.pop("error")["code"] for answer in answers] == [-32700, -32600]
                assert answers == [{"jsonrpc": "2.0"} | id] * 2, revision
