"""An MCP server's start and peak memory, against the TypeScript SDK"""

import time
from collections.abc import Iterator
from functools import partial

from measure import Comparison, in_turn
from servers import Server, echo_servers
from setting import Setting


def start(argv: list[str], setting: Setting) -> float:
    began = time.perf_counter()
    with Server(argv, setting):
        return (time.perf_counter() - began) * 1000


def memory(argv: list[str], setting: Setting) -> float:
    with Server(argv, setting) as server:
        server.echo(calls=64, at_once=16)
        return server.peak_memory_mib()


def compare(setting: Setting) -> Iterator[Comparison]:
    commands = echo_servers(setting)
    for probe, title, unit in (
        (start, "From an MCP server's start to its first tool list", "ms"),
        (memory, "Peak memory of the server's process, over 64 calls, 16 at once", "MiB"),
    ):
        probes = {name: partial(probe, argv, setting) for name, argv in commands.items()}
        yield Comparison(title, unit, in_turn(probes, setting.rounds))
