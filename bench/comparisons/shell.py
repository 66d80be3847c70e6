"""An empty line through the shell, against bare bash and bubblewrap"""

import json
import subprocess
from collections.abc import Iterator

from measure import Comparison, command, in_turn
from setting import BWRAP, Setting, program


def compare(setting: Setting) -> Iterator[Comparison]:
    bash = program("bash")
    env = {**setting.env, "SHELL": bash}
    shell = [setting.opkit, "shell", "-c", "true"]
    if json.loads(subprocess.check_output([*shell, "--json"], env=env))["sandbox"] != "full":
        raise SystemExit("this machine lacks the full sandbox, so the comparison would be unfair")
    wrappers: dict[str, list[str]] = {"bash": [], "bwrap": [program("bwrap"), *BWRAP.split()]}
    for name, wrapper in wrappers.items():
        probes = {name: command([*wrapper, bash, "-c", "true"], env), "opkit shell": command(shell, env)}
        yield Comparison(f"-c true, against {name}", "ms", in_turn(probes, setting.rounds, repeats=30))
