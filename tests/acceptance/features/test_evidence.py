"""`opkit check` and `opkit evidence`: what is proven, about which content."""

import os
import shutil
import signal
import threading
from collections.abc import Callable

import pytest
from harness import OPKIT, Json, Workspace, finish, wait_until
from mcp_client import STATELESS, McpClient


def gate(name: str, script: str, extra: str = "") -> str:
    return f"[op.{name}]\ndescription = 'A gate'\nrun = ['sh', '-c', '{script}']\ncheck = true\n{extra}\n"


def states(result: Json) -> dict[str, str]:
    return {each["op"]: each["outcome"] for each in result["data"]["gates"]}


@pytest.fixture
def proven(ws: Workspace) -> Workspace:
    ws.manifest(gate("test", "grep -q good code.txt"))
    ws.write("code.txt", "good 1\n")
    ws.write('odd "name"\n.txt', "x")
    ws.write(".gitignore", "*.log\n")
    (ws.path / "link").symlink_to("code.txt")
    ws.git_init()
    assert ws.run("check").code == 0
    return ws


def test_the_first_gate_in_declared_order_decides(ws: Workspace) -> None:
    missing = "[op.gone]\ndescription = 'x'\nrun = ['no-such-program']\ncheck = true\n"
    ws.manifest(
        gate("good", "true") + gate("slow", "sleep 30", "timeout = 0.2") + gate("bad", "false") + missing
    )
    expected = {"good": "ok", "slow": "timeout", "bad": "failed", "gone": "unavailable"}
    for command in ("check", "evidence"):
        run = ws.run(command, "--json")
        assert (run.code, states(run.json)) == (7, expected)
    assert ws.run("check", "gone").code == 10


def test_no_gates_is_no_pass_and_a_gate_never_run_is_not_found(ws: Workspace) -> None:
    ws.manifest("[op.a]\ndescription = 'x'\nrun = ['true']\n")
    assert [ws.run("check").code, ws.run("evidence").code, ws.run("check", "a").code] == [14, 14, 2]
    ws.manifest(gate("a", "true") + gate("b", "true"))
    assert [ws.run("check", "--dry-run").code, ws.run("check", "a").code, ws.run("evidence").code] == [
        0,
        0,
        3,
    ]
    assert "- `b`: it has never run" in ws.run("evidence", "--markdown").stdout


def test_gates_run_side_by_side_and_after_what_they_need(ws: Workspace) -> None:
    meet = "touch {}.log; until test -e {}.log; do sleep 0.02; done"
    writes = "effect = 'write'\ntimeout = 30"
    ws.write(".gitignore", "*.log\n")
    ws.manifest(
        gate("last", "test -e a.log -a -e b.log", "needs = ['a', 'b']")
        + gate("a", meet.format("a", "b"), writes)
        + gate("b", meet.format("b", "a"), writes)
    )
    assert ws.run("check").code == 0


def test_a_gate_whose_need_fails_is_not_run(ws: Workspace) -> None:
    ws.manifest(
        gate("test", "true", "needs = ['build']") + "[op.build]\ndescription = 'x'\nrun = ['false']\n"
    )
    result = ws.run("check", "--json").json
    assert result["outcome"] == "failed" and result["data"]["gates"][0]["ran"] is False
    assert ws.run("evidence").code == 1


@pytest.mark.parametrize("needs", ["a", "nothing"])
def test_needs_in_a_circle_or_of_nothing_are_refused(ws: Workspace, needs: str) -> None:
    ws.manifest(gate("a", "true", f"needs = ['{needs}']"))
    assert ws.run("check").code == 14


def edit_keeping_size_and_time(ws: Workspace) -> None:
    before = (ws.path / "code.txt").stat()
    ws.write("code.txt", "good 2\n")
    os.utime(ws.path / "code.txt", ns=(before.st_atime_ns, before.st_mtime_ns))


def edit_behind_gits_back(ws: Workspace) -> None:
    ws.git("update-index", "--assume-unchanged", "code.txt")
    ws.write("code.txt", "good 2\n")


def retarget_link(ws: Workspace) -> None:
    (ws.path / "link").unlink()
    (ws.path / "link").symlink_to("./code.txt")


EDITS: dict[str, tuple[Callable[[Workspace], object], str]] = {
    "same size and time": (edit_keeping_size_and_time, "code.txt"),
    "assume-unchanged": (edit_behind_gits_back, "code.txt"),
    "untracked": (lambda ws: ws.write("new/file", ""), "new/file"),
    "deleted": (lambda ws: (ws.path / "code.txt").unlink(), "code.txt"),
    "mode": (lambda ws: (ws.path / "code.txt").chmod(0o755), "code.txt"),
    "link": (retarget_link, "link"),
    "odd name": (lambda ws: ws.write('odd "name"\n.txt', "y"), 'odd "name"\n.txt'),
}


@pytest.mark.smoke
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_voids_the_evidence_and_is_named(proven: Workspace, edit: str) -> None:
    assert proven.run("evidence").code == 0
    change, path = EDITS[edit]
    change(proven)
    run = proven.run("evidence", "--json")
    assert (run.code, run.json["data"]["gates"][0]["changed"]) == (12, [path])


def test_the_same_content_keeps_the_evidence_and_git_is_left_alone(proven: Workspace) -> None:
    def git_data() -> dict[str, bytes]:
        return {str(file): file.read_bytes() for file in (proven.path / ".git").rglob("*") if file.is_file()}

    proven.write("new.txt", "new")
    before = git_data()
    assert proven.run("check").code == 0
    assert git_data() == before
    assert proven.run("evidence", "--rev", "HEAD").code == 0  # From the first check.
    proven.git("add", "-A")
    proven.git("commit", "-qm", "Second")
    proven.write("run.log", "ignored")
    proven.write("code.txt", "good 1\n")
    assert [proven.run("evidence").code, proven.run("evidence", "--rev", "HEAD").code] == [0, 0]
    assert proven.run("evidence", "--rev", "nothing").code == 3


def test_a_merge_that_nobody_checked_is_stale(proven: Workspace) -> None:
    for branch in ("one", "two"):
        proven.git("checkout", "-qb", branch, "main")
        proven.write(branch, "")
        proven.git("add", "-A")
        proven.git("commit", "-qm", branch)
        assert proven.run("check").code == 0
    proven.git("merge", "-q", "one", "-m", "Merge")
    assert [proven.run("evidence", "--rev", rev).code for rev in ("one", "HEAD^", "HEAD")] == [0, 0, 12]


def test_a_commit_matches_a_tree_whose_line_ends_git_converts(proven: Workspace) -> None:
    proven.write(".gitattributes", "*.txt text eol=crlf\n")
    proven.write("code.txt", "good 1\r\n")
    assert proven.run("check").code == 0
    proven.git("add", "-A")
    proven.git("commit", "-qm", "CRLF")
    assert proven.run("evidence", "--rev", "HEAD").code == 0


def test_an_edit_in_a_submodule_counts(proven: Workspace) -> None:
    proven.git("clone", "-q", ".", "../library")
    proven.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", proven.root / "library", "lib")
    proven.git("commit", "-qm", "Submodule")
    assert [proven.run("check").code, proven.run("evidence", "--rev", "HEAD").code] == [0, 0]
    proven.write("lib/code.txt", "other")
    assert proven.run("evidence", "--json").json["data"]["gates"][0]["changed"] == ["lib/code.txt"]


def test_an_edit_during_the_run_voids_it_even_if_undone(proven: Workspace) -> None:
    proven.manifest(
        gate("test", "touch began.log; until test -e go.log; do sleep 0.02; done", "effect = 'write'")
    )
    process = proven.start("check")
    assert wait_until((proven.path / "began.log").exists)
    proven.write("code.txt", "bad\n")
    proven.write("code.txt", "good 1\n")
    proven.write("go.log")
    run = finish(process)
    assert run.code == 12 and "code.txt" in run.stdout
    assert proven.run("evidence").code == 12


def test_a_later_failure_on_the_same_content_replaces_a_pass(proven: Workspace) -> None:
    proven.manifest(gate("test", "test ! -e break.log"))
    assert proven.run("check").code == 0
    proven.write("break.log")
    assert [proven.run("check").code, proven.run("evidence").code] == [1, 1]


def test_another_program_voids_the_evidence(ws: Workspace) -> None:
    tool = ws.write(ws.home / "bin/tool", "#!/bin/sh\n", 0o755)
    ws.env["PATH"] += f":{tool.parent}"
    ws.manifest("[op.test]\ndescription = 'x'\nrun = ['tool']\ncheck = true\n")
    assert [ws.run("check").code, ws.run("evidence").code] == [0, 0]
    ws.write(tool, "#!/bin/sh\nexit 1\n")
    run = ws.run("evidence")
    assert run.code == 12 and "its program" in run.stdout


def test_evidence_that_cannot_be_stored_is_no_pass(proven: Workspace) -> None:
    [folder] = proven.state.glob("workspaces/*/evidence")
    shutil.rmtree(folder)
    folder.write_text("in the way")
    assert proven.run("check").code == 10


@pytest.mark.parametrize("level", ["full", "basic"])
def test_against_needs_a_real_failure_before(proven: Workspace, level: str) -> None:
    proven.env["OPKIT_SANDBOX"] = level
    assert proven.run("check", "--against", "HEAD").code == 1
    proven.manifest("[op.test]\ndescription = 'x'\nrun = ['sh', 'tests/new.sh']\ncheck = true\n")
    proven.write("tests/new.sh", "git rev-parse -q HEAD && grep -q fixed code.txt")
    assert proven.run("check", "--against", "HEAD", "--keep", "tests").code == 1
    proven.write("code.txt", "fixed")
    lacking = proven.run("check", "--against", "HEAD")
    assert lacking.code == 10 and "--keep tests/new.sh" in lacking.stderr
    result = proven.run("check", "--against", "HEAD", "--keep", "tests", "--json").json
    assert result["outcome"] == "ok"
    assert result["data"]["gates_before"][0]["stdout"].strip() == proven.git("rev-parse", "HEAD")
    assert proven.run("check", "--against", "HEAD", "--keep", ".").code == 1
    assert proven.run("check", "--against", "HEAD", "--keep", "typo").code == 2
    assert len(proven.git("worktree", "list").splitlines()) == 1


def test_the_note_keeps_a_commands_text_as_text(ws: Workspace) -> None:
    ws.manifest(gate("test", "echo `true` | cat # <b>"))
    ws.run("check")
    [row] = [line for line in ws.run("evidence", "--markdown").stdout.splitlines() if "`test`" in line]
    assert row.count("|") == 7 and "<b>" not in row and "| passed |" in row


def test_both_are_mcp_tools_and_a_long_check_goes_on(proven: Workspace) -> None:
    proven.manifest(gate("test", "until test -e go.log; do sleep 0.02; done"))
    client = McpClient(proven, STATELESS, "--detach-after", "300ms")

    def outcome(tool: str) -> str:
        return str(client.call(tool)["outcome"])

    assert [outcome("_evidence"), outcome("_check"), outcome("_check")] == ["stale", "running", "running"]
    proven.write("go.log")
    assert wait_until(lambda: outcome("_evidence") == "ok")
    assert wait_until(lambda: outcome("_check") == "ok")
    assert [record["op"] for record in proven.records()] == ["test", "test"]
    client.close()


@pytest.mark.parametrize("ended", [False, True])
def test_a_long_check_never_answers_for_other_content(proven: Workspace, ended: bool) -> None:
    wait = "echo >began.log; until test -e go.log; do sleep 0.02; done"
    script = f"grep -q good code.txt; code=$?; {wait}; exit $code"
    proven.manifest(gate("test", script, "effect = 'write'"))
    proven.write("code.txt", "bad")
    client = McpClient(proven, STATELESS, "--detach-after", "300ms")
    assert client.call("_check")["outcome"] == "running"
    assert wait_until((proven.path / "began.log").exists)
    proven.write("code.txt", "good again")
    if ended:
        proven.write("go.log")
        assert wait_until(lambda: len(proven.records()) == 2)
    else:
        threading.Timer(0.1, proven.write, ["go.log"]).start()
    seen: list[str] = []
    while not seen or seen[-1] in ("running", "stale"):
        seen.append(client.call("_check")["outcome"])
        assert len(seen) < 100
    assert seen[-1] == "ok"
    client.close()


def test_against_has_the_tags_and_branches_and_shows_what_the_checkout_lacks(proven: Workspace) -> None:
    proven.git("tag", "-am", "First", "v1")
    proven.manifest(gate("test", "git describe && git diff --stat main && grep -q 2 code.txt"))
    proven.write("code.txt", "good 2")
    assert proven.run("check", "--against", "HEAD").code == 0
    proven.write("needed.log")
    proven.manifest(gate("test", "ls need*.log"))
    [control] = proven.run("check", "--against", "HEAD", "--json").json["data"]["gates_in_checkout"]
    assert "need*.log" in control["stderr"]


def test_against_does_not_follow_an_old_link_out_of_the_checkout(proven: Workspace) -> None:
    precious = proven.write(proven.root / "outside/file", "precious")
    (proven.path / "out").symlink_to(precious.parent)
    proven.manifest(gate("test", "mkdir -p out; echo gate >out/file", "effect = 'write'\nwrite = ['out']"))
    proven.git("add", "-A")
    proven.git("commit", "-qm", "Link")
    proven.git("rm", "-q", "out")
    proven.write(".gitignore", "out\n")
    assert proven.run("check", "--against", "HEAD").code == 10
    assert precious.read_text() == "precious"


def test_against_takes_no_lack_of_the_checkout_for_a_failure(proven: Workspace) -> None:
    proven.write("needed.log", "ignored")
    proven.manifest(gate("test", "cat *.log"))
    assert proven.run("check", "--against", "HEAD").code == 10
    proven.git("clone", "-q", ".", "../library")
    proven.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", proven.root / "library", "lib")
    proven.git("commit", "-qm", "Submodule")
    proven.manifest(gate("test", "cat lib/*.txt"))
    assert proven.run("check", "--against", "HEAD").code == 1
    assert proven.run("check", "--against", "nothing", "--dry-run").code == 3


@pytest.mark.parametrize("level", ["full", "basic"])
def test_against_runs_a_virtual_environment_on_the_old_sources(ws: Workspace, level: str) -> None:
    ws.env["OPKIT_SANDBOX"] = level
    assert ws.command("/usr/bin/python3", "-m", "venv", "--without-pip", ".venv").code == 0
    [packages] = ws.path.glob(".venv/lib/*/site-packages")
    ws.write(packages / "dependency.py")
    ws.write(packages / "editable.pth", f"{ws.path}/src\n")
    ws.write(".gitignore", ".venv/\n")
    ws.write("src/own.py", "ANSWER = 1\n")
    ws.manifest("[op.test]\ndescription = 'x'\nrun = ['.venv/bin/python', 'tests/t.py']\ncheck = true\n")
    ws.git_init()
    ws.write("src/own.py", "ANSWER = 42\n")
    ws.write("tests/t.py", "import dependency, own\nassert own.ANSWER == 42, own.ANSWER\n")
    result = ws.run("check", "--against", "HEAD", "--keep", "tests", "--json").json
    assert result["outcome"] == "ok", result
    assert result["data"]["gates_before"][0]["stderr"].endswith("AssertionError: 1\n")
    assert ws.run("check", "--against", "HEAD", "--keep", "tests", "--keep", ".venv").code == 0


def test_against_lends_each_node_modules_with_links_to_the_old_sources(ws: Workspace) -> None:
    ws.write(".gitignore", "node_modules/\n")
    ws.write("pkg/a/node_modules/dependency/index.js")
    ws.write("pkg/a/t.js", "require('dependency'); process.exit(require('@own/b'))")
    ws.write("pkg/b/index.js", "module.exports = 7")
    (ws.path / "node_modules/@own").mkdir(parents=True)
    (ws.path / "node_modules/@own/b").symlink_to("../../pkg/b")
    ws.manifest(gate("test", "node pkg/a/t.js"))
    ws.git_init()
    ws.write("pkg/b/index.js", "module.exports = 0")
    result = ws.run("check", "--against", "HEAD", "--json").json
    assert (result["outcome"], result["data"]["gates_before"][0]["exit_code"]) == ("ok", 7), result
    assert (ws.path / "pkg/a/node_modules/dependency/index.js").exists()


def test_against_never_hints_at_keeping_an_ignored_file(proven: Workspace) -> None:
    proven.write("made.log")
    proven.manifest(gate("test", "cat made.log"))
    run = proven.run("check", "--against", "HEAD")
    assert run.code == 10 and "`needs`" in run.stderr and "--keep" not in run.stderr + run.stdout


def test_a_dry_run_does_not_read_like_a_pass(ws: Workspace) -> None:
    ws.manifest(gate("test", "false"))
    run = ws.run("check", "--dry-run")
    assert (run.code, run.stdout) == (0, "test: would run sh -c false\n") and "no gate was run" in run.stderr
    [planned] = ws.run("check", "--dry-run", "--json").json["data"]["gates"]
    assert (planned["ran"], planned.get("ok"), planned.get("outcome")) == (False, None, None)
    ws.manifest(gate("test", "false", "args.word = 'Required'"))
    assert ws.run("check", "--dry-run").code == 2


def test_a_cancelled_check_keeps_a_pass(proven: Workspace) -> None:
    proven.manifest(
        gate("test", "echo >began.log; while test -e hold.log; do sleep 0.02; done", "effect = 'write'")
    )
    assert proven.run("check").code == 0
    (proven.path / "began.log").rename(proven.path / "hold.log")
    process = proven.start("check")
    assert wait_until((proven.path / "began.log").exists)
    process.send_signal(signal.SIGINT)
    assert finish(process).code != 0
    assert proven.run("evidence").code == 0


def test_one_callers_cancel_does_not_end_anothers_check(proven: Workspace) -> None:
    proven.manifest(
        gate("test", "echo >began.log; until test -e go.log; do sleep 0.02; done", "effect = 'write'")
    )
    with McpClient(proven, STATELESS) as client:
        staying = client.start_call("_check")
        assert wait_until((proven.path / "began.log").exists)
        leaving = client.start_call("_check")
        client.notify("notifications/cancelled", {"requestId": leaving})
        # The server refuses the id again until the cancelled call has ended.
        again = {"name": "_evidence", "arguments": {}}
        assert wait_until(lambda: "result" in client.response(client.send("tools/call", again, id=leaving)))
        proven.write("go.log")
        assert client.call_result(staying)["outcome"] == "ok"


def test_a_gates_streams_stay_apart_in_one_file(proven: Workspace) -> None:
    proven.manifest(gate("test", "echo mismatch >&2; head -c 3000 /dev/zero; exit 1"))
    assert "mismatch" in proven.command("sh", "-c", '"$0" check 2>&1', OPKIT).stdout
