"""Checks that includes below the current folder point only toward earlier layers."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "opkit"
CORE = [PUBLIC, "base", "op", "manifest", "output", "os", "process", "store", "policy", "ledger", "call"]
FEATURES = "recall doctor jobs trace evidence init contract audit export skill install agent eval".split()
FRONT_ENDS = ["curl", "mcp", "web", "cli"]
LAYERS = CORE + FEATURES + FRONT_ENDS
GENERATED = {
    "builtin_packs.hpp": "manifest/builtin_packs.hpp",
    "page_files.hpp": "web/page_files.hpp",
    "seccomp_filters.hpp": "os/linux/seccomp_filters.hpp",
}

INCLUDE = re.compile(r'\s*#\s*include\s*["<](?P<header>[^">]+)(?P<close>[">])')


def flaw(layer: str, header: str) -> str | None:
    target = header.split("/")[0]
    if target not in LAYERS or ".." in header:
        return "name the header by its path below src/ or include/"
    if LAYERS.index(target) > LAYERS.index(layer):
        return f"{target} is a later layer than {layer}"
    if layer not in CORE and target in ("os", "process"):
        return "features and front ends start processes only through the pipeline"
    if layer != "os" and header.startswith("os/linux/"):
        return "only os/ knows the platform"
    return None


def flaws_in(file: Path) -> Iterator[str]:
    layer = file.parts[1]
    if layer not in LAYERS:
        yield f"{file}: give {layer} its place in scripts/lib/check_includes.py"
        return
    for number, line in enumerate(file.read_text().splitlines(), start=1):
        found = INCLUDE.match(line)
        if not found or (found["close"] == ">" and found["header"].split("/")[0] not in LAYERS):
            continue
        if reason := flaw(layer, GENERATED.get(found["header"], found["header"])):
            yield f"{file}:{number}: {found['header']}: {reason}"


def main() -> int:
    files = sorted(file for root in ("include", "src") for file in Path(root).rglob("*.[ch]pp"))
    flaws = [text for file in files for text in flaws_in(file)] if files else ["no sources found"]
    for text in flaws:
        print(text)
    return 1 if flaws else 0


if __name__ == "__main__":
    sys.exit(main())
