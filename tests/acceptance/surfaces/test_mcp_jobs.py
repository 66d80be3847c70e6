"""Jobs over MCP: the job tools, long calls that become jobs, and tasks."""

import signal
from collections.abc import Iterator

import pytest
from harness import AWAIT_GO, OPKIT, PATIENCE, Json, Workspace, processes_with, survivors, wait_until
from job_states import ARTIFACT, MANIFEST, STATES, State, cancelling_jobs, op
from mcp_client import HANDSHAKE, PREFIX, STATELESS, McpClient

TASKS: Json = {"extensions": {PREFIX + "tasks": {}}}
SOON = ("--detach-after", "100ms")


@pytest.fixture(autouse=True)
def manifest(ws: Workspace, marker: str) -> Iterator[None]:
    gated = f"echo once >> early.txt; echo first; {AWAIT_GO}; echo last; exit $0"
    ws.manifest(
        MANIFEST
        + op("endless", f"sleep {marker}")
        + '[op.gated]\ndescription = "Wait for go"\neffect = "write"\n'
        + f'run = ["sh", "-c", "{gated}", "{{code}}"]\n'
        + 'args.code = { type = "integer", default = 0 }\n'
        + '[op.wipe]\ndescription = "x"\neffect = "destructive"\nrun = ["true"]\n'
        + '[op.fetch]\ndescription = "x"\nnetwork = true\nrun = ["true"]\n'
    )
    with cancelling_jobs(ws):
        yield


def detached(client: McpClient, name: str) -> str:
    result = client.call(name)
    assert (result["outcome"], result["ok"]) == ("running", True)
    job: str = result["id"]
    assert job in result["hint"]
    return job


def outcome_of(ws: Workspace, job: str) -> str:
    outcome: str = ws.run("job", "wait", job, "--json").json["outcome"]
    return outcome


@pytest.mark.parametrize("state", STATES, ids=[state.name for state in STATES])
def test_every_state_has_its_own_answer(ws: Workspace, state: State) -> None:
    job = {"id": state.reach(ws)}
    with McpClient(ws) as client:
        state.check("status", client.call("_job_status", job))
        state.check("wait", client.call("_job_status", job | {"wait": 1}))
        state.check("result", client.call("_job_result", job))
        state.check("path", client.call("_job_result", job | {"path": ARTIFACT}))


@pytest.mark.smoke
def test_a_started_job_outlives_the_server(ws: Workspace) -> None:
    with McpClient(ws, HANDSHAKE) as client:
        job = client.call("_job_start", {"op": "gated", "arguments": {"code": 3}, "key": "k"})["id"]
        again = client.call("_job_start", {"op": "gated", "arguments": '{"code": 3}', "key": "k"})
        assert again["data"] == {"id": job, "existing": True}
    with McpClient(ws) as client:
        waiting = client.start_call("_job_status", {"id": job, "wait": 45})
        assert wait_until(lambda: client.call("_job_logs", {"id": job}).get("stdout") == "first\n")
        ws.write("go")
        assert client.call_result(waiting)["exit_code"] == 3
        assert client.call("_job_result", {"id": job})["stdout"] == "first\nlast\n"
    assert [(record["id"], record["surface"]) for record in ws.records()] == [(job, "mcp")]


def test_a_start_is_refused_before_there_is_a_job(ws: Workspace) -> None:
    refusals: list[tuple[Json, str]] = [
        ({"op": "exec", "arguments": {"argv": ["true"]}}, "invalid"),
        ({"op": "gated", "arguments": {"code": "x"}}, "invalid"),
        ({"op": "gated", "arguments": [1]}, "invalid"),
        ({"op": "wipe", "yes": True}, "invalid"),
        ({"op": "wipe"}, "denied"),
        ({"op": "fetch"}, "denied"),
    ]
    with McpClient(ws) as client:
        for arguments, outcome in refusals:
            for tool in ("_job_start", "_job_start_risky"):
                assert client.call(tool, arguments)["outcome"] == outcome, arguments
        assert ws.run("trust", "--yes").code == 0
        for risky in ("wipe", "fetch"):
            assert client.call("_job_start", {"op": risky})["hint"] == "use _job_start_risky"
    assert ws.run("job", "list", "--json").json["data"]["jobs"] == []


def test_a_risky_op_does_not_mark_the_start_of_the_others(ws: Workspace) -> None:
    with McpClient(ws) as client:
        hints = {name: list(tool["annotations"].values()) for name, tool in client.tools().items()}
        assert hints["_job_start"] == [False, False, False]
        assert hints["_job_start_risky"] == [False, True, True]
        assert hints["_job_cancel"] == [False, True, False]
        assert hints["_job_status"] == hints["_job_result"] == hints["_job_logs"] == [True, False, False]
        ws.manifest('[op.look]\ndescription = "x"\nrun = ["true"]\n')
        assert list(client.tools()["_job_start"]["annotations"].values()) == [True, False, False]
        assert "_job_start_risky" not in client.tools()


def test_a_host_program_offers_no_jobs(ws: Workspace) -> None:
    with McpClient(ws, capabilities=TASKS, executable=OPKIT.parent / "fixture-function_server") as client:
        assert not [name for name in client.tools() if name.startswith("_job")]
        assert client.request("tools/call", {"name": "_job_start"})["error"]["code"] == -32602
        assert "extensions" not in client.result("server/discover")["capabilities"]


@pytest.mark.smoke
@pytest.mark.parametrize("revision", [HANDSHAKE, STATELESS])
def test_a_long_call_becomes_a_job_without_a_restart(ws: Workspace, revision: str) -> None:
    with McpClient(ws, revision, *SOON) as client:
        client.tools()
        ws.write("older.txt", "older")
        call = client.start_call("gated")
        job = {"id": client.call_result(call)["id"]}
        # One host cancels every call once it has its answer.
        client.notify("notifications/cancelled", {"requestId": call})
        assert wait_until(lambda: client.call("_job_logs", job).get("stdout") == "first\n")
        assert ws.run("job", "status", job["id"]).code == 5
        ws.write("go")
        assert client.call("_job_status", job | {"wait": 45})["outcome"] == "ok"
        assert client.call("_job_result", job)["stdout"] == "first\nlast\n"
        assert client.call("_job_result", job | {"path": "early.txt"})["stdout"] == "once\n"
        assert client.call("_job_result", job | {"path": "older.txt"})["outcome"] == "absent"
    assert client.unclaimed == []
    assert [(record["id"], record["outcome"]) for record in ws.records()] == [(job["id"], "ok")]


def test_a_short_call_leaves_no_job(ws: Workspace) -> None:
    with McpClient(ws) as client:
        assert client.call("_job_status", {"id": client.call("report")["id"]})["outcome"] == "not_found"


@pytest.mark.parametrize("way", ["tool", "cli", "term", "kill"])
def test_the_ways_in_which_such_a_job_is_ended(ws: Workspace, marker: str, way: str) -> None:
    with McpClient(ws, STATELESS, *SOON) as client:
        job = detached(client, "endless")
        assert wait_until(lambda: processes_with(marker))
        if way == "tool":
            assert client.call("_job_cancel", {"id": job})["outcome"] == "ok"
        elif way == "cli":
            assert ws.run("job", "cancel", job).code == 0
        else:
            client.process.send_signal(signal.SIGTERM if way == "term" else signal.SIGKILL)
            client.process.wait(PATIENCE)
    assert outcome_of(ws, job) == ("lost" if way == "kill" else "cancelled")
    assert survivors(marker) == []


def test_the_end_of_input_lets_such_a_job_finish(ws: Workspace) -> None:
    with McpClient(ws, STATELESS, *SOON) as client:
        job = detached(client, "gated")
        assert client.process.stdin
        client.process.stdin.close()
        assert ws.run("job", "wait", job, "--timeout", "600ms").code == 5
        ws.write("go")
    assert outcome_of(ws, job) == "ok"


@pytest.mark.parametrize("code", [0, 3])
def test_a_client_that_offers_tasks_gets_one(ws: Workspace, code: int) -> None:
    with McpClient(ws, STATELESS, *SOON, capabilities=TASKS) as client:
        assert client.result("server/discover")["capabilities"]["extensions"] == TASKS["extensions"]
        created = client.result("tools/call", {"name": "gated", "arguments": {"code": code}})
        assert (created["resultType"], created["status"]) == ("task", "working")
        assert created["createdAt"] <= created["lastUpdatedAt"] and created["ttlMs"] > 0
        task = {"taskId": created["taskId"]}
        assert client.result("tasks/update", task | {"inputResponses": {}})["resultType"] == "complete"
        assert client.result("tasks/get", task)["status"] == "working"
        ws.write("go")
        assert wait_until(lambda: client.result("tasks/get", task)["status"] == "completed")
        result = client.result("tasks/get", task)["result"]
        assert result["isError"] is (code != 0)
        assert result["structuredContent"]["stdout"] == "first\nlast\n"


def test_tasks_that_are_cancelled_lost_unknown_or_not_offered(ws: Workspace) -> None:
    (lost,) = (state.reach(ws) for state in STATES if state.name == "lost")
    with McpClient(ws, STATELESS, *SOON, capabilities=TASKS) as client:
        task = {"taskId": client.result("tools/call", {"name": "endless"})["taskId"]}
        client.result("tasks/cancel", task)
        assert client.result("tasks/get", task)["status"] == "cancelled"
        failed = client.result("tasks/get", {"taskId": lost})
        assert (failed["status"], failed["error"]["code"]) == ("failed", -32603)
        for method in ("tasks/get", "tasks/update", "tasks/cancel"):
            assert client.request(method, {"taskId": "unknown"})["error"]["code"] == -32602
        client.capabilities = {}
        error = client.request("tasks/get", task)["error"]
        assert (error["code"], error["data"]) == (-32021, {"requiredCapabilities": TASKS})
