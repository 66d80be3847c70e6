"""MCP calls of a command and of a function, against the TypeScript SDK under Bun"""

import time
from collections.abc import Iterator

from comparisons import function
from measure import Comparison, Probe, in_turn, timed
from servers import ECHO_MANIFEST, Server, under_bun
from setting import BWRAP, Setting, program

CALLS = 64
PACED_CALLS = 16
PAUSE_SECONDS = 0.02


def back_to_back(server: Server) -> Probe:
    batch = timed(lambda: server.echo(CALLS))
    return lambda: batch() / CALLS


def after_a_pause(server: Server) -> Probe:
    def probe() -> float:
        time.sleep(PAUSE_SECONDS)
        return timed(server.echo)()

    return probe


def compare(setting: Setting) -> Iterator[Comparison]:
    echo = under_bun("sdk_server.mjs", "bun")
    catalog = echo and under_bun("sdk_catalog.mjs", "bun")
    if not echo or not catalog:
        return
    setting.manifest(ECHO_MANIFEST)
    with Server([setting.opkit, "mcp"], setting) as ours:
        if ours.echo()["structuredContent"]["sandbox"] != "full":
            raise SystemExit("this machine lacks the full sandbox, so the comparison would be unfair")
        with Server([*echo, program("bwrap"), *BWRAP.split()], setting) as confined:
            probes = {"Bun + bwrap": back_to_back(confined), "opkit": back_to_back(ours)}
            yield Comparison("An MCP call, back to back", "ms", in_turn(probes, setting.rounds))
        with Server(echo, setting) as unconfined:
            unconfined.echo(8 * CALLS)  # So that the peer's JIT has done its work.
            probes = {"Bun, unconfined": after_a_pause(unconfined), "opkit": after_a_pause(ours)}
            yield Comparison("An MCP call, 20 ms apart", "ms", in_turn(probes, setting.rounds, PACED_CALLS))
    yield from function.against("SDK under Bun", catalog, setting)
