"""The loop against a real llama-server. The model's weights are random and its grammar forces each call, so
this proves the wire formats and the schemas, and nothing about any model."""

import json
import shutil
import socket
import subprocess
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import Workspace, wait_until
from tiny_model import CALL, END, TOKENS, write_model

MANIFEST = """
[op.book]
description = "Book a table"
run = ["echo", "booked", "{pub}", "{guests}", "{code}", "{vegan}"]
args.pub = { choices = ["albanach", "bow"] }
args.guests = { type = "integer", min = 1, max = 200 }
args.code = { pattern = "[a-z]{3}", max_length = 5000 }
args.vegan = { type = "boolean", flag = "vegan" }
"""


def is_ready(url: str) -> bool:
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/health"):
            return True
    except OSError:
        return False


@pytest.fixture(scope="module")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    folder = tmp_path_factory.mktemp("llama")
    write_model(folder / "tiny.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = f"--model tiny.gguf --host 127.0.0.1 --port {port} --offline --jinja"
    words += " --threads 1 --parallel 1 --seed 1"
    program = shutil.which("llama-server")
    assert program, "llama-server is not on PATH"
    with subprocess.Popen([program, *words.split()], cwd=folder, env={"HOME": str(folder)}) as process:
        try:
            url = f"http://127.0.0.1:{port}"
            assert wait_until(lambda: process.poll() is not None or is_ready(url)) and process.poll() is None
            yield url
        finally:
            process.kill()


@pytest.mark.parametrize("api", ["openai", "openai-responses"])
def test_a_call_is_made_and_its_result_is_taken(server: str, tmp_path: Path, api: str) -> None:
    ws = Workspace(tmp_path)
    ws.manifest(MANIFEST)
    # The biases make it start a call, close each value and stop, as soon as the grammar allows.
    biases = [[END, 100], [CALL, 60], *([list(TOKENS).index(token), 30] for token in '"},b')]
    extra = {"tool_choice": "required", "parallel_tool_calls": False, "logit_bias": biases}
    flags = ["--api", api, "--max-turns", "3", "--max-output-tokens", "300", "--extra", json.dumps(extra)]
    run = ws.run(
        "agent", "Book a table", "--base-url", server, "--model", "tiny", *flags, "--transcript", "run"
    )
    print(run.stderr)
    lines = [json.loads(line) for line in (ws.path / "run").read_text().splitlines()]
    booked = [line for line in lines if line["type"] == "result" and line["name"] == "book"]
    assert booked and all(line["text"].startswith("ok\nbooked ") for line in booked)
    # A model that must call can never answer. Every later turn shows that the server took the history.
    assert (lines[-1]["ending"], lines[-1]["retries"], lines[-1]["usage"]["estimated"]) == (
        "turn_limit",
        0,
        False,
    )
