"""A small MCP client on stdio that can also send what no real client would."""

from __future__ import annotations

import itertools
import json
import queue
import subprocess
import tempfile
import threading
from typing import Any

from harness import PATIENCE, Json, Workspace, assert_no_sanitizer_report

HANDSHAKE = "2025-11-25"
STATELESS = "2026-07-28"
PREFIX = "io.modelcontextprotocol/"


class McpClient:
    """Talks to `opkit mcp`, or to the `executable` among `options`. With no revision it stays silent."""

    def __init__(
        self,
        ws: Workspace,
        revision: str | None = STATELESS,
        *flags: str,
        capabilities: Json | None = None,
        name: str = "tests",
        **options: Any,
    ) -> None:
        self.about = {"name": name, "version": "1"}
        self.capabilities = capabilities or {}
        self._log = tempfile.TemporaryFile()
        self.process = ws.start("mcp", *flags, stdin=subprocess.PIPE, stderr=self._log, **options)
        self.revision = revision
        self.unclaimed: list[Json] = []
        self._ids = itertools.count(1)
        self._lines: queue.Queue[bytes] = queue.Queue()
        # The reader owns the pipe, so that nothing closes it under a blocked read.
        self._output, self.process.stdout = self.process.stdout, None
        threading.Thread(target=self._read, daemon=True).start()
        if revision not in (None, STATELESS):
            self.result(
                "initialize",
                {"protocolVersion": revision, "capabilities": self.capabilities, "clientInfo": self.about},
            )
            self.notify("notifications/initialized")

    def _read(self) -> None:
        assert self._output
        with self._output:
            for line in self._output:
                self._lines.put(line)
        self._lines.put(b"")

    def write(self, data: bytes) -> None:
        assert self.process.stdin
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def notify(self, method: str, params: Json | None = None) -> None:
        self.write(encode({"method": method, "params": params or {}}))

    def send(self, method: str, params: Json | None = None, id: int | str | None = None) -> int | str:
        """Sends a request and gives its id."""
        id = next(self._ids) if id is None else id
        params = params or {}
        if self.revision == STATELESS:
            meta: Json = {
                PREFIX + "protocolVersion": STATELESS,
                PREFIX + "clientCapabilities": self.capabilities,
            }
            meta[PREFIX + "clientInfo"] = self.about
            params = params | {"_meta": meta | params.get("_meta", {})}
        self.write(encode({"id": id, "method": method, "params": params}))
        return id

    def receive(self, key: str, value: object) -> Json:
        """Waits for a message with this member, and keeps any other in `unclaimed`."""
        for message in self.unclaimed:
            if message.get(key, ...) == value:
                self.unclaimed.remove(message)
                return message
        while line := self._lines.get(timeout=PATIENCE):
            message = decode(line)
            if message.get(key, ...) == value:
                return message
            self.unclaimed.append(message)
        raise AssertionError(f"the server ended: {self.stderr}")

    def response(self, id: int | str | None) -> Json:
        """With None, one that has no id."""
        return self.receive("id", ... if id is None else id)

    def request(self, method: str, params: Json | None = None) -> Json:
        return self.response(self.send(method, params))

    def result(self, method: str, params: Json | None = None) -> Json:
        response = self.request(method, params)
        assert "result" in response, response
        result: Json = response["result"]
        return result

    def tools(self) -> dict[str, Json]:
        return {tool["name"]: tool for tool in self.result("tools/list")["tools"]}

    def start_call(self, name: str, arguments: Json | None = None) -> int | str:
        return self.send("tools/call", {"name": name, "arguments": arguments or {}})

    def call_result(self, id: int | str) -> Json:
        """The structured result of a call, checked against the rest of the response."""
        result = self.response(id)["result"]
        structured: Json = result["structuredContent"]
        assert result["isError"] is not structured["ok"]
        assert structured["outcome"] in result["content"][0]["text"]
        return structured

    def call(self, name: str, arguments: Json | None = None) -> Json:
        return self.call_result(self.start_call(name, arguments))

    @property
    def stderr(self) -> str:
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def close(self) -> None:
        """Ends the input, reads the rest into `unclaimed`, and requires a clean exit."""
        assert self.process.stdin
        self.process.stdin.close()
        while line := self._lines.get(timeout=PATIENCE):
            self.unclaimed.append(decode(line))
        code = self.process.wait(PATIENCE)
        assert_no_sanitizer_report(self.stderr)
        assert code == 0, self.stderr

    def __enter__(self) -> McpClient:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._log:
            if failure is None and self.process.returncode is None:
                self.close()


def encode(message: Json) -> bytes:
    return json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n"


def decode(line: bytes) -> Json:
    message: Json = json.loads(line.decode())
    assert message["jsonrpc"] == "2.0"
    return message
