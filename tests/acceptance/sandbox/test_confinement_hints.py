"""A denial's hint is the exact fix, and an ordinary failure gets none."""

import re
import shlex
import socket

import pytest
from sandboxes import (
    ABI_2,
    ABI_4,
    BOTH_LEVELS,
    FULL,
    SECRET,
    Box,
    at,
    content,
    serving,
    write_cargo_project,
    write_cmake_project,
)

PYTHON = "/usr/bin/python3 -S -c"


def follow_hints(box: Box, script: str, *flags: str, cwd: str = ".") -> str:
    """Adds what each hint says until the script passes, and gives all that was added."""
    added: list[str] = []
    for _ in range(4):
        result = box.confined(script, *flags, *added, cwd=cwd)
        if result["ok"]:
            return shlex.join(added)
        assert "allow it with " in result.get("hint", ""), result
        added += shlex.split(result["hint"].split("allow it with ")[1])
    pytest.fail(f"the hints lead nowhere: {added}")


@at(*BOTH_LEVELS)
@pytest.mark.parametrize(
    ("script", "fix"),
    [
        ("cat .env", "--read .env"),
        (". ./.env", "--read .env"),
        ("node -e 'fs.readFileSync(`.env`)'", "--read .env"),
        (f"{PYTHON} 'open(\".env\")'", "--read .env"),
        ("cat ~/data/lock.txt", "--read '~/data/lock.txt'"),
        ("cat '../other/my file'", "--read 'ROOT/other/my file'"),
        ("echo x > ../other/new.txt", "--write ROOT/other/new.txt"),
        ("echo >> opkit.toml", "--write opkit.toml"),
        ("mkdir -p ../made/deep", "--write ROOT/made"),
    ],
)
def test_a_path(box: Box, script: str, fix: str) -> None:
    box.project()
    box.write(box.home / "data/lock.txt")
    box.write(box.root / "other/my file")
    assert follow_hints(box, script) == fix.replace("ROOT", str(box.root))


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("place", ["root", "subfolder", "linked"])
def test_a_commit_of_a_read_only_call(box: Box, place: str) -> None:
    box.project()
    if place == "linked":
        box.enter_linked_worktree()
    box.write("src/a.txt", "two\n")
    cwd = "src" if place == "subfolder" else "."
    added = follow_hints(box, "git commit -q -a -m Second", "--read-only", cwd=cwd)
    assert added.replace(f"{box.path}/", "").replace("../", "") == "--write .git"
    assert box.git("log", "-1", "--format=%s") == "Second"


@at(*BOTH_LEVELS)
def test_a_stash(box: Box) -> None:
    box.project()
    box.write("src/a.txt", "two\n")
    assert follow_hints(box, "git stash", "--read-only", "--write", "src") == "--write .git"
    assert len(box.git("stash", "list").splitlines()) == 1


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("code", [0, 3])
@pytest.mark.parametrize(
    ("write", "path", "grant", "flags"),
    [
        ("echo x > report.txt", "report.txt", "report.txt", ["--read-only"]),
        ("mkdir out", "out", "out", ["--read-only", "--write", "src"]),
        ("rm top.txt", "top.txt", "top.txt", ["--read-only"]),
        ("chmod +x top.txt", "top.txt", "top.txt", ["--read-only"]),
        ("echo x > ../other/new", "ROOT/other/new", "ROOT/other/new", []),
        ("echo x >> .env", ".env", ".env", []),
        ("rm opkit.toml", "opkit.toml", "opkit.toml", []),
        ("git config core.pager x", ".git/config", ".git/config", []),
    ],
)
def test_a_refused_write_is_named_whatever_the_exit_code(
    box: Box, write: str, path: str, grant: str, flags: list[str], code: int
) -> None:
    box.project()
    box.write(box.root / "other/file")
    path, grant = (text.replace("ROOT", str(box.root)) for text in (path, grant))
    result = box.confined(f"({write}) >/dev/null 2>&1; exit {code}", *flags)
    assert (result["exit_code"], result["refused_writes"]) == (code, [{"path": path, "grant": grant}])
    [advice] = result["notes"] if code == 0 else [result["hint"]]
    assert path in advice and advice.endswith(f"allow it with --write {grant}")
    granted = box.confined(write, *flags, "--write", grant)
    assert granted["outcome"] == "ok" and "refused_writes" not in granted
    assert granted["changes"], granted


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("code", [0, 3])
@pytest.mark.parametrize(
    ("path", "grant"),
    [
        ("opkit.toml", "opkit.toml"),
        (".claude/settings.json", ".claude"),
        (".git/hooks/pre-push", ".git/hooks"),
    ],
)
def test_a_dropped_write_is_denied_whatever_the_exit_code(box: Box, path: str, grant: str, code: int) -> None:
    box.project()
    script = f"mkdir -p $(dirname {path}); echo '# new' > {path}"
    result = box.confined(f"{script}; exit {code}")
    assert (result["outcome"], result["refused_writes"]) == ("denied", [{"path": path, "grant": grant}])
    assert content(box.path / path) != b"# new\n"
    assert follow_hints(box, script) == f"--write {grant}"
    assert content(box.path / path) == b"# new\n"


@at(*BOTH_LEVELS)
def test_a_host(box: Box) -> None:
    with serving() as server:
        host = f"127.0.0.1:{server.address[1]}"
        added = follow_hints(box, f"curl -fsS http://{host}/")
        assert added == f"--allow-host {host}"
        assert server.visits == 1
        script = f"{PYTHON} 'import socket; socket.create_connection({tuple(server.address)})'"
        assert follow_hints(box, script.replace("'127.0.0.1'", '"127.0.0.1"')) == added


@at(FULL, ABI_4)
def test_a_socket(box: Box) -> None:
    file = box.root / "service.sock"
    box.write("client.js", f"require('net').connect('{file}').end('hello').resume();\n")
    with serving(file) as server:
        assert follow_hints(box, "node client.js") == f"--socket {file}"
        assert server.visits == 1


@at(*BOTH_LEVELS, ABI_4)
@pytest.mark.parametrize(
    ("script", "fix"),
    [
        ("echo x > report.txt", "--write report.txt"),
        ("mkdir -p out/deep", "--write out"),
        ("mkdir -p site.d && touch site.d/a", "--write site.d"),
        (f'{PYTHON} \'open("report.txt", "w")\'', "--write report.txt"),
        ("sed -i s/top/x/ top.txt", "--write ."),
        ("mv top.txt src/", "--write top.txt --write src/top.txt"),
    ],
)
def test_a_write_of_a_read_only_call(box: Box, script: str, fix: str) -> None:
    box.project()
    assert follow_hints(box, script, "--read-only") == fix


@at(*BOTH_LEVELS)
def test_the_hint_never_leads_to_committing_a_secret(box: Box) -> None:
    box.git_init()
    box.write(".env", SECRET)
    assert box.confined("git add -A")["hint"].endswith("list it in .gitignore")


@at(*BOTH_LEVELS)
def test_cmake(box: Box) -> None:
    write_cmake_project(box)
    box.project()
    assert follow_hints(box, "cmake -G Ninja -B build", "--read-only") == "--write build"


@at(FULL, ABI_2)
def test_cargo(box: Box) -> None:
    write_cargo_project(box)
    box.project()
    assert follow_hints(box, "cargo build", "--read-only") == "--write Cargo.lock --write target"


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("script", ["echo x > src/new.txt", "cat .env", "git commit --allow-empty -m x"])
def test_an_op_gets_the_lines_for_its_manifest(box: Box, script: str) -> None:
    box.project()
    op = f'[op.task]\ndescription = "A task"\nrun = ["sh", "-c", "{script}"]\n'
    box.manifest(op)
    refused = box.run("run", "task", "--json").json
    assert refused["hint"].endswith(" in [op.task]") and SECRET not in str(refused)
    box.manifest(op + "\n".join(re.findall("`([^`]+)`", refused["hint"])))
    box.run("trust", "--yes")
    assert box.run("run", "task", "--json").json["outcome"] == "ok"


ORDINARY_FAILURES = [
    "cat missing.txt",
    "cat package-lock.json",
    "cat ../missing/created.txt",
    "touch src/missing/file",
    "touch ../missing/file",
    "./top.txt",
    "no-such-program",
    "git show no-such-revision",
    "git stash show",
    "git grep -q stash",
    f"{PYTHON} 'import no_such_module'",
    f"{PYTHON} 'open(\"missing.txt\")'",
    "echo 'error[E0507]: cannot move out of `name`' >&2; false",
    "echo \"AssertionError: failed to create 'user'\" >&2; false",
    "echo 'usage: tool [--offline]' >&2; false",
    "echo 'expected 200 from /api/users, got: Permission denied' >&2; false",
]


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("flags", [[], ["--read-only"]], ids=["writing", "read-only"])
def test_an_ordinary_failure_gets_no_hint(box: Box, flags: list[str]) -> None:
    box.project()
    hints = {}
    for script in ORDINARY_FAILURES:
        result = box.confined(script, *flags)
        assert result["exit_code"] == box.control(script)["exit_code"] != 0, script
        if result.get("hint"):
            hints[script] = result["hint"]
    assert hints == {}


@at(FULL)
def test_a_port_that_is_closed_outside_too_gets_no_hint(box: Box) -> None:
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = box.confined(f"curl -sS http://127.0.0.1:{closed.getsockname()[1]}/")
    assert result["exit_code"] == 7 and not result.get("hint")


@at(FULL)
@pytest.mark.parametrize(
    ("script", "fix"),
    [
        ("mv svc/api svc/web", "--write svc/api/.env"),
        ("rm -rf /tmp/c; cp -r svc /tmp/c", "--read svc/api/.env"),
    ],
)
def test_a_folder_that_holds_a_hidden_file(box: Box, script: str, fix: str) -> None:
    box.project()
    box.write("svc/api/.env", f"KEY={SECRET}\n")
    assert follow_hints(box, script) == fix
