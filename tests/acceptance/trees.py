"""For the tests of `changes`, `undo` and `diff`."""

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


def changes_between(
    before: dict[str, tuple[int, bytes]], after: dict[str, tuple[int, bytes]]
) -> dict[str, str]:
    """As a result lists them: a folder that came or went counts only if nothing in it does."""
    changes = {
        path: "added" if path not in before else "deleted" if path not in after else "modified"
        for path in before.keys() | after.keys()
        if before.get(path) != after.get(path)
    }
    return {
        path: kind
        for path, kind in changes.items()
        if kind == "modified" or not any(other.startswith(f"{path}/") for other in changes)
    }


def changes_in(result: Json) -> dict[str, str]:
    assert not result.get("changes_omitted"), result
    return {change["path"]: change["change"] for change in result.get("changes", [])}
