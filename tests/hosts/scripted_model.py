"""A model that makes a fixed list of tool calls, one a turn, and keeps the results that it is shown."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
Call = tuple[str, Json]


def text_of(content: Any) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


class ScriptedModel(ThreadingHTTPServer):
    """Speaks the Responses, Chat Completions and Gemini APIs on loopback."""

    def __init__(self, server: str, calls: list[Call]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.mcp_server = server
        self.calls = calls
        self.results: list[str] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_call(self, offered: list[str], results: list[str]) -> Call | None:
        """The call that is due, by the name under which the host offers it."""
        self.results = max(self.results, results, key=len)
        if len(results) >= len(self.calls):
            return None
        op, arguments = self.calls[len(results)]
        names = [name for name in offered if self.mcp_server in name and name.endswith(op)]
        return (names[0], arguments) if names else None

    def responses(self, request: Json) -> Iterator[Json]:
        offered = [
            f"{space['name']}/{tool['name']}"
            for space in request.get("tools", [])
            for tool in space.get("tools", [])
        ]
        outputs = [item for item in request["input"] if item.get("type") == "function_call_output"]
        item: Json = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": "Done"}],
        }
        if call := self.next_call(offered, [text_of(output["output"]) for output in outputs]):
            namespace, name = call[0].split("/")
            item = {
                "type": "function_call",
                "call_id": f"call{len(outputs)}",
                "namespace": namespace,
                "name": name,
                "arguments": json.dumps(call[1]),
            }
        yield {"type": "response.created", "response": {"id": "scripted"}}
        yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": {"id": "scripted"}}

    def chat(self, request: Json) -> Iterator[Json]:
        offered = [tool["function"]["name"] for tool in request.get("tools", [])]
        results = [
            text_of(message["content"]) for message in request["messages"] if message["role"] == "tool"
        ]
        delta: Json = {"role": "assistant", "content": "Done"}
        if call := self.next_call(offered, results):
            function = {"name": call[0], "arguments": json.dumps(call[1])}
            tool_call = {"index": 0, "id": f"call{len(results)}", "type": "function", "function": function}
            delta = {"role": "assistant", "tool_calls": [tool_call]}
        yield {"choices": [{"index": 0, "delta": delta}]}
        yield {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}]}

    def gemini(self, request: Json) -> Iterator[Json]:
        groups = request.get("tools", [])
        offered = [tool["name"] for group in groups for tool in group.get("functionDeclarations", [])]
        parts = [part for content in request["contents"] for part in content["parts"]]
        answers = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
        call = self.next_call(offered, [answer.get("output") or answer["error"] for answer in answers])
        reply: Json = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "Done"}
        yield {"candidates": [{"content": {"role": "model", "parts": [reply]}, "finishReason": "STOP"}]}


class Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        apis = {
            "/responses": self.server.responses,
            "/chat/completions": self.server.chat,
            ":streamGenerateContent": self.server.gemini,
        }
        answer = next((api for part, api in apis.items() if part in self.path), None)
        if answer is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in answer(request):
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
