"""A real one-node Slurm, in private user, network, UTS and PID namespaces that have only loopback."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import Run, Word, Workspace, wait_until

SETTINGS = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=daemon
SlurmdUser=daemon
AuthInfo=socket={root}/munge.socket
StateSaveLocation={root}/state
SlurmdSpoolDir={root}/spool
SlurmctldPidFile={root}/slurmctld.pid
SlurmdPidFile={root}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=10
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName=localhost NodeAddr=127.0.0.1 CPUs=16 RealMemory=1000 Features=fast Gres=widget:2
GresTypes=widget
PartitionName=main Nodes=localhost Default=YES State=UP
PartitionName=brief Nodes=localhost MaxTime=1
PartitionName=closed Nodes=localhost State=DOWN
"""

# Slurm does not start unless loopback has a second address. The daemons end with the namespace's first
# process, which ends with its input.
BOOT = """
ip link set lo up
ip address add 127.0.0.2/8 dev lo
hostname localhost
plain() { setpriv --ambient-caps=-all --inh-caps=-all "$@"; }
plain munged --force --key-file="$PWD/munge.key" --socket="$PWD/munge.socket" --pid-file="$PWD/munge.pid" \\
  --seed-file="$PWD/munge.seed" --log-file="$PWD/munge.log"
plain slurmctld -D &
plain slurmd -D &
: >booted
read -r _
"""


@dataclass(frozen=True)
class Cluster:
    root: Path
    enter: list[str]
    """The words that put a command into its network."""


class LoginNode(Workspace):
    """A workspace whose commands can reach the cluster, and nothing else."""

    def __init__(self, root: Path, cluster: Cluster) -> None:
        super().__init__(root)
        self.cluster = cluster
        self.env["SLURM_CONF"] = str(cluster.root / "slurm.conf")

    def command(self, *argv: Word, **options: Any) -> Run:
        return super().command(*self.cluster.enter, *argv, **options)


@contextmanager
def running_cluster() -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="slurm-") as folder:  # Short, for the sockets in it.
        root = Path(folder)
        for name in ("state", "spool"):
            (root / name).mkdir()
        (root / "slurm.conf").write_text(SETTINGS.format(root=root))
        (root / "gres.conf").write_text("Name=widget Count=2 Flags=CountOnly\n")
        (root / "munge.key").touch(0o600)
        (root / "munge.key").write_bytes(os.urandom(128))
        env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "SLURM_CONF": str(root / "slurm.conf")}
        # As root, Slurm would try to set groups, which a user namespace forbids.
        unshare = ["unshare", "--map-user=daemon", "--map-group=daemon", "--keep-caps", "--net", "--uts"]
        unshare += ["--pid", "--mount-proc", "--kill-child", "sh", "-ec", BOOT]
        log = root / "log"
        with log.open("w") as output, subprocess.Popen(
            unshare, cwd=root, env=env, stdin=subprocess.PIPE, stdout=output, stderr=output
        ) as boot:
            wait_until(lambda: (root / "booted").exists() or boot.poll() is not None)
            assert (root / "booted").exists(), log.read_text()
            enter = ["nsenter", f"--target={boot.pid}", "--user", "--net", "--uts", "--preserve-credentials"]
            sinfo = [*enter, "sinfo", "--noheader", "--partition=main", "--format=%T"]
            assert wait_until(
                lambda: subprocess.run(sinfo, env=env, capture_output=True, check=False).stdout == b"idle\n"
            ), log.read_text()
            yield Cluster(root, enter)
