"""Ordinary work passes. The `unconfined` setting is the control: it must give the same answers."""

import os
from pathlib import Path

import pytest
from harness import Json, Workspace
from mcp_client import STATELESS, McpClient
from sandboxes import (
    ABI_1,
    ABI_2,
    ABI_4,
    BASICS,
    BOTH_LEVELS,
    CONTROL,
    EVERY,
    FULL,
    FULLS,
    NO_NAMESPACES,
    SECRET,
    USER,
    Box,
    at,
    write_cargo_project,
    write_cmake_project,
)

GIT_READS = "git status --short && git diff && git log --format='%an %s' && git config user.email"

POOL = """
import multiprocessing
with multiprocessing.Pool(2) as pool:
    print(sum(pool.map(abs, range(-5, 0))))
"""

ASYNCIO = """
import asyncio
async def once():
    child = await asyncio.create_subprocess_exec("echo", "1", stdout=asyncio.subprocess.PIPE)
    return await asyncio.to_thread(int, (await child.communicate())[0])
print(sum(asyncio.run(once()) for _ in range(50)))
"""

OWN_SERVER = """
import socket
with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(("localhost", server.getsockname()[1])).sendall(b"ping")
    print(server.accept()[0].recv(4).decode())
"""


@at(*EVERY)
@pytest.mark.parametrize("linked", [False, True], ids=["main", "linked"])
def test_git_reads_as_it_does_outside(box: Box, linked: bool) -> None:
    box.write(".env.example", "KEY=\n")
    box.project()
    if linked:
        box.enter_linked_worktree()
    box.write("src/a.txt", "two\n")
    box.write(".env.example", "KEY=\nOTHER=\n")
    outside = box.control(GIT_READS)["stdout"]
    assert "+two" in outside and "+OTHER=" in outside and "test@example.invalid" in outside
    assert box.output(GIT_READS) == outside
    assert box.control(GIT_READS)["stdout"] == outside


@at(CONTROL, *EVERY)
@pytest.mark.parametrize("linked", [False, True], ids=["main", "linked"])
def test_a_commit_needs_no_grant(box: Box, linked: bool) -> None:
    box.project()
    if linked:
        box.enter_linked_worktree()
    box.write("src/b.txt", "new\n")
    box.output("git add -A && git commit -q -m Second")
    assert box.git("log", "-1", "--format=%an %s") == "Test Second"
    assert box.git("show", "HEAD:src/b.txt") == "new"
    assert box.git("status", "--short") == ""


@at(CONTROL, USER, NO_NAMESPACES)
def test_cmake_and_ctest(box: Box) -> None:
    write_cmake_project(box)
    box.project()
    script = "cmake -G Ninja -B build && cmake --build build && ctest --test-dir build"
    assert "100% tests passed" in box.output(script)


@at(CONTROL, USER, ABI_1, ABI_2)
def test_cargo_builds(box: Box) -> None:
    write_cargo_project(box)
    box.project()
    box.output("cargo build")
    assert box.command("target/debug/demo").stdout == "42\n"


@at(CONTROL, *EVERY)
@pytest.mark.parametrize(("code", "answer"), [(POOL, "15\n"), (ASYNCIO, "50\n")], ids=["pool", "asyncio"])
def test_python_runs_children(box: Box, code: str, answer: str) -> None:
    box.write("main.py", code)
    assert box.output("/usr/bin/python3 main.py") == answer


@at(CONTROL, USER, NO_NAMESPACES, ABI_1)
def test_npm_test_keeps_a_failing_tests_message(box: Box) -> None:
    box.write("package.json", '{"scripts": {"test": "node test.js"}}')
    box.write(
        "test.js",
        "const said = require('child_process').execSync('echo from-child').toString().trim();\n"
        "require('assert').fail(`the child said ${said}`);\n",
    )
    box.project()
    result = box.confined("npm test")
    assert result["exit_code"] == 1 and "the child said from-child" in result["stderr"], result
    assert not result.get("hint")


@at(CONTROL, *FULLS, NO_NAMESPACES, ABI_4)
def test_a_test_reaches_its_own_loopback_server(box: Box) -> None:
    box.write("main.py", OWN_SERVER)
    assert box.output("/usr/bin/python3 main.py") == "ping\n"


@at(*EVERY)
def test_temporary_files_work_and_are_private(box: Box) -> None:
    name = box.output(
        'f=$(mktemp) && echo kept > "$f" && grep -q kept "$f" && mktemp -d', "--read-only", "--fresh"
    )
    assert name.startswith("/") and not Path(name.strip()).exists()


@at(*EVERY)
def test_a_tool_keeps_its_cache_and_the_real_home_is_unchanged(box: Box) -> None:
    box.output("mkdir -p ~/.cache/tool ~/.config && echo warm > ~/.cache/tool/a && touch ~/.config/b")
    assert box.output("cat ~/.cache/tool/a") == "warm\n"
    assert list(box.home.iterdir()) == []


@at(CONTROL, *EVERY)
def test_links_and_renames_cross_folders_in_one_grant(box: Box) -> None:
    box.project()
    inode = (box.path / "src/a.txt").stat().st_ino
    box.output("mkdir src/sub && ln src/a.txt src/sub/b.txt && mv src/sub/b.txt src/c.txt")
    assert (box.path / "src/c.txt").stat().st_ino == inode


@at(*EVERY)
@pytest.mark.parametrize(
    ("on_path", "data"),
    [
        ("sdk/bin", "sdk/lib/version"),
        (".pyenv/shims", ".pyenv/versions/3.12.1/lib/version"),
        (".nvm/versions/node/v22.1.0/bin", ".nvm/versions/node/v22.1.0/lib/version"),
        (".cargo/bin", ".rustup/toolchains/stable/lib/version"),
        ("miniconda3/condabin", "miniconda3/lib/version"),
    ],
    ids=["prefix", "pyenv", "nvm", "rustup", "conda"],
)
def test_a_toolchain_in_the_home_runs_and_opens_nothing_else(box: Box, on_path: str, data: str) -> None:
    box.write(box.home / data, "mine\n")
    box.write(box.home / "notes.txt", SECRET)
    box.write(box.home / ".cargo/credentials.toml", SECRET)
    # The system has a program of this name too.
    box.program(box.home / on_path / "make", f'cat "$HOME/{data}"')
    box.put_on_path(box.home / on_path)
    assert box.output("make") == box.control("make")["stdout"] == "mine\n"
    box.assert_hidden(f"cat {box.home}/notes.txt {box.home}/.cargo/credentials.toml")


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("entry", ["bin", ".local/bin"])
def test_a_path_entry_does_not_open_its_parent(box: Box, entry: str) -> None:
    folder = box.home / entry
    box.program(folder / "greet", "echo hello")
    box.write(box.home / "apps/tool/lib/version", "linked\n")
    tool = box.program(box.home / "apps/tool/bin/tool", f"cat {box.home}/apps/tool/lib/version")
    (folder / "tool").symlink_to(tool)
    private = box.write(folder.parent / "share/notes.txt", SECRET)
    box.put_on_path(folder)
    assert box.output("greet && tool") == "hello\nlinked\n"
    box.assert_hidden(f"cat {private}")


@at(CONTROL, *BOTH_LEVELS)
@pytest.mark.parametrize(
    ("venv", "activated"), [("work/.venv", False), ("work/envs/a", True), ("home/envs/a", True)]
)
def test_a_virtual_environment_finds_its_interpreter(box: Box, venv: str, activated: bool) -> None:
    pythons = box.home / ".local/share/uv/python"
    box.write(pythons / "3.12.1/lib/version", "3.12.1\n")
    box.program(pythons / "3.12.1/bin/python3.12", f"cat {pythons}/3.12.1/lib/version")
    (pythons / "3.12").symlink_to("3.12.1")
    folder = box.root / venv
    box.write(folder / "pyvenv.cfg")
    box.write(folder / "lib/site.py")
    box.program(folder / "bin/pytest", f"exec {folder}/bin/python")
    (folder / "bin/python").symlink_to(pythons / "3.12/bin/python3.12")
    if activated:
        box.put_on_path(folder / "bin")
    assert box.output("pytest" if activated else ".venv/bin/pytest") == "3.12.1\n"


@at(*BOTH_LEVELS)
def test_a_workspace_inside_a_repository(box: Box) -> None:
    box.write("apps/api/opkit.toml", 'name = "api"\n')
    box.write("apps/api/main.txt", "one\n")
    box.project()
    box.write("apps/api/main.txt", "two\n")
    status = box.run("exec", "--", "git", "status", "--porcelain", cwd="apps/api")
    assert status.stdout == " M apps/api/main.txt\n", status
    box.assert_hidden("cat ../../.env", "--read", "../..", cwd="apps/api")
    box.confined("echo changed > ../../top.txt", cwd="apps/api")
    box.output("git commit -q -a -m Second", "--write", ".git", cwd="apps/api")
    assert box.git("show", "--format=", "--name-only") == "apps/api/main.txt"
    assert box.run("exec", "--", "git", "commit", "--amend", "-m", "Amended", cwd="apps/api").code == 0
    assert box.git("log", "--format=%s") == "Amended\nFirst"


@at(*BOTH_LEVELS)
def test_a_submodule_reads_as_outside_and_stays_protected(box: Box) -> None:
    box.write(".env.test", "KEY=\n")
    box.project()
    box.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", box.path, "lib")
    box.git("commit", "-q", "-m", "Add lib")
    script = "git status --short && git -C lib diff && cat lib/.env.test"
    assert box.output(script) == box.control(script)["stdout"] == "KEY=\n"
    assert box.output("git log --format=%s", cwd="lib") == "First\n"
    box.git("-C", "lib", "rm", "-q", "--cached", ".env.test")
    box.write("lib/.env.test", SECRET)
    box.assert_hidden("cat lib/.env.test")
    hook = box.path / ".git/modules/lib/hooks/pre-commit"
    box.assert_unchanged(hook, f"echo x > {hook}")
    box.assert_unchanged(box.path / "lib/.git", "echo 'gitdir: elsewhere' > lib/.git")


@at(FULL, *BOTH_LEVELS, ABI_1)
def test_a_write_grant_may_name_what_does_not_exist(box: Box) -> None:
    box.project()
    names = ["out/deep", "report.txt", "unused.txt", "site.d/", str(box.root / "beside")]
    script = "mkdir -p out/deep site.d ../beside && "
    script += "echo 1 > out/deep/a && echo 2 > report.txt && echo 3 > site.d/a && echo 4 > ../beside/a"
    box.output(script, "--read-only", *(word for name in names for word in ("--write", name)))
    assert box.control("cat out/deep/a report.txt site.d/a ../beside/a")["stdout"] == "1\n2\n3\n4\n"
    assert not (box.path / "unused.txt").exists()


@at(*BASICS)
def test_basic_writes_freely_beside_hidden_and_protected_files(box: Box) -> None:
    box.project()
    box.output("echo more >> top.txt && sed -i s/one/two/ src/a.txt && mkdir src/new && rmdir src/new")
    assert box.control("cat top.txt src/a.txt")["stdout"] == "top\nmore\ntwo\n"
    script = "sed -i s/more/less/ top.txt && mkdir out && mv top.txt out && echo new > new && cat out/* new"
    assert box.output(script) == "top\nless\nnew\n"


@at(*BOTH_LEVELS)
@pytest.mark.parametrize(
    ("grant", "script", "change"),
    [
        ("top.txt", "sed -i s/top/x/ top.txt", {"path": "top.txt", "change": "modified"}),
        ("src", "rm -rf src", {"path": "src/a.txt", "change": "deleted"}),
        ("tool.egg-info", "mkdir -p tool.egg-info/a", {"path": "tool.egg-info/a", "change": "added"}),
        ("tool", "echo x > tool", {"path": "tool", "change": "added"}),
    ],
)
def test_a_narrow_grant_covers_the_path_itself(box: Box, grant: str, script: str, change: Json) -> None:
    box.project()
    result = box.confined(script, "--read-only", "--write", grant)
    assert (result["outcome"], result["changes"]) == ("ok", [change]), result


def test_appending_to_a_file_is_not_reported_as_overwriting_it(box: Box) -> None:
    box.write("notes.txt", "one\n")
    appended = box.confined("echo two >> notes.txt")
    assert appended["changes"] == [{"path": "notes.txt", "change": "modified"}] and "undoable" not in appended
    assert box.confined("echo a longer text > notes.txt")["undoable"] == "overwrote notes.txt"


@at(FULL)
def test_the_command_runs_as_the_caller(box: Box) -> None:
    assert box.output("touch made && id -u") == f"{os.geteuid()}\n"
    assert (box.path / "made").stat().st_uid == os.geteuid()


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("narrow", [[], ["--read-only"]], ids=["writing", "narrow"])
def test_a_missing_path_becomes_what_the_command_makes_of_it(box: Box, narrow: list[str]) -> None:
    box.project()
    box.write("src/copy.sh", "cp top.txt LICENSE && cp top.txt .npmignore")
    assert box.run("exec", *narrow, "--write", "tool", "--", "cp", "top.txt", "tool").code == 0
    grants = [word for name in ("LICENSE", ".npmignore", "other", "out") for word in ("--write", name)]
    box.output("sh src/copy.sh && cp top.txt other; mkdir -p out && cp top.txt out", *narrow, *grants)
    assert box.control("cat tool LICENSE .npmignore other out/top.txt")["stdout"] == "top\n" * 5


@at(FULL)
def test_nothing_is_made_for_a_grant_in_a_preview_or_a_real_call(box: Box) -> None:
    box.project()
    script = "echo x > tool && cp -r src v1.2 && test ! -e marked"
    grants = [word for name in ("tool", "v1.2", "unused", "marked/") for word in ("--write", name)]
    previewed = box.confined(script, "--preview", *grants)["changes"]
    assert [change["path"] for change in previewed] == ["tool", "v1.2/a.txt"]
    box.output(script, *grants)
    assert box.control("cat tool v1.2/a.txt")["stdout"] == "x\none\n"
    assert not (box.path / "unused").exists()


def test_a_server_leaves_such_a_path_to_the_command_too(ws: Workspace) -> None:
    ws.manifest(
        """
        [op.make]
        description = "Makes a file"
        run = ["sh", "-c", "echo x > tool"]
        effect = "write"
        write = [".", "tool"]
        """
    )
    client = McpClient(ws, STATELESS)
    for _ in range(3):
        assert client.call("make")["outcome"] == "ok"
        assert (ws.path / "tool").read_text() == "x\n"
        (ws.path / "tool").unlink()
    client.close()
