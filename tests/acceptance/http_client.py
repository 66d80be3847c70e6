"""Starts `opkit serve`, and talks to it over plain HTTP."""

from __future__ import annotations

import http.client
import json
import socket
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from harness import PATIENCE, Json, Workspace, finish
from mcp_client import HANDSHAKE, PREFIX, STATELESS, decode, encode

Headers = Mapping[str, str | None]


class Exchange:
    """A request that has been sent. Nothing waits for its answer until that is used."""

    def __init__(self, connection: http.client.HTTPConnection) -> None:
        self._connection = connection
        self._response: http.client.HTTPResponse | None = None

    @property
    def response(self) -> http.client.HTTPResponse:
        self._response = self._response or self._connection.getresponse()
        return self._response

    @property
    def status(self) -> int:
        return self.response.status

    def messages(self) -> Iterator[Json]:
        if self.response.getheader("Content-Type") == "application/json":
            yield decode(self.response.read())
        while line := self.response.readline():
            if line.startswith(b"data: "):
                yield decode(line.removeprefix(b"data: "))

    def last(self) -> Json:
        return list(self.messages())[-1]

    def call_result(self) -> Json:
        result: Json = self.last()["result"]["structuredContent"]
        return result

    def close(self) -> None:
        if self._response:
            self._response.close()
        self._connection.close()


class Server:
    """Leaving it as a context stops it with SIGTERM and requires a clean exit."""

    def __init__(self, ws: Workspace, *flags: str, **options: Any) -> None:
        self.process = ws.start("serve", "--port", "0", "--json", *flags, **options)
        assert self.process.stdout
        self.ready: Json = json.loads(self.process.stdout.readline() or finish(self.process).stderr)
        self.token: str = self.ready["token"]
        self.port = urlsplit(self.ready["url"]).port or 0
        self.mcp_url: str = self.ready["data"]["mcp_url"]
        self._open: list[Exchange | socket.socket] = []

    def connect(self) -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        self._open.append(connection)
        return connection

    def http(self, verb: str, body: bytes = b"", headers: Headers = {}, path: str = "/mcp") -> Exchange:
        """A header given as None is left out."""
        usual: Headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        self._open.append(exchange := Exchange(connection))
        connection.request(verb, path, body, {k: v for k, v in {**usual, **headers}.items() if v is not None})
        return exchange

    def post(self, message: Json, headers: Headers = {}) -> Exchange:
        return self.http("POST", encode(message), headers)

    def request(self, method: str, params: Json = {}, headers: Headers = {}) -> Exchange:
        """In the stateless era."""
        meta = {PREFIX + "protocolVersion": STATELESS, PREFIX + "clientCapabilities": {}}
        params = params | {"_meta": meta | params.get("_meta", {})}
        usual: Headers = {
            "MCP-Protocol-Version": STATELESS,
            "Mcp-Method": method,
            "Mcp-Name": params.get("name"),
        }
        return self.post({"id": 1, "method": method, "params": params}, {**usual, **headers})

    def call(self, name: str, arguments: Json = {}, headers: Headers = {}) -> Exchange:
        return self.request("tools/call", {"name": name, "arguments": arguments}, headers)

    def session(self, capabilities: Json = {}) -> Headers:
        """Initializes in the older era, and gives the headers for further requests."""
        params = {"protocolVersion": HANDSHAKE, "capabilities": capabilities}
        opened = self.post({"id": 0, "method": "initialize", "params": params})
        assert opened.last()["result"]["protocolVersion"] == HANDSHAKE
        opened.close()
        return {"Mcp-Session-Id": opened.response.getheader("Mcp-Session-Id")}

    def stop(self) -> None:
        self.process.terminate()
        done = finish(self.process)
        assert (done.code, done.stdout) == (0, ""), done

    def __enter__(self) -> Server:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None and self.process.returncode is None:
            self.stop()
        for each in self._open:
            each.close()
