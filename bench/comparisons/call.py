"""One confined call from the command line, against bubblewrap"""

import json
import subprocess
from collections.abc import Iterator

from measure import Comparison, command, in_turn
from setting import BWRAP, Setting, program


def compare(setting: Setting) -> Iterator[Comparison]:
    setting.manifest('[op.nothing]\ndescription = "Do nothing"\nrun = ["/bin/true"]\n')
    result = json.loads(subprocess.check_output([setting.opkit, "run", "nothing", "--json"], env=setting.env))
    if result["sandbox"] != "full":
        raise SystemExit("this machine lacks the full sandbox, so the comparison would be unfair")
    probes = {
        "bwrap": command([program("bwrap"), *BWRAP.split(), "/bin/true"], setting.env),
        "opkit exec": command([setting.opkit, "exec", "--", "/bin/true"], setting.env),
        "opkit run": command([setting.opkit, "run", "nothing"], setting.env),
    }
    yield Comparison("One confined /bin/true", "ms", in_turn(probes, setting.rounds, repeats=30))
