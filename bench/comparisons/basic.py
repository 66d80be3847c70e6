"""Work at the basic level, with and without a hidden file, against the same work unconfined"""

from collections.abc import Iterator

from measure import Comparison, Probe, command, in_turn
from setting import Setting, program
from workloads import ARCHIVED_FILES, SOURCE_FILES, write_sources, write_tree


def beside_plain(setting: Setting, title: str, argv: list[str]) -> Comparison:
    def probe(*wrapper: str, hides: bool = False) -> Probe:
        timed = command([*wrapper, *argv], setting.env | {"OPKIT_SANDBOX": "basic"}, hide_stderr=True)

        def prepared() -> float:
            for made in [*setting.workspace.glob("*.o"), setting.workspace / "program"]:
                made.unlink(missing_ok=True)
            secrets = setting.workspace / ".env"
            secrets.unlink(missing_ok=True)
            if hides:
                secrets.write_text("KEY=value\n")
            return timed()

        return prepared

    confined = (setting.opkit, "exec", "--")
    probes = {"plain": probe(), "basic": probe(*confined), "beside .env": probe(*confined, hides=True)}
    return Comparison(title, "ms", in_turn(probes, setting.rounds))


def compare(setting: Setting) -> Iterator[Comparison]:
    write_sources(setting)
    yield beside_plain(setting, f"Compiling {SOURCE_FILES} C files", [program("make"), "-j2"])
    write_tree(setting)
    search = [program("rg"), "--count", "^line 7$", "tree"]
    yield beside_plain(setting, f"Searching {ARCHIVED_FILES} files", search)
