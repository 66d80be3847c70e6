"""What the tests of schemas, skills and packs share."""

import os
import shutil

from harness import REPO, Run, Word, Workspace

PACKS = sorted(path.stem for path in REPO.glob("packs/*.toml"))


def node(ws: Workspace, script: str, *args: Word, stdin: str | None = None) -> Run:
    """Runs a script below tests/clients."""
    program = shutil.which("node", path=os.environ["PATH"]) or "node"
    return ws.command(program, REPO / "tests/clients" / script, *args, stdin=stdin)
