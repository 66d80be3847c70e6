"""Checks that includes below the current folder point only toward earlier layers."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "opkit"
FOLDERS = {
    "core": "base op manifest output store",
    "sandbox": "os process linux proxy policy",
    "call": "",
    "features": "recall doctor jobs trace evidence init contract audit export skill install eval",
    "surfaces": "agent curl mcp web cli",
}
LAYERS = [
    PUBLIC,
    *(f"{top}/{part}".rstrip("/") for top, parts in FOLDERS.items() for part in parts.split() or [""]),
]
GENERATED = {
    "builtin_packs.hpp": "core/manifest/builtin_packs.hpp",
    "page_files.hpp": "surfaces/web/page_files.hpp",
    "seccomp_filters.hpp": "sandbox/linux/seccomp_filters.hpp",
}

INCLUDE = re.compile(r'\s*#\s*include\s*["<](?P<header>[^">]+)(?P<close>[">])')


def layer_of(path: str) -> str | None:
    return next((layer for layer in LAYERS if path.startswith(layer + "/")), None)


def flaw(layer: str, header: str) -> str | None:
    target = layer_of(header)
    if target is None or ".." in header:
        return "name the header by its path below src/ or include/"
    if LAYERS.index(target) > LAYERS.index(layer):
        return f"{target} is a later layer than {layer}"
    if layer.startswith(("features", "surfaces")) and target in ("sandbox/process", "sandbox/proxy"):
        return "features and surfaces start processes only through the pipeline"
    if not layer.startswith("sandbox") and target == "sandbox/linux":
        return "only sandbox/ knows the platform"
    return None


def flaws_in(file: Path) -> Iterator[str]:
    layer = layer_of(Path(*file.parts[1:]).as_posix())
    if layer is None:
        yield f"{file}: give its folder a place in scripts/lib/check_includes.py"
        return
    for number, line in enumerate(file.read_text().splitlines(), start=1):
        found = INCLUDE.match(line)
        if not found or (found["close"] == ">" and layer_of(found["header"]) is None):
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
