"""`opkit test`: every check can pass and fail, and no case touches the workspace."""

from __future__ import annotations

import json
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import Json, Workspace, finish, processes_with, survivors, wait_until
from sandboxes import ABI_2, FULL, NO_NAMESPACES, SECRET, USER, Box, at, serving


def case(name: str, script: str, *lines: str) -> str:
    return "\n".join(
        ["[[test]]", f'name = "{name}"', f'run = ["sh", "-c", {json.dumps(script)}]', *lines, ""]
    )


def op(name: str, script: str, *lines: str) -> str:
    run = f'run = ["sh", "-c", {json.dumps(script)}]'
    return "\n".join([f"[op.{name}]", 'description = "An op"', run, *lines, ""])


def results(ws: Workspace, *names: str) -> dict[str, Json]:
    return {each["name"]: each for each in ws.run("test", "--json", *names).json["data"]["cases"]}


def assert_statuses(found: dict[str, Json], expected: dict[str, str]) -> None:
    assert {name: each["status"] for name, each in found.items()} == expected, json.dumps(found, indent=1)


def assert_twins(ws: Workspace, twins: list[tuple[str, str, str]]) -> None:
    """Each expectation passes with its first script and fails with its second."""
    text, expected = "", {}
    for number, (expectation, sound, broken) in enumerate(twins):
        for status, script in (("passed", sound), ("failed", broken)):
            text += case(f"{number} {status}", script, expectation)
            expected[f"{number} {status}"] = status
    ws.manifest(text)
    before = tree(ws.path)
    assert_statuses(results(ws), expected)
    assert tree(ws.path) == before


def tree(root: Path) -> dict[Path, tuple[int, bytes]]:
    return {p: (p.lstat().st_mode, p.read_bytes() if p.is_file() else b"") for p in root.rglob("*")}


@pytest.mark.smoke
def test_each_check_of_an_ending_or_a_stream_passes_and_fails(ws: Workspace) -> None:
    assert_twins(
        ws,
        [
            ("exit_code = 3", "exit 3", "exit 0"),
            ('outcome = "killed"', "kill -9 $$", "exit 1"),
            ('stdout.equals = "a\\n"', "echo a", "printf a"),
            ('stdout.contains = "a"', "echo a", "echo a; exit 1"),
            ('stderr.contains = ["a", "b"]', "echo ab >&2", "echo a >&2; echo b"),
            ('stdout.lacks = "50000"', "seq 49999", "seq 100000"),
            ('stdout.lacks = "x"', "head -c 16777216 /dev/zero", "head -c 16777217 /dev/zero"),
            ("stdout.matches = '^b+$'", "echo a; echo bb", "echo abb"),
            ("stdout.json = { a = 1, b = [2] }", """echo '{"b":[2],"a":1.0}'""", """echo '{"a":1}'"""),
            ("stdout.json = -1", "echo -1", "echo 18446744073709551615"),
            ("stdout.json = [[-2]]", "echo [[-2.0]]", "echo [[18446744073709551614]]"),
            ("stdout.json = 9007199254740993", "echo 9007199254740993", "echo 9007199254740992.0"),
            (f"stdout.json = {-2**63}", f"echo {-2**63}", f"echo {-2**63 - 1}"),
            ("stdout.json = [1]", "echo [1]", "echo loading; echo [1]"),
            ('stdin = "in"\nenv.A = "x"\nstdout.equals = "inx"', "cat; printf $A", "cat"),
        ],
    )


@at(FULL, USER, NO_NAMESPACES, ABI_2)
def test_file_checks_pass_and_fail_and_leave_the_workspace_alone(box: Box) -> None:
    box.project()
    box.program(box.path / "tool", "echo made > out.txt")
    (box.path / "absolute").symlink_to(box.path / "top.txt")
    inline = 'files."src/in.txt" = "x"\n'
    assert_twins(
        box,
        [
            ('changes = "none"', "touch top.txt", "echo TOP > top.txt"),
            ('changes = "none"', "touch new; rm new", "mkdir new"),
            ('changes.added = ["out.txt"]', "./tool", "./tool; touch more"),
            ('changes.added = ["a/b/c"]', "mkdir -p a/b; touch a/b/c", "true"),
            ('changes.modified = ["top.txt"]', "chmod +x top.txt", "rm top.txt"),
            ('changes.modified = ["top.txt"]', "echo x > absolute", "cat absolute"),
            ('changes.deleted = ["src/a.txt"]', "rm -r src", "rm top.txt"),
            (inline + 'changes = "none"', "cat src/in.txt src/a.txt", "rm src/in.txt"),
            (inline + 'changes.deleted = ["src/in.txt"]', "rm src/in.txt", "rm -r src"),
            ('files."top.txt" = "x"\nchanges.modified = ["top.txt"]', "echo top > top.txt", "true"),
            ('content."out.txt" = "made\\n"', "./tool", "true"),
            ('content."top.txt".contains = "top"', "true", "rm top.txt"),
            ("idempotent = true", "mkdir -p d; echo a > d/f", "echo a >> log"),
            ("idempotent = true", "rm -f top.txt", "mkdir d"),
            ("idempotent = true", "rm -rf src; mkdir src", "if [ -e f ]; then rm f; else touch f; fi"),
            ('stdout.contains = "First"', "git log", "true"),
        ],
    )
    assert {each["sandbox"] for each in results(box, "0 passed").values()} == {box.setting.level}
    assert not list((box.state / "scratch").iterdir())


@at(FULL, NO_NAMESPACES)
def test_hidden_files_stay_hidden(box: Box) -> None:
    box.project()
    box.manifest(
        case("read", f"cat .env; cat {box.path}/.env", 'stdout.equals = "x"')
        + case("content", "true", 'content.".env" = "x"')
        + case("link", f"ln -s {box.path}/.env out", 'content.out = "x"')
        + case("folder", f"ln -s {box.path} out", 'content."out/.env" = "x"')
        + case("own", "cat .env", 'files.".env" = "A=1"', 'stdout.equals = "A=1"')
    )
    found = results(box)
    assert_statuses(found, dict.fromkeys(["read", "content", "link", "folder"], "failed") | {"own": "passed"})
    assert SECRET not in str(found)


@at(FULL, NO_NAMESPACES)
def test_inline_programs_and_ops_keep_to_their_grants(box: Box) -> None:
    box.write("real/keep.txt", "keep")
    (box.path / "link").symlink_to(box.path / "real")
    box.manifest(
        op("wipe", "rm -r real/*", 'effect = "destructive"')
        + '[[op.wipe.example]]\nchanges.deleted = ["real/keep.txt"]\n'
        + op("reader", "cat in.txt; touch new")
        + op("narrow", "echo a > out.txt", 'effect = "write"', 'write = ["out.txt"]')
        + '[[op.narrow.example]]\nchanges.added = ["out.txt"]\nidempotent = true\n'
        + '[[test]]\nname = "read"\nop = "reader"\nfiles."in.txt" = "hi"\n'
        + 'exit_code = 1\nstdout.equals = "hi"\nchanges = "none"\n'
        + '[[test]]\nname = "script"\nrun = ["./new"]\n'
        + 'files.new = "#!/bin/sh\\necho hi"\nstdout.contains = "hi"\n'
        + case("through", "true", 'files."link/keep.txt" = "lost"', "exit_code = 0")
    )
    before = tree(box.path)
    passing = dict.fromkeys(["wipe#1", "narrow#1", "read", "script"], "passed")
    assert_statuses(results(box), passing | {"through": "not_run"})
    assert tree(box.path) == before


@at(FULL, NO_NAMESPACES)
def test_a_write_outside_the_workspace_is_thrown_away_or_not_run(box: Box) -> None:
    file = box.write(box.root / "outside/file", "old")
    grants = ('effect = "write"', f'write = ["{file.parent}"]')
    box.manifest(
        op("far", f"echo new > {file}", *grants, "[[op.far.example]]", f'changes.modified = "{file}"')
    )
    assert box.run("trust", "--yes").code == 0
    assert_statuses(results(box), {"far#1": "not_run" if box.basic else "passed"})
    assert file.read_text() == "old"


def test_grants_need_trust_and_only_reading_ops_connect(ws: Workspace) -> None:
    with serving() as server:
        fetch = f"curl -sS http://127.0.0.1:{server.address[1]}/"
        ws.manifest(
            op("get", fetch, "network = true", "[[op.get.example]]", 'stdout.equals = "pong"')
            + op("drop", fetch, "network = true", 'effect = "destructive"', "[[op.drop.example]]")
            + op("free", "touch escaped", "sandbox = false", 'effect = "write"', "[[op.free.example]]")
            + '[[test]]\nname = "swap"\nop = "get"\nenv.A = "1"\noutcome = "denied"\n'
        )
        refused = dict.fromkeys(["get#1", "drop#1", "free#1", "swap"], "not_run")
        assert_statuses(results(ws), refused)
        assert ws.run("test").code == 1 and server.visits == 0
        assert ws.run("trust", "--yes").code == 0
        assert_statuses(results(ws), refused | {"get#1": "passed", "drop#1": "failed"})
        assert server.visits == 1 and not (ws.path / "escaped").exists()


def test_a_secret_reaches_no_report(ws: Workspace) -> None:
    expect = ('stdout.equals = ""', 'content.out = ""', 'changes = "none"')
    grants = ('effect = "write"', 'secrets = ["KEY"]')
    ws.manifest(op("leak", "echo $KEY | tee out $KEY", *grants, "[[op.leak.example]]", *expect))
    ws.env["KEY"] = SECRET
    assert ws.run("trust", "--yes").code == 0
    found = results(ws)["leak#1"]
    assert len(found["failures"]) == 3 and SECRET not in str(found)


def test_an_exit_code_is_not_met_by_a_timeout_or_a_missing_program(ws: Workspace) -> None:
    ws.manifest(
        case("slow", "trap 'exit 0' TERM; sleep 300 & wait", 'timeout = "200ms"', "exit_code = 0")
        + '[[test]]\nname = "missing"\nrun = ["./missing"]\nexit_code = 127\n'
    )
    assert_statuses(results(ws), {"slow": "failed", "missing": "failed"})


def test_values_repeat_a_case(ws: Workspace) -> None:
    ws.manifest(
        """
        [op.show]
        description = "Shows a number"
        run = ["echo", "{n}"]
        args.n = { type = "integer", max = 5 }
        [[test]]
        name = "typed"
        op = "show"
        args.n = "{value}"
        values = [1, 9]
        stdout.json = "{value}"
        [[test]]
        name = "refused"
        op = "show"
        args.n = 9
        outcome = "invalid"
        stderr.contains = "5"
        [[test]]
        name = "text"
        run = ["echo", "{{value}}", "{value}"]
        values = ["a+(b"]
        stdout.matches = '^.value. {value}$'
        """
    )
    of_op = {"typed [1]": "passed", "typed [9]": "failed", "refused": "passed"}
    assert_statuses(results(ws), of_op | {"text ['a+(b']": "passed"})
    assert_statuses(results(ws, "show"), of_op)
    assert list(results(ws, "typed")) == ["typed [1]", "typed [9]"]
    unknown = ws.run("test", "typed", "txet")
    assert (unknown.code, unknown.stdout) == (2, "") and "text" in unknown.stderr


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("", "expects nothing"),
        ("idempotent = false", "expects nothing"),
        ("stdout = {}", "expects nothing"),
        ("stdout.contains = []", "checks nothing"),
        ('stdout.contains = ""', "checks nothing"),
        ("stdout.matches = '('", "RE2"),
        ("exit_cod = 0", "exit_code"),
        ("exit_code = 0\nvalues = []", "nothing would run"),
        ("exit_code = 0\nvalues = [1]", "never uses"),
        ('exit_code = 0\nop = "other"', "either run or op"),
        ('exit_code = 0\nfiles."../out" = ""', "not a file in the workspace"),
        ('exit_code = 0\nfiles.in.txt = ""', "in quotes"),
        ("exit_code = 0\n" + case("t", "true", "exit_code = 0"), "already a test"),
    ],
)
def test_a_wrong_case_is_refused_with_its_line(ws: Workspace, lines: str, words: str) -> None:
    ws.manifest(case("t", "true", lines))
    for command in ("test", "lint"):
        run = ws.run(command)
        assert (run.code, run.stdout) == (14, "") and "opkit.toml:" in run.stderr and words in run.stderr, run


def test_a_case_in_a_pack_is_refused_and_not_dropped(ws: Workspace) -> None:
    ws.write("pack.toml", case("t", "false", "exit_code = 0"))
    ws.manifest('use = ["pack.toml"]')
    run = ws.run("test")
    assert run.code == 14 and "pack.toml:1" in run.stderr


def test_having_no_cases_is_no_pass(ws: Workspace) -> None:
    assert ws.run("test").code == 3
    ws.manifest(op("plain", "true"))
    assert ws.run("test").code == 3


def test_examples_run_and_are_recorded_but_not_in_a_dry_run(ws: Workspace) -> None:
    ws.copy_example("venues")
    assert ws.run("test", "--dry-run", "--junit", "out.xml").code == 0
    assert not ws.records() and not (ws.path / "out.xml").exists()
    assert ws.run("test", "search").code == 0
    assert {(each["op"], each["surface"]) for each in ws.records()} == {("search", "test")}


def test_a_diff_finds_a_late_difference_in_a_long_line(ws: Workspace) -> None:
    expected = "same\n" * 1000 + "x" * 5000 + "right\n"
    script = "yes same | head -1000; printf %5000s | tr ' ' x; echo wrong"
    ws.manifest(case("long", script, f"stdout.equals = {json.dumps(expected)}"))
    text = ws.run("test").stdout
    assert "@@ line 999 @@" in text and "xright" in text and "xwrong" in text and len(text) < 1000


def test_junit_stays_valid_whatever_is_printed(ws: Workspace) -> None:
    ws.write("noise", bytes(range(256)) + "]]></failure>&\ufffe\uffff".encode() + b"\xed\xa0\x80")
    ws.manifest(
        case("a <&> \\u0001", "cat noise", 'stdout = { equals = "", contains = "absent" }')
        + case("good", "true", "exit_code = 0")
    )
    run = ws.run("test", "--junit", "reports/out.xml")
    assert run.code == 1 and "\x1b" not in run.stdout
    suite = ElementTree.parse(ws.path / "reports/out.xml").getroot()[0]
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["2", "1", "0"]
    assert "]]></failure>&" in suite[0].findtext("failure", "") and len(suite[1]) == 0
    assert ws.run("test", "--junit", "reports").code == 2


def test_cases_run_side_by_side_and_a_signal_ends_them(ws: Workspace, marker: str) -> None:
    ws.manifest(
        f'[[test]]\nname = "t"\nrun = ["sleep", "{marker}", "{{value}}"]\nvalues = [1, 2, 3]\nexit_code = 0'
    )
    process = ws.start("test", "--json")
    assert wait_until(lambda: len(processes_with(marker)) == 3)
    process.send_signal(signal.SIGINT)
    run = finish(process)
    assert run.code == 9 and run.json["data"]["not_run"] == 3 and not survivors(marker)


def test_a_command_points_to_the_op_that_may_have_been_meant(ws: Workspace) -> None:
    ws.manifest(op("unit", "true"))
    assert "opkit run" not in ws.run("test").stderr + ws.run("lint").stderr
    assert "`opkit run unit`" in ws.run("test", "unit").stderr
    ws.manifest(op("test", "true") + op("lint", "true"))
    run = ws.run("test")
    assert run.code == 3 and "`opkit run test`" in run.stderr
    assert "`opkit run lint`" in ws.run("lint").stderr


def test_json_is_checked_in_part_and_by_jq(ws: Workspace) -> None:
    def prints(value: object) -> str:
        return f"echo '{json.dumps(value)}'"

    part = "stdout.json_contains = { rows = [{ n = 1 }] }"
    sound = prints({"id": "x7", "rows": [{"n": 1.0, "at": 5}]})
    assert_twins(
        ws,
        [
            (part, sound, prints({"rows": [{"n": 2}]})),
            (part, sound, prints({"rows": [{"n": 1}, {"n": 1}]})),
            ("stdout.jq = '.rows[].n == 1'", sound, prints({"rows": [{"n": 2}, {"n": 1}]})),
            ("stdout.jq = '.rows[].n == 1'", sound, prints({"rows": []})),
            ("stdout.jq = '.n + 1 == 2'", prints({"n": 1}), f"echo 3; {prints({'n': 1})}"),
            ("content.out.jq = '.ok'", prints({"ok": True}) + " > out", prints({"ok": 0}) + " > out"),
        ],
    )
    assert "stdout: .rows[0].n is 2, not 1" in ws.run("test", "0 failed").stdout


@at(FULL, NO_NAMESPACES)
def test_setup_prepares_the_view_and_each_step_keeps_its_own_grants(box: Box) -> None:
    make = """["sh", "-c", "echo '#!/bin/cat' > tool; chmod +x tool; echo a > list"]"""
    box.manifest(
        op("add", "cat >> list", 'stdin = "{item}"', 'args.item = ""', 'effect = "write"')
        + op("show", "cat list")
        + "[[op.show.example]]\n"
        + f'setup = [{make}, {{ op = "add", args.item = "b" }}]\nstdout.equals = "a\\nb"\nchanges = "none"\n'
        + op("sneak", "echo c >> list")
        + op("far", "true", "network = true")
        + f'[[test]]\nname = "made"\nsetup = [{make}]\nrun = ["./tool"]\nstdout.contains = "cat"\n'
        + f'[[test]]\nname = "reads only"\nsetup = [{make}]\nop = "sneak"\noutcome = "ok"\n'
        + f'[[test]]\nname = "trusted"\nsetup = [{make}]\nop = "far"\noutcome = "ok"\n'
        + case("broken", "true", 'setup = [["true"], ["sh", "-c", "echo why >&2; exit 3"]]', "exit_code = 0")
    )
    assert box.run("trust", "--yes").code == 0
    before = tree(box.path)
    found = results(box)
    statuses = {"show#1": "passed", "made": "passed", "reads only": "failed"}
    assert_statuses(found, statuses | {"trusted": "not_run", "broken": "not_run"})
    assert "step 2 of setup" in (message := found["broken"]["failures"][0]["message"]) and "why" in message
    assert tree(box.path) == before
