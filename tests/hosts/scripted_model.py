"""A model that makes a list of tool calls, one a turn, and keeps the results that it is shown."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    """A call of the tool whose name, as the host offers it, matches the pattern `tool`."""

    tool: str
    arguments: Json = field(default_factory=dict)


def text_of(content: Any) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


class ScriptedModel(ThreadingHTTPServer):
    """Speaks the Messages, Responses, Chat Completions and Gemini APIs on loopback.

    `script` is given the results so far, once for each turn, and gives the next call or None at the end."""

    def __init__(self, script: Callable[[list[str]], Call | None]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = script
        self.calls: list[Call | None] = []
        self.results: list[str] = []
        self.requests: list[Json] = []
        self.faults: list[Exception] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_call(self, request: Json, offered: list[str], results: dict[str, str]) -> Call | None:
        """The call that is due, by the name under which the host offers it. `results` are by call id."""
        if not offered:  # The host asks for a title or a summary.
            return None
        self.requests.append(request)
        # A host may shorten or drop older results, so each is kept as it was first shown.
        if self.call_id() in results:
            self.results.append(results[self.call_id()])
        try:
            if len(self.calls) == len(self.results):
                self.calls.append(self.script(self.results))
            if (call := self.calls[-1]) is None:
                return None
            names = [name for name in offered if re.fullmatch(call.tool, name)]
            assert names, f"no tool matches {call.tool}: {offered}"
            return Call(names[0], call.arguments)
        except Exception as fault:  # The test's thread raises it.
            self.faults.append(fault)
            return None

    def call_id(self) -> str:
        return f"call{len(self.results)}"

    def messages(self, request: Json) -> Iterator[Json]:
        offered = [tool["name"] for tool in request.get("tools", [])]
        contents = [message["content"] for message in request["messages"]]
        blocks = [block for content in contents if isinstance(content, list) for block in content]
        results = {
            block["tool_use_id"]: text_of(block.get("content", ""))
            for block in blocks
            if block["type"] == "tool_result"
        }
        start: Json = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": "Done"}
        if call := self.next_call(request, offered, results):
            start = {"type": "tool_use", "id": self.call_id(), "name": call.tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
        usage = {"input_tokens": 1, "output_tokens": 1}
        head = {"id": self.call_id(), "type": "message", "role": "assistant", "model": request["model"]}
        yield {"type": "message_start", "message": head | {"content": [], "usage": usage}}
        yield {"type": "content_block_start", "index": 0, "content_block": start}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        end = {"stop_reason": "tool_use" if call else "end_turn"}
        yield {"type": "message_delta", "delta": end, "usage": usage}
        yield {"type": "message_stop"}

    def responses(self, request: Json) -> Iterator[Json]:
        tools = request.get("tools", [])
        offered = [tool["name"] for tool in tools if tool["type"] == "function"]
        offered += [f"{space['name']}/{tool['name']}" for space in tools for tool in space.get("tools", [])]
        results = {
            item["call_id"]: text_of(item["output"])
            for item in request["input"]
            if item.get("type") == "function_call_output"
        }
        item: Json = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": "Done"}],
        }
        if call := self.next_call(request, offered, results):
            namespace, _, name = call.tool.rpartition("/")
            item = {
                "type": "function_call",
                "call_id": self.call_id(),
                "name": name,
                "arguments": json.dumps(call.arguments),
            } | ({"namespace": namespace} if namespace else {})
        yield {"type": "response.created", "response": {"id": "scripted"}}
        yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": {"id": "scripted"}}

    def chat(self, request: Json) -> Iterator[Json]:
        offered = [tool["function"]["name"] for tool in request.get("tools", [])]
        results = {
            message["tool_call_id"]: text_of(message["content"])
            for message in request["messages"]
            if message["role"] == "tool"
        }
        delta: Json = {"role": "assistant", "content": "Done"}
        if call := self.next_call(request, offered, results):
            function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
            tool_call = {"index": 0, "id": self.call_id(), "type": "function", "function": function}
            delta = {"role": "assistant", "tool_calls": [tool_call]}
        yield {"choices": [{"index": 0, "delta": delta}]}
        yield {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}]}

    def gemini(self, request: Json) -> Iterator[Json]:
        groups = request.get("tools", [])
        offered = [tool["name"] for group in groups for tool in group.get("functionDeclarations", [])]
        parts = [part for content in request["contents"] for part in content["parts"]]
        answers = [part["functionResponse"] for part in parts if "functionResponse" in part]
        # Gemini CLI may put the tool's name before the id.
        results = {
            answer["id"].rpartition("_")[2]: "\n".join(map(str, answer["response"].values()))
            for answer in answers
        }
        reply: Json = {"text": "Done"}
        if call := self.next_call(request, offered, results):
            reply = {"functionCall": {"id": self.call_id(), "name": call.tool, "args": call.arguments}}
        yield {"candidates": [{"content": {"role": "model", "parts": [reply]}, "finishReason": "STOP"}]}


class Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        apis = {
            "/messages": self.server.messages,
            "/responses": self.server.responses,
            "/chat/completions": self.server.chat,
            ":streamGenerateContent": self.server.gemini,
        }
        path = self.path.partition("?")[0]
        answer = next((api for end, api in apis.items() if path.endswith(end)), None)
        if answer is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in answer(request):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
