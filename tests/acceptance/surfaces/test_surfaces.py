"""One table of cases gives the same results on every surface. A new surface is one entry in SURFACES."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

import pytest
from harness import OPKIT, Json, Workspace, wait_until
from http_client import Server
from mcp_client import STATELESS, McpClient
from model_mocks import ModelServer, turn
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


GATE = """
    [op.tea]
    description = "Whether there is tea"
    run = ["sh", "-c", "until test -e go.log; do sleep 0.02; done; grep -q tea notes.txt"]
    check = true
"""

# The command's words, the same as arguments, and the outcome. JOB stands for the id of a job that has ended.
BUILTINS: dict[str, tuple[str, list[str], Json, str]] = {
    "log": ("log", ["--op", "flood"], {"op": "flood"}, "ok"),
    "empty log": ("log", ["--op", "wipe"], {"op": "wipe"}, "empty"),
    "bad time": ("log", ["--since", "never"], {"since": "never"}, "invalid"),
    "bad range": ("output", ["JOB", "--lines", "0"], {"id": "JOB", "lines": "0"}, "invalid"),
    "output": ("output", ["JOB", "--lines", "7:8"], {"id": "JOB", "lines": "7:8"}, "ok"),
    "no output": ("output", ["abc"], {"id": "abc"}, "not_found"),
    "diff": ("diff", ["JOB"], {"id": "JOB"}, "empty"),
    "undo": ("undo", ["JOB", "--dry-run"], {"id": "JOB", "dry_run": True}, "empty"),
    "no change": ("undo", ["no/file"], {"paths": ["no/file"]}, "not_found"),
    "status": ("job status", ["JOB"], {"id": "JOB"}, "ok"),
    "result": ("job result", ["JOB"], {"id": "JOB"}, "ok"),
    "artifact": ("job result", ["JOB", "--path", "x"], {"id": "JOB", "path": "x"}, "absent"),
    "logs": ("job logs", ["JOB"], {"id": "JOB"}, "ok"),
    "cancel": ("job cancel", ["JOB"], {"id": "JOB"}, "ok"),
    "list": ("job list", ["--limit", "1"], {"limit": 1}, "ok"),
    "evidence": ("evidence", ["--rev", "HEAD"], {"rev": "HEAD"}, "not_found"),
    "no revision": ("check", ["tea", "--against", "x"], {"gates": ["tea"], "against": "x"}, "not_found"),
}


@pytest.fixture
def job(ws: Workspace) -> str:
    ws.manifest(MANIFEST + GATE)
    ws.write(".gitignore", "*.log\n")
    ws.git_init()
    id = ws.run("job", "start", "flood").stdout.strip()
    assert ws.run("job", "wait", id).code == 0
    return id


@pytest.mark.parametrize("case", BUILTINS)
def test_a_builtin_answers_alike_on_every_surface(
    ws: Workspace, model: ModelServer, job: str, case: str
) -> None:
    name, words, arguments, outcome = json.loads(json.dumps(BUILTINS[case]).replace("JOB", job))
    tool = "_" + name.replace(" ", "_")
    results = [ws.run(*name.split(), *words, "--json").json]
    with McpClient(ws) as client:
        results.append(client.call(tool, arguments))
    with Server(ws) as server:
        page = PageClient(server)
        results.append(page.follow(page.ask(tool, **arguments)))
    shared = [[result.get(key) for key in ("outcome", "message", "data", "stdout")] for result in results]
    assert shared == [shared[0]] * 3 and shared[0][0] == outcome

    model.replies = [turn("openai", (tool, arguments)), turn("openai", text="Done")]
    assert ws.run(*model.words(), "--builtin", name).code == 0
    brief = ws.run(*name.split(), *words, "--brief")
    told, shown = (
        text.partition("hint: the rest")[0] for text in (*model.results(), brief.stdout + brief.stderr)
    )
    assert told == shown


def test_what_is_the_owners_is_kept_from_agents(ws: Workspace, model: ModelServer, job: str) -> None:
    with McpClient(ws) as client:
        tools = client.tools()
        assert "_job_wait" not in tools and "_job_list" in tools
        assert list(tools["_check"]["inputSchema"]["properties"]) == ["gates", "against"]
        assert client.call("_check", {"yes": True})["outcome"] == "invalid"
    assert ws.run(*model.words(), "--builtin", "job wait").code == 2 and not model.requests


def test_a_jobs_hint_is_worded_for_its_reader(ws: Workspace, job: str) -> None:
    ws.manifest(MANIFEST + '[op.slow]\ndescription = "x"\nrun = ["sh", "slow.sh"]\n')
    ws.write("slow.sh", "until test -e go.log; do sleep 0.02; done; seq 100000")
    with McpClient(ws, STATELESS, "--detach-after", "100ms") as client:
        promoted = client.call("slow")["id"]
        ws.write("go.log")
        assert ws.run("job", "wait", promoted).code == 0
        for id in (job, promoted):
            assert f'call _output with {{"id":"{id}"}}' in client.call("_job_result", {"id": id})["hint"]
            brief = ws.run("job", "result", id, "--brief").stdout
            assert f"opkit output {id}" in brief and "_output" not in brief


def test_a_long_check_is_a_job(ws: Workspace, job: str) -> None:
    with McpClient(ws, STATELESS, "--detach-after", "100ms") as client:
        id = client.call("_check")["id"]
        assert client.call("_check")["id"] == id == client.call("_job_list")["data"]["jobs"][0]["id"]
        assert ws.run("job", "cancel", id).code == 0
        again = client.call("_check")
        assert again["outcome"] == "running" and again["id"] != id
        ws.write("go.log")
        assert wait_until(lambda: ws.run("job", "status", again["id"]).code == 0)
        assert client.call("_check")["message"] == "1 gate passed"


def test_a_long_list_fits_a_models_budget(ws: Workspace) -> None:
    with McpClient(ws) as client:
        for _ in range(80):
            client.call("find")
        listed = client.call("_log", {"limit": 80})
    kept = listed["data"]["records"]
    assert kept == ws.records(80)[: len(kept)] and listed["notes"] == [f"{80 - len(kept)} more did not fit"]
