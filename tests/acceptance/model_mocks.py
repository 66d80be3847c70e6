"""Mocks of the three model APIs on loopback. What they answer is scripted."""

from __future__ import annotations

import contextlib
import json
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from harness import PATIENCE, Json, Run, Workspace

APIS = ["openai", "openai-responses", "anthropic"]
Call = tuple[str, Json | str]  # A name, and arguments or their text.

OPS = """
[op.say]
description = "Print a word"
run = ["printf", "%s", "{word}"]
args.word = "The word"

[op.note]
description = "Append a word to notes.txt"
run = ["sh", "-c", 'echo "$1" >> notes.txt', "-", "{word}"]
args.word = "The word"
effect = "write"
"""


@dataclass
class Reply:
    body: bytes
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    piece: int = 1 << 20  # Bytes in one chunk.
    end: str = "clean"  # Or "drop" for a closed socket, or "hang".


@dataclass
class Request:
    path: str
    headers: dict[str, str]
    body: Json
    time: float


def stream(events: Sequence[Json | str], **options: Any) -> Reply:
    text = ""
    for event in events:
        if isinstance(event, dict) and "type" in event:
            text += f"event: {event['type']}\n"
        text += f"data: {event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)}\n\n"
    return Reply(text.encode(), headers={"Content-Type": "text/event-stream"}, **options)


def whole(body: object, status: int = 200, headers: dict[str, str] | None = None) -> Reply:
    return Reply(json.dumps(body).encode(), status, {"Content-Type": "application/json"} | (headers or {}))


def refusal(status: int, message: str = "busy", headers: dict[str, str] | None = None) -> Reply:
    return whole(
        {"error": {"message": message}}, status, {"retry-after-ms": "1"} if headers is None else headers
    )


def pieces(value: Json | str) -> list[str]:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return [text[at : at + 3] for at in range(0, len(text), 3)]


def delta(finish: str | None = None, **fields: object) -> Json:
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def chat_events(text: str, calls: Sequence[Call], cut: bool) -> Iterator[Json | str]:
    yield delta(role="assistant", content=None)
    yield from (delta(content=piece) for piece in pieces(text))
    for n, (name, _) in enumerate(calls):
        yield delta(tool_calls=[{"index": n, "id": f"id{n}", "type": "function", "function": {"name": name}}])
    parts = [(at, n, piece) for n, call in enumerate(calls) for at, piece in enumerate(pieces(call[1]))]
    for _, n, piece in sorted(parts):  # The calls' pieces take turns.
        yield delta(tool_calls=[{"index": n, "function": {"arguments": piece}}])
    yield delta("length" if cut else "tool_calls" if calls else "stop")
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 30}}
    yield {"choices": [], "usage": usage}
    yield "[DONE]"


def item_events(items: Sequence[Json], cut: bool = False) -> Iterator[Json | str]:
    yield {"type": "response.created", "response": {"status": "in_progress", "error": None, "output": []}}
    for n, item in enumerate(items):
        for piece in pieces(item.get("arguments", "")):
            yield {"type": "response.function_call_arguments.delta", "output_index": n, "delta": piece}
        yield {"type": "response.output_item.done", "output_index": n, "item": item}
    status = "incomplete" if cut else "completed"
    usage = {"input_tokens": 100, "output_tokens": 20, "input_tokens_details": {"cached_tokens": 30}}
    yield {"type": f"response.{status}", "response": {"status": status, "output": [], "usage": usage}}


def responses_events(text: str, calls: Sequence[Call], cut: bool) -> Iterator[Json | str]:
    items: list[Json] = []
    if text:
        items.append(
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        )
    for n, (name, given) in enumerate(calls):
        arguments = "".join(pieces(given))
        items.append({"type": "function_call", "call_id": f"id{n}", "name": name, "arguments": arguments})
    return item_events(items, cut)


def block_events(blocks: Sequence[tuple[Json, Sequence[Json]]], reason: str) -> Iterator[Json | str]:
    usage = {"input_tokens": 60, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 10}
    yield {"type": "message_start", "message": {"content": [], "usage": usage | {"output_tokens": 1}}}
    yield {"type": "ping"}
    for n, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": n, "content_block": block}
        yield from ({"type": "content_block_delta", "index": n, "delta": piece} for piece in deltas)
        yield {"type": "content_block_stop", "index": n}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 20}}
    yield {"type": "message_stop"}


def tool_block(n: int, call: Call) -> tuple[Json, list[Json]]:
    start = {"type": "tool_use", "id": f"id{n}", "name": call[0], "input": {}}
    return start, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(call[1])]


def anthropic_events(text: str, calls: Sequence[Call], cut: bool) -> Iterator[Json | str]:
    words = {"type": "text", "text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces(text)]
    blocks = [words, *(tool_block(n, call) for n, call in enumerate(calls))]
    return block_events(blocks, "max_tokens" if cut else "tool_use" if calls else "end_turn")


def events(api: str, *calls: Call, text: str = "", cut: bool = False) -> list[Json | str]:
    """One turn of 100 input tokens, 30 of them cached, and 20 output tokens."""
    encode = dict(zip(APIS, [chat_events, responses_events, anthropic_events], strict=True))[api]
    return list(encode(text, calls, cut))


def turn(api: str, *calls: Call, text: str = "", cut: bool = False) -> Reply:
    return stream(events(api, *calls, text=text, cut=cut))


def results_in(body: Json) -> list[tuple[str, str]]:
    """The ids and texts of the results in a request to any of the APIs."""
    found = []
    for message in body.get("messages", body.get("input", [])):
        if message.get("role") == "tool":
            found.append((message["tool_call_id"], message["content"]))
        elif message.get("type") == "function_call_output":
            found.append((message["call_id"], message["output"]))
        elif message.get("role") == "user" and isinstance(message["content"], list):
            found += [(block["tool_use_id"], block["content"]) for block in message["content"]]
    return found


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ModelServer

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(Request(self.path, headers, body, time.monotonic()))
        reply = self.server.replies.pop(0) if self.server.replies else refusal(400, "the script has ended")
        self.close_connection = True
        with contextlib.suppress(OSError):  # The client may leave once it has seen enough.
            self.send(reply if isinstance(reply, Reply) else reply(body))

    def send(self, reply: Reply) -> None:
        self.send_response(reply.status)
        for name, value in (reply.headers | {"Transfer-Encoding": "chunked"}).items():
            self.send_header(name, value)
        self.end_headers()
        for at in range(0, len(reply.body), reply.piece):
            chunk = reply.body[at : at + reply.piece]
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        if reply.end == "clean":
            self.wfile.write(b"0\r\n\r\n")
        if reply.end == "hang":
            self.server.closing.wait(PATIENCE)

    def log_message(self, *_: object) -> None:
        pass


class ModelServer(ThreadingHTTPServer):
    """Gives its `replies` in order, and keeps the `requests`."""

    def __init__(self, ws: Workspace, certificate: Path | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.ws = ws
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}/v1"
        self.replies: list[Reply | Callable[[Json], Reply]] = []
        self.requests: list[Request] = []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_close(self) -> None:
        self.closing.set()
        self.shutdown()
        super().server_close()

    def words(self, api: str = "openai") -> list[str]:
        return ["agent", "Do it", "--base-url", self.url, "--model", "mock", "--api", api]

    def run(self, api: str, *flags: str, env: dict[str, str] | None = None) -> Run:
        return self.ws.run(*self.words(api), *flags, env=env)

    def results(self) -> list[str]:
        """What the model was told of its calls, by the last request."""
        return [text for _, text in results_in(self.requests[-1].body)]

    def transcript(self) -> list[Json]:
        [file] = self.ws.state.rglob("transcripts/*.jsonl")
        return [json.loads(line) for line in file.read_text().splitlines()]
