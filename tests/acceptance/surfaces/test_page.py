"""The page: its API over plain HTTP, and the whole of it in a browser."""

import os
import shutil
import tempfile
from collections.abc import Iterator

import pytest
from harness import OPKIT, REPO, Json, Workspace, wait_until
from http_client import Headers, Server
from mcp_client import STATELESS, McpClient
from page_client import PageClient, waiting_approvals

MANIFEST = """
    [op.mark]
    description = "Leave a mark"
    run = ["touch", "mark"]
    effect = "write"

    [op.wipe]
    description = "Remove the notes"
    run = ["rm", "notes.txt"]
    effect = "destructive"

    [op.sh]
    description = "Run the script"
    run = ["sh", "script.sh"]
"""


@pytest.fixture
def page(ws: Workspace) -> Iterator[PageClient]:
    ws.manifest(MANIFEST)
    ws.write("notes.txt")
    with Server(ws) as server:
        yield PageClient(server)


@pytest.mark.release
def test_in_a_browser(ws: Workspace) -> None:
    # Chromium's sockets need a shorter path than pytest's.
    with tempfile.TemporaryDirectory() as scratch:
        env = {"OPKIT_BIN": str(OPKIT), "PATH": os.environ["PATH"], "TMPDIR": scratch}
        script = REPO / "tests/clients/page_tests.mjs"
        done = ws.command(shutil.which("node") or "node", "--test-reporter=tap", script, env=env, timeout=600)
    assert done.code == 0 and "# pass 0" not in done.stdout, done.stdout + done.stderr


@pytest.mark.smoke
def test_every_file_is_built_in_and_comes_with_a_strict_policy(page: PageClient) -> None:
    files = [file for file in (REPO / "web").iterdir() if file.suffix in (".html", ".css", ".js", ".svg")]
    assert files
    for file in files:
        path = "/" + file.name.removesuffix("index.html")
        response = page.server.http("GET", headers={"Authorization": None}, path=path).response
        assert response.read() == file.read_bytes()
        policy = response.getheader("Content-Security-Policy", "")
        assert (
            "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )


def test_a_request_without_the_session_or_from_elsewhere_runs_nothing(
    ws: Workspace, page: PageClient
) -> None:
    server = page.server
    call = {"op": "mark", "mode": "run"}
    refusals: list[tuple[Headers, int]] = [
        ({"Authorization": None}, 401),
        ({"Authorization": None, "Cookie": f"opkit-session={page.key}"}, 401),
        ({"Authorization": f"Bearer {server.token}"}, 401),
        ({"Origin": "http://example.org"}, 403),
        ({"Origin": f"http://127.0.0.1:{server.port + 1}"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": f"example.org:{server.port}"}, 403),
    ]
    for headers, status in refusals:
        for name in ("session", "pulse", "call", "_check", "decide", "activity", "_output"):
            assert page.post(name, call, headers).status == status, (name, headers)
    assert server.call("mark", headers={"Authorization": f"Bearer {page.key}"}).status == 401
    assert page.post("call", call | {"mode": "dry-run"}).status == 400
    assert ws.records() == [] and not (ws.path / "mark").exists()

    assert page.call("exec", {"argv": ["touch", "mark"]})["outcome"] == "invalid"
    assert page.call("mark")["outcome"] == "ok" and (ws.path / "mark").exists()


def test_only_the_owner_decides_and_only_once(ws: Workspace, page: PageClient) -> None:
    pulse = page.open()
    with McpClient(ws) as agent:
        call = agent.start_call("wipe")
        [id] = waiting_approvals(pulse, 1)
        assert (
            page.ask("approval", id=id)["plan"] == ws.run("run", "wipe", "--dry-run", "--json").json["plan"]
        )
        yes = {"id": id, "approve": True}
        assert page.post("decide", yes, {"Authorization": f"Bearer {page.server.token}"}).status == 401
        assert page.post("decide", yes | {"approve": "false"}).status == 400
        [file] = ws.state.glob("workspaces/*/approvals/*")
        ws.write("script.sh", f"mv {file} {file.with_suffix('.approved')}")
        assert agent.call("sh")["outcome"] == "failed" and (ws.path / "notes.txt").exists()

        assert [page.post("decide", yes).status for _ in range(2)] == [200, 404]
        assert agent.call_result(call)["outcome"] == "ok" and not (ws.path / "notes.txt").exists()
    assert list(file.parent.iterdir()) == []


@pytest.mark.parametrize("ending", ["time", "page", "server", "cancellation", "client"])
def test_a_wait_that_ends_otherwise_runs_nothing(ws: Workspace, page: PageClient, ending: str) -> None:
    pulse = page.open()
    agent = McpClient(ws, STATELESS, "--approval-timeout", "6s" if ending == "time" else "10m")
    call = agent.start_call("wipe")
    [id] = waiting_approvals(pulse, 1)
    if ending == "page":
        pulse.close()
    elif ending == "server":
        page.server.stop()
    elif ending == "cancellation":
        agent.notify("notifications/cancelled", {"requestId": call})
    elif ending == "client":
        agent.process.kill()

    assert wait_until(lambda: not list(ws.state.glob("workspaces/*/approvals/*")))
    if ending in ("time", "page", "server"):
        result = agent.call_result(call)
        assert result["outcome"] == "denied" and "gave no answer" in result["message"]
    if ending == "cancellation":
        assert wait_until(ws.records) and ws.records()[0]["outcome"] == "cancelled"
    if ending != "server":
        assert page.post("decide", {"id": id, "approve": True}).status == 404
    assert (ws.path / "notes.txt").exists()


def test_nothing_waits_and_short_output_is_not_saved_unless_a_page_is_open(
    ws: Workspace, page: PageClient
) -> None:
    def is_saved() -> bool:
        assert ws.run("exec", "--", "echo", "hello").stdout == "hello\n"
        return ws.run("output", ws.records(1)[0]["id"]).stdout == "hello\n"

    with McpClient(ws, STATELESS, "--approval-timeout", "10m") as agent:
        assert agent.call("wipe")["outcome"] == "denied"
    assert not list(ws.state.glob("workspaces/*/approvals")) and not is_saved()
    pulse = page.open()
    assert is_saved()
    pulse.close()
    assert wait_until(lambda: not is_saved())


def test_the_output_of_failures_and_gates_is_kept_and_a_lack_is_explained(ws: Workspace) -> None:
    ws.manifest('[op.gate]\ndescription = "A gate"\nrun = ["echo", "passed"]\ncheck = true')

    def output_of(*words: str) -> str:
        ws.run(*words)
        page = ws.run("output", ws.records(1)[0]["id"], "--json").json
        return str(page.get("stdout") or page["message"])

    assert output_of("check") == output_of("run", "gate") == "passed\n"
    assert output_of("shell", "-c", "echo why; false") == "why\n"
    assert output_of("shell", "-c", "(echo why; exit 2) | cat") == "why\n"
    assert output_of("exec", "--", "false") == "it printed nothing"
    assert "nothing ran" in output_of("exec", "--dry-run", "--", "false")
    id = ws.run("exec", "--json", "--", "sh", "-c", "echo why; false").json["id"]
    assert ws.run("clean", "output").code == 0
    assert "expired or been cleaned" in ws.run("output", id).stderr


def test_a_call_is_listed_until_its_opkit_is_killed(ws: Workspace, page: PageClient) -> None:
    agent = McpClient(ws)
    ws.write("script.sh", "sleep 300")
    agent.start_call("sh")
    assert wait_until(lambda: page.ask("running")["calls"])
    [call] = page.ask("running", text="SCRIPT.s")["calls"]
    assert (call["command"], call["surface"]) == ("sh script.sh", "mcp")
    assert page.ask("running", text="script effect")["calls"] == []
    agent.process.kill()
    assert wait_until(lambda: not page.ask("running")["calls"])
    assert not list(ws.state.glob("workspaces/*/running/*"))


@pytest.mark.parametrize("width", [900, 30_000], ids=["grows", "rotates"])
def test_pages_of_activity_give_each_record_once_while_the_log_changes(
    ws: Workspace, page: PageClient, width: int
) -> None:
    first = page.call("mark")["id"]
    [log] = ws.state.glob("workspaces/*/log.jsonl")
    line = log.read_text().replace("touch", "x" * width)
    log.write_text("".join(line.replace(first, f"r{n}") for n in range(300)))
    seen: list[str] = []
    answer: Json = {"older": None}
    while "older" in answer:
        answer = page.ask("activity", before=answer["older"])
        assert len(answer["records"]) == 100
        seen += [record["id"] for record in answer["records"]]
        page.call("mark")
    assert seen == [f"r{n}" for n in reversed(range(300))]


@pytest.mark.parametrize(
    "text", ["".join(f"{n} é\n" for n in range(20_000)), "€" * 40_000], ids=["lines", "one"]
)
def test_windows_cover_the_output_in_both_directions(ws: Workspace, page: PageClient, text: str) -> None:
    ws.write("text", text)
    ws.write("script.sh", "cat text")
    id = page.call("sh")["id"]
    forward, backward = [page.window(id, 0)], [page.window(id)]
    while forward[-1]["to"] < len(text.encode()):
        forward.append(page.window(id, forward[-1]["to"]))
    while backward[0]["from"] > 0:
        backward.insert(0, page.window(id, to=backward[0]["from"]))
    for windows in (forward, backward):
        joined = "".join(window["text"] for window in windows)
        if "\n" in text:
            assert all(window["text"].startswith(f"{window['first_line'] - 1} ") for window in windows)
        assert {window["lines"] for window in windows} == {len(text.splitlines())}
        assert len(windows) > 2 and (joined if "\n" in text else joined.replace("\n", "")) == text


@pytest.mark.release
def test_windows_step_over_a_middle_that_was_not_kept(ws: Workspace, page: PageClient) -> None:
    ws.write("script.sh", "yes $(printf %099d 0) | head -n 700000; echo last")
    id = page.call("sh")["id"]
    end = page.window(id)
    assert end["text"].endswith("0\nlast\n") and end["to"] == end["total"] == 70_000_005
    after = page.window(id, 62_000_000)
    before = page.window(id, to=after["from"])
    assert before["middle_lost"] and before["text"] and before["to"] < 62_000_000 < after["from"]
    assert page.window(id, before["to"]) == after
    late = page.ask("_output", id=id, lines="700000:", window="start")
    assert late["stdout"] == "0" * 99 + "\nlast\n" and late["data"]["lines"] == 700_001


def test_a_long_call_is_a_job_that_any_surface_can_follow(ws: Workspace, page: PageClient) -> None:
    ws.write("script.sh", "echo begun; until test -e go; do sleep 0.02; done; exit 7")
    answer = page.ask("call", op="sh", mode="run")
    assert ws.run("job", "status", answer["job"]).code == 5
    ws.write("go")
    result = page.follow(answer)
    assert (result["id"], result["exit_code"], result["stdout"]) == (answer["job"], 7, "begun\n")
