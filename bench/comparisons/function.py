"""An MCP call of a C++ function, against the same function on the TypeScript SDK"""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from measure import Comparison, Probe, in_turn
from servers import Server
from setting import REPO, Setting, program

CALLS = 2048
CALL = {"name": "show", "arguments": {"id": "lentils"}}


def per_call(server: Server, at_once: int) -> Probe:
    return lambda: server.time_calls(CALL, "Lentil soup", CALLS, at_once) / CALLS * 1e6


def against(name: str, peer: list[str], setting: Setting) -> Iterator[Comparison]:
    commands = {name: peer, "opkit": [str(Path(setting.opkit).with_name("catalog")), "mcp"]}
    with ExitStack() as stack:
        servers = {name: stack.enter_context(Server(argv, setting)) for name, argv in commands.items()}
        for server in servers.values():
            server.time_calls(CALL, "Lentil soup", 4 * CALLS, 64)  # So that the peer's JIT has done its work.
        for at_once, title in ((1, "in turn"), (64, "64 at once")):
            probes = {name: per_call(server, at_once) for name, server in servers.items()}
            yield Comparison(f"An MCP call of a function, {title}", "us", in_turn(probes, setting.rounds))


def compare(setting: Setting) -> Iterator[Comparison]:
    yield from against(
        "TypeScript SDK", [program("node"), str(REPO / "tests/clients/sdk_catalog.mjs")], setting
    )
