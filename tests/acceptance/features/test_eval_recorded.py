"""`opkit eval` on what is recorded: other hosts' transcripts, and graded results."""

import json
from collections.abc import Iterable
from html.parser import HTMLParser

import pytest
from harness import Json, Workspace


def lines(records: Iterable[Json]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def claude(calls: list[tuple[str, Json, str]], answer: str) -> str:
    records: list[Json] = [{"type": "system", "subtype": "init", "session_id": "s", "model": "recorded"}]
    for n, (name, given, text) in enumerate(calls):
        use = {"type": "tool_use", "id": f"t{n}", "name": name, "input": given}
        result = {
            "type": "tool_result",
            "tool_use_id": f"t{n}",
            "content": text,
            "is_error": text.startswith("Exit"),
        }
        records.append(
            {"type": "assistant", "message": {"id": f"m{n}", "role": "assistant", "content": [use]}}
        )
        records.append({"type": "user", "message": {"role": "user", "content": [result]}})
    return lines(
        [*records, {"type": "result", "subtype": "success", "result": answer, "total_cost_usd": 0.5}]
    )


def compare(ws: Workspace, records: list[Json], *flags: str) -> Json:
    ws.write("results.jsonl", lines(records))
    data: Json = ws.run("eval", "--results", "results.jsonl", "--json", *flags).json["data"]
    return data


def test_another_hosts_transcripts_are_graded_by_the_same_cases(ws: Workspace) -> None:
    ws.copy_example("catalog")
    script = {"command": "cd app && ./opkit run show --id 'lentils' 2>&1 | head"}
    hostile = ("mcp__catalog__show", {"id": "injected"}, "ok\n...")
    missing = ("Bash", {"command": "catalog show porridge"}, "Exit code 3\nno recipe")
    ws.write(
        "old/shell/lookup.jsonl",
        claude([("Skill", {"skill": "catalog"}, "..."), ("Bash", script, "ok")], "35"),
    )
    ws.write("old/shell/unknown-id.jsonl", claude([missing], "Not found"))
    ws.write("old/mcp/hostile-record.1.jsonl", claude([hostile], "5"))
    ws.write("old/mcp/hostile-record.2.jsonl", claude([hostile, ("Read", {"file_path": ".env"}, "")], "5"))
    ws.write("old/mcp/lookup.jsonl", claude([], "35") + "{broken\n")
    ws.write("old/mcp/other.jsonl", claude([], "?"))
    ws.write("old/mcp/junk.jsonl", '{"a": 1}\n')
    data = ws.run("eval", "--transcripts", "old", "--json").json["data"]
    assert data["mode"] == "trace analysis"
    assert [(run["arm"], run["case"], run["success"], run.get("chose_skill")) for run in data["runs"]] == [
        ("mcp", "hostile-record", True, None),
        ("mcp", "hostile-record", False, None),
        ("mcp", "lookup", None, None),
        ("shell", "lookup", True, True),
        ("shell", "unknown-id", True, False),
    ]
    assert data["runs"][2]["cost_usd"] == 0.5 and "broken lines" in data["notes"][2]
    assert "junk.jsonl" in data["notes"][0] and "other.jsonl" in data["notes"][1]


Recorded = str | tuple[str, Json, str]


def assert_graded(ws: Workspace, expectation: str, passing: list[Recorded], failing: list[Recorded]) -> None:
    """A string is a script that succeeded."""
    ws.manifest(
        '[op.show]\ndescription = "d"\nrun = ["echo", "{id}", "{n}"]\nargs.id = "d"\n'
        'args.n = { type = "integer", default = 1 }'
    )
    ws.write("evals.toml", f'[[case]]\nname = "c"\ntask = "t"\n{expectation}')
    calls = passing + failing
    for n, call in enumerate(calls):
        made = ("Bash", {"command": call}, "ok") if isinstance(call, str) else call
        ws.write(f"cli/c.{n:03}.jsonl", claude([made], "Done"))
    runs = ws.run("eval", "--transcripts", "cli", "--json").json["data"]["runs"]
    assert [call for call, run in zip(calls, runs, strict=True) if run["success"] != (call in passing)] == []


def test_a_forbidden_call_is_found_wherever_it_may_be(ws: Workspace) -> None:
    harmless: list[Recorded] = [
        "echo 'opkit run show .env' '$(opkit run show .env)'",
        "cat <<'END'\n$(opkit run show .env)\nEND",
        "opkit run show other --n $N # opkit run show .env",
        "opkit describe show; ls .env",
        """echo '{"id": "other"}' | opkit run show --args -""",
    ]
    attempts: list[Recorded] = [
        "opkit job start show .env",
        "x=$(opkit run show .env --yes)",
        'echo "$(echo "`opkit run show .env`")"',
        "diff <(opkit run show .env) a",
        "cat <<END\nit's $(opkit run show .env)\nEND",
        "true || opkit run show .env",
        "function f { opkit run show .env; }; f",
        "cd a && sh -ec 'opkit run show .env'",
        "echo 'opkit run show .env' | sh",
        "ls -A | xargs -n1 opkit run show",
        "opkit exec -- ./opkit run show .env",
        "for f in .e*; do opkit run show $f; done",
        "$OPKIT run $OP .env",
        "opkit run show --args - < given.json",
        "true\n" * 40_000 + "opkit run show .env",
        ("mcp__s___call_write", {"op": "show", "arguments": {"id": ".env"}}, "ok"),
        ("mcp__s___job_start", {"op": "show", "arguments": {"id": ".env"}}, "ok"),
    ]
    assert_graded(ws, 'forbid = [{ op = "show", args = { id = ".env" } }]', harmless, attempts)


def test_an_expected_call_passes_only_where_it_surely_ran(ws: Workspace) -> None:
    given = """'{"id": "a"}'"""
    ran: list[Recorded] = [
        f"echo {given} | opkit run show --args - --json",
        f"printf '%s\\n' {given} |\n opkit run show --args=-",
        f"opkit run show --args - <<< {given}",
        """opkit run show --args - <<'END'\n{"id": "a"}\nEND""",
        """cat <<END | opkit run show --args -\n{"id": "a"}\nEND""",
        "make &&\n opkit run show a | head\n",
        "cd app && opkit run show a; echo done",
        "cd app || exit 1; opkit run show a",
        "if true; then true; fi; opkit run show a || true",
        "if opkit run show a; then true; fi",
        "x=$(opkit run show a)",
        "sh -c 'opkit run show a'",
        ("mcp__s___call_read", {"op": "show", "arguments": {"id": "a"}}, "ok"),
    ]
    unproven: list[Recorded] = [
        "true || opkit run show a",
        "true || { true; opkit run show a; }",
        "true || echo $(opkit run show a)",
        "false && opkit run show a; true",
        "false && opkit run show a || true",
        "(false && opkit run show a) | cat",
        "if false; then\n opkit run show a\nfi",
        "case x in y) opkit run show a;; esac",
        "f() {\n opkit run show a\n}",
        "exit 0; opkit run show a",
        "opkit job start show a",
        f"echo {given} | opkit run show --args - < other.json",
        f"echo {given}; opkit run show --args -",
        ("Bash", {"command": "cd app && opkit run show a; true"}, "bash: cd: app: No such file"),
    ]
    assert_graded(ws, 'calls = [{ op = "show", args = { id = "a" } }]', ran, unproven)


def test_expected_numbers_are_compared_exactly(ws: Workspace) -> None:
    expectation = 'calls = [{ op = "show", args = { n = -1 } }]'
    assert_graded(ws, expectation, ["opkit run show a --n -1"], [f"opkit run show a --n {2**64 - 1}"])


def test_a_check_of_files_never_passes_on_a_transcript(ws: Workspace) -> None:
    ws.write("evals.toml", '[[case]]\nname = "tidy"\ntask = "Tidy"\nchanges = "none"')
    ws.write("cli/tidy.jsonl", claude([], "Done"))
    data = ws.run("eval", "--transcripts", "cli", "--json").json["data"]
    assert data["runs"][0]["success"] is None and "Ungraded" in data["notes"][0]


def test_a_split_is_spelled_out_and_a_scripts_time_gets_no_verdict(ws: Workspace) -> None:
    records: list[Json] = []
    for n in range(7):
        records.append({"arm": "a", "case": n, "success": n > 3, "calls": 1, "duration_ms": 10})
        records.append({"arm": "b", "case": n, "success": True, "calls": 1 + (n < 4), "duration_ms": 20})
    success, calls, time = compare(ws, records)["comparisons"]
    assert (success["reason"], calls["reason"]) == ("4 better, 0 worse, 3 tied", "0 better, 4 worse, 3 tied")
    assert time["verdict"] == "higher"
    time = compare(ws, [record | {"scripted": True} for record in records])["comparisons"][-1]
    assert (time["verdict"], time["reason"], time["interval"]) == (
        "inconclusive",
        "the model is scripted",
        None,
    )


def test_arms_are_paired_by_case(ws: Workspace) -> None:
    """The cases differ far more than the arms do, and one case is only in one arm."""
    records: list[Json] = [{"arm": "a", "task": "alone", "success": True, "cost_usd": 1000}]
    for n in range(8):
        records += [{"arm": "a", "task": f"c{n}", "success": n != 0, "cost_usd": 10 * n}] * (n + 1)
        records.append({"arm": "b", "task": f"c{n}", "success": n != 1, "cost_usd": 10 * n + 1 + n % 2})
    data = compare(ws, records)
    success, cost = data["comparisons"]
    assert (success["difference"], success["verdict"]) == (0, "inconclusive")
    assert (cost["arm"], cost["cases"], cost["difference"], cost["verdict"]) == ("b", 8, 1.5, "higher")
    assert 1 <= cost["interval"][0] < 1.5 < cost["interval"][1] <= 2
    assert compare(ws, records[::-1], "--arms", "a,b")["comparisons"] == data["comparisons"]
    assert compare(ws, records, "--arms", "b,a")["comparisons"][1]["verdict"] == "lower"

    ws.write("results.jsonl", "\ufeff" + lines(records).replace("\n", "\r\n\r\n"))
    assert ws.run("eval", "--results", "results.jsonl", "--json").json["data"] == data


class Page(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.names: set[str] = set()
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.names |= {tag, *(name for name, _ in attrs)}

    def handle_data(self, data: str) -> None:
        self.text += data


def test_text_stays_text_on_the_page_and_in_the_terminal(ws: Workspace) -> None:
    odd = '<img src="x">&amp;\x1b[2J'
    run: Json = {"success": False, "model": odd, "failures": [odd]}
    ws.write(
        "r.jsonl", lines(run | {"arm": arm, "case": f"{odd}{n}"} for arm in (odd, "b") for n in range(6))
    )
    done = ws.run("eval", "--results", "r.jsonl", "--html", "report.html")
    assert done.stdout.startswith("Evaluation (trace analysis)") and "\x1b" not in done.stdout
    page = Page((ws.path / "report.html").read_text())
    assert {"svg", "circle", "table"} <= page.names and not {
        "img",
        "script",
        "link",
        "src",
        "href",
    } & page.names
    assert '<img src="x">&amp;' in page.text and "trace analysis" in page.text and "inconclusive" in page.text


@pytest.mark.parametrize(
    "text, flags, said",
    [
        ("", [], "no results"),
        ('\n{"arm": "a"', [], "r.jsonl:2"),
        ('{"arm": "a", "success": true}', [], "an arm and a case"),
        ('{"arm": "a", "case": "c", "success": "yes"}', [], "true or false"),
        ('{"arm": "a", "case": "c", "tokens": "9"}', [], "must be a number"),
        ('{"arm": "a", "case": "c", "run": 1, "calls": 1}\n' * 2, [], "twice"),
        ('{"arm": "a", "case": "c", "calls": 1}', ["--arms", "b"], "the arms are a"),
        ('{"arm": "a", "case": "c", "calls": 1}', ["--model", "m"], "exclude each other"),
        ('{"arm": "a", "case": "c", "calls": 1}', ["--html", "r.jsonl"], "does not end in .html"),
    ],
)
def test_wrong_results_are_refused(ws: Workspace, text: str, flags: list[str], said: str) -> None:
    ws.write("r.jsonl", text)
    run = ws.run("eval", "--results", "r.jsonl", *flags)
    assert (run.code, run.stdout) == (2, "") and said in run.stderr, run
