"""What `opkit shell` tells an agent: failures that a pipe hid, long output, and refusals."""

import re
import shlex
import socket
import subprocess

import pytest

from harness import PATIENCE, Run, Workspace, wait_until
from sandboxes import ABI_4, FULL, Box, at

SHELLS = ("/bin/bash", "/bin/zsh")
# Bytes and lines: of a success, of a failure, and of the end of a longer output.
KEPT = {
    "claude": (30_000, 10_000, 0, 10**9),
    "codex": (10_000, 10_000, 5_000, 10**9),
    "gemini": (39_900, 39_900, 31_900, 10**9),
    "opencode": (51_200, 51_200, 51_200, 1_999),
}
ERROR = "parser.c:7:1: error: expected a semicolon"
FLOOD = f"seq -f %099.0f 1500; echo '{ERROR}' >&2; seq -f %099.0f 1501 3000"


def hidden(ws: Workspace) -> list[tuple[str, int]]:
    return [(each.get("command"), each["exit_code"]) for each in ws.records(1)[0].get("pipe_failures", [])]


@at(FULL, ABI_4)
@pytest.mark.parametrize("shell", SHELLS)
def test_a_failure_that_a_pipe_hid_is_named(box: Box, shell: str) -> None:
    box.program(box.path / "fail", "exit $1")
    line = """eval './fail 1 | tail'; echo done
        yes | head -1; grep absent /dev/null | head; seq 3 | ./fail 9
        (cd . && ./fail 2 | tail); f() { ./fail 3 | tail; }; eval f && x=$(seq 2 | ./fail 4 | cat)
        (cd . && ./fail 5) 2>&1 | tail; grep x absent 2>&- | wc -l"""
    run = box.run("shell", "-c", line, env={"SHELL": shell})
    assert (run.code, run.stdout) == (0, "done\ny\n0\n"), run
    assert hidden(box) == [(f"./fail {code}", code) for code in range(1, 6)] + [("grep x absent", 2)]
    assert run.stderr.count("\n") == 1 and "`./fail 1` exited with code 1" in run.stderr
    assert "a pipe hid code 1 of ./fail 1" in box.run("log").stdout


@pytest.mark.parametrize("shell", SHELLS)
def test_the_line_does_not_notice_the_watch(ws: Workspace, shell: str) -> None:
    ws.write("start.sh", "started=yes")
    lines = [
        """echo a b; false | true; echo "$_ $? ${PIPESTATUS[*]} ${pipestatus[*]} $started $BASH_ENV"
        trap 'echo bye $?' EXIT; read -r first; cat | tr a-z A-Z; echo $first
        absent-program | cat; env | grep -c opkit_; set -eu; false | true; false; echo unreached""",
        "set -x; echo $(echo a); { false | true; } 2>&-; echo b",
        "trap 'echo step' DEBUG; f() { false | true; }; f",
        "false | true; echo )",
        "(cd . && sh -c 'echo $$ >pid') & wait; false | true; test $! = $(cat pid)",
    ]
    env = {"SHELL": shell, "BASH_ENV": "./start.sh"}
    for line in lines:
        plain = ws.command(shell, "-c", line, stdin="one\ntwo\n", env=env)
        run = ws.run("shell", "-c", line, stdin="one\ntwo\n", env=env)
        errors = re.sub("note: a pipe hid .*\n", "", run.stderr)
        assert (run.code, run.stdout, errors) == (plain.code, plain.stdout, plain.stderr), line


def test_a_call_that_needs_no_remark_gets_none(ws: Workspace) -> None:
    ws.git_init()
    endless = "python3 -S -c 'while 1: print(1)'"
    lines = {
        "echo a > new; rm new": 0,
        "echo 1 failed; exit 1": 1,
        "grep absent /dev/null": 1,
        "echo /dev/null | xargs grep absent | head; git grep absent | head": 0,
        "for f in /dev/null; do grep -q x $f && echo $f; done | sort; git config no.such | cat": 0,
        "seq 2 | while read f; do [ -s $f ] && grep x $f; done | head": 0,
        "find /dev/null -exec grep absent {} + | head": 0,
        f"{endless} | head -1": 0,
        "set -o pipefail; false | tail": 1,
    }
    for line, code in lines.items():
        run = ws.run("shell", "--host", "codex", "-c", line, env={"HOST_API_KEY": "not-a-real-key"})
        assert (run.code, run.stderr) == (code, ""), line
    # With its complaint in the pipe, nothing tells whether it failed by itself.
    assert "perhaps only because `head`" in ws.run("shell", "-c", f"{endless} 2>&1 | head -1").stderr
    assert ws.run("shell", "-c", "ls absent 2>&1 | head -5").stderr.endswith("exited with code 2\n")
    assert (
        "stage 2 exited with code 1"
        in ws.run("shell", "-c", "seq 2 | while read; do false; done | cat").stderr
    )
    assert "stage 1 exited with code 2" in ws.run("shell", "-c", "(ls absent && echo yes) | cat").stderr
    late = ws.run("shell", "-c", "timeout 0.01 sh -c 'exec sleep 9' | cat").stderr
    assert "`sh -c 'exec sleep 9'` exited with code 124 (that of `timeout`)" in late


def for_host(ws: Workspace, host: str, line: str) -> str:
    """All that the host reads. Claude Code gives a file."""
    if host != "claude":
        process = ws.start("shell", "--host", host, "-c", line, stderr=subprocess.STDOUT)
        return process.communicate(timeout=PATIENCE)[0].decode()
    file = ws.root / "task.output"
    with file.open("w") as output:
        ws.start("shell", "--host", host, "-c", line, stdout=output, stderr=output).wait(PATIENCE)
    return file.read_text()


@pytest.mark.parametrize("host", KEPT)
def test_output_is_whole_up_to_the_limit_and_then_keeps_the_error(ws: Workspace, host: str) -> None:
    success, failure, _, most_lines = KEPT[host]
    for code, limit in enumerate((success, failure)):
        count = min((limit - 100) // 10, most_lines)
        whole = for_host(ws, host, f"seq -f %09.0f {count}; exit {code}")
        assert whole == "".join(f"{number:09}\n" for number in range(1, count + 1))

        text = for_host(ws, host, f"{FLOOD}; false | cat; exit {code}" if code else FLOOD)
        assert ERROR in text and len(text) <= limit and text.count("\n") <= most_lines
        assert ("note: a pipe hid" in text) == bool(code)
    [call] = re.findall(r"opkit output (\w+)", text)
    assert ws.run("output", call, "--lines", "1000:1000").stdout.split()[-1].endswith("01000")


def test_only_what_goes_to_a_host_is_shortened(ws: Workspace) -> None:
    assert ws.run("shell", "-c", "seq 80000").stdout.count("\n") == 80_000
    assert for_host(ws, "codex", "seq 80000 >file; seq 80000 | wc -l; wc -l <file") == "80000\n80000\n"


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_a_line_that_goes_on_streams_and_ends_with_the_error(ws: Workspace, host: str) -> None:
    line = f"{FLOOD}; echo listening; read -r; seq -f %099.0f 900"
    file = ws.root / "task.output"
    with file.open("a") as output:
        reader = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=output)
        given = output if host == "claude" else reader.stdin
        process = ws.start("shell", "--host", host, "-c", line, stdin=subprocess.PIPE, stdout=given)
    assert wait_until(lambda: file.read_text().endswith("listening\n"))
    process.communicate(b"\n", timeout=PATIENCE)
    reader.communicate(timeout=PATIENCE)
    success, _, end, _ = KEPT[host]
    kept = file.read_text()[-end:]
    assert ERROR in kept and "opkit output" in kept and len(kept) <= success


def test_a_refusal_names_the_line_that_allows_it(ws: Workspace) -> None:
    data = ws.write(ws.home / "my data/table.csv", "rows\n")
    ws.git_init()
    ws.write(".env", "KEY=value\n")
    ws.write("sub/file")
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX) as named:
        named.bind(str(ws.home / "s"))
        named.listen()
        connect = f"import socket; socket.socket(socket.AF_UNIX).connect('{ws.home}/s')"
        for line in (
            f"cat '{data}'",
            f"echo more >> '{data}'",
            f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}",
            f'python3 -S -c "{connect}" 2>&- || ! echo cannot connect to {ws.home}/s: No such file >&2',
            'test -n "$PAGER" && test "$PAGER" = more',
            "cat ../.env",
        ):

            def attempt() -> Run:
                return ws.run("shell", "--host", "codex", "-c", line, cwd="sub", env={"PAGER": "more"})

            refused = attempt()
            allow = re.fullmatch(r"note: .*ask the user to run: opkit (allow .*)\n", refused.stderr)
            assert allow, refused.stdout + refused.stderr
            assert refused.code != 0 and ws.run("allow").stdout.count("opkit allow") > 0
            assert ws.run(*shlex.split(allow[1])).code == 0
            assert attempt().code == 0, line


def test_what_should_stay_shut_is_left_to_the_user(ws: Workspace) -> None:
    ws.git_init()
    key = ws.write(ws.home / ".ssh/id_ed25519", "key")
    for line in (f"cat {key}", "echo > .git/hooks/pre-commit", "echo $DEPLOY_TOKEN"):
        remark = ws.run("shell", "--host", "codex", "-c", line, env={"DEPLOY_TOKEN": "not-a-real-one"}).stderr
        assert re.search("ask the user to do|only a declared op", remark) and "--" not in remark, remark


def test_an_exec_inside_advises_no_flag_and_is_not_repeated(ws: Workspace) -> None:
    data = ws.write(ws.home / "table.csv")
    for command, advice in (
        ("printenv DEPLOY_TOKEN", "only a declared op"),
        (f"cat {data}", "opkit allow --read"),
    ):
        remarks = ws.run(
            "shell", "-c", f"opkit exec {command}", env={"DEPLOY_TOKEN": "not-a-real-one"}
        ).stderr
        assert remarks.count(advice) == 1 and "it with --" not in remarks, remarks
