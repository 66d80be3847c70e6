"""`opkit serve` with a client for its two APIs, and a scripted model."""

import http.client
import json
import subprocess
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from servers import Json
from setting import Setting


class WebClient:
    def __init__(self, ready: Json, connection: http.client.HTTPConnection) -> None:
        self._connection = connection
        self._token = ready["token"]
        self._session = self._post("/api/session", urlsplit(ready["url"]).fragment, {})["session"]

    def request(self, method: str, params: Json) -> Json:
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        result: Json = self._post("/mcp", self._token, message)["result"]
        return result

    def page(self, name: str, body: Json) -> None:
        """Follows a call to its end, as the page does."""
        answer = self._post(f"/api/{name}", self._session, body)
        while isinstance(answer.get("job"), str):
            answer = self._post("/api/progress", self._session, {"id": answer["job"]})
        if answer.get("ok") is False:
            raise SystemExit(f"/api/{name} failed: {answer}")

    def _post(self, path: str, key: str, body: Json) -> Json:
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self._connection.request("POST", path, json.dumps(body).encode(), headers)
        response = self._connection.getresponse()
        answer: Json = json.loads(response.read())
        if response.status != 200:
            raise SystemExit(f"{path} failed: {answer}")
        return answer


@contextmanager
def web_client(setting: Setting) -> Iterator[WebClient]:
    argv = [setting.opkit, "-C", str(setting.workspace), "serve", "--port", "0", "--json"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, env=setting.env) as server:
        try:
            assert server.stdout
            ready = json.loads(server.stdout.readline())
            with closing(http.client.HTTPConnection(urlsplit(ready["url"]).netloc)) as connection:
                yield WebClient(ready, connection)
        finally:
            server.terminate()


class SaysDone(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        event = {"choices": [{"index": 0, "delta": {"content": "done"}, "finish_reason": "stop"}]}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def scripted_model() -> Iterator[str]:
    """The address of a model that answers at once."""
    with ThreadingHTTPServer(("127.0.0.1", 0), SaysDone) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
