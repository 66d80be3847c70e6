"""`opkit undo` of 10,000 deleted files, against `git checkout -- .`"""

import os
from collections.abc import Iterator

from measure import Comparison, Probe, command, in_turn
from setting import Setting, program
from workloads import write_tree

DELETED_FILES = 10_000


def restoring(setting: Setting, delete: list[str], restore: list[str]) -> Probe:
    def probe() -> float:
        command(delete, setting.env, hide_stderr=True)()
        taken = command(restore, setting.env, hide_stderr=True)()
        if sum(len(files) for _, _, files in os.walk("tree")) != DELETED_FILES:
            raise SystemExit(f"{' '.join(restore)} did not restore every file")
        return taken

    return probe


def compare(setting: Setting) -> Iterator[Comparison]:
    write_tree(setting, DELETED_FILES)
    setting.commit()
    delete = [program("rm"), "-r", "tree"]
    probes = {
        "git checkout": restoring(setting, delete, [program("git"), "checkout", "--", "."]),
        "opkit undo": restoring(setting, [setting.opkit, "exec", "--", *delete], [setting.opkit, "undo"]),
    }
    yield Comparison(f"Restoring {DELETED_FILES} deleted files", "ms", in_turn(probes, setting.rounds))
