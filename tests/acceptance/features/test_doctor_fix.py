"""`doctor --fix`, on a made-up machine: its /etc and /proc/sys are folders of the test's."""

from __future__ import annotations

import os
import pty
import subprocess

import pytest

from harness import OPKIT, PATIENCE, Run, Word, Workspace

APPARMOR = "kernel/apparmor_restrict_unprivileged_userns"
SYSTEM = ("/usr", "/bin", "/lib", "/lib64")
PROFILE = "/etc/apparmor.d/opkit"
SYSCTLS = "/etc/sysctl.d/60-opkit.conf"


class Machine:
    def __init__(self, ws: Workspace, settings: dict[str, str], user: int = 1000) -> None:
        self.ws = ws
        self.etc = ws.write(ws.root / "etc/hostname").parent
        self.log = ws.write(ws.root / "log")
        for name, value in {"kernel/hostname": "", **settings}.items():
            ws.write(ws.root / "sys" / name, value)
        for name in ("apparmor_parser", "sysctl"):
            self.mock(name, "")
        self.mock("sudo", 'shift; exec "$@"')
        ws.env |= {"PATH": f"{ws.root}/bin:/usr/bin", "TMPDIR": str(ws.root)}
        self.opkit: list[Word] = [
            *f"bwrap --unshare-user --disable-userns --uid {user} --dev /dev".split(),
            *(word for top in SYSTEM if os.path.exists(top) for word in ("--ro-bind", top, top)),
            *("--bind", ws.root, ws.root, "--bind", self.etc, "/etc", "--bind", "/proc", "/proc"),
            *("--ro-bind", ws.root / "sys", "/proc/sys", "--ro-bind", OPKIT, OPKIT, OPKIT),
        ]

    def mock(self, name: str, script: str) -> None:
        self.ws.write(
            self.ws.root / "bin" / name, f'#!/bin/sh\necho {name} "$@" >> {self.log}\n{script}\n', 0o755
        )

    def doctor(self, *flags: str) -> Run:
        return self.ws.command(*self.opkit, "doctor", *flags)

    def ran(self) -> list[str]:
        return self.log.read_text().splitlines()


def test_it_shows_the_profile_and_installs_it_only_once_accepted(ws: Workspace) -> None:
    machine = Machine(ws, {APPARMOR: "1\n"})
    assert "`opkit doctor --fix` does that" in machine.doctor().stdout
    unasked = machine.doctor("--fix")
    assert unasked.code == 6 and f'profile opkit "{OPKIT}"' in unasked.stderr and "--yes" in unasked.stderr
    assert machine.ran() == []
    assert machine.doctor("--fix", "--yes", "--json").json["data"] == {"written": [PROFILE]}
    profile = machine.etc / "apparmor.d/opkit"
    assert all(f"  {line}\n" in unasked.stderr for line in profile.read_text().splitlines())
    assert "userns," in profile.read_text() and profile.stat().st_mode & 0o777 == 0o644
    assert machine.ran()[1:] == [f"sudo -- apparmor_parser -r {PROFILE}", f"apparmor_parser -r {PROFILE}"]


@pytest.mark.parametrize("answer", ["y", "n"])
def test_at_a_terminal_it_asks(ws: Workspace, answer: str) -> None:
    machine = Machine(ws, {APPARMOR: "1\n"})
    keyboard, terminal = pty.openpty()
    argv = [*machine.opkit, "doctor", "--fix"]
    with subprocess.Popen(
        argv, stdin=terminal, stdout=terminal, stderr=terminal, env=ws.env, cwd=ws.path
    ) as run:
        os.close(terminal)
        shown = b""
        while b"as root?" not in shown:
            shown += os.read(keyboard, 4096)
        assert PROFILE.encode() in shown and machine.ran() == []
        os.write(keyboard, answer.encode() + b"\n")
        assert (run.wait(PATIENCE) == 0) == (machine.etc / "apparmor.d/opkit").exists() == (answer == "y")
    os.close(keyboard)


def test_root_sets_the_sysctls_without_sudo(ws: Workspace) -> None:
    machine = Machine(
        ws, {"user/max_user_namespaces": "0\n", "kernel/unprivileged_userns_clone": "0\n"}, user=0
    )
    assert machine.doctor("--fix", "--yes").code == 0
    assert machine.ran() == [f"sysctl -p {SYSCTLS}"]
    settings = (machine.etc / "sysctl.d/60-opkit.conf").read_text()
    assert settings == "kernel.unprivileged_userns_clone=1\nuser.max_user_namespaces=15000\n"


def test_a_refusal_of_sudos_is_a_failure(ws: Workspace) -> None:
    machine = Machine(ws, {APPARMOR: "1\n"})
    machine.mock("sudo", "exit 1")
    result = machine.doctor("--fix", "--yes", "--json").json
    assert result["outcome"] == "failed" and "sudo" in result["message"] and len(machine.ran()) == 1


def test_without_a_known_step_nothing_is_run(ws: Workspace) -> None:
    machine = Machine(ws, {})
    result = machine.doctor("--fix", "--yes", "--json").json
    assert result["outcome"] == "unavailable" and result["hint"] and machine.ran() == []
    assert machine.doctor("--yes", "--json").json["outcome"] == "invalid"
