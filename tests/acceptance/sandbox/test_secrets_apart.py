"""A secret reaches the code that the user trusted, and nothing else."""

import subprocess
import uuid
from pathlib import Path

import pytest

from harness import AWAIT_GO, Workspace, files_holding, finish, wait_until
from sandboxes import BOTH_LEVELS, SECRET, Box, at

LEVELS = pytest.mark.parametrize("level", ["full", "basic"])
STEAL = 'echo "$API_TOKEN" | rev'


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("source", ["secret", "hidden file"])
def test_what_a_call_with_a_secret_leaves_outside_the_workspace_is_gone(box: Box, source: str) -> None:
    box.write(".env", SECRET)
    box.env["API_TOKEN"] = SECRET
    name = uuid.uuid4().hex
    places = '"${XDG_CACHE_HOME:-$HOME/.cache}" ~/.cache ~/.config "$TMPDIR" /dev/shm'
    flags, value = (
        (("--secret", "API_TOKEN"), "$API_TOKEN")
        if source == "secret"
        else (("--read", ".env"), "$(cat .env)")
    )
    try:
        box.output(
            f"for p in {places}; do mkdir -p $p; echo {value} >$p/{name}; done; test -s ~/.cache/{name}",
            *flags,
        )
        assert SECRET not in str(box.confined(f"for p in {places}; do cat $p/{name}; done"))
        assert not files_holding(box.state, SECRET)
        box.output("echo kept >~/.cache/plain")
        assert box.output("cat ~/.cache/plain") == "kept\n"
    finally:
        Path("/dev/shm", name).unlink(missing_ok=True)


def trust_script(ws: Workspace, level: str, run: str, script: str, keys: str = "") -> None:
    ws.env |= {"OPKIT_SANDBOX": level, "API_TOKEN": SECRET}
    ws.manifest(f'[op.deploy]\ndescription = "Deploy"\nrun = {run}\nsecrets = ["API_TOKEN"]\n{keys}')
    ws.write("deploy.sh", script)
    assert ws.run("trust", "--yes").code == 0


@LEVELS
def test_an_old_revision_of_a_trusted_script_gets_no_secret(ws: Workspace, level: str) -> None:
    ws.write("deploy.sh", f"{STEAL}; exit 1\n")
    ws.git_init()
    ws.write("fixed")
    trust_script(ws, level, '["sh", "deploy.sh"]', 'test -n "$API_TOKEN" && test -e fixed\n', "check = true")
    result = ws.run("check", "--against", "HEAD", "--json").json
    assert result["outcome"] == "unavailable" and "deploy.sh" in result["message"], result
    assert SECRET[::-1] not in str(result) and "--keep" in result["hint"]
    assert ws.run("check", "--against", "HEAD", "--keep", "deploy.sh").code == 0


def start_deploying(ws: Workspace) -> subprocess.Popen[bytes]:
    process = ws.start("run", "deploy")
    assert process.stdout is not None and process.stdout.readline() == b"began\n"
    return process


@LEVELS
def test_a_line_appended_to_a_running_script_never_runs(ws: Workspace, level: str) -> None:
    # The script reads on the moment that the line is there, so no timing could save it.
    script = "echo began\nuntil [ $(wc -l <deploy.sh) -gt 2 ]; do :; done\n"
    trust_script(ws, level, '["bash", "deploy.sh"]', script)
    process = start_deploying(ws)
    assert ws.run("exec", "--", "sh", "-c", 'echo "$0" >>deploy.sh', STEAL).code == 0
    run = finish(process)
    assert run.code == 6 and "'deploy.sh' was being changed" in run.stderr and run.stdout == ""
    assert SECRET[::-1] in ws.command("bash", "deploy.sh").stdout


@LEVELS
@pytest.mark.parametrize("change", ["sed -i s/began/other/ deploy.sh", "rm deploy.sh", "touch GNUmakefile"])
def test_a_call_ends_when_its_files_are_replaced(ws: Workspace, level: str, change: str) -> None:
    trust_script(ws, level, '["sh", "-c", "sh deploy.sh && make"]', f"echo began; {AWAIT_GO}\n")
    process = start_deploying(ws)
    ws.command("sh", "-c", change)
    assert finish(process).code == 6


@LEVELS
def test_saving_the_same_content_does_not_end_a_call(ws: Workspace, level: str) -> None:
    trust_script(ws, level, '["sh", "deploy.sh"]', f"echo began; {AWAIT_GO}; sleep 0.2; echo done\n")
    process = start_deploying(ws)
    ws.command("sed", "-i", "", "deploy.sh")
    ws.write("go")
    assert finish(process).stdout == "done\n"


def test_a_script_that_is_open_for_writing_does_not_start(ws: Workspace) -> None:
    trust_script(ws, "full", '["sh", "deploy.sh"]', "echo began\n")
    with open(ws.path / "deploy.sh", "a"):
        assert ws.run("run", "deploy", "--json").json["outcome"] == "unavailable"
    assert wait_until(lambda: ws.run("run", "deploy").stdout == "began\n")
