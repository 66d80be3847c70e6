"""The loop and its command, against a scripted mock."""

from __future__ import annotations

import json
import re
import shutil
import signal

import pytest

from harness import AWAIT_GO, OPKIT, Json, Workspace, finish, processes_with, survivors, wait_until
from model_mocks import OPS, ModelServer, Reply, refusal, results_in, stream, turn
from terminal import Terminal

API = "openai"
DONE = turn(API, text="Done")
NOTE = ("note", {"word": "x"})
WIPE = 'op.wipe = { description = "W", run = ["rm", "old.txt"], effect = "destructive" }\n'


def test_reads_run_side_by_side_and_writes_in_order(ws: Workspace, model: ModelServer, marker: str) -> None:
    ws.write("wait.sh", f"{AWAIT_GO}; cat notes.txt\n")
    ws.manifest(f'op.read = {{ description = "R", run = ["sh", "wait.sh", "{marker}"] }}' + OPS)
    one, two, three = (("note", {"word": word}) for word in ("one", "two", "three"))
    read: tuple[str, Json] = ("read", {})
    model.replies = [turn(API, one, read, read, read, two, three, read), DONE]
    process = ws.start(*model.words())
    assert wait_until(lambda: len(processes_with(marker)) >= 3)
    ws.write("go")
    assert finish(process).code == 0
    assert model.results() == ["ok\n", *["ok\none\n"] * 3, "ok\n", "ok\n", "ok\none\ntwo\nthree\n"]


def test_eight_turns_by_default(ws: Workspace, model: ModelServer) -> None:
    model.replies = [turn(API, NOTE)] * 9
    run = model.run(API)
    assert (run.code, run.stdout, len(model.requests)) == (1, "", 8) and "--max-turns" in run.stderr
    assert (ws.path / "notes.txt").read_text() == "x\n" * 7  # Nobody would have seen the last result.
    assert len({call for call, _ in results_in(model.requests[-1].body)}) == 7
    assert model.transcript()[-1]["ending"] == "turn_limit"


@pytest.mark.parametrize("second", [turn(API, NOTE), DONE], ids=["call", "answer"])
def test_the_token_budget(model: ModelServer, second: Reply) -> None:
    model.replies = [turn(API, NOTE), second]
    result = model.run(API, "--max-tokens", "200", "--json").json
    assert (result["ok"], result["data"]["ending"], result["data"]["calls"]) == (False, "token_limit", 1)
    assert [request.body["max_tokens"] for request in model.requests] == [200, 80]


@pytest.mark.parametrize("place", ["stream", "retry", "op"])
@pytest.mark.parametrize("cause", ["time", "signal"])
def test_a_run_ends_wherever_it_waits(
    ws: Workspace, model: ModelServer, marker: str, place: str, cause: str
) -> None:
    ws.manifest(f'op.nap = {{ description = "N", run = ["sleep", "{marker}"] }}' + OPS)
    waits = {
        "stream": stream([], end="hang"),
        "retry": refusal(429, headers={"Retry-After": "60"}),
        "op": turn(API, ("nap", {}), NOTE),
    }
    model.replies = [waits[place]]
    process = ws.start(*model.words(), "--timeout", "400ms" if cause == "time" else "5m")
    if cause == "signal":
        assert wait_until(lambda: processes_with(marker) if place == "op" else model.requests)
        process.send_signal(signal.SIGINT)
    assert process.wait(30) == (7 if cause == "time" else 9)
    assert model.transcript()[-1]["ending"] == ("time_limit" if cause == "time" else "cancelled")
    assert not survivors(marker) and not (ws.path / "notes.txt").exists()


def test_a_shortened_result_is_paged_with_the_output_tool(ws: Workspace, model: ModelServer) -> None:
    def page(body: Json) -> Reply:
        found = re.search(r'_output with {"id":"(\w+)"', results_in(body)[0][1])
        assert found
        return turn(API, ("_output", {"id": found[1], "lines": "5000:5001", "grep": None}), ("_output", {}))

    ws.manifest('op.count = { description = "C", run = ["seq", "10000"] }')
    model.replies = [turn(API, ("count", {})), page, DONE]
    assert model.run(API).code == 0
    shortened, paged, invalid = model.results()
    assert "\n5000\n" not in shortened and "_output" in shortened
    assert "\n5000\n5001\n" in paged and invalid.startswith("invalid")


def test_approval_and_trust_apply(ws: Workspace, model: ModelServer) -> None:
    old = ws.write("old.txt")
    ws.manifest(WIPE + 'op.free = { description = "F", run = ["touch", "free"], sandbox = false }')
    model.replies = [turn(API, ("wipe", {}), ("free", {}), ("exec", {"argv": ["true"]})), DONE]
    assert model.run(API).code == 0
    assert [text.split(":")[0] for text in model.results()] == ["denied", "denied", "invalid"]
    assert old.exists() and not (ws.path / "free").exists()
    assert model.run(API, "--yes").code == 2


@pytest.mark.parametrize("answer", ["y", "n"])
def test_a_person_is_asked_at_the_terminal(ws: Workspace, model: ModelServer, answer: str) -> None:
    old = ws.write("old.txt")
    ws.manifest(WIPE)
    model.replies = [turn(API, ("wipe", {})), DONE]
    with Terminal(ws, *model.words()) as terminal:
        terminal.answer("Run it?", answer + "\n")
        assert terminal.finish() == 0
    assert old.exists() == (answer == "n")


def test_the_transcript(ws: Workspace, model: ModelServer) -> None:
    file = ws.root / "run.jsonl"
    model.replies = [turn(API, ("say", {"word": "hi"})), DONE, DONE]
    run = model.run(API, "--json", "--transcript", str(file))
    assert run.stderr == "" and model.run(API, "--transcript", str(file)).code == 0
    lines = [json.loads(line) for line in file.read_text().splitlines()]
    assert [line["type"] for line in lines] == "start turn result turn end start turn end".split()
    start, first, result, _, end = lines[:5]
    assert (start["format"], start["v"], start["scripted"]) == ("opkit-transcript", 1, False)
    assert first["calls"] == [{"id": "id0", "name": "say", "arguments": {"word": "hi"}}]
    assert (result["call_id"], result["text"], result["id"]) == ("id0", "ok\nhi\n", ws.records()[0]["id"])
    assert end == {"type": "end", "time": end["time"]} | run.json["data"]
    assert file.stat().st_mode & 0o777 == 0o600


def test_no_run_without_a_transcript(model: ModelServer) -> None:
    run = model.run(API, "--transcript", "missing/run.jsonl")
    assert (run.code, model.requests) == (10, []) and "transcript" in run.stderr


def test_the_models_text_cannot_drive_the_terminal(model: ModelServer) -> None:
    model.replies = [turn(API, ("\x1b[2J", {}), text="\x1b[2J"), turn(API, text="\x1b[2J")]
    run = model.run(API)
    assert run.code == 0 and "\x1b" not in run.stdout + run.stderr


def test_a_key_from_the_secret_store_or_none(ws: Workspace, model: ModelServer) -> None:
    model.replies = [DONE, DONE]
    assert model.run(API).code == 0
    assert model.run(API, "--key-name", "ROUTER_KEY").code == 10
    assert ws.run("secret", "set", "ROUTER_KEY", stdin="stored-0123456789\r\n").code == 0
    assert model.run(API, "--key-name", "ROUTER_KEY").code == 0
    sent = [request.headers.get("authorization") for request in model.requests]
    assert sent == [None, "Bearer stored-0123456789"]


def test_no_redirect_and_no_proxy_for_loopback(ws: Workspace, model: ModelServer) -> None:
    with ModelServer(ws) as other:
        model.replies = [Reply(b"", 307, {"Location": other.url + "/chat/completions"})]
        run = model.run(API, env={"http_proxy": other.url.removesuffix("/v1")})
        assert (run.code, len(model.requests), other.requests) == (10, 1, []) and "redirect" in run.stderr


def test_https_checks_the_certificate(ws: Workspace) -> None:
    pem = ws.root / "server.pem"
    made = ws.command(
        *"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=mock".split(),
        *["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", str(pem), "-out", str(pem)],
    )
    assert made.code == 0, made
    with ModelServer(ws, pem) as server:
        server.replies = [DONE]
        assert (server.run(API).code, server.requests) == (14, [])
        assert server.run(API, env={"SSL_CERT_FILE": str(pem)}).stdout == "Done\n"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--max-turns", "0"], "--max-turns"),
        (["--extra", "[]"], "JSON object"),
        (["--extra", '{"tools": []}'], "tools"),
        (["--key-name", "sk-pasted-by-mistake"], "name of a variable"),
    ],
)
def test_bad_usage_sends_nothing(model: ModelServer, flags: list[str], cause: str) -> None:
    run = model.run(API, *flags)
    assert (run.code, run.stdout, model.requests) == (2, "", []) and cause in run.stderr
    assert "pasted" not in run.stderr


def test_a_dry_run_sends_nothing(model: ModelServer) -> None:
    plan = model.run(API, "--dry-run", "--json", env={"OPENAI_API_KEY": "sk-0123456789"}).json["plan"]
    assert (plan["key"], plan["ops"], model.requests) == ("OPENAI_API_KEY", ["say", "note"], [])


@pytest.mark.smoke
def test_the_hand_over_follows_links_and_keeps_the_line(ws: Workspace, model: ModelServer) -> None:
    (ws.root / "link").symlink_to(OPKIT)
    model.replies = [DONE, DONE]
    words = [str(ws.root / "link"), "-C", "work", "agent", "--base-url", model.url, "--model=a=b"]
    assert ws.command(*words, "--", "--odd task", cwd="..").stdout == "Done\n"
    assert ws.command(*words, "-", stdin="piped task", cwd="..").stdout == "Done\n"
    bodies = [request.body for request in model.requests]
    assert [body["messages"][-1]["content"] for body in bodies] == ["--odd task", "piped task"]
    assert (bodies[0]["model"], len(bodies[0]["tools"])) == ("a=b", 3)


@pytest.mark.smoke
def test_opkit_alone_has_help_but_no_http_client(ws: Workspace, model: ModelServer) -> None:
    alone = shutil.copy(OPKIT, ws.root / "opkit")
    assert "--base-url" in ws.command(alone, "agent", "--help").stdout
    run = ws.command(alone, *model.words())
    assert run.code == 10 and "opkit-agent" in run.stderr
    assert (
        b"libcurl.so" not in OPKIT.read_bytes()
        and b"libcurl.so" in OPKIT.with_name("opkit-agent").read_bytes()
    )


@pytest.mark.smoke
def test_the_venues_example_runs_offline(ws: Workspace) -> None:
    run = ws.command(OPKIT.with_name("venues"), "demo")
    assert run.code == 0 and "scripted" in run.stdout and "scripted" in run.stderr, run
    assert (
        "The Albanach fits" in run.stdout
        and "The Bow Bar does not fit" in run.stdout
        and "5600" in run.stdout
    )
    [file] = ws.state.rglob("transcripts/*.jsonl")
    start, *lines = (json.loads(line) for line in file.read_text().splitlines())
    assert start["scripted"] is True and lines[-1]["failed_calls"] == 0
    turns = [[call["name"] for call in line["calls"]] for line in lines if line["type"] == "turn"]
    assert turns == [["search"], ["check_pub", "check_pub"], ["catering_cost", "hours_left"], []]


def test_the_venues_functions(ws: Workspace) -> None:
    def ask(*words: str) -> Json:
        return ws.command(OPKIT.with_name("venues"), *words, "--json").json

    assert ask("check_pub", "the haymarket tap", "160", "--vegan")["fits"] is True
    assert ask("check_pub", "Haymarket Tap", "161")["fits"] is False
    assert ask("check_pub", "Guildford Arms", "160", "--vegan")["fits"] is False
    assert ask("check_pub", "Nowhere", "2")["error"] == "not_found"
    assert ask("check_pub", "The", "2")["error"] == "invalid"
    assert ask("catering_cost", "3", "0.1")["total_pounds"] == 0.3
    assert ask("hours_left", "2020-01-01")["passed"] is True
    assert ask("hours_left", "2027-02-30")["error"] == "invalid"
    winter, summer = (ask("hours_left", day)["hours_left"] for day in ("2036-03-29", "2036-03-30"))
    assert summer - winter == pytest.approx(23, abs=0.15)  # The clocks go forward between the two.
