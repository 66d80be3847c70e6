"""`job result --path`, beyond the table of states."""

import os

import pytest
from harness import OPKIT, Workspace
from job_states import finished, job_folder
from sandboxes import SECRET


def made_by(ws: Workspace, script: str, *flags: str) -> str:
    return finished(ws, *flags, "--", "sh", "-c", script)


@pytest.mark.parametrize(
    ("script", "path", "outcome"),
    [
        ("mkdir -p a/b; echo new > a/b/out", "a/b/out", "ok"),
        ("echo new > draft; mv draft out", "out", "ok"),
        ("echo new > out; touch -d 2001-01-01 out", "out", "ok"),
        ("echo new > old", "old", "ok"),
        ("echo new > out; ln -s out link", "link", "ok"),
        ("true", "no/such/folder/out", "absent"),
        ("true", "old/out", "absent"),
        ("ln -s nowhere link", "link", "absent"),
        ("ln -s old link", "link", "absent"),
        ("cat old", "old", "absent"),
        ("mkdir out", "out", "invalid"),
        ("mkfifo out", "out", "invalid"),
        ("true", "../home/private", "denied"),
        ("true", "../home/missing", "denied"),
        ("true", "/etc/passwd", "denied"),
        ("ln -s ../home/private link", "link", "denied"),
        ("ln -s ../home link", "link/private", "denied"),
        ("true", ".env", "denied"),
        ("ln -s .env link", "link", "denied"),
    ],
)
def test_what_a_path_gives(ws: Workspace, script: str, path: str, outcome: str) -> None:
    for name in ("old", ".env", str(ws.home / "private")):
        ws.write(name, SECRET)
    job = made_by(ws, script)
    answer = ws.run("job", "result", job, "--path", path, "--json").json
    assert (answer["outcome"], answer.get("stdout", "")) == (outcome, "new\n" if outcome == "ok" else "")
    assert outcome != "absent" or f"job {job} ended as ok" in answer["message"]
    assert ws.run("job", "status", job).code == 0


def test_a_path_is_taken_from_the_callers_folder(ws: Workspace) -> None:
    ws.manifest("")
    job = made_by(ws, "mkdir sub; echo new > sub/out; : > sub/blank")
    assert ws.run("job", "result", job, "--path", "out", cwd="sub").stdout == "new\n"
    assert ws.run("job", "result", job, "--path", ws.path / "sub/out").stdout == "new\n"
    assert ws.run("job", "result", job, "--path", "sub/blank").code == 0


def test_files_written_just_before_during_and_just_after_are_told_apart(ws: Workspace) -> None:
    script = """
        for turn in $(seq 15); do
            echo > before
            job=$($0 job start -- touch during after)
            $0 job wait $job > /dev/null
            echo > after
            for file in before during after; do $0 job result $job --path $file; printf '%s ' $?; done
        done
    """
    assert ws.command("sh", "-c", script, OPKIT).stdout == "4 0 12 " * 15


def test_a_change_that_keeps_size_and_date_is_stale(ws: Workspace) -> None:
    job = made_by(ws, "echo one > out")
    before = (ws.path / "out").stat()
    os.utime(ws.write("out", "two\n"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ws.run("job", "result", job, "--path", "out").code == 12


def test_an_old_file_is_not_passed_off_once_the_start_time_is_gone(ws: Workspace) -> None:
    ws.write("old", "old\n")
    job = made_by(ws, "true")
    (job_folder(ws, job) / "started.json").write_text("")
    assert ws.run("job", "result", job, "--path", "old").code == 10


def test_large_and_binary_files_are_whole_in_plain_mode_and_bounded_in_json(ws: Workspace) -> None:
    job = made_by(ws, "seq 500000 > large; head -c 300000 /bin/bash > binary")
    for name in ("large", "binary"):
        content = (ws.path / name).read_bytes()
        assert ws.run("job", "result", job, "--path", name).stdout_bytes == content
        answer = ws.run("job", "result", job, "--path", name, "--json").json
        assert answer["truncated"] and len(answer["stdout"]) <= 8192
        assert answer["data"]["bytes"] == len(content)
        assert ("binary output" in answer["stdout"]) == (name == "binary")


def test_the_jobs_secrets_are_masked_or_the_file_is_refused(ws: Workspace) -> None:
    ws.env["API_TOKEN"] = SECRET
    job = made_by(ws, "echo key=$API_TOKEN > out", "--secret", "API_TOKEN")
    assert SECRET in (ws.path / "out").read_text()
    modes: list[list[str]] = [["--json"], ["--brief"], []]
    for mode in modes:
        shown = ws.run("job", "result", job, "--path", "out", *mode).stdout
        assert "key=" in shown and SECRET not in shown
    del ws.env["API_TOKEN"]
    refused = ws.run("job", "result", job, "--path", "out")
    assert (refused.code, refused.stdout) == (10, "") and "API_TOKEN" in refused.stderr
    assert ws.run("job", "result", job, "--path", "other").code == 4
