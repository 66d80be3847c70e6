"""What the user does in the workspace while a command runs, and grants that turn out too narrow."""

import shlex

import pytest

from harness import AWAIT_GO, Workspace, finish, wait_until


@pytest.mark.smoke
def test_a_guarded_file_that_an_editor_replaces_is_guarded_again(ws: Workspace) -> None:
    ws.write(".env", "KEY=old")
    ws.manifest("# old")
    await_guards = "while (: <.env) 2>&- || (: >>opkit.toml) 2>&-; do sleep 0.02; done"
    script = f"touch began; {AWAIT_GO}; {await_guards}; cat .env; echo x >>opkit.toml"
    process = ws.start("exec", "--", "sh", "-c", script)
    assert wait_until((ws.path / "began").exists)
    (ws.path / ".env").rename(ws.path / "backup")
    ws.write(".env", "KEY=new")
    ws.command("sed", "-i", "s/old/new/", "opkit.toml")
    ws.write("go")
    run = finish(process)
    assert "KEY" not in run.stdout and "Permission denied" in run.stderr
    assert (ws.path / "opkit.toml").read_text() == "# new"


def test_a_job_says_how_to_get_back_what_it_moved_away(ws: Workspace) -> None:
    job = ws.run("job", "start", "--", "sh", "-c", f"touch began; {AWAIT_GO}")
    assert wait_until((ws.path / "began").exists)
    ws.write(".mcp.json", "mine")
    ws.write("go")
    [note] = ws.run("job", "wait", job.stdout.strip(), "--json").json["notes"]
    assert not (ws.path / ".mcp.json").exists()
    ws.command(*shlex.split(note.split("yours: ")[1]))
    assert (ws.path / ".mcp.json").read_text() == "mine"


@pytest.mark.parametrize(
    ("grant", "script", "advice"),
    [
        ("notes.txt", "sed -i s/a/b/ notes.txt", "--write ."),
        ("build", "rm -rf build", "--write ."),
        ("tool.egg-info", "mkdir -p tool.egg-info/a", "tool.egg-info/"),
    ],
)
def test_a_narrow_grant_gets_a_hint_that_works(ws: Workspace, grant: str, script: str, advice: str) -> None:
    ws.write("notes.txt", "a")
    words = ("exec", "--json", "--read-only", "--write", grant)
    assert ws.run(*words, "--", "sh", "-c", script).json["hint"].endswith(advice)
    mended = (*words, *advice.split()) if advice.startswith("--") else (*words[:-1], advice)
    assert ws.run(*mended[:3], *mended[-2:], "--", "sh", "-c", script).code == 0
