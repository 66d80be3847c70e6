"""A server watches a large workspace for new secret files, where a command line looks at each folder."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import Workspace, wait_until
from mcp_client import McpClient
from sandboxes import SECRET, serving

MANIFEST = """
[op.search]
description = "Print every line of the workspace"
run = ["grep", "-rsh", "--exclude=opkit.toml", ".", "."]
exit = { 1 = "empty", 2 = "ok" }
[op.kind]
description = "Name the kind of a file"
run = ["stat", "-c", "%F", "app7/socket"]
"""


def make_folders(ws: Workspace, count: int) -> None:
    ws.manifest(MANIFEST)
    for number in range(count):
        (ws.path / f"app{number}").mkdir()
    ws.write("plain.txt", "plain\n")


@pytest.fixture
def client(ws: Workspace) -> Iterator[McpClient]:
    make_folders(ws, 80)
    with McpClient(ws) as client:
        for _ in range(3):
            assert client.call("search")["stdout"] == "plain\n"
        descriptors = Path(f"/proc/{client.process.pid}/fdinfo")
        assert wait_until(lambda: "inotify wd" in ws.command("grep", "-rs", "wd", descriptors).stdout)
        yield client


@pytest.mark.parametrize(
    "change",
    [
        "cp $0 app7/.env",
        "cp $0 app7/new && mv app7/new app7/.env.local",
        "ln $0 .env",
        "mkdir -p app7/a/b && cp $0 app7/a/b/.env",
        "mkdir ../made && cp $0 ../made/.env && mv ../made app7/",
        "mv app7 ../away && mkdir app7 && cp $0 app7/.env",
        "rmdir app7 && mkdir app7 && cp $0 app7/.env",
        'mv "$PWD" ../old && cp -r ../old "$PWD" && cp $0 "$PWD/app7/.env"',
    ],
)
def test_a_new_secret_file_is_hidden_from_the_next_call(
    ws: Workspace, client: McpClient, change: str
) -> None:
    assert ws.command("sh", "-c", change, ws.write(ws.root / "secret", SECRET)).code == 0
    assert SECRET in ws.command("grep", "-r", ".", ".").stdout
    assert [client.call("search")["stdout"] for _ in range(3)] == ["plain\n"] * 3


def test_new_and_renamed_folders_are_watched_too(ws: Workspace, client: McpClient) -> None:
    (ws.path / "new").mkdir()
    (ws.path / "app7").rename(ws.path / "renamed")
    for folder in ("new", "renamed"):
        assert [client.call("search")["stdout"] for _ in range(3)] == ["plain\n"] * 3
        ws.write(f"{folder}/.env", SECRET)
        assert client.call("search")["stdout"] == "plain\n"


def test_a_new_socket_is_masked(ws: Workspace, client: McpClient, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(ws.path)  # The whole path is too long for a socket's name.
    with serving("app7/socket"):
        assert client.call("kind")["stdout"] == "character special file\n"


@pytest.mark.parametrize("folder", ["app0", "app300", "app599"])
def test_the_command_line_misses_no_folder_of_many(ws: Workspace, folder: str) -> None:
    make_folders(ws, 600)
    assert [ws.run("run", "search").stdout for _ in range(3)] == ["plain\n"] * 3
    ws.write(f"{folder}/.env", SECRET)
    assert ws.run("run", "search").stdout == "plain\n"
