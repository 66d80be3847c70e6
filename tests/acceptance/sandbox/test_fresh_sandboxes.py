"""A server makes each call's fresh sandbox ahead. It must be as new, and as current, as one made now."""

import shutil
from collections.abc import Iterator

import pytest

from harness import Json, Workspace, survivors
from mcp_client import McpClient
from sandboxes import SECRET

pytestmark = pytest.mark.smoke

MANIFEST = """
[op.sh]
description = "Run a script"
run = ["sh"]
stdin = "{script}"
args.script = "The script"
[op.write]
description = "Run a script that may write"
run = ["sh"]
stdin = "{script}"
args.script = "The script"
effect = "write"
"""


class Shell:
    def __init__(self, client: McpClient) -> None:
        self.client = client

    def call(self, script: str, op: str = "sh") -> Json:
        return self.client.call(op, {"script": script})

    def output(self, script: str) -> str:
        result = self.call(script)
        assert result["outcome"] == "ok", result
        return str(result["stdout"])


@pytest.fixture
def shell(ws: Workspace) -> Iterator[Shell]:
    ws.manifest(MANIFEST)
    ws.write(".env", SECRET)
    ws.write(ws.home / ".gitconfig", "[user]\nname = Tester\n")
    with McpClient(ws) as client:
        shell = Shell(client)
        assert shell.output("echo $$") == shell.output("echo $$") == "2\n"
        yield shell


@pytest.mark.parametrize(
    ("change", "look"),
    [
        ("echo x > /tmp/left", "ls -A /tmp"),
        ("mkdir ~/.left", "ls -A ~"),
        ("touch /dev/shm/left", "ls -A /dev/shm"),
        ("printf X | dd of=$HOME/.gitconfig conv=notrunc", "cat ~/.gitconfig"),
        ("rm ~/.gitconfig", "cat ~/.gitconfig"),
        ("ln -sfn /etc ~/.cache", "readlink ~/.cache"),
        ("chmod 700 /tmp", "stat -c %a /tmp"),
        ("! chmod 600 /dev/pts/ptmx", "stat -c %a /dev/pts/ptmx"),
        ("ipcmk -Q", "ipcs -q"),
        ("cd /; umask 077; ulimit -n 20; ! prlimit --pid 1 --nofile=30", "pwd; umask; ulimit -n"),
    ],
)
def test_no_call_sees_what_an_earlier_one_changed(shell: Shell, change: str, look: str) -> None:
    before = shell.output(look)
    shell.output(change)
    assert [shell.output(look) for _ in range(3)] == [before] * 3


def test_no_call_meets_an_earlier_calls_processes_or_descriptors(shell: Shell, marker: str) -> None:
    shell.output(f"setsid sleep {marker} & echo started")
    assert survivors(marker) == []
    assert len(shell.output("echo /proc/[0-9]*").split()) == 1
    assert shell.output("exec ls /proc/self/fd").split() == ["0", "1", "2", "3"]


def test_no_call_meets_an_earlier_calls_network(ws: Workspace, shell: Shell) -> None:
    """The server closes first, which leaves its port in TIME_WAIT, where binding it again would fail."""
    ws.write(
        "serve.py",
        "import socket\n"
        "assert open('/proc/net/dev').read().split('lo:')[1].split()[0] == '0'\n"
        "server = socket.socket()\n"
        "server.bind(('127.0.0.1', 5000))\n"
        "server.listen()\n"
        "client = socket.create_connection(('127.0.0.1', 5000))\n"
        "server.accept()[0].close()\n",
    )
    assert [shell.call("python3 -S serve.py")["outcome"] for _ in range(3)] == ["ok"] * 3


def test_a_sandbox_made_ahead_is_as_confined_as_a_new_one(ws: Workspace, shell: Shell) -> None:
    status = "grep -E '^(Seccomp|NoNewPrivs|CapEff|SigBlk|SigIgn):' /proc/self/status"
    assert shell.output(status) == ws.run("run", "sh", status).stdout
    assert shell.call("touch new", "write")["outcome"] == "ok"
    assert shell.call("touch other")["outcome"] == "failed"
    assert not (ws.path / "other").exists()


@pytest.mark.parametrize("change", ["rm .env", "mv .env .env.old", "mkdir api"])
def test_secret_files_made_between_calls_are_hidden(ws: Workspace, shell: Shell, change: str) -> None:
    ws.command("sh", "-c", f"{change}; for f in .env api/.env; do echo {SECRET} > $f; done")
    assert SECRET not in str(shell.call("cat .env .env.old api/.env"))


def test_a_workspace_made_anew_is_the_one_that_is_seen(ws: Workspace, shell: Shell) -> None:
    shutil.copytree(ws.path.rename(ws.root / "old"), ws.path)
    ws.write("new.txt", "new")
    assert shell.output("cat new.txt") == "new"
