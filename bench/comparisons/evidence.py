"""`opkit evidence`, against `git status`"""

import subprocess
import time
from collections.abc import Iterator

from measure import Comparison, command, in_turn
from setting import Setting, program


def compare(setting: Setting) -> Iterator[Comparison]:
    setting.manifest('[op.test]\ndescription = "Pass"\nrun = ["true"]\ncheck = true\n')
    time.sleep(1)  # git reads again every file that is as new as its index.
    for warm_up in ([setting.opkit, "check"], [program("git"), "status"]):
        subprocess.run(warm_up, env=setting.env, check=True, capture_output=True)
    probes = {
        "git status": command([program("git"), "status"], setting.env),
        "opkit evidence": command([setting.opkit, "evidence"], setting.env, hide_stderr=True),
    }
    yield Comparison("Asking about the tree", "ms", in_turn(probes, setting.rounds, repeats=3))
