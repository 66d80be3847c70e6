"""opkit at a real pseudo-terminal, which is its controlling one."""

from __future__ import annotations

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios

from harness import OPKIT, PATIENCE, Workspace


class Terminal:
    def __init__(self, ws: Workspace, *args: str) -> None:
        self._keyboard, self._device = pty.openpty()
        self.shown = ""
        self._seen = 0
        self._process = subprocess.Popen(
            ["setsid", "--ctty", str(OPKIT), *args],
            stdin=self._device,
            stdout=self._device,
            stderr=self._device,
            env=ws.env,
            cwd=ws.path,
        )

    def _read(self, timeout: float) -> bool:
        ready = bool(select.select([self._keyboard], [], [], timeout)[0])
        if ready:
            self.shown += os.read(self._keyboard, 65536).decode(errors="replace")
        return ready

    def wait_for(self, prompt: str) -> None:
        while prompt not in self.shown[self._seen :]:
            assert self._read(PATIENCE), self.shown
        self._seen = len(self.shown)

    def type(self, keys: str) -> None:
        os.write(self._keyboard, keys.encode())

    def resize(self, rows: int, columns: int) -> None:
        fcntl.ioctl(self._keyboard, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def answer(self, prompt: str, keys: str) -> None:
        self.wait_for(prompt)
        self.type(keys)

    def finish(self) -> int:
        code = self._process.wait(PATIENCE)
        while self._read(0.05):
            pass
        return code

    @property
    def echoes(self) -> bool:
        return bool(termios.tcgetattr(self._keyboard)[3] & termios.ECHO)

    def __enter__(self) -> Terminal:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._keyboard)
        os.close(self._device)
