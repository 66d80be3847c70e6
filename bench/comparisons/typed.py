"""An MCP call with structs, a typed result and an image, against the TypeScript SDK under Bun"""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from measure import Comparison, Probe, in_turn
from servers import Server, under_bun
from setting import Setting

CALLS = 512
GROUPS = [{"folder": "part0/folder0"}, {"folder": "part0/folder1", "suffix": "5.txt"}]
CALL = {"name": "compare", "arguments": {"groups": GROUPS, "unit": "bytes"}}


def per_call(server: Server, at_once: int) -> Probe:
    return lambda: server.time_calls(CALL, '"largest":100', CALLS, at_once) / CALLS * 1e6


def compare(setting: Setting) -> Iterator[Comparison]:
    if not (peer := under_bun("sdk_usage.mjs", "typed")):
        return
    commands = {"SDK under Bun": peer, "opkit": [str(Path(setting.opkit).with_name("usage")), "mcp"]}
    with ExitStack() as stack:
        servers = {name: stack.enter_context(Server(argv, setting)) for name, argv in commands.items()}
        theirs, ours = [server.request("tools/call", CALL) for server in servers.values()]
        if (theirs["structuredContent"], theirs["content"][1]) != (
            ours["structuredContent"]["data"],
            ours["content"][1],
        ):
            raise SystemExit("the two sides give different answers")
        for server in servers.values():
            server.time_calls(CALL, "largest", 16 * CALLS, 8)  # So that the peer's JIT has done its work.
        for at_once, title in ((1, "in turn"), (8, "8 at once")):
            probes = {name: per_call(server, at_once) for name, server in servers.items()}
            yield Comparison(
                f"A typed MCP call with an image, {title}", "us", in_turn(probes, setting.rounds)
            )
