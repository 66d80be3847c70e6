"""Usage: container.py podman|docker root|user PROFILES ROOT

Runs ROOT/srv/command under runc, as that engine would by default but with no network beyond loopback.
PROFILES holds the engines' unpacked Debian packages. It mounts, so give it a mount namespace of its own.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Engine:
    profile: str
    capabilities: str


USUAL = "CHOWN DAC_OVERRIDE FOWNER FSETID KILL NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT"
ENGINES = {
    "podman": Engine("usr/share/containers/seccomp.json", USUAL),
    "docker": Engine(
        "usr/share/gocode/src/github.com/docker/docker/profiles/seccomp/default.json",
        f"{USUAL} AUDIT_WRITE MKNOD NET_RAW",
    ),
}
MASKED = "acpi asound kcore keys latency_stats sched_debug scsi timer_list timer_stats"
READ_ONLY = "bus fs irq sys sysrq-trigger"


def applies(rule: Json, capabilities: list[str]) -> bool:
    """An engine's profile has conditions, which a runtime does not read."""
    includes, excludes = rule.get("includes", {}), rule.get("excludes", {})
    return (
        "amd64" in includes.get("arches", ["amd64"])
        and "amd64" not in excludes.get("arches", [])
        and all(each in capabilities for each in includes.get("caps", []))
        and not any(each in capabilities for each in excludes.get("caps", []))
    )


def seccomp(profile: Json, capabilities: list[str]) -> Json:
    rules = [rule for rule in profile["syscalls"] if applies(rule, capabilities)]
    return {
        "defaultAction": profile["defaultAction"],
        "defaultErrnoRet": profile.get("defaultErrnoRet"),
        "architectures": ["SCMP_ARCH_X86_64", "SCMP_ARCH_X86", "SCMP_ARCH_X32"],
        "syscalls": [
            {key: rule.get(key) for key in ("names", "action", "args", "errnoRet")} for rule in rules
        ],
    }


def mounts(root: Path) -> list[Json]:
    table = [
        ("/proc", "proc", "proc", "nosuid noexec nodev"),
        ("/dev", "tmpfs", "tmpfs", "nosuid mode=755 size=65536k"),
        ("/dev/pts", "devpts", "devpts", "nosuid noexec newinstance ptmxmode=0666 mode=0620 gid=5"),
        ("/dev/shm", "tmpfs", "shm", "nosuid noexec nodev mode=1777 size=65536k"),
        ("/dev/mqueue", "mqueue", "mqueue", "nosuid noexec nodev"),
        ("/sys", "sysfs", "sysfs", "nosuid noexec nodev ro"),
        ("/usr", "bind", "/usr", "bind ro"),
        ("/etc", "bind", "/etc", "bind ro"),
        ("/etc/passwd", "bind", str(root / "srv/passwd"), "bind ro"),
    ]
    return [
        {"destination": path, "type": kind, "source": source, "options": options.split()}
        for path, kind, source, options in table
    ]


def configuration(engine: Engine, user_id: int, profiles: Path, root: Path) -> Json:
    capabilities = [f"CAP_{name}" for name in engine.capabilities.split()]
    held = ["bounding"] if user_id else ["bounding", "effective", "permitted"]
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "merged"},
        "hostname": "container",
        "mounts": mounts(root),
        "process": {
            # pytest becomes process 1, which like most containers' first process reaps no orphan.
            "args": ["/bin/bash", "/srv/command"],
            "cwd": "/",
            "user": {"uid": user_id, "gid": user_id},
            "capabilities": {name: capabilities for name in held},
        },
        "linux": {
            "namespaces": [{"type": kind} for kind in ("pid", "network", "ipc", "uts", "mount")],
            "maskedPaths": [*(f"/proc/{name}" for name in MASKED.split()), "/sys/firmware"],
            "readonlyPaths": [f"/proc/{name}" for name in READ_ONLY.split()],
            "seccomp": seccomp(json.loads((profiles / engine.profile).read_text()), capabilities),
        },
    }


def main(engine: str, user: str, profiles: str, root: str) -> None:
    bundle = Path(f"{root}.bundle")
    for name in ("upper", "work", "merged"):
        (bundle / name).mkdir(parents=True)
    layers = f"lowerdir={root},upperdir={bundle}/upper,workdir={bundle}/work"
    subprocess.run(["mount", "-t", "overlay", "-o", layers, "overlay", bundle / "merged"], check=True)
    config = configuration(ENGINES[engine], 0 if user == "root" else 1000, Path(profiles), Path(root))
    (bundle / "config.json").write_text(json.dumps(config))
    os.execvp("runc", ["runc", f"--root={bundle}/state", "run", f"--bundle={bundle}", f"opkit-{os.getpid()}"])


if __name__ == "__main__":
    main(*sys.argv[1:])
