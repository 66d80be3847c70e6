"""Start plus wait of one confined job, against task-spooler with bubblewrap"""

import json
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence

from measure import Comparison, Probe, command, in_turn, timed
from setting import BWRAP, Setting, program


def started(argv: Sequence[str], env: Mapping[str, str]) -> str:
    """The id that a command prints, taken as a shell's $(...) takes it."""
    reader, writer = os.pipe()
    actions = [(os.POSIX_SPAWN_DUP2, writer, 1)]
    pid = os.posix_spawn(argv[0], list(argv), env, file_actions=actions)
    os.close(writer)
    with open(reader) as output:
        job = output.read().strip()
    if os.waitpid(pid, 0)[1] != 0:
        raise SystemExit(f"{' '.join(argv)} failed")
    return job


def start_and_wait(start: Sequence[str], wait: Sequence[str], env: Mapping[str, str]) -> Probe:
    return timed(lambda: command([*wait, started(start, env)], env)())


def compare(setting: Setting) -> Iterator[Comparison]:
    setting.manifest('[op.nothing]\ndescription = "Do nothing"\nrun = ["/bin/true"]\n')
    start, wait, result = ([setting.opkit, "job", word] for word in ("start", "wait", "result"))
    first = started([*start, "nothing"], setting.env)
    command([*wait, first], setting.env)()
    if json.loads(subprocess.check_output([*result, first, "--json"], env=setting.env))["sandbox"] != "full":
        raise SystemExit("this machine lacks the full sandbox, so the comparison would be unfair")

    tsp, root = program("tsp"), setting.workspace.parent
    spooler = setting.env | {"TS_SOCKET": str(root / "spooler"), "TMPDIR": str(root)}
    confined = [program("bwrap"), *BWRAP.split(), "/bin/true"]
    probes = {
        "tsp + bwrap": start_and_wait([tsp, *confined], [tsp, "-w"], spooler),
        "opkit, command": start_and_wait([*start, "--", "/bin/true"], wait, setting.env),
        "opkit, op": start_and_wait([*start, "nothing"], wait, setting.env),
    }
    command([tsp], spooler)()  # Its server starts here, outside the timing.
    try:
        samples = in_turn(probes, setting.rounds, repeats=20)
    finally:
        command([tsp, "-K"], spooler)()
    yield Comparison("Start plus wait of a confined /bin/true", "ms", samples)
