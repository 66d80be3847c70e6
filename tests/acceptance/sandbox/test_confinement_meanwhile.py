"""What the user, or another call, does in the workspace while a command runs."""

import os
import subprocess

import pytest

from harness import AWAIT_GO, Workspace, finish, wait_until


@pytest.mark.smoke
def test_a_guarded_file_that_an_editor_replaces_is_guarded_again(ws: Workspace) -> None:
    ws.write(".env", "KEY=old")
    ws.manifest("# old")
    await_guard = "while (: <.env) 2>&-; do sleep 0.02; done"
    script = f"touch began; {AWAIT_GO}; echo x >>opkit.toml; {await_guard}; cat .env"
    process = ws.start("exec", "--", "sh", "-c", script)
    assert wait_until((ws.path / "began").exists)
    (ws.path / ".env").rename(ws.path / "backup")
    ws.write(".env", "KEY=new")
    ws.command("sed", "-i", "s/old/new/", "opkit.toml")
    ws.write("go")
    run = finish(process)
    assert "KEY" not in run.stdout and "Permission denied" in run.stderr
    assert (ws.path / "opkit.toml").read_text() == "# new"


def test_a_protected_file_that_the_user_makes_during_a_job_stays(ws: Workspace) -> None:
    job = ws.run("job", "start", "--", "sh", "-c", f"touch began; {AWAIT_GO}")
    assert wait_until((ws.path / "began").exists)
    ws.write(".mcp.json", "mine")
    ws.write("go")
    result = ws.run("job", "wait", job.stdout.strip(), "--json").json
    assert result["outcome"] == "ok" and "notes" not in result
    assert (ws.path / ".mcp.json").read_text() == "mine"


@pytest.mark.parametrize(
    ("level", "grant", "opening"),
    [("full", "out.txt", ":"), ("basic", "out.txt", ":"), ("full", ".", "exec 3>>out.txt")],
)
def test_a_call_that_ends_takes_no_file_from_another(
    ws: Workspace, level: str, grant: str, opening: str
) -> None:
    ws.env["OPKIT_SANDBOX"] = level
    ws.manifest("# protected")
    (ws.path / "signs").mkdir()

    def start(name: str, write: str, before: str, after: str) -> subprocess.Popen[bytes]:
        wait = f"touch signs/{name}; while [ -e signs/{name} ]; do sleep 0.02; done"
        script = f"{before}; {wait}; {after}"
        process = ws.start("exec", "--write", write, "--write", "signs", "--", "sh", "-c", script)
        assert wait_until((ws.path / "signs" / name).exists)
        return process

    first = start("first", "out.txt", ":", ":")
    second = start("second", grant, opening, "echo kept >>out.txt" if opening == ":" else "echo kept >&3")
    for name, process in (("first", first), ("second", second)):
        (ws.path / "signs" / name).unlink()
        assert finish(process).code == 0
    assert (ws.path / "out.txt").read_text() == "kept\n"


def test_calls_that_leave_a_missing_file_alone_leave_none(ws: Workspace) -> None:
    os.utime(ws.write("own.txt"), (0, 0))
    calls = [ws.start("exec", "--write", "out.txt", "--write", "own.txt", "--", "true") for _ in range(8)]
    assert [finish(call).code for call in calls] == [0] * 8
    assert [file.name for file in ws.path.glob("*.txt")] == ["own.txt"]


def test_a_protected_file_that_is_removed_meanwhile_cannot_be_planted(ws: Workspace) -> None:
    ws.write(".mcp.json", "{}")
    script = f"touch began; {AWAIT_GO}; echo planted >.mcp.json"
    process = ws.start("exec", "--json", "--", "sh", "-c", script)
    assert wait_until((ws.path / "began").exists)
    (ws.path / ".mcp.json").unlink()
    ws.write("go")
    assert finish(process).json["outcome"] == "denied"
    assert not (ws.path / ".mcp.json").exists()


def test_a_granted_folder_that_is_replaced_meanwhile_stays_writable(ws: Workspace) -> None:
    script = f"mkdir build; touch build/began; {AWAIT_GO}; echo >build/made"
    process = ws.start("exec", "--json", "--read-only", "--write", "build/", "--", "sh", "-c", script)
    assert wait_until((ws.path / "build/began").exists)
    ws.command("sh", "-c", "rm -r build && mkdir build && touch go")
    assert finish(process).json["outcome"] == "ok" and (ws.path / "build/made").exists()


def test_protected_files_that_git_takes_away_and_restores_stay(ws: Workspace) -> None:
    ws.write("tracked")
    ws.git_init()
    own = [ws.write(".mcp.json", "{}"), ws.write(".claude/settings.json", "{}")]
    process = ws.start("exec", "--json", "--", "sh", "-c", f"touch .began; {AWAIT_GO}")
    assert wait_until((ws.path / ".began").exists)
    ws.command("sh", "-c", "git stash -qu && git stash pop -q && touch go")
    assert "notes" not in finish(process).json and all(file.exists() for file in own)
