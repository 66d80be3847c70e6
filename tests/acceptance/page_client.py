"""Talks to the page's API, as its scripts do."""

import json

from harness import Json
from http_client import Exchange, Headers, Server


class PageClient:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.key: str = server.ready["url"].partition("#")[2]
        self.key = self.ask("session")["session"]

    def post(self, name: str, body: Json = {}, headers: Headers = {}) -> Exchange:
        usual: Headers = {"Authorization": f"Bearer {self.key}"}
        return self.server.http("POST", json.dumps(body).encode(), {**usual, **headers}, f"/api/{name}")

    def ask(self, name: str, **body: object) -> Json:
        exchange = self.post(name, body)
        answer: Json = json.loads(exchange.response.read())
        exchange.close()
        assert exchange.status == 200, answer
        return answer

    def call(self, op: str, arguments: Json = {}, mode: str = "run") -> Json:
        return self.follow(self.ask("call", op=op, arguments=arguments, mode=mode))

    def follow(self, answer: Json) -> Json:
        """The result of a call, which may have become a job."""
        while "job" in answer:
            answer = self.ask("progress", id=answer["job"])
        return answer

    def window(self, id: str, start: int | None = None, to: int | None = None) -> Json:
        """Saved output from the offset `start` on, or up to `to`, or up to its end."""
        place = f"{start + 1}:" if start is not None else f":{to}" if to else None
        end = "end" if start is None else "start"
        page = self.ask("_output", id=id, bytes=place, window=end, max_output="32KiB")
        return {**page["data"], "text": page.get("stdout", "")}

    def open(self) -> Exchange:
        """The page counts as open until this stream is closed."""
        pulse = self.post("pulse")
        assert pulse.status == 200
        return pulse


def waiting_approvals(pulse: Exchange, count: int) -> list[str]:
    """Reads on until that many calls wait."""
    for _, line in zip(range(30), pulse.response):
        ids: list[str] = json.loads(line)["approvals"]
        if len(ids) == count:
            return ids
    raise AssertionError(f"{count} calls never waited")
