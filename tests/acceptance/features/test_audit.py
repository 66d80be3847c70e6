"""`opkit audit` on a program with one defect at a time, on its sound twin, and on real programs."""

import os
import signal

import pytest

from harness import (
    OPKIT,
    REPO,
    Json,
    Run,
    Word,
    Workspace,
    finish,
    processes_with,
    survivors,
    wait_until,
)

CASES = {
    "json": 'check = "json"\nsetup = [["add", "milk"]]\nargs = ["list", "--json"]',
    "bounded": 'check = "bounded"\nsetup = [["add", "milk"]]\nargs = ["list"]',
    "absence": 'check = "absence"\nfiles.broken = ""\nargs = ["show", "tea"]\nfailure = ["show", "broken"]',
    "dry_run": 'check = "dry_run"\nargs = ["add", "--dry-run", "milk"]',
    "idempotent": 'check = "idempotent"\nargs = ["add", "milk"]',
    "idempotent_read": 'check = "idempotent"\nargs = ["add", "milk"]\nread = ["list"]',
    "hostile": 'check = "hostile"\nargs = ["add", "{text}"]\nread = ["list"]',
    "hostile_json": 'check = "hostile"\nargs = ["add", "{text}"]\nread = ["list", "--json"]',
    "login": 'args = ["login"]',
}


def audit(ws: Workspace, *words: Word) -> Run:
    return ws.run("audit", "--json", "--patience", "500ms", *words)


def audit_notes(ws: Workspace, habit: str, *cases: str, strict: bool = False) -> Run:
    ws.write("bin/notes", (REPO / "tests/fixtures/audited_notes.py").read_text(), 0o755)
    ws.write("cases.toml", "".join(f"[[case]]\n{CASES.get(case, case)}\n" for case in cases))
    flags = ["--strict"] * strict + ["--cases", "cases.toml"] * bool(cases)
    return audit(ws, *flags, "--", "./bin/notes", habit)


def checks(run: Run, verdict: str) -> dict[str, Json]:
    return {check["check"]: check for check in run.json["data"]["checks"] if check["verdict"] == verdict}


@pytest.mark.parametrize(
    ("habit", "case", "check", "seen"),
    [
        ("help_stderr", "", "help", "stdout empty"),
        ("help_code", "", "help", "exit 1"),
        ("usage_zero", "", "bad_usage", "exit 0"),
        ("usage_stdout", "", "bad_usage", "stdout 'notes: bad usage'"),
        ("usage_silent", "", "bad_usage", "stderr empty"),
        ("prompt", "", "prompt", "silent stdin it waits at 'Start a new list? [y/N]'"),
        ("prompt_terminal", "", "prompt", "at a terminal"),
        ("prompt_tty", "", "prompt", "Password:"),
        ("editor", "", "prompt", "$EDITOR"),
        ("pager", "", "pager", "$PAGER"),
        ("own_pager", "", "pager", "waits in a pager"),
        ("hang", "", "hang", "without a terminal"),
        ("hang_help", "", "hang", "silent stdin"),
        ("hang_terminal", "", "hang", "at a terminal"),
        ("colour", "", "colour", "stdout"),
        ("secret_flag", "", "secret_flag", "--api-key"),
        ("echoes", "login", "secret_echo", "NOTES_TOKEN"),
        ("traceback", "", "closed_pipe", "Traceback"),
        ("json_banner", "json", "json", "Loading notes"),
        ("unbounded", "bounded", "bounded", "250000 bytes"),
        ("absence_code", "absence", "absence", "both end with exit 1"),
        ("absence_words", "absence", "absence", "the same words"),
        ("absence_silent", "absence", "absence", "says nothing"),
        ("failure_zero", "absence", "absence", "exit 0"),
        ("dry_run_writes", "dry_run", "dry_run", "home/notes"),
        ("repeats", "idempotent", "idempotent", "home/notes"),
        ("repeats", "idempotent_read", "idempotent", "shows something else"),
        ("shell", "hostile", "hostile", "ran as a command"),
        ("expands", "hostile", "hostile", "came back changed"),
        ("escapes", "hostile", "hostile", "terminal"),
        ("json_by_hand", "hostile_json", "hostile", "JSON"),
    ],
)
def test_one_defect_fails_its_own_check_alone(
    ws: Workspace, habit: str, case: str, check: str, seen: str
) -> None:
    run = audit_notes(ws, habit, *[case] * bool(case))
    failed = checks(run, "fail")
    assert (run.code, list(failed)) == (1, [check]), run.stdout
    assert seen in failed[check]["seen"]
    assert failed[check]["argv"][:2] == ["./bin/notes", habit]
    assert failed[check]["fix"]


@pytest.mark.parametrize(
    ("habit", "check"),
    [
        ("usage_64", "usage_code"),
        ("abbreviates", "abbreviation"),
        ("no_examples", "examples"),
    ],
)
def test_strict_faults_count_only_when_strict(ws: Workspace, habit: str, check: str) -> None:
    assert audit_notes(ws, habit).code == 0
    assert list(checks(audit_notes(ws, habit, strict=True), "fail")) == [check]


@pytest.mark.smoke
@pytest.mark.parametrize("level", ["", "basic"])
def test_the_sound_twin_passes_every_check(ws: Workspace, level: str) -> None:
    ws.env["OPKIT_SANDBOX"] = level
    run = audit_notes(ws, "sound", *CASES, strict=True)
    assert (run.code, run.json["data"]["untested"], len(checks(run, "pass"))) == (
        0,
        0,
        18,
    ), run.stdout


def test_the_terminal_is_the_controlling_one_at_the_basic_level(ws: Workspace) -> None:
    ws.env["OPKIT_SANDBOX"] = "basic"
    assert list(checks(audit_notes(ws, "prompt_tty"), "fail")) == ["prompt"]


@pytest.mark.parametrize("habit", ["filter", "slow", "writes"])
def test_reading_stdin_computing_or_writing_is_no_hang(ws: Workspace, habit: str) -> None:
    run = audit_notes(ws, habit)
    assert run.code == 0 and {"hang", "prompt"} <= set(checks(run, "pass")), run.stdout


def test_what_needs_a_working_case_is_untested_without_one(ws: Workspace) -> None:
    broken_setup = 'check = "dry_run"\nsetup = [["nonsense"]]\nargs = ["list"]'
    run = audit_notes(ws, "sound", 'check = "bounded"\nargs = ["nonsense"]', broken_setup)
    untested = checks(run, "untested")
    assert list(untested) == [
        "json",
        "bounded",
        "absence",
        "dry_run",
        "idempotent",
        "hostile",
    ]
    assert "bad usage" in untested["bounded"]["seen"] and untested["dry_run"]["argv"][-1] == "nonsense"


@pytest.mark.parametrize(
    ("script", "passed"),
    [
        ("echo 'fatal: no config' >&2; exit 2", []),
        ('echo "$$ fatal: no config"', []),
        (
            "[ \"$1\" = --help ] && exec echo 'usage: tool'; echo 'fatal: no config' >&2; exit 2",
            ["help", "secret_flag", "closed_pipe"],
        ),
    ],
)
def test_a_check_that_was_not_reached_is_untested(ws: Workspace, script: str, passed: list[str]) -> None:
    ws.write("tool", f"#!/bin/sh\n{script}\n", 0o755)
    ws.write("cases.toml", '[[case]]\ncheck = "dry_run"\nargs = ["add"]')
    run = audit(ws, "--strict", "--cases", "cases.toml", "--", "./tool")
    assert list(checks(run, "pass")) == passed
    assert {"prompt", "pager", "hang", "colour", "dry_run"} <= set(checks(run, "untested"))


def test_the_subcommands_that_were_left_out_are_named(ws: Workspace) -> None:
    ws.write("cases.toml", '[[case]]\nargs = ["init"]')
    run = audit(ws, "--cases", "cases.toml", "--", "git")
    left_out = run.json["data"]["subcommands_left_out"]
    assert {"clone", "log", "push"} <= set(left_out) and not {"init", "start", "see"} & set(left_out)
    assert "prompt" in checks(run, "pass")
    ws.write(
        "tool",
        "#!/bin/sh\nprintf 'Commands:\\n  get, g  Fetch\\n    some  more\\n  put KEY  Store\\n'",
        0o755,
    )
    assert audit(ws, "--", "./tool").json["data"]["subcommands_left_out"] == ["get", "put"]
    parser = "import argparse as a; p = a.ArgumentParser(); p.add_argument('--as', choices=['x', 'y']); "
    ws.write("tool.py", parser + "list(map(p.add_subparsers().add_parser, ['get', 'put'])); p.parse_args()")
    assert "left out, 2 subcommands: get, put\n" in ws.run("audit", "--", "python3", "tool.py").stdout


@pytest.mark.parametrize("command", ["cat", "grep word", "jq .", "sort", "tar", "git"])
def test_sound_real_programs_pass(ws: Workspace, command: str) -> None:
    run = audit(ws, "--", *command.split())
    assert run.code == 0, run.stdout


@pytest.mark.parametrize(
    ("line", "takes_secret"),
    [
        ("--token TOKEN", True),
        ("-p, --password=PASS", True),
        ("-u, --user <user:password>", True),
        ("-token string", True),
        ("-k, --key=KEYDEF", False),
        ("--password-stdin  Read it", False),
        ("--secret NAME", False),
        ("--page-token TOKEN", False),
    ],
)
def test_secret_flags_are_told_from_their_lookalikes(ws: Workspace, line: str, takes_secret: bool) -> None:
    ws.write("tool", f"#!/bin/sh\necho '  {line}'\n", 0o755)
    assert ("secret_flag" in checks(audit(ws, "--", "./tool"), "fail")) == takes_secret


@pytest.mark.parametrize(("shown", "verdict"), [("${2%:*}", "pass"), ("$2", "fail")])
def test_a_flags_password_must_not_be_echoed_but_its_user_may(
    ws: Workspace, shown: str, verdict: str
) -> None:
    ws.write("tool", f'#!/bin/sh\necho "  --user <user:password>  {shown}"\n', 0o755)
    assert "secret_echo" in checks(audit(ws, "--", "./tool"), verdict)


def test_a_case_may_write_what_a_workspace_protects(ws: Workspace) -> None:
    case = 'check = "dry_run"\nfiles.a = ""\nsetup = [["init"]]\nargs = ["config", "user.name", "A"]'
    ws.write("cases.toml", f"[[case]]\n{case}")
    run = audit(ws, "--cases", "cases.toml", "--", "git")
    assert checks(run, "fail")["dry_run"]["seen"] == "it modified 'work/.git/config'"


@pytest.mark.release
def test_opkit_passes_its_own_strict_audit(ws: Workspace) -> None:
    run = ws.run(
        "audit",
        "--json",
        "--strict",
        "--cases",
        REPO / "tests/fixtures/opkit_audit.toml",
        "--",
        OPKIT,
    )
    assert (run.code, checks(run, "untested")) == (0, {}), run.stdout


def test_the_users_files_stay_untouched_and_secret_ones_hidden(ws: Workspace) -> None:
    ws.write(".env", "KEY=private-value\n")
    ws.write("lib/words", "from a neighbour\n")
    script = f"touch here ~/there {ws.path}/new {ws.home}/new 2>&-\n"
    script += f"cat {ws.path}/.env {ws.path}/lib/words 2>&-\n"
    ws.write("tool.sh", script)
    run = audit(ws, "--", "sh", "tool.sh")
    assert "stdout 'from a neighbour'" in checks(run, "fail")["bad_usage"]["seen"]
    assert (sorted(os.listdir(ws.path)), os.listdir(ws.home)) == (
        [".env", "lib", "tool.sh"],
        [],
    )


def test_a_program_is_reachable_from_the_home_folder(ws: Workspace) -> None:
    ws.write(ws.home / "tool", "#!/bin/sh\necho usage\n", 0o755)
    assert "help" in checks(ws.run("audit", "--json", "--", "./tool", cwd=ws.home), "pass")


@pytest.mark.parametrize("program", ["no-such-program", "./missing", "./plain", "./orphan"])
def test_a_program_that_cannot_start_is_unavailable(ws: Workspace, program: str) -> None:
    ws.write("plain", "text")
    ws.write("orphan", "#!/usr/bin/env no-such-interpreter\n", 0o755)
    run = audit(ws, "--", program)
    assert (run.code, run.stdout, run.json["outcome"]) == (10, "", "unavailable")


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ('check = "jsn"\nargs = []', "cases.toml:2: unknown check"),
        ("arg = []", "cases.toml:2: unknown key"),
        ('check = "absence"\nargs = []', "no 'failure'"),
        (
            'check = "json"\nargs = []\nmax_bytes = 5',
            "cases.toml:4: 'max_bytes' has no effect",
        ),
        ('check = "hostile"\nargs = []\nread = []', "no place for the hostile text"),
        ('args = []\nfiles."../out" = ""', "not a file inside"),
    ],
)
def test_a_wrong_case_is_refused_with_its_place(ws: Workspace, case: str, message: str) -> None:
    run = audit_notes(ws, "sound", case)
    assert run.code == 14 and message in run.json["message"]


def test_an_interrupt_ends_the_calls_and_gives_no_verdict(ws: Workspace, marker: str) -> None:
    ws.write("tool", f"#!/bin/sh\nexec sleep {marker}\n", 0o755)
    process = ws.start("audit", "--json", "--patience", "5m", "--", "./tool")
    assert wait_until(lambda: processes_with(marker))
    process.send_signal(signal.SIGINT)
    result = finish(process).json
    assert (result["outcome"], result.get("data"), survivors(marker)) == (
        "cancelled",
        None,
        [],
    )
