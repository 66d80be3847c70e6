"""What the tests of schemas, skills and packs share."""

import shutil

from harness import REPO, Run, Word, Workspace

NODE = shutil.which("node") or "node"
PACKS = sorted(path.stem for path in REPO.glob("packs/*.toml"))


def node(ws: Workspace, script: str, *args: Word, stdin: str | None = None) -> Run:
    """Runs a script below tests/clients."""
    return ws.command(NODE, REPO / "tests/clients" / script, *args, stdin=stdin)
