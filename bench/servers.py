"""The MCP servers under comparison, and the one small client that drives them all."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from setting import REPO, Setting, program

Json = dict[str, Any]

ECHO_MANIFEST = """
    [op.echo]
    description = "Print a word"
    run = ["/bin/echo", "{word}"]
    args.word = "The word"
"""


def under_bun(script: str, comparison: str) -> list[str] | None:
    """The command of a peer under Bun. Without Bun it says that the comparison is left out."""
    if bun := shutil.which(os.environ.get("BUN", "bun")):
        return [os.path.abspath(bun), "--no-install", str(REPO / "tests/clients" / script)]
    print(f"\n{comparison} was left out: put Bun on PATH, or name it in BUN", file=sys.stderr)
    return None


def echo_servers(setting: Setting) -> dict[str, list[str]]:
    """The commands of two servers whose tool `echo` runs /bin/echo: the peer's, then opkit's."""
    setting.manifest(ECHO_MANIFEST)
    return {
        "TypeScript SDK": [program("node"), str(REPO / "tests/clients/sdk_server.mjs")],
        "opkit": [setting.opkit, "mcp"],
    }


class Server:
    """A running server that has listed its tools."""

    def __init__(self, argv: list[str], setting: Setting) -> None:
        self._process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=setting.env)
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        self._last_id = 0
        about = {"name": "bench", "version": "1"}
        self._ask("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": about})
        self._receive()
        self._send({"method": "notifications/initialized"})
        self._ask("tools/list", {})
        if not self._receive()["tools"]:
            raise SystemExit(f"{argv[0]} lists no tools")

    def request(self, method: str, params: Json) -> Json:
        self._ask(method, params)
        return self._receive()

    def echo(self, calls: int = 1, at_once: int = 1) -> Json:
        """Makes the calls, `at_once` in flight, checks every answer and gives the last."""
        result: Json = {}
        for step in range(calls + at_once - 1):
            if step < calls:
                self._ask("tools/call", {"name": "echo", "arguments": {"word": "marmalade"}})
            if step >= at_once - 1:
                result = self._receive()
                if result.get("isError") or "marmalade" not in result["content"][0]["text"]:
                    raise SystemExit(f"a call failed: {result}")
        return result

    def time_calls(self, params: Json, expected: str, calls: int, at_once: int) -> float:
        """The seconds that the calls take, in batches of `at_once`.

        They are encoded before and checked after, since that would take longer than a quick call.
        """
        ids = range(self._last_id + 1, self._last_id + 1 + calls)
        self._last_id += calls
        call = {"jsonrpc": "2.0", "method": "tools/call", "params": params}
        lines = [json.dumps(call | {"id": id}).encode() + b"\n" for id in ids]
        batches = [b"".join(lines[first:][:at_once]) for first in range(0, calls, at_once)]
        answers = []
        start = time.perf_counter()
        for batch in batches:
            self._input.write(batch)
            self._input.flush()
            for _ in range(at_once):
                answers.append(self._output.readline())
        seconds = time.perf_counter() - start
        results = {answer["id"]: answer["result"] for answer in map(json.loads, answers)}
        if any(results[id].get("isError") or expected not in results[id]["content"][0]["text"] for id in ids):
            raise SystemExit(f"a call failed among {answers[:3]}")
        return seconds

    def peak_memory_mib(self) -> float:
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self._process.pid}/status").read_text())
        assert peak
        return int(peak[1]) / 1024

    def _ask(self, method: str, params: Json) -> None:
        self._last_id += 1
        self._send({"id": self._last_id, "method": method, "params": params})

    def _send(self, message: Json) -> None:
        self._input.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        self._input.flush()

    def _receive(self) -> Json:
        result: Json = json.loads(self._output.readline())["result"]
        return result

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()
