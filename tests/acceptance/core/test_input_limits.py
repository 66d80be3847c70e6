"""Input past the limits of docs/limits.md is refused under a cap on memory and processor time.

The limits of the servers, of saved output and of models' responses are mostly tested with those features.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable

import pytest
from harness import OPKIT, Run, Word, Workspace
from http_client import Server
from mcp_client import McpClient

# AddressSanitizer cannot start under a cap on memory.
pytestmark = pytest.mark.release

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
# Processor time, unlike the clock, does not depend on the machine's load.
CAPS = ("prlimit", f"--data={512 * MIB}", "--cpu=10")
OP = '[op.a]\ndescription = "A"\n'
TRUE = OP + 'run = ["true"]\n'


def capped(ws: Workspace, *args: Word, stdin: str | None = None) -> Run:
    return ws.command(*CAPS, OPKIT, *args, stdin=stdin)


def assert_refused(run: Run, code: int, words: str) -> None:
    said = run.stdout + run.stderr
    assert run.code == code and words in said, (run.code, said[:2000])
    assert len(said) < 16 * KIB


def sparse(ws: Workspace, name: str, size: int) -> None:
    os.truncate(ws.write(name), size)


def numbered(pattern: str, count: int) -> str:
    return "".join(pattern.replace("#", str(n)) for n in range(count))


def listed(items: Iterable[object]) -> str:
    return json.dumps([str(item) for item in items])


def arguments(count: int) -> str:
    return (
        OP
        + f"run = {listed(['true', *(f'{{a{n}}}' for n in range(count))])}\n"
        + numbered('args.a# = "A"\n', count)
    )


def one_argument(name: str, rest: str) -> str:
    return OP + f'run = ["true", "{{{name}}}"]\nargs.{name} = {{ description = "A", {rest} }}\n'


def cases(count: int, text: str = "") -> str:
    head = '[[test]]\nname = "t"\nrun = ["true", "{value}"]\nexit_code = 0\n'
    return f"{head}values = {listed(range(count))}\n{text}"


# The limit, a manifest of a given size, and the words of the refusal.
MANIFESTS: dict[str, tuple[int, Callable[[int], str], str]] = {
    "bytes": (4 * MIB, lambda n: TRUE.ljust(n, "\n"), "4 MiB"),
    "ops": (5000, lambda n: numbered('[op.a#]\ndescription = "A"\nrun = ["true"]\n', n), "5000 ops"),
    "op name": (40, lambda n: TRUE.replace("op.a", "op." + "a" * n), "40"),
    "argument name": (64, lambda n: one_argument("a" * n, "optional = true"), "64"),
    "arguments": (256, arguments, "256"),
    "elements": (4096, lambda n: OP + f"run = {listed(['true'] * n)}", "4096 elements"),
    "choices": (1000, lambda n: one_argument("a", f"choices = {listed(range(n))}"), "1000 choices"),
    "max_output": (16 * MIB, lambda n: TRUE + f"max_output = {n}", "16 MiB"),
    "test cases": (10_000, cases, "10000 test cases"),
}


@pytest.mark.parametrize("name", MANIFESTS)
def test_a_manifest_at_and_past_a_limit(ws: Workspace, name: str) -> None:
    limit, manifest, words = MANIFESTS[name]
    ws.write("opkit.toml", manifest(limit))
    at_limit = capped(ws, "list")
    assert at_limit.code == 0, at_limit.stderr
    ws.write("opkit.toml", manifest(limit + 1))
    assert_refused(capped(ws, "list"), 14, words)


SHAPES: dict[str, tuple[Callable[[], str], str]] = {
    "keys": (lambda: numbered("k#=1\n", 300_000), "200000 keys"),
    "nesting": (lambda: "a = " + "{a=[" * 50_000, "less deeply"),
    "dotted parts": (lambda: "a." * 1_000_000 + "a = 1", "dotted parts"),
    "filled tests": (lambda: cases(9000, f'stdin = "{"x" * MIB}"'), "64 MiB"),
    "filled in values": (
        lambda: cases(0, f'stdin = "{"{value}" * 100_000}"').replace("[]", listed(["x" * MIB])),
        "64 MiB",
    ),
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_small_manifest_that_would_grow_large(ws: Workspace, name: str) -> None:
    manifest, words = SHAPES[name]
    ws.write("opkit.toml", manifest())
    assert_refused(capped(ws, "test"), 14, words)


@pytest.mark.parametrize(
    ("file", "words", "code", "limit"),
    [
        ("opkit.toml", "list", 14, "4 MiB"),
        ("team.toml", "list", 14, "4 MiB"),
        (".mcp.json", "install claude", 14, "4 MiB"),
        (".agents/skills/a/SKILL.md", "lint", 14, "16 MiB"),
        ("cases.toml", "audit --cases cases.toml -- true", 2, "4 MiB"),
    ],
)
def test_a_file_larger_than_memory(ws: Workspace, file: str, words: str, code: int, limit: str) -> None:
    ws.manifest('use = ["team.toml"]\n' if file == "team.toml" else TRUE)
    sparse(ws, file, 8 * GIB)
    assert_refused(capped(ws, *words.split()), code, limit)


@pytest.mark.parametrize(
    ("words", "limit"), [("run a --args -", "16 MiB"), ("secret set KEY", "larger than 64")]
)
def test_endless_input(ws: Workspace, words: str, limit: str) -> None:
    ws.manifest(TRUE)
    assert_refused(ws.command("sh", "-c", 'yes | "$@"', "sh", *CAPS, OPKIT, *words.split()), 2, limit)


@pytest.mark.parametrize(
    ("count", "size", "words"),
    [
        (100_001, 1, "100000 items"),
        (499_990, 0, "100000 items"),
        (5_000_000, 0, "500000 values"),
        (1, 128 * KIB, "128 KiB"),
        (30, 100 * KIB, "2 MiB"),
    ],
)
def test_the_arguments_of_a_call(ws: Workspace, count: int, size: int, words: str) -> None:
    ws.manifest(one_argument("a", "list = true"))
    given = json.dumps({"a": ["x" * size] * count}, separators=(",", ":"))
    assert_refused(capped(ws, "run", "a", "--args", "-", stdin=given), 2, words)


def test_json_nesting(ws: Workspace) -> None:
    ws.manifest(TRUE)
    assert_refused(capped(ws, "run", "a", "--args", "-", stdin="[" * (16 * MIB)), 2, "128 levels")


def test_a_secret_of_one_byte_too_many(ws: Workspace) -> None:
    assert capped(ws, "secret", "set", "KEY", stdin="x" * (64 * KIB)).code == 0
    assert_refused(capped(ws, "secret", "set", "KEY", stdin="x" * (64 * KIB + 1)), 2, "64 KiB")


def test_flags_and_variables(ws: Workspace) -> None:
    assert_refused(capped(ws, "log", "--limit", "10001"), 2, "10000")
    assert_refused(capped(ws, "exec", "--max-output", "17MiB", "--", "true"), 125, "16 MiB")
    assert_refused(capped(ws, "job", "start", "--key", "k" * 201, "--", "true"), 2, "200 bytes")
    ws.env["OPKIT_MAX_JOBS"] = "10001"
    assert_refused(capped(ws, "job", "start", "--", "true"), 14, "10000")


def test_audit_cases(ws: Workspace) -> None:
    ws.write("cases.toml", '[[case]]\nargs = ["a"]\n' * 201)
    assert_refused(capped(ws, "audit", "--cases", "cases.toml", "--", "true"), 14, "200 cases")


def test_an_evaluation(ws: Workspace) -> None:
    ws.manifest(TRUE)
    case = '[[case]]\nname = "c#"\ntask = "T"\nanswer.contains = "x"\n'
    ws.write("evals.toml", numbered(case, 10_001))
    assert_refused(capped(ws, "eval", "--dry-run"), 14, "10000 cases")
    ws.write("evals.toml", numbered(case, 1))
    assert_refused(capped(ws, "eval", "--dry-run", "--repeats", "1001"), 2, "1000")
    for n in range(1001):
        ws.write(f"skill/{n}.md")
    assert_refused(capped(ws, "eval", "--dry-run", "--skill", "skill"), 2, "1000 files")
    sparse(ws, "results", 8 * GIB)
    assert_refused(capped(ws, "eval", "--results", "results"), 2, "256 MiB")


def test_a_skills_front_matter(ws: Workspace) -> None:
    ws.write(".agents/skills/a/SKILL.md", "---\nname: " + "[" * MIB + "\n---\n")
    assert_refused(capped(ws, "lint"), 14, "64 KiB")


def test_a_huge_build_file_is_passed_over(ws: Workspace) -> None:
    sparse(ws, "package.json", 8 * GIB)
    assert "4 MiB" in capped(ws, "init", "--dry-run", "--json").stdout


def test_output_too_long_to_judge(ws: Workspace) -> None:
    ws.manifest(f'[[test]]\nname = "t"\nrun = ["head", "-c", "{GIB}", "/dev/zero"]\nstdout.contains = "x"')
    assert_refused(capped(ws, "test"), 1, "16 MiB")


def test_a_workspace_too_large_to_copy(ws: Workspace) -> None:
    ws.manifest(cases(1))
    sparse(ws, "large", 2 * GIB + 1)
    ws.env["OPKIT_SANDBOX"] = "basic"
    run = capped(ws, "test")
    assert run.code != 0 and "2 GiB" in run.stdout + run.stderr


def test_a_json_value_too_large_to_parse(ws: Workspace) -> None:
    script = f"printf '\"'; head -c {GIB} /dev/zero | tr -c x x; printf '\"'"
    ws.manifest(OP + f'output = "json"\nrun = {listed(["sh", "-c", script])}')
    result = capped(ws, "run", "a", "--json").json
    assert "data" not in result and "32 MiB" in str(result["notes"])


def test_a_request_to_the_proxy_with_an_endless_head(ws: Workspace) -> None:
    script = """
import os, socket, urllib.parse
proxy = urllib.parse.urlsplit(os.environ["http_proxy"])
with socket.create_connection((proxy.hostname, proxy.port)) as client:
    client.sendall(b"x" * 65536)
    print(client.recv(100))
"""
    assert (
        "400 Bad Request"
        in capped(ws, "exec", "--allow-host", "localhost", "--", "python3", "-c", script).stdout
    )


def test_subscriptions(ws: Workspace) -> None:
    ws.manifest(TRUE)
    wishes = {"notifications": {"toolsListChanged": True}}
    with McpClient(ws) as client:
        for _ in range(1024):
            client.send("subscriptions/listen", wishes)
            client.receive("method", "notifications/subscriptions/acknowledged")
        assert "1024" in client.request("subscriptions/listen", wishes)["error"]["message"]


def test_a_message_of_too_many_values(ws: Workspace) -> None:
    ws.manifest(TRUE)
    message = {"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {"a": [""] * 4_000_000}}
    run = capped(ws, "mcp", stdin=json.dumps(message) + "\n")
    assert "500000 values" in run.json["error"]["message"]


def test_the_size_of_initialize(ws: Workspace) -> None:
    ws.manifest(TRUE)
    client = {"name": "x" * (64 * KIB), "version": "1"}
    params = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
    with Server(ws) as server:
        assert server.post({"id": 1, "method": "initialize", "params": params}).status == 413
