"""For the tests of `undo` and `diff`."""

import os
import stat
from pathlib import Path

from harness import Json, Word, Workspace, paths_below


def tree(folder: Path) -> dict[str, tuple[int, bytes]]:
    """The mode and the content of all below a folder, as far as this user can read it."""
    found = {}
    for path in paths_below(folder):
        mode = path.lstat().st_mode
        content = os.fsencode(os.readlink(path)) if stat.S_ISLNK(mode) else b""
        if stat.S_ISREG(mode) and os.access(path, os.R_OK):
            content = path.read_bytes()
        found[str(path.relative_to(folder))] = (mode, content)
    return found


def call(ws: Workspace, script: str, *flags: Word) -> str:
    """Runs a script that must succeed, and gives the call's id."""
    result = ws.run("exec", "--json", *flags, "--", "sh", "-c", script).json
    assert result["outcome"] == "ok", result
    return str(result["id"])


def undo(ws: Workspace, *words: Word) -> Json:
    return ws.run("undo", "--json", *words).json
