"""A confined MCP call, against an unconfined execFile tool on the TypeScript SDK"""

from collections.abc import Iterator
from contextlib import ExitStack

from measure import Comparison, Probe, in_turn, timed
from servers import Server, echo_servers
from setting import Setting

CALLS = 96


def per_call(server: Server, at_once: int) -> Probe:
    batch = timed(lambda: server.echo(CALLS, at_once))
    return lambda: batch() / CALLS


def compare(setting: Setting) -> Iterator[Comparison]:
    with ExitStack() as stack:
        commands = echo_servers(setting)
        servers = {name: stack.enter_context(Server(argv, setting)) for name, argv in commands.items()}
        if servers["opkit"].echo()["structuredContent"]["sandbox"] != "full":
            raise SystemExit("this machine lacks the full sandbox, so the comparison would be unfair")
        for at_once, title in ((1, "An MCP call, in turn"), (16, "An MCP call, 16 at once")):
            probes = {name: per_call(server, at_once) for name, server in servers.items()}
            yield Comparison(title, "ms", in_turn(probes, setting.rounds))
