"""Work that writes many files, with the journal on, against the same work unconfined"""

import os
import shutil
import subprocess
from collections.abc import Iterator

from measure import Comparison, Probe, command, in_turn
from setting import REPO, Setting, program
from workloads import ARCHIVED_FILES, SOURCE_FILES, write_sources, write_tree


class Work:
    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.env = setting.env | {"PATH": f"{os.path.dirname(program('node'))}:{setting.env['PATH']}"}

    def shell(self, script: str) -> None:
        subprocess.run(["sh", "-c", script], env=self.env, check=True, stdout=subprocess.DEVNULL)

    def compare(self, title: str, script: str, before: str) -> Comparison:
        def probe(*wrapper: str) -> Probe:
            timed = command([*wrapper, "/bin/sh", "-c", script], self.env, hide_stderr=True)

            def prepared() -> float:
                self.shell(f"{before}; rm -rf {self.env['OPKIT_STATE_DIR']}/workspaces/*/changes; sync")
                return timed()

            return prepared

        probes = {"plain": probe(), "opkit exec": probe(self.setting.opkit, "exec", "--")}
        return Comparison(title, "ms", in_turn(probes, self.setting.rounds))


def fill_package_cache(setting: Setting) -> None:
    """With the packages of the project's own test clients, by the user's own npm settings."""
    for name in ("package.json", "package-lock.json", ".npmrc"):
        shutil.copy(REPO / "tests/clients" / name, setting.workspace)
    subprocess.run([program("npm"), "ci", "--cache", ".npm", "--silent"], check=True)
    registry = subprocess.check_output([program("npm"), "config", "get", "registry"], text=True)
    with open(setting.workspace / ".npmrc", "a") as settings:
        settings.write(f"\nregistry={registry}")


def compare(setting: Setting) -> Iterator[Comparison]:
    work = Work(setting)
    write_sources(setting)
    yield work.compare(f"Compiling {SOURCE_FILES} C files", "make -j2", "rm -f *.o program")
    write_tree(setting)
    work.shell("tar czf tree.tgz tree")
    unpack = "tar xzf tree.tgz --no-same-owner --no-same-permissions"  # As for any user but root.
    yield work.compare(f"Unpacking {ARCHIVED_FILES} files", unpack, "rm -rf tree")
    yield work.compare(
        "The same, setting each owner and mode", "tar xzpf tree.tgz --same-owner", "rm -rf tree"
    )
    yield work.compare("Deleting them", "rm -rf tree", "tar xzf tree.tgz")
    fill_package_cache(setting)
    yield work.compare("npm ci, from a cache", "npm ci --offline --cache .npm", "rm -rf node_modules")
