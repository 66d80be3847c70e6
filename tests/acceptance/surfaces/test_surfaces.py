"""One table of cases gives the same results on every surface. A new surface is one entry in SURFACES."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

import pytest
from harness import OPKIT, Json, Workspace
from http_client import Server
from mcp_client import McpClient
from page_client import PageClient

LIBRARY_CALL = OPKIT.parent / "fixture-library_call"

MANIFEST = r"""
    [op.find]
    description = "Search a file"
    run = ["grep", "--", "{word}", "{file}"]
    args.word = "What to look for"
    args.file = { type = "path", default = "notes.txt" }
    exit = { 1 = "empty" }

    [op.show]
    description = "Print each value in brackets"
    run = ["printf", "[%s]", "{count}", "{words}"]
    args.count = { type = "integer", default = 1, max = 9 }
    args.words = { list = true, optional = true }

    [op.quit]
    description = "Exit with a code"
    run = ["sh", "-c", "exit $1", "sh", "{code}"]
    args.code = { type = "integer" }
    exit = { 3 = "not_found" }

    [op.parse]
    description = "Print JSON"
    run = ["echo", "{text}"]
    args.text = "What to print"
    output = "json"

    [op.wait]
    description = "Sleep, then say so"
    run = ["sh", "-c", "sleep $1; echo woke", "sh", "{seconds}"]
    args.seconds = { type = "number" }

    [op.hang]
    description = "Run out of time"
    run = ["sleep", "300"]
    timeout = "200ms"

    [op.crash]
    description = "Die by a signal"
    run = ["sh", "-c", "kill -KILL $$"]

    [op.flood]
    description = "Print a lot"
    run = ["seq", "100000"]

    [op.garble]
    description = "Print invalid UTF-8"
    run = ["printf", 'a\377b']

    [op.scribble]
    description = "Write without leave"
    run = ["touch", "made.txt"]

    [op.wipe]
    description = "Remove the notes"
    run = ["rm", "notes.txt"]
    effect = "destructive"

    [op.fetch]
    description = "Ask for the network without trust"
    run = ["true"]
    network = true

    [op.ghost]
    description = "Run a missing program"
    run = ["no-such-program-anywhere"]
"""


@dataclass(frozen=True)
class Case:
    op: str
    arguments: Json
    outcome: str
    exit: int
    fields: Json = field(default_factory=dict)


CASES = {
    "match": Case("find", {"word": "tea"}, "ok", 0, {"stdout": "green tea\n", "sandbox": "full"}),
    "no match": Case("find", {"word": "coffee"}, "empty", 0, {"exit_code": 1, "stdout": ""}),
    "missing file": Case("find", {"word": "tea", "file": "gone.txt"}, "failed", 1, {"exit_code": 2}),
    "path outside": Case("find", {"word": "root", "file": "/etc/passwd"}, "denied", 6),
    "missing argument": Case("find", {}, "invalid", 2),
    "unknown argument": Case("find", {"word": "tea", "wrod": "x"}, "invalid", 2),
    "unknown op": Case("fnid", {}, "invalid", 2),
    "literal values": Case("show", {"words": ["a b|\n$c", "007"]}, "ok", 0, {"stdout": "[1][a b|\n$c][007]"}),
    "values as strings": Case("show", {"count": "2", "words": '["a","b"]'}, "ok", 0, {"stdout": "[2][a][b]"}),
    "null is absent": Case("show", {"count": None}, "ok", 0, {"stdout": "[1]"}),
    "out of range": Case("show", {"count": 10}, "invalid", 2),
    "option as value": Case("show", {"words": ["--help"]}, "invalid", 2),
    "own exit code": Case("quit", {"code": 42}, "failed", 1, {"exit_code": 42}),
    "mapped exit code": Case("quit", {"code": 3}, "not_found", 3),
    "array data": Case("parse", {"text": "[1, 2]"}, "ok", 0, {"data": [1, 2]}),
    "broken data": Case("parse", {"text": "{oops"}, "bad_output", 13),
    "timeout": Case("hang", {}, "timeout", 7),
    "signal": Case("crash", {}, "killed", 8),
    "long output": Case("flood", {}, "ok", 0, {"truncated": True, "stdout_bytes": 588895}),
    "invalid UTF-8": Case("garble", {}, "ok", 0, {"stdout": "a\ufffdb", "stdout_bytes": 3}),
    "write by a reader": Case("scribble", {}, "failed", 1),
    "no approval": Case("wipe", {}, "denied", 6),
    "no trust": Case("fetch", {}, "denied", 6),
    "missing program": Case("ghost", {}, "unavailable", 10),
}


def through_cli(ws: Workspace, case: Case) -> Json:
    done = ws.run("run", case.op, "--json", "--args", json.dumps(case.arguments))
    assert done.code == case.exit, done
    return done.json


def through_mcp(ws: Workspace, case: Case) -> Json:
    with McpClient(ws) as client:
        if case.op in client.tools():
            return client.call(case.op, case.arguments)
        refusal: Json = client.response(client.start_call(case.op, case.arguments))["error"]["data"]
        return refusal


def through_http(ws: Workspace, case: Case) -> Json:
    with Server(ws) as server:
        response = server.call(case.op, case.arguments).last()
    result: Json = (
        response["error"]["data"] if "error" in response else response["result"]["structuredContent"]
    )
    return result


def through_page(ws: Workspace, case: Case) -> Json:
    with Server(ws) as server:
        return PageClient(server).call(case.op, case.arguments)


def through_library(ws: Workspace, case: Case) -> Json:
    return ws.command(LIBRARY_CALL, case.op, json.dumps(case.arguments)).json


SURFACES: dict[str, Callable[[Workspace, Case], Json]] = {
    "cli": through_cli,
    "mcp": through_mcp,
    "mcp over http": through_http,
    "page": through_page,
    "library": through_library,
}
SHARED_FIELDS = ("op", "ok", "outcome", "exit_code", "data", "stdout_bytes", "truncated", "sandbox")


@pytest.fixture(autouse=True)
def manifest(ws: Workspace) -> None:
    ws.manifest(MANIFEST)
    ws.write("notes.txt", "green tea\nwater\n")


def check(ws: Workspace, case: Case, surfaces: list[str]) -> None:
    results = [SURFACES[surface](ws, case) for surface in surfaces]
    expected = {key: results[0].get(key) for key in SHARED_FIELDS} | case.fields | {"outcome": case.outcome}
    for surface, result in zip(surfaces, results):
        assert {key: result.get(key) for key in expected} == expected, (surface, result)
    recorded = [(record["surface"], record["id"], record["outcome"]) for record in reversed(ws.records())]
    names = [surface.split()[0] for surface in surfaces]
    assert recorded == [(name, result["id"], case.outcome) for name, result in zip(names, results)]
    assert sorted(file.name for file in ws.path.iterdir()) == ["notes.txt", "opkit.toml"]


@pytest.mark.parametrize("name", CASES)
def test_every_surface_gives_the_same_result(ws: Workspace, name: str) -> None:
    check(ws, CASES[name], list(SURFACES))


@pytest.mark.release
@pytest.mark.parametrize("name", CASES)
def test_the_static_program_gives_it_too(ws: Workspace, name: str) -> None:
    check(ws, CASES[name], ["cli", "mcp", "mcp over http", "page"])


def test_a_command_outlives_the_threads_of_other_calls(ws: Workspace) -> None:
    done = ws.command(LIBRARY_CALL, "show", "{}", "wait", '{"seconds": 0.5}', "show", "{}")
    assert [json.loads(line)["stdout"] for line in done.stdout.splitlines()] == ["[1]", "woke\n", "[1]"]
