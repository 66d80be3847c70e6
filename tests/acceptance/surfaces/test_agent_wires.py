"""What holds for each of the three APIs, against scripted mocks."""

from __future__ import annotations

import json

import pytest

from harness import Json, Workspace, files_holding
from model_mocks import APIS, ModelServer, events, refusal, results_in, stream, turn, whole

pytestmark = pytest.mark.parametrize("api", APIS)

NOTE = ("note", {"word": "once"})
SOON = {"retry-after-ms": "1"}
PASSING_ERRORS: dict[str, Json] = {
    "openai": {"error": {"code": 502, "message": "upstream broke"}, "choices": [{"finish_reason": "error"}]},
    "openai-responses": {
        "type": "response.failed",
        "response": {"error": {"code": "server_error", "message": "upstream broke"}},
    },
    "anthropic": {"type": "error", "error": {"type": "overloaded_error", "message": "upstream broke"}},
}


@pytest.mark.smoke
def test_parallel_calls_in_split_deltas(ws: Workspace, model: ModelServer, api: str) -> None:
    words = ['crème "brûlée"', "aaaaaaaaaaaa", "日本語"]
    calls = events(api, *[("say", {"word": word}) for word in words], text="Looking.")
    model.replies = [stream(calls, piece=7), stream(events(api, text="ha ha ha ha é"), piece=1)]
    run = model.run(api, "--system", "Be brief")

    assert (run.code, run.stdout) == (0, "ha ha ha ha é\n"), run
    assert "turn 1: Looking." in run.stderr and "2 turns, 3 calls, 240 tokens" in run.stderr
    first, second = model.requests
    assert first.path == dict(zip(APIS, ["/v1/chat/completions", "/v1/responses", "/v1/messages"]))[api]
    assert results_in(second.body) == [(f"id{n}", f"ok\n{word}\n") for n, word in enumerate(words)]
    assert first.body["stream"] is True and "tool_choice" not in first.body and "thinking" not in first.body
    assert "Be brief" in json.dumps(first.body)
    assert first.body["tools"][:-1] == ws.run("schema", "--format", api, "--json").json["data"]

    history = "input" if "input" in first.body else "messages"
    assert second.body | {history: second.body[history][: len(first.body[history])]} == first.body
    usage = {"input_tokens": 200, "output_tokens": 40, "cached_tokens": 60, "estimated": False}
    assert model.transcript()[-1]["usage"] == usage


def test_mistakes_become_results(ws: Workspace, model: ModelServer, api: str) -> None:
    ws.manifest(ws.path.joinpath("opkit.toml").read_text() + '[op.fail]\ndescription = "F"\nrun = ["false"]')
    mistakes = turn(
        api, ("sey", {}), ("say", {"wrd": "x"}), ("say", '{"word": '), ("say", "[1]"), ("fail", "")
    )
    model.replies = [mistakes, turn(api, text="Sorry")]
    data = model.run(api, "--json").json["data"]

    assert (data["ending"], data["calls"], data["failed_calls"]) == ("answered", 5, 5)
    unknown, misspelt, broken, no_object, failed = model.results()
    assert unknown.startswith("invalid") and "'say'" in unknown
    assert misspelt.startswith("invalid") and "word" in misspelt
    assert "not a JSON object" in broken and "not a JSON object" in no_object
    assert failed.startswith("failed")
    assert json.dumps('{"word": ') not in json.dumps(model.requests[1].body)
    assert [record["surface"] for record in ws.records()] == ["agent"] * 5
    if api == "anthropic":
        assert all(block["is_error"] for block in model.requests[1].body["messages"][-1]["content"])


def test_429_waits_as_long_as_asked(model: ModelServer, api: str) -> None:
    model.replies = [refusal(429, headers={"Retry-After": "0.6"}), turn(api, text="Done")]
    assert model.run(api).stdout == "Done\n"
    first, second = model.requests
    assert second.body == first.body and second.time - first.time >= 0.6
    assert [line["wait_ms"] for line in model.transcript() if line["type"] == "retry"] == [600]


def test_5xx_is_tried_three_times(model: ModelServer, api: str) -> None:
    model.replies = [refusal(500), refusal(529), refusal(503, "still down"), turn(api, text="Too late")]
    run = model.run(api, "--json")
    assert (run.code, run.stdout, len(model.requests)) == (10, "", 3)
    assert "503: still down" in run.json["message"]
    assert (run.json["data"]["ending"], run.json["data"]["retries"]) == ("infrastructure", 2)


def test_a_passing_error_inside_a_200_is_retried(ws: Workspace, model: ModelServer, api: str) -> None:
    broken = stream([*events(api, NOTE)[:-2], PASSING_ERRORS[api]])
    broken.headers |= SOON
    model.replies = [broken, turn(api, NOTE), turn(api, text="Done")]
    run = model.run(api)
    assert run.code == 0 and "upstream broke" in run.stderr
    assert (ws.path / "notes.txt").read_text() == "once\n"


@pytest.mark.parametrize("streamed", [True, False])
def test_a_lasting_error_inside_a_200_ends_the_run(model: ModelServer, api: str, streamed: bool) -> None:
    error = {"type": "error", "error": {"type": "invalid_request_error", "message": "no credit"}}
    model.replies = [stream([error]) if streamed else whole(error)]
    run = model.run(api)
    assert (run.code, run.stdout, len(model.requests)) == (10, "", 1) and "no credit" in run.stderr


@pytest.mark.parametrize("end", ["drop", "clean"])
def test_a_dropped_stream_runs_nothing(ws: Workspace, model: ModelServer, api: str, end: str) -> None:
    lost = 1 if api == "openai-responses" else 2  # The call is whole, but the turn is not.
    dropped = stream(events(api, ("note", {"word": "dropped"}))[:-lost], end=end)
    model.replies = [dropped, turn(api, NOTE), turn(api, text="Done")]
    assert model.run(api).code == 0
    assert (ws.path / "notes.txt").read_text() == "once\n"
    [retry] = [line for line in model.transcript() if line["type"] == "retry"]
    assert 375 <= retry["wait_ms"] <= 500


def test_a_truncated_turn_runs_none_of_its_calls(ws: Workspace, model: ModelServer, api: str) -> None:
    model.replies = [turn(api, NOTE, ("note", '{"word": "hal'), cut=True)]
    result = model.run(api, "--json").json
    assert (result["outcome"], result["data"]["ending"]) == ("failed", "token_limit")
    assert not (ws.path / "notes.txt").exists() and not ws.records()


def test_a_truncated_answer_is_no_answer(model: ModelServer, api: str) -> None:
    model.replies = [turn(api, text="It is saf", cut=True)]
    run = model.run(api)
    assert (run.code, run.stdout) == (1, "") and "--max-output-tokens" in run.stderr


def test_a_stream_left_open_after_its_end_is_not_waited_for(model: ModelServer, api: str) -> None:
    model.replies = [stream(events(api, text="Done"), end="hang")]
    assert model.run(api, "--timeout", "30s").stdout == "Done\n"


def test_a_server_that_does_not_stream(model: ModelServer, api: str) -> None:
    call = {"name": "say", "arguments": '{"word": "hi"}'}
    bodies = {
        "openai": {"choices": [{"message": {"tool_calls": [{"id": "a", "function": call}]}}]},
        "openai-responses": {
            "status": "completed",
            "output": [{"type": "function_call", "call_id": "a"} | call],
        },
        "anthropic": {
            "content": [{"type": "tool_use", "id": "a", "name": "say", "input": {"word": "hi"}}],
            "stop_reason": "tool_use",
        },
    }
    model.replies = [whole(bodies[api]), turn(api, text="Done")]
    assert model.run(api, "--json").json["data"]["usage"]["estimated"] is True
    assert results_in(model.requests[1].body) == [("a", "ok\nhi\n")]


def test_the_key_goes_only_into_its_header(ws: Workspace, model: ModelServer, api: str) -> None:
    key = "sk-test-0123456789abcdef"
    name = "ANTHROPIC_API_KEY" if api == "anthropic" else "OPENAI_API_KEY"
    ws.write("found.txt", key + "\nSo long that it is saved" * 1000)
    ws.manifest(
        f"""
        op.env = {{ description = "E", run = ["env"] }}
        op.cat = {{ description = "C", run = ["cat", "found.txt"] }}
        op.asks = {{ description = "A", run = ["env"], secrets = ["{name}"] }}
        """
    )
    assert ws.run("trust", "--yes").code == 0
    model.replies = [turn(api, ("env", {}), ("cat", {}), ("asks", {})), refusal(401, f"Wrong key: {key}")]
    run = model.run(api, env={name: key})

    headers = model.requests[0].headers
    assert headers.get("x-api-key", headers.get("authorization")) == (
        key if api == "anthropic" else f"Bearer {key}"
    )
    environment, file, asked = model.results()
    assert "PATH=" in environment and name not in environment
    assert f"[masked {name}]" in file and asked.startswith("denied")
    assert run.code == 10 and f"Wrong key: [masked {name}]" in run.stderr
    assert key not in run.stdout + run.stderr + json.dumps(model.requests[1].body)
    assert not files_holding(ws.state, key)
