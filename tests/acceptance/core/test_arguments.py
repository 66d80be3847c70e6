"""From the words of `opkit run` to the program's argv: values stay data."""

import json

import pytest

from harness import Workspace

MANIFEST = r"""
    [op.show]
    description = "Print each argument, ended by a NUL"
    run = ["printf", "--", '%s\0', "{text}", "{loud}", "{line_count}", "{tags}"]
    args.text = "Any text"
    args.loud = { type = "boolean", flag = "--loud" }
    args.line_count = { type = "integer", optional = true, min = -5, max = 5 }
    args.tags = { list = true, optional = true }

    [op.copy]
    description = "A required list before a required value"
    run = ["printf", "--", '%s\0', ["from", "{sources}"], "to", "{target}"]
    args.sources = { list = true }
    args.target = "Where to"

    [op.sort_text]
    description = "Sort the file that a string names"
    run = ["sort", "{file}"]
    args.file = "File to sort"
    effect = "write"

    [op.sort_path]
    description = "Sort the file that a path names"
    run = ["sort", "{file}"]
    args.file = { type = "path" }
    effect = "write"
"""


@pytest.fixture(autouse=True)
def ops(ws: Workspace) -> None:
    ws.manifest(MANIFEST)


def argv(ws: Workspace, *words: str, stdin: str | None = None) -> list[str]:
    run = ws.run("run", *words, stdin=stdin)
    assert (run.code, run.stderr) == (0, "")
    return run.stdout.split("\0")[:-1]


@pytest.mark.parametrize(
    "value",
    ["a b", "a | b; $(c)", "a\nb", "[a,b]", '["a"]', "007", "null", "{tags}", "a=b", "é", "", "--json"],
)
def test_a_value_is_one_literal_argument_in_every_form(ws: Workspace, value: str) -> None:
    assert argv(ws, "show", "--text", value) == [value]
    assert argv(ws, "show", f"--text={value}") == [value]
    assert argv(ws, "show", "--", value) == [value]
    assert argv(ws, "show", "x", "--tags", value) == ["x", value]
    assert argv(ws, "show", "--args", json.dumps({"text": value})) == [value]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("show x --loud", "x --loud"),
        ("show --loud x", "x --loud"),
        ("show x --loud=false", "x"),
        ("show x --line-count 3", "x 3"),
        ("show x --line_count -3", "x -3"),
        ("show -3", "-3"),
        ("show x --tags a,b --tags c", "x a,b c"),
        ('show x --loud --args {"tags":["a"],"loud":null}', "x --loud a"),
        ("copy a b c", "from a from b to c"),
        ("copy --target c a b", "from a from b to c"),
    ],
)
def test_flags_and_positions(ws: Workspace, words: str, expected: str) -> None:
    assert argv(ws, *words.split()) == expected.split()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("show --text", "--text needs a value"),
        ("show --tex x", "did you mean --text"),
        ("show x y", "no argument left for 'y'"),
        ("show x --text y", "no argument left for 'x'"),
        ("show x --loud false", "--NAME=false"),
        ("show x --loud=maybe", "loud"),
        ("show x --line-count 1 --line_count 2", "given twice"),
        ("show x --line-count 6", "line_count"),
        ("show x --line-count 1.5", "line_count"),
        ('show --text x --args {"text":"y"}', "both as a flag and in --args"),
        ('show x --args {"text":"y"}', "no argument left"),
        ('show x --args {"lout":true}', "loud"),
        ("show --args [1]", "not a JSON object"),
        ("show --args {", "not JSON"),
        ("show --args -", "not JSON"),
        ("copy a", "target"),
    ],
)
def test_wrong_or_conflicting_arguments_are_refused(ws: Workspace, words: str, expected: str) -> None:
    run = ws.run("run", *words.split())
    assert (run.code, run.stdout) == (2, "")
    assert expected in run.stderr


def test_a_list_sent_as_a_string_is_decoded_once(ws: Workspace) -> None:
    once = json.dumps(["a", "b"])
    assert argv(ws, "show", "x", "--args", json.dumps({"tags": once})) == ["x", "a", "b"]
    assert argv(ws, "show", "x", "--args", json.dumps({"tags": json.dumps([once])})) == ["x", once]


def test_args_on_standard_input_may_have_a_bom_and_crlf(ws: Workspace) -> None:
    assert argv(ws, "show", "--args", "-", stdin='\ufeff{\r\n"text": "x"\r\n}\r\n\r\n') == ["x"]


def test_args_on_standard_input_are_bounded(ws: Workspace) -> None:
    huge = ws.run("run", "show", "--args", "-", stdin=" " * (17 << 20) + "{}")
    assert (huge.code, "16 MiB" in huge.stderr) == (2, True)
    deep = ws.run("run", "show", "--args", "-", stdin="[" * 200_000)
    assert (deep.code, "nested" in deep.stderr) == (2, True)


def test_a_value_cannot_become_an_option(ws: Workspace) -> None:
    made = ws.path / "made.txt"
    assert ws.run("run", "sort_text", "--file", "--output=made.txt").code == 2
    assert ws.run("run", "sort_text", "--", "--output=made.txt").code == 2
    ws.write("--output=made.txt", "b\na\n")
    assert ws.run("run", "sort_path", "--file=--output=made.txt").stdout == "a\nb\n"
    assert not made.exists()

    assert ws.run("exec", "--", "sort", "--output=made.txt").code == 0
    assert made.exists()


def test_a_path_stays_inside_the_workspace(ws: Workspace) -> None:
    (ws.path / "link").symlink_to(ws.write("../outside.txt", "private\n"))
    for path in ("../outside.txt", "link"):
        run = ws.run("run", "sort_path", path)
        assert (run.code, run.stdout) == (6, "")


@pytest.mark.parametrize("name", ["json", "brief", "args", "yes", "help", "preview", "dry_run"])
def test_an_argument_cannot_shadow_a_flag_of_run(ws: Workspace, name: str) -> None:
    ws.manifest(f'[op.a]\ndescription = "A"\nrun = ["echo", "{{{name}}}"]\nargs.{name} = "Text"\n')
    assert ws.run("run", "a", "x").code == 14


@pytest.mark.parametrize("name", ["link", "link/", "new/", "real/.", "real/../real"])
def test_an_absolute_path_names_what_the_relative_one_does(ws: Workspace, name: str) -> None:
    ws.write("real/file")
    (ws.path / "link").symlink_to("real")
    (ws.root / "alias").symlink_to(ws.path)
    plan = ws.run("run", "sort_path", f"{ws.root}/alias/{name}", "--dry-run", "--json").json["plan"]
    assert plan["argv"][1] == f"{ws.path}/{name.removeprefix('real/../')}"


def test_a_link_outside_the_workspace_is_not_taken_for_its_target(ws: Workspace) -> None:
    (ws.root / "link").symlink_to(ws.write("file"))
    assert ws.run("run", "sort_path", ws.root / "link").code == 6


def test_a_choice_may_start_with_a_dash_and_a_wrong_pattern_names_its_op(ws: Workspace) -> None:
    op = '[op.a]\ndescription = "A"\nrun = ["echo", "{v}"]\nargs.v = '
    ws.manifest(op + '{ choices = ["-a", "-b"], default = "-a" }')
    assert ws.run("run", "a").stdout == "-a\n"
    ws.manifest(op + '{ pattern = "(?!a)" }')
    assert "opkit.toml:1: the pattern" in ws.run("run", "a", "x").stderr
