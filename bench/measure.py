"""Takes samples from each side in turn, and reports them."""

import os
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

Probe = Callable[[], float]


@dataclass(frozen=True)
class Comparison:
    """Less is better. The first side is the peer, to which the others are compared."""

    title: str
    unit: str
    samples: Mapping[str, Sequence[float]]


def in_turn(probes: Mapping[str, Probe], rounds: int, repeats: int = 1) -> dict[str, list[float]]:
    """One sample a side and round: the median of `repeats` probes. A first round only warms up.

    Probing one side several times running charges it with the clean-up that it leaves to the kernel.
    """
    samples: dict[str, list[float]] = {name: [] for name in probes}
    order = list(probes)
    for _ in range(rounds + 1):
        for name in order:
            samples[name].append(statistics.median(probes[name]() for _ in range(repeats)))
        order.append(order.pop(0))
    return {name: values[1:] for name, values in samples.items()}


def timed(work: Callable[[], object]) -> Probe:
    """A probe that gives the milliseconds which `work` takes."""

    def probe() -> float:
        start = time.perf_counter()
        work()
        return (time.perf_counter() - start) * 1000

    return probe


def command(argv: Sequence[str], env: Mapping[str, str], hide_stderr: bool = False) -> Probe:
    """Times a program from its start to its exit, which must be a success."""
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3 if hide_stderr else 2)]

    def run() -> None:
        _, status = os.waitpid(os.posix_spawn(argv[0], list(argv), env, file_actions=quiet), 0)
        if status != 0:
            raise SystemExit(f"{' '.join(argv)} exited with {os.waitstatus_to_exitcode(status)}")

    return timed(run)


def summary(values: Sequence[float], unit: str) -> str:
    low, median, high = statistics.quantiles(values, method="inclusive")
    return f"{median:8.2f} {unit} ({low:.2f} to {high:.2f})"


def report(comparison: Comparison) -> str:
    """Ratios are taken round by round, so that a drift of the machine cancels out."""
    peer = next(iter(comparison.samples))
    lines = [comparison.title]
    for name, values in comparison.samples.items():
        line = f"  {name:16}{summary(values, comparison.unit):36}"
        if name != peer:
            ratios = [theirs / ours for theirs, ours in zip(comparison.samples[peer], values)]
            line += f"peer/opkit{summary(ratios, 'x')}"
        lines.append(line.rstrip())
    return "\n".join(lines)
