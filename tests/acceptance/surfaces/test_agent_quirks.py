"""Where real servers are reported to differ from their API's description. The mocks are scripted."""

from __future__ import annotations

import json
from collections.abc import Callable

import pytest

from harness import Json, Workspace
from model_mocks import (
    ModelServer,
    Reply,
    block_events,
    delta,
    events,
    item_events,
    refusal,
    results_in,
    stream,
    tool_block,
    turn,
)

SAY = ("say", {"word": "hi"})
DONE = turn("openai", text="Done")


def whole_call(word: str, **fields: object) -> Json:
    return {"function": {"name": "say", "arguments": json.dumps({"word": word})}} | fields


def replayed(model: ModelServer, *chunks: Json) -> Json:
    """The assistant's message as it goes back after a turn of these chunks."""
    model.replies = [stream([*chunks, "[DONE]"]), DONE]
    assert model.run("openai").stdout == "Done\n"
    message: Json = model.requests[1].body["messages"][2]
    return message


def test_llama_cpp_gets_anchored_patterns_and_no_length(ws: Workspace, model: ModelServer) -> None:
    ws.manifest(
        """
        [op.find]
        description = "Find"
        run = ["echo", "{id}"]
        args.id = { pattern = "[a-z]+", max_length = 5000 }
        """
    )
    model.replies = [turn("openai", ("find", {"id": "a" * 5001})), DONE]
    model.run("openai")
    schema = model.requests[0].body["tools"][0]["function"]["parameters"]["properties"]["id"]
    assert schema["pattern"][0] + schema["pattern"][-1] == "^$" and "maxLength" not in schema
    assert model.results()[0].startswith("invalid")


def test_vllm_labels_a_cut_call_as_whole(ws: Workspace, model: ModelServer) -> None:
    model.replies = [turn("openai", ("note", {"word": "cut"}))]
    assert model.run("openai", "--max-output-tokens", "20", "--json").json["data"]["ending"] == "token_limit"
    assert model.requests[0].body["max_tokens"] == 20 and not ws.records()


@pytest.mark.parametrize("name", ["reasoning", "reasoning_content"])
def test_reasoning_is_replayed_under_its_own_name(model: ModelServer, name: str) -> None:
    thoughts = [{"choices": [{"delta": {"role": "assistant", name: "so ", "mood": "calm"}}]}] * 3
    message = replayed(model, *thoughts, delta("tool_calls", tool_calls=[whole_call("a", index=0, id="a")]))
    assert (message["role"], message[name], message["mood"]) == ("assistant", "so so so ", "calm")


def test_openrouter_reasoning_details_go_back_whole(model: ModelServer) -> None:
    text = {"type": "reasoning.text", "index": 0, "format": "f"}
    sealed = {"type": "reasoning.encrypted", "index": 0, "data": "xyz"}
    details = [text | {"text": "one "}, text | {"text": "two"}, text | {"signature": "s"}, sealed, sealed]
    chunks = [delta(reasoning_details=[detail]) for detail in details]
    message = replayed(model, *chunks, delta("tool_calls", tool_calls=[whole_call("a", index=0, id="a")]))
    assert message["reasoning_details"] == [text | {"text": "one two", "signature": "s"}, sealed, sealed]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_comments_line_ends_and_a_byte_order_mark(model: ModelServer, line_end: bytes) -> None:
    body = DONE.body.replace(b"\n\n", b"\n\n: OPENROUTER PROCESSING\n\n").replace(b', "fin', b',\ndata:"fin')
    model.replies = [Reply(b"\xef\xbb\xbf" + body.replace(b"\n", line_end), piece=1)]
    assert model.run("openai").stdout == "Done\n"


def test_gemini_has_no_index_ends_with_stop_and_wants_its_signature(model: ModelServer) -> None:
    extra = {"google": {"thought_signature": "c2ln"}}
    chunks = [
        delta(tool_calls=[whole_call("a", id="", extra_content=extra)]),
        delta(tool_calls=[whole_call("b")]),
    ]
    calls = replayed(model, *chunks, delta("stop"))["tool_calls"]
    assert calls[0]["extra_content"] == extra and calls[0]["id"] != calls[1]["id"]
    assert results_in(model.requests[1].body) == [(calls[0]["id"], "ok\na\n"), (calls[1]["id"], "ok\nb\n")]


def test_calls_that_all_have_index_zero_or_an_object_for_arguments(model: ModelServer) -> None:
    unquoted = {"index": 0, "id": "b", "function": {"name": "say", "arguments": {"word": "b"}}}
    replayed(
        model, delta(tool_calls=[whole_call("a", index=0, id="a")]), delta("stop", tool_calls=[unquoted])
    )
    assert results_in(model.requests[1].body) == [("a", "ok\na\n"), ("b", "ok\nb\n")]


@pytest.mark.parametrize(
    ("complaint", "added", "removed"),
    [
        ("Function tools with reasoning_effort are not supported", {"reasoning_effort": "none"}, ""),
        ("Use 'max_completion_tokens' instead", {"max_completion_tokens": 8192}, "max_tokens"),
        ("Extra inputs are not permitted: stream_options", {}, "stream_options"),
    ],
)
def test_a_refused_field_is_amended_once(
    model: ModelServer, complaint: str, added: Json, removed: str
) -> None:
    model.replies = [refusal(400, complaint), turn("openai", SAY), refusal(400, complaint)]
    run = model.run("openai")
    first, second, third = (request.body for request in model.requests)
    assert second == {key: value for key, value in first.items() if key != removed} | added
    assert third.keys() == second.keys()
    assert run.code == 10 and "asking again" in run.stderr


def test_a_field_that_the_user_set_is_not_amended(model: ModelServer) -> None:
    model.replies = [refusal(400, "reasoning_effort is not supported")]
    assert model.run("openai", "--extra", '{"reasoning_effort": "high"}').code == 10
    assert [request.body["reasoning_effort"] for request in model.requests] == ["high"]


def test_a_content_filter_is_no_answer(model: ModelServer) -> None:
    model.replies = [stream([delta("content_filter", content="Well"), "[DONE]"])]
    assert model.run("openai", "--json").json["data"]["ending"] == "refused"


def test_responses_replays_reasoning_items(model: ModelServer) -> None:
    items: list[Json] = [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"},
        {"type": "function_call", "call_id": "a", "name": "say", "arguments": '{"word":"a"}', "new": [1]},
    ]
    model.replies = [stream(list(item_events(items))), turn("openai-responses", text="Done")]
    assert model.run("openai-responses").code == 0
    body = model.requests[1].body
    assert body["input"][1:3] == items
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])


def test_anthropic_replays_thinking_unchanged(model: ModelServer) -> None:
    thinking = {"type": "thinking", "thinking": "", "signature": ""}
    signed = {"type": "signature_delta", "signature": "c2ln"}
    redacted = {"type": "redacted_thinking", "data": "sealed"}
    blocks: list[tuple[Json, list[Json]]] = [
        (thinking, [{"type": "thinking_delta", "thinking": "hm"}] * 2 + [signed]),
        (redacted, []),
        (thinking, [signed]),
        ({"type": "text", "text": ""}, []),
        tool_block(0, SAY),
    ]
    model.replies = [stream(list(block_events(blocks, "tool_use"))), turn("anthropic", text="Done")]
    model.url = model.url.removesuffix("/v1")
    assert model.run("anthropic").code == 0
    request = model.requests[1]
    assert (request.path, request.headers["anthropic-version"]) == ("/v1/messages", "2023-06-01")
    assert request.body["messages"][1]["content"] == [
        thinking | {"thinking": "hmhm", "signature": "c2ln"},
        redacted,
        thinking | {"signature": "c2ln"},
        {"type": "tool_use", "id": "id0", "name": "say", "input": {"word": "hi"}},
    ]


@pytest.mark.parametrize(
    ("reason", "ending"),
    [
        ("schema_enforcement_failed", "refused"),
        ("refusal", "refused"),
        ("end_turn", "refused"),
        ("model_context_window_exceeded", "token_limit"),
    ],
)
def test_anthropic_calls_run_only_on_tool_use(
    ws: Workspace, model: ModelServer, reason: str, ending: str
) -> None:
    model.replies = [stream(list(block_events([tool_block(0, SAY)], reason)))]
    assert model.run("anthropic", "--json").json["data"]["ending"] == ending
    assert not ws.records()


def test_anthropic_is_asked_again_after_a_pause(model: ModelServer) -> None:
    block = {"type": "text", "text": "So far"}
    model.replies = [stream(list(block_events([(block, [])], "pause_turn"))), turn("anthropic", text="Done")]
    assert model.run("anthropic").stdout == "Done\n"
    assert model.requests[1].body["messages"][-1] == {"role": "assistant", "content": [block]}


def test_anthropic_gets_at_most_twenty_strict_tools(ws: Workspace, model: ModelServer) -> None:
    ws.manifest("".join(f'op.t{n} = {{ description = "T", run = ["true"] }}\n' for n in range(21)))
    model.replies = [turn("anthropic", text="Done")]
    model.run("anthropic")
    assert [tool["strict"] for tool in model.requests[0].body["tools"]] == [True] * 20 + [False] * 2


@pytest.mark.parametrize(
    ("status", "headers", "waits"),
    [
        (408, {"retry-after-ms": "7", "Retry-After": "9"}, [range(7, 8)]),
        (409, {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, [range(1)]),
        (429, {"Retry-After": "3600"}, [range(375, 501)]),
        (400, {"x-should-retry": "true", "Retry-After": "0"}, [range(1)]),
        (503, {"x-should-retry": "false"}, []),
        (400, {}, []),
    ],
)
def test_retry_rules(model: ModelServer, status: int, headers: dict[str, str], waits: list[range]) -> None:
    model.replies = [refusal(status, headers=headers), DONE]
    assert model.run("openai").code == (0 if waits else 10)
    waited = [line["wait_ms"] for line in model.transcript() if line["type"] == "retry"]
    assert all(wait in expected for wait, expected in zip(waited, waits, strict=True))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"data: " + b"x" * (9 << 20), "event of over 8"),
        (lambda: (b":" + b"x" * (1 << 20) + b"\n") * 65, "over 64"),
        (lambda: b"data: " + b"[" * 10_000 + b"\n\n", "not JSON"),
        (lambda: b"<html>Welcome</html>", "no turn"),
        (lambda: b'{"models": []}', "no turn"),
        (lambda: b'data: {"choices": 7}\n\n', "cannot read"),
        (lambda: stream(events("openai", *[("say", "")] * 513)).body, "over 512"),
    ],
)
def test_an_unreadable_response_is_bad_output(
    model: ModelServer, make: Callable[[], bytes], cause: str
) -> None:
    model.replies = [Reply(make())]
    result = model.run("openai", "--json").json
    assert (result["outcome"], result["data"]["ending"]) == ("bad_output", "infrastructure")
    assert cause in result["message"]


@pytest.mark.parametrize(
    "message", ["Schema is too complex for compilation.", "The compiled grammar is too large, which would"]
)
def test_anthropic_is_asked_again_without_strict(model: ModelServer, message: str) -> None:
    mistake = turn("anthropic", ("say", {"wrd": "x"}))
    model.replies = [refusal(400, message), mistake, refusal(400, message)]
    run = model.run("anthropic")
    first, second, third = (request.body["tools"] for request in model.requests)
    assert first[0]["strict"] is True and second == third and not any("strict" in tool for tool in second)
    assert [tool["name"] for tool in first] == [tool["name"] for tool in second]
    assert not any("strict" in request.body for request in model.requests)
    assert run.code == 10 and "without strict" in run.stderr and model.results()[0].startswith("invalid")


def test_anthropic_is_asked_to_cache_unless_it_refuses(model: ModelServer) -> None:
    model.replies = [refusal(400, "cache_control: Extra inputs are not permitted")]
    model.replies.append(turn("anthropic", text="Done"))
    assert model.run("anthropic").stdout == "Done\n"
    assert [request.body.get("cache_control") for request in model.requests] == [{"type": "ephemeral"}, None]


def test_openais_overload_inside_a_stream_is_retried(model: ModelServer) -> None:
    model.replies = [
        stream([{"type": "error", "error": {"code": "server_is_overloaded", "message": "busy"}}]),
        stream(
            [{"type": "response.failed", "response": {"error": {"code": "slow_down", "message": "busy"}}}]
        ),
        turn("openai-responses", text="Done"),
    ]
    assert model.run("openai-responses").stdout == "Done\n"
