"""What all commands share: help, usage errors and streams; and list, describe, lint and log."""

import os
import re

import pytest

from harness import OPKIT, Workspace, finish

MANIFEST = """
    [op.search]
    description = "Search the notes"
    run = ["grep", "-m", "{max_lines}", "--", "{query}", "notes.txt"]
    args.query = "Word to look for"
    args.max_lines = { type = "integer", default = 10, min = 1, max = 200 }
    exit = { 1 = "empty" }

    [[op.search.example]]
    args = { query = "two words" }

    [op.clear]
    description = "Delete the notes"
    run = ["rm", "notes.txt"]
    effect = "destructive"
"""


@pytest.fixture(autouse=True)
def notes(ws: Workspace) -> None:
    ws.manifest(MANIFEST)
    ws.write("notes.txt", "one\ntwo words\n")


def test_every_command_has_help_with_examples(ws: Workspace) -> None:
    overview = ws.run("--help")
    assert (overview.code, overview.stderr) == (0, "")
    lines = overview.stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert "(default 1h)" in ws.run("help", "job", "start").stdout
    names = ws.command_names()
    assert {"run", "exec", "list", "describe", "lint", "log", "mcp"} <= set(names)
    for name in names:
        run = ws.run(*name.split(), "--help")
        assert (run.code, run.stderr) == (0, "")
        assert run.stdout.startswith(f"Usage: opkit {name} ")
        assert f" {name}" in run.stdout.split("Examples:\n")[1]
        assert ws.run("help", *name.split()).stdout == run.stdout
        assert ws.run(*name.split(), "-h", "--json").json["data"]["help"] == run.stdout
    assert not ws.state.exists()


def test_version(ws: Workspace) -> None:
    version = ws.run("--version", "--json").json["data"]["version"]
    assert re.fullmatch(r"\d+\.\d+\.\d+", version)
    assert ws.run("--version").stdout == f"opkit {version}\n"


def test_an_ops_help_comes_from_its_definition(ws: Workspace) -> None:
    run = ws.run("run", "search", "--help")
    assert (run.code, run.stderr) == (0, "")
    assert "Search the notes" in run.stdout
    assert "-C DIR" not in run.stdout, "it is refused after the op's name"
    assert re.search(r"--query TEXT +Word to look for \(required\)", run.stdout)
    assert re.search(r"--max-lines INTEGER .*200", run.stdout)
    assert re.search(r"empty +exit 0 .*the program exits 1", run.stdout)
    example = run.stdout.split("Examples:\n  opkit ")[1].splitlines()[0]
    assert ws.command("sh", "-c", f'"$0" {example}', OPKIT).stdout == "two words\n"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", "needs a command"),
        ("lsit", "did you mean 'list'"),
        ("help lsit", "did you mean 'list'"),
        ("--jsno list", "did you mean --json"),
        ("list --js", "unknown flag '--js'"),
        ("list extra", "unexpected argument 'extra'"),
        ("describe", "needs OP"),
        ("describe serch", "search"),
        ("log --limit 0", "--limit: '0' is not"),
        ("log --limit 1 --limit 2", "given twice"),
        ("-C nowhere list", "cannot enter 'nowhere'"),
        ("-C nowhere run search one", "cannot enter 'nowhere'"),
        ("run", "needs OP"),
        ("run serch one", "search"),
        ("run search", "query"),
        ("run search --qeury one", "did you mean --query"),
        ("run --query one search", "unknown flag '--query'"),
        ("run search one -C .", "put it first"),
        ("run search one --dry-run --preview", "exclude each other"),
        ("run clear --yes=false", "takes no value"),
    ],
)
def test_bad_usage_is_invalid_and_leaves_stdout_empty(ws: Workspace, words: str, expected: str) -> None:
    plain = ws.run(*words.split())
    assert (plain.code, plain.stdout) == (2, "")
    assert expected in plain.stderr
    typed = ws.run(*words.split(), "--json")
    assert (typed.code, typed.stdout) == (2, "")
    assert (typed.json["outcome"], typed.json["ok"]) == ("invalid", False)
    assert expected in typed.json["message"] + typed.json.get("hint", "")


def test_the_workspace_is_found_from_a_subfolder_or_with_dash_c(ws: Workspace) -> None:
    ws.write("deep/er/file")
    assert ws.run("run", "search", "one", cwd="deep/er").stdout == "one\n"
    assert ws.run("-C", "work", "run", "search", "one", cwd="..").stdout == "one\n"
    assert "search" in ws.run("list", "-C", ws.path, cwd="..").stdout


def test_list_keeps_the_declared_order(ws: Workspace) -> None:
    ops = ws.run("list", "--json").json["data"]["ops"]
    assert [(op["name"], op["effect"]) for op in ops] == [("search", "read"), ("clear", "destructive")]
    assert [line.split()[0] for line in ws.run("list").stdout.splitlines()] == ["search", "clear"]


def test_without_a_manifest_list_is_empty_and_lint_does_not_pass(ws: Workspace) -> None:
    (ws.path / "opkit.toml").unlink()
    listed = ws.run("list")
    assert (listed.code, listed.stdout) == (0, "")
    assert "opkit.toml" in listed.stderr
    assert ws.run("list", "--json").json["outcome"] == "empty"
    assert ws.run("lint").code == 14


def test_describe(ws: Workspace) -> None:
    data = ws.run("describe", "search", "--json").json["data"]
    assert (data["name"], data["run"][0]) == ("search", "grep")
    assert data["input_schema"]["required"] == ["query"]
    text = ws.run("describe", "search").stdout
    assert all(part in text for part in ("opkit.toml:1", "grep -m", "--query TEXT", "Outcomes:"))


@pytest.mark.parametrize("words", ["list", "describe a", "lint", "run a", "run a --help", "mcp"])
def test_a_broken_manifest_is_bad_config_with_its_line(ws: Workspace, words: str) -> None:
    ws.manifest('[op.a]\ndescription = "A"\nrun = ["true"]\ntimeuot = "5s"\n')
    run = ws.run(*words.split(), "--json")
    assert (run.code, run.stdout, run.json["outcome"]) == (14, "", "bad_config")
    assert "opkit.toml:4" in run.json["message"]
    assert "timeout" in run.json["hint"]


def test_lint_compiles_every_pattern(ws: Workspace) -> None:
    data = ws.run("lint", "--json").json["data"]
    assert (data["ops"], data["warnings"]) == (2, [])
    ws.manifest('[op.a]\ndescription = "A"\nrun = ["echo", "{x}"]\nargs.x = { pattern = "(" }\n')
    run = ws.run("lint")
    assert (run.code, run.stdout) == (14, "")
    assert "opkit.toml:" in run.stderr
    assert "pattern" in run.stderr


def test_lint_names_the_hosts_that_would_cut_a_name(ws: Workspace) -> None:
    ws.manifest(f'name = "{"s" * 19}"\n[op.{"t" * 40}]\ndescription = "A"\nrun = ["true"]\n')
    run = ws.run("lint", "--json")
    assert run.code == 0
    assert [warning["host"] for warning in run.json["data"]["warnings"]] == ["Claude Code", "Gemini CLI"]
    assert "Gemini CLI would cut" in ws.run("lint").stdout


def test_log_shows_calls_and_refusals_newest_first(ws: Workspace) -> None:
    head = ws.git_init()
    assert ws.run("log", "--json").json["outcome"] == "empty"
    called = ws.run("run", "search", "one", "--json").json
    ws.run("run", "search", "--bogus")
    ws.run("run", "serch")
    ws.run("exec", "--timeout", "soon", "--", "true")
    records = ws.records()
    assert [(record["op"], record["outcome"], record["surface"]) for record in records] == [
        ("exec", "invalid", "cli"),
        ("serch", "invalid", "cli"),
        ("search", "invalid", "cli"),
        ("search", "ok", "cli"),
    ]
    assert (records[3]["id"], records[3]["head"]) == (called["id"], head)
    assert records[3]["argv"] == ["grep", "-m", "10", "--", "one", "notes.txt"]
    lines = ws.run("log", "--limit", "2").stdout.splitlines()
    assert [line.split()[1] for line in lines] == [record["id"] for record in records[:2]]


def test_control_characters_from_manifests_and_records_stay_text(ws: Workspace) -> None:
    ws.manifest('[op.a]\ndescription = "A \\u001b[2J"\nrun = ["echo", "\\u001b[2J\\nforged"]\n')
    assert ws.run("run", "a").stdout == "\x1b[2J\nforged\n"
    for words in ("log", "list", "describe a", "run a --help", "run a --dry-run", "run \x1b[2J", "\x1b[2J"):
        run = ws.run(*words.split())
        assert "\\u001b[2J" in run.stdout + run.stderr
        assert "\x1b" not in run.stdout + run.stderr
    assert len(ws.run("log").stdout.splitlines()) == len(ws.records())


@pytest.mark.parametrize(
    ("words", "code"),
    [("list", 10), ("--help", 10), ("run search one", 10), ("run search one --json", 10), ("exec yes", 125)],
)
def test_a_full_disk_on_stdout_is_an_error(ws: Workspace, words: str, code: int) -> None:
    with open("/dev/full", "wb") as full:
        run = finish(ws.start(*words.split(), stdout=full))
    assert run.code == code
    assert "cannot write to standard output" in run.stderr


def test_a_closed_pipe_ends_a_listing_quietly(ws: Workspace) -> None:
    reader, writer = os.pipe()
    os.close(reader)
    run = finish(ws.start("list", stdout=writer))
    os.close(writer)
    assert (run.code, run.stderr) == (0, "")


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_standard_descriptors_cause_no_mix_up(ws: Workspace, closed: str) -> None:
    script = "cat; echo out; echo err >&2; exit 3"
    run = ws.command("sh", "-c", f'exec "$0" exec -- sh -c "$1" {closed}', OPKIT, script)
    assert run.code == 3
    assert run.stdout == ("" if ">&-" in closed.split() else "out\n")
    assert run.stderr == ("" if "2>&-" in closed else "err\n")
    assert [record["exit_code"] for record in ws.records()] == [3]
