"""Evidence remembers failures, notices what comes and goes, and says what weakens a pass."""

import json
import re
import shutil
from pathlib import Path

import pytest
from harness import OPKIT, REPO, Run, Workspace, finish, wait_until
from mcp_client import STATELESS, McpClient

LEVELS = pytest.mark.parametrize("level", ["full", "basic"])
PAUSE = "echo >sync/began; until test -e sync/go; do sleep 0.02; done"


def gate(script: str, extra: str = "") -> str:
    return f"[op.test]\ndescription = 'x'\nrun = ['sh', '-c', {json.dumps(script)}]\ncheck = true\n{extra}\n"


@pytest.fixture
def repo(ws: Workspace) -> Workspace:
    """Its gate fails while the ignored file `break.log` is there."""
    ws.manifest(gate("test ! -e break.log"))
    ws.write(".gitignore", "*.log\n/sync\n/target\n")
    ws.write("tests/deep/a.sh", "true\n")
    ws.git_init()
    for folder in ("sync", "empty/inner"):
        (ws.path / folder).mkdir(parents=True)
    return ws


def check_while(ws: Workspace, script: str) -> Run:
    ws.manifest(gate(PAUSE, "effect = 'write'"))
    process = ws.start("check")
    assert wait_until((ws.path / "sync/began").exists)
    assert ws.command("sh", "-ec", script).code == 0
    ws.write("sync/go")
    return finish(process)


@LEVELS
@pytest.mark.parametrize(
    "script, named",
    [
        ("touch lib.sh; rm lib.sh", "lib.sh"),
        ("touch lib.sh; mv lib.sh lib.sh.log", "lib.sh"),
        ("touch tests/:odd; mv tests/:odd tests/odd.log", "tests/:odd"),
        ("touch empty/inner/x; rm empty/inner/x", "empty/inner/x"),
        ("mkdir new; touch new/x; rm -r new", "new/"),
        ("mv tests/deep ../away; mv ../away tests/deep", "tests/deep/a.sh"),
        ("mv tests/deep tests/d.log; mv tests/d.log tests/deep", "tests/deep/a.sh"),
    ],
)
def test_what_comes_and_goes_voids_a_pass(repo: Workspace, level: str, script: str, named: str) -> None:
    repo.env["OPKIT_SANDBOX"] = level
    run = check_while(repo, script)
    assert run.code == 12 and named in run.stdout, run
    assert repo.run("evidence").code == 12


@pytest.mark.parametrize(
    "script",
    [
        "touch a.log tests/b.log; rm a.log",
        "mkdir out; touch out/a.log",
        "touch a.log.123; mv a.log.123 a.log",
        "mkdir out; for n in $(seq 50); do touch out/$n.log.1; mv out/$n.log.1 out/$n.log; done",
        "mkdir targetX1; touch targetX1/tag; mv targetX1 target; mkdir target/debug",
        "mkdir draft; echo '*' >draft/.gitignore; touch draft/README; mv draft .tool_cache",
        "git status; git branch other",
    ],
)
def test_what_is_ignored_may_come_and_go(repo: Workspace, script: str) -> None:
    run = check_while(repo, script)
    assert run.code == 0, run


def test_python_may_write_its_ignored_bytecode(repo: Workspace) -> None:
    repo.write(".gitignore", "*.pyc\n")
    for number in range(60):
        repo.write(f"package{number % 6}/module{number}.py")
    repo.manifest(gate("/usr/bin/python3 -m compileall -q .", "effect = 'write'"))
    run = repo.run("check")
    assert run.code == 0 and len(list(repo.path.rglob("*.pyc"))) == 60, run


@LEVELS
def test_a_declared_output_may_come_and_go(repo: Workspace, level: str) -> None:
    repo.env["OPKIT_SANDBOX"] = level
    repo.manifest(
        gate(
            "mkdir -p out/tmp; touch out/tmp/x; rm out/tmp/x",
            "effect = 'write'\nwrite = ['out/tmp/', 'unused.txt']",
        )
    )
    run = repo.run("check")
    assert run.code == 0, run


@pytest.mark.parametrize("script, code", [("true", 0), ("touch tests/x; rm tests/x", 10)])
def test_without_watches_a_changed_folder_is_no_pass(repo: Workspace, script: str, code: int) -> None:
    repo.manifest(gate(script, "effect = 'write'"))
    inject = ["-e", "trace=inotify_add_watch", "-e", "inject=inotify_add_watch:error=ENOSPC"]
    run = repo.command(
        "strace", "-o/dev/null", *inject, OPKIT, "check", env={"ASAN_OPTIONS": "detect_leaks=0"}
    )
    assert (run.code, "max_user_watches" in run.stderr) == (code, code != 0), run


def test_a_pass_after_failures_says_how_many_in_every_form(repo: Workspace) -> None:
    broken = repo.write("break.log")
    assert [repo.run(*words).code for words in (["run", "test"], ["check"], ["check"])] == [1, 1, 1]
    broken.unlink()
    for words in (["check"], ["evidence"], ["evidence", "--rev", "HEAD"], ["evidence", "--markdown"]):
        run = repo.run(*words)
        assert run.code == 0 and "after 3 failures" in run.stdout, run
    for command in ("check", "evidence"):
        assert repo.run(command, "--json").json["data"]["gates"][0]["failures"] == 3
        with McpClient(repo, STATELESS) as client:
            assert "after 3 failures" in client.call("_" + command)["message"]
    repo.write("other.txt")
    assert "failure" not in repo.run("check").stdout


@LEVELS
@pytest.mark.parametrize("surface", ["run", "mcp", "job"])
def test_a_failure_outside_a_check_ends_the_pass(repo: Workspace, level: str, surface: str) -> None:
    repo.env["OPKIT_SANDBOX"] = level
    assert [repo.run("check").code, repo.run("run", "test").code, repo.run("evidence").code] == [0, 0, 0]
    broken = repo.write("break.log")
    if surface == "mcp":
        with McpClient(repo, STATELESS) as client:
            assert client.call("test")["outcome"] == "failed"
    elif surface == "job":
        assert repo.run("job", "start", "test").code in (0, 1, 5)
        assert wait_until(lambda: repo.run("evidence").code == 1)
    else:
        assert repo.run("run", "test").code == 1
    broken.unlink()
    assert repo.run("run", "test").code == 0
    assert [repo.run("evidence").code, repo.run("evidence", "--rev", "HEAD").code] == [1, 1]


def test_a_failure_of_other_content_or_arguments_keeps_the_pass(repo: Workspace) -> None:
    repo.manifest(
        "[op.test]\ndescription = 'x'\nrun = ['sh', '{file}']\ncheck = true\n"
        "args.file = { type = 'path', default = 'tests/deep/a.sh' }\n"
    )
    assert [repo.run("check").code, repo.run("run", "test", "--file", "typo").code] == [0, 1]
    for attempt in range(21):
        repo.write("tests/deep/a.sh", f"false {attempt}\n")
        assert repo.run("run", "test").code == 1
    assert repo.run("evidence").code == 1
    repo.write("tests/deep/a.sh", "true\n")
    assert repo.run("evidence").code == 0


def test_a_gate_that_was_not_run_ends_its_pass(repo: Workspace) -> None:
    build = "[op.build]\ndescription = 'x'\nrun = ['test', '!', '-e', 'break.log']\n"
    repo.manifest(gate("true", "needs = ['build']") + build)
    assert repo.run("check").code == 0
    broken = repo.write("break.log")
    assert repo.run("check").code == 1
    run = repo.run("evidence", "--json")
    assert (run.code, run.json["data"]["gates"][0]["state"]) == (1, "not_run")
    assert "- `test`: not run, as it needs build" in repo.run("evidence", "--markdown").stdout
    broken.unlink()
    assert "failure" not in repo.run("check").stdout


@pytest.mark.parametrize("words", [["check"], ["run", "test"]])
def test_a_pass_does_not_survive_a_failure_that_cannot_be_stored(repo: Workspace, words: list[str]) -> None:
    repo.manifest(gate(f"test ! -e break.log || {{ {PAUSE}; false; }}", "effect = 'write'"))
    assert repo.run("check").code == 0
    broken = repo.write("break.log")
    process = repo.start(*words)
    assert wait_until((repo.path / "sync/began").exists)
    assert repo.run("evidence").code == 0
    [folder] = repo.state.glob("workspaces/*/evidence")
    kept = folder.rename(repo.root / "kept")
    folder.write_text("in the way")
    repo.write("sync/go")
    assert finish(process).code == 1
    folder.unlink()
    kept.rename(folder)
    assert repo.run("evidence").code == 1
    broken.unlink()
    assert "after 1 failure " in repo.run("check").stdout
    assert repo.run("evidence").code == 0


@pytest.mark.parametrize("words", [["check"], ["run", "test"]])
def test_a_proven_gate_is_not_run_where_its_failure_would_be_lost(repo: Workspace, words: list[str]) -> None:
    assert repo.run("check").code == 0
    [folder] = repo.state.glob("workspaces/*/open-gate-runs")
    shutil.rmtree(folder)
    folder.symlink_to("/proc/self/fdinfo")
    repo.write("break.log")
    run = repo.run(*words)
    assert run.code == 10 and "was not run" in run.stderr, run


def test_a_killed_check_leaves_no_pass(repo: Workspace) -> None:
    repo.manifest(gate(f"test ! -e break.log || {{ {PAUSE}; }}", "effect = 'write'"))
    assert repo.run("check").code == 0
    broken = repo.write("break.log")
    process = repo.start("check")
    assert wait_until((repo.path / "sync/began").exists)
    process.kill()
    assert wait_until(lambda: repo.run("evidence").code == 11)
    broken.unlink()
    assert [repo.run("check").code, repo.run("evidence").code] == [0, 0]


@pytest.mark.parametrize("holder", ["gate", "need"])
def test_the_values_of_passed_variables_are_bound(repo: Workspace, holder: str) -> None:
    line = "pass_env = ['MODE']\n"
    build = "[op.build]\ndescription = 'x'\nrun = ['true']\n"
    needs = "needs = ['build']\n"
    repo.manifest(
        gate("true", needs + line) + build if holder == "gate" else gate("true", needs) + build + line
    )
    repo.run("trust", "--yes")
    assert repo.run("check", env={"MODE": "skip-the-slow-ones"}).code == 0
    assert repo.run("evidence", env={"MODE": "skip-the-slow-ones"}).code == 0
    for other in ({}, {"MODE": "all"}):
        run = repo.run("evidence", env=other)
        assert run.code == 12 and "pass_env" in run.stdout
    assert not any(b"slow-ones" in file.read_bytes() for file in repo.state.glob("workspaces/*/evidence/*"))


def test_evidence_without_the_newer_fields_still_counts(repo: Workspace) -> None:
    assert repo.run("check").code == 0
    [file] = repo.state.glob("workspaces/*/evidence/test.json")
    [run] = json.loads(file.read_text())["runs"]
    first = {key: run[key] for key in ("tree", "definition", "program", "outcome", "facts")}
    file.write_text(json.dumps({"v": 1, "runs": [first]}))
    assert [repo.run("evidence").code, repo.run("evidence", "--rev", "HEAD").code] == [0, 0]


def test_the_notes_of_a_pass_are_shown(repo: Workspace) -> None:
    repo.manifest(gate("touch report.txt; true"))
    for words in (["check"], ["evidence"], ["evidence", "--markdown"]):
        run = repo.run(*words)
        assert run.code == 0 and "refused to write report.txt" in run.stdout, run


@pytest.mark.parametrize(
    "script, named",
    [
        ("false | tail -5", "| tail"),
        ("false 2>&1 | grep -v noise | tee /dev/null", "| tee"),
        ("false || true", "|| true"),
        ("false || exit 0", "|| exit 0"),
        ("false; echo done", "; echo"),
        ("sh hides.sh", "in hides.sh"),
        ("./hides.sh", "in ./hides.sh"),
        ("npm test", "in package.json"),
        ("bash -c 'set -o pipefail; false | tail'", None),
        ("bash -eo pipefail -c 'false | tail; echo done'", None),
        ("false || exit 1; echo done", None),
        ("false || (echo broken; exit 1)", None),
        ("false | grep -q good", None),
        ("false || code=1\necho done\nexit $code", None),
        ("rm -f x || true; echo '| tail' | cat; false", None),
        ("false && echo done", None),
    ],
)
def test_a_script_that_can_hide_a_failure_is_named(ws: Workspace, script: str, named: str | None) -> None:
    ws.write("hides.sh", "#!/usr/bin/env bash\nset -e\nfalse |\n  head\n", 0o755)
    ws.write("package.json", '{"scripts": {"test": "false || :"}}')
    ws.manifest(gate(script))
    warnings = [each["message"] for each in ws.run("lint", "--json").json["data"]["warnings"]]
    # Each script runs `false`, so one that passes has hidden it.
    assert ws.run("check").code == (0 if named else 1)
    assert [named in each and "gate test" in each for each in warnings] == ([True] if named else [])
    assert ("can hide a failure" in ws.run("evidence", "--markdown").stdout) == bool(named)


def test_the_documented_stop_hook_blocks_only_once(repo: Workspace, tmp_path: Path) -> None:
    block = re.search(r"file=.claude/settings.json\n(.*?)```", (REPO / "docs/evidence.md").read_text(), re.S)
    assert block
    command = json.loads(block[1])["hooks"]["Stop"][0]["hooks"][0]["command"]
    (tmp_path / "opkit").symlink_to(OPKIT)
    repo.env["PATH"] += f":{tmp_path}"

    def stop(active: bool) -> Run:
        event = {"last_assistant_message": '"stop_hook_active": true', "stop_hook_active": active}
        return repo.command("sh", "-c", command, stdin=json.dumps(event, separators=(",", ":")))

    assert [(run.code, "never run" in run.stderr) for run in (stop(False), stop(True))] == [
        (2, True),
        (1, True),
    ]
    repo.run("check")
    assert [stop(False).code, stop(True).code] == [0, 0]
