"""The scratch repository in which a comparison runs, with its own home and state folders."""

import os
import shutil
import subprocess
import textwrap
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
FILES_PER_FOLDER = 20
BWRAP = "--ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --unshare-all --new-session --die-with-parent"


def program(name: str) -> str:
    path = shutil.which(name)
    if not path:
        raise SystemExit(f"{name} is missing; run scripts/setup bench")
    return path


class Setting:
    def __init__(self, opkit: Path, root: Path, rounds: int, files: int) -> None:
        self.opkit = str(opkit)
        self.rounds = rounds
        self.workspace = root / "work"
        self.env = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": str(root / "home"),
            "LANG": "C.UTF-8",
            "OPKIT_STATE_DIR": str(root / "state"),
        }
        self.workspace.mkdir()
        (root / "home").mkdir()
        self._make_repository(files)

    def manifest(self, text: str) -> None:
        (self.workspace / "opkit.toml").write_text(textwrap.dedent(text))

    def _make_repository(self, files: int) -> None:
        for number in range(files):
            folder = number // FILES_PER_FOLDER
            file = self.workspace / f"part{folder // FILES_PER_FOLDER}/folder{folder}/file{number}.txt"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("text\n")
        self.commit()

    def commit(self) -> None:
        """Of every file, in a repository that is made if need be."""
        git = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"]
        for command in (["init", "-q"], ["add", "-A"], ["commit", "-q", "--allow-empty", "-m", "Files"]):
            subprocess.run(git + command, cwd=self.workspace, env=self.env, check=True)
        os.sync()  # Otherwise the kernel writes these files back during the first rounds.
