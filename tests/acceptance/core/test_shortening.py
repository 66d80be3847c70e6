"""What a bounded result keeps of a program's output."""

import json
import random

import pytest

from harness import Workspace
from outputs import GAP, noise, numbered, printed, shell, size

JUNK = random.Random(1).randbytes(50_000)


@pytest.mark.parametrize("text", ["a\nb\n", "a\r\nb\r\n", "a\r\nb\nc", "\n\n", "same\n" * 50, "é" * 128])
@pytest.mark.parametrize("code", [0, 1])
def test_output_that_fits_is_whole(ws: Workspace, text: str, code: int) -> None:
    result = printed(ws, text, "--max-output", "256", code=code)
    assert result["stdout"] == text and not result.get("truncated")


@pytest.mark.parametrize("bad", [b"\xff\xfe", b"\xed\xa0\x80", b"\xe2\x82"])
def test_text_around_invalid_utf8_survives(ws: Workspace, bad: bytes) -> None:
    shown = printed(ws, b"before " + bad + b" after\n")["stdout"]
    assert shown.startswith("before \ufffd") and shown.endswith(" after\n")


@pytest.mark.parametrize("between", ["\n", " "])
def test_a_huge_line_does_not_hide_the_last_word(ws: Workspace, between: str) -> None:
    result = printed(ws, "x" * 1_000_000 + between + "FATAL\n", code=1)
    assert result["outcome"] == "failed" and result["stdout"].endswith("FATAL\n") and size(result) <= 8192


def test_totals_are_exact_and_the_rest_needs_no_rerun(ws: Workspace) -> None:
    text = "".join(f"{n:09}\n" for n in range(500_000))
    result = printed(ws, text)
    (ws.path / "content").unlink()
    assert result["truncated"] and result["stdout_bytes"] == 5_000_000 and size(result) <= 8192
    assert f"opkit output {result['id']}" in result["hint"]
    assert ws.run("output", result["id"]).stdout == text


def test_a_progress_bar_leaves_its_last_state(ws: Workspace) -> None:
    bar = "".join(f"\r\x1b[32m{n / 1000:.1f}%\x1b[0m\x1b[K" for n in range(100_001))
    assert printed(ws, f"start\n{bar}\ndone\n")["stdout"] == "start\n100.0%\ndone\n"


def test_an_unrecognised_message_is_kept_and_nothing_is_invented(ws: Workspace) -> None:
    result = printed(ws, "the flux is askew\n", code=2)
    assert (result["outcome"], result["exit_code"], result["stdout"]) == ("failed", 2, "the flux is askew\n")


def test_no_match_is_empty_and_no_file_is_failed(ws: Workspace) -> None:
    ws.manifest('[op.find]\ndescription = "Find"\nrun = ["grep", "beans", "notes"]\nexit = { 1 = "empty" }\n')
    lacking = ws.run("run", "find", "--json").json
    assert lacking["outcome"] == "failed" and "No such file" in lacking["stderr"]
    ws.write("notes", "lentils\n")
    assert ws.run("run", "find", "--json").json["outcome"] == "empty"


@pytest.mark.parametrize("budget", [256, 2048, 8192])
@pytest.mark.parametrize("lines", [400, pytest.param(60_000, marks=pytest.mark.release)])
def test_kept_lines_are_the_programs_own_and_gaps_name_the_rest(
    ws: Workspace, budget: int, lines: int
) -> None:
    text = noise(lines) + "a.c:1:2: error: no\n" + "again\n" * 90 + noise(lines, lines)
    result = printed(ws, text, "--max-output", str(budget), code=1)
    own = text.splitlines()
    kept = numbered(result["stdout"])
    assert budget * 0.6 < size(result) <= budget
    assert all(own[number - 1] == line for number, line in kept.items())
    assert {lines + 1, len(own)} <= kept.keys()
    for first, last in GAP.findall(result["stdout"]):
        hidden = ws.run("output", result["id"], "--lines", f"{first}:{last or first}").stdout
        assert hidden.splitlines() == own[int(first) - 1 : int(last or first)]


def test_repeats_are_folded_with_their_count(ws: Workspace) -> None:
    shown = printed(ws, "start\n" + "waiting\n" * 5000 + "end\n", code=1)["stdout"]
    assert shown == "start\nwaiting\n[... the line above 4999 more times]\nend\n"


def test_a_success_keeps_mostly_its_start(ws: Workspace) -> None:
    kept = numbered(shell(ws, "seq 100000")["stdout"])
    assert kept.keys() >= {*range(1, 1200), 100_000}


@pytest.mark.parametrize("flooded, quiet, fd", [("stdout", "stderr", 1), ("stderr", "stdout", 2)])
def test_a_flood_does_not_push_out_the_other_stream(ws: Workspace, flooded: str, quiet: str, fd: int) -> None:
    result = shell(ws, f"seq 300 >&{3 - fd}; seq -f 'error: %g' 300000 >&{fd}; exit 1")
    assert result[quiet].split() == [str(n) for n in range(1, 301)]
    assert len(result[flooded]) > 6000 and size(result) <= 8192
    assert ("--stream stderr" in result["hint"]) == (flooded == "stderr")


def test_brief_shows_the_same_lines(ws: Workspace) -> None:
    shown = printed(ws, noise(900) + "error: no\n" + noise(900), code=1)["stdout"]
    brief = ws.run("exec", "--brief", "--", "sh", "-c", "cat content; exit 1").stdout
    assert shown in brief and "opkit output " in brief


@pytest.mark.parametrize(
    "prefix",
    [
        "",
        "2027-01-02T03:04:05.6789012Z ",
        "[03:04:05] [test] ",
        "web-1  | ",
        "ci\tRun\t2027-01-02T03:04:05Z ",
    ],
)
@pytest.mark.parametrize(
    "cause",
    [
        "--- FAIL: TestSum (0.00s)",
        "[ERROR] /app/Main.java:[3,9] cannot find symbol",
        "E   assert 1 == 2",
        "  ● sums › adds two numbers",
        "     Failure/Error: expect(sum).to eq(3)",
        "src/a.ts(3,5): error TS2322: Type 'string' is not assignable to type 'number'.",
        "  3:5  error  'x' is never used  no-unused-vars",
        "not ok 3 - adds",
        "##[error]The lock file is out of date",
    ],
)
def test_causes_are_found_behind_any_prefix(ws: Workspace, prefix: str, cause: str) -> None:
    lines = (noise(600) + cause + "\n" + noise(600)).splitlines()
    result = printed(ws, "".join(f"{prefix}{line}\n" for line in lines), "--max-output", "1024", code=1)
    assert cause in result["stdout"]


def test_binary_output_is_described_and_saved(ws: Workspace) -> None:
    result = printed(ws, JUNK)
    assert result["stdout"] == f"[binary output, not shown: 50000 bytes, starting {JUNK[:8].hex(' ')}]\n"
    assert result["binary"] == ["stdout"] and "> FILE" in result["hint"]
    assert ws.run("output", result["id"]).stdout_bytes == JUNK
    page = ws.run("output", result["id"], "--json").json
    assert page["outcome"] == "invalid" and "binary" in page["message"] and result["id"] in page["hint"]


@pytest.mark.parametrize(
    "junk", [JUNK + b"\0\n", JUNK * 100 + b"\0", bytes(999)], ids=["line", "long", "zeros"]
)
def test_a_failure_keeps_the_words_after_its_binary_output(ws: Workspace, junk: bytes) -> None:
    result = printed(ws, junk + b"tar: the archive is cut short\n", code=2)
    assert result["stdout"].startswith("[binary output") and size(result) < 200
    assert result["stdout"].endswith("\ntar: the archive is cut short\n")
    found = ws.run("output", result["id"], "--json", "--grep", "cut short").json["stdout"]
    assert found.endswith("tar: the archive is cut short\n") and "\ufffd" not in found


@pytest.mark.parametrize("form", ["json", "jsonl"])
def test_oversized_data_is_cut_by_element(ws: Workspace, form: str) -> None:
    rows = [{"n": n, "name": f"row {n}"} for n in range(5000)]
    ws.write("rows", json.dumps(rows) if form == "json" else "".join(json.dumps(row) + "\n" for row in rows))
    ws.manifest(f'[op.rows]\ndescription = "Rows"\nrun = ["cat", "rows"]\noutput = "{form}"\n')
    result = ws.run("run", "rows", "--json").json
    kept = len(result["data"])
    assert result["data"] == rows[:kept] and result["data_omitted"] == 5000 - kept and result["truncated"]
    assert 8000 < len(json.dumps(result["data"], separators=(",", ":"))) <= 8192
    assert "--jq" in result["hint"]
    last = ".[-1].name" if form == "json" else "select(.n == 4999).name"
    assert ws.run("output", result["id"], "--jq", last).stdout == '"row 4999"\n'


def test_a_printed_buffer_does_not_make_text_binary(ws: Workspace) -> None:
    assert printed(ws, b"buf:" + bytes(16) + b"\n12 passed\n")["stdout"] == f"buf:{' ' * 16}\n12 passed\n"


@pytest.mark.parametrize("form", ["json", "jsonl"])
@pytest.mark.parametrize("number", [2**64 - 1, 2**64, -(2**63), -(2**63) - 1])
def test_an_integer_is_never_rounded(ws: Workspace, form: str, number: int) -> None:
    ws.manifest(f'[op.n]\ndescription = "N"\nrun = ["echo", "[{number}]"]\noutput = "{form}"\n')
    result = ws.run("run", "n", "--json").json
    if -(2**63) <= number < 2**64:
        assert result["data"] == {"json": [number], "jsonl": [[number]]}[form]
    else:
        assert (result["outcome"], result["stdout"]) == ("ok", f"[{number}]\n") and "data" not in result
        assert "an integer beyond 64 bits" in result["notes"][0]


@pytest.mark.parametrize(
    ("form", "text", "kept"),
    [
        ("jsonl", '{"Action":"pass"}\n' * 900 + '{"Output":"error: boom"}\n', "error: boom"),
        ("json", '"start' + "x" * 20_000 + '"', "start"),
    ],
    ids=["records", "string"],
)
def test_data_that_a_cut_would_ruin_is_shortened_as_text(
    ws: Workspace, form: str, text: str, kept: str
) -> None:
    ws.write("text", text)
    ws.manifest(f'[op.n]\ndescription = "N"\nrun = ["sh", "-c", "cat text; exit 1"]\noutput = "{form}"\n')
    result = ws.run("run", "n", "--json").json
    assert kept in result["stdout"] and "data" not in result


def test_lines_that_end_in_a_carriage_return_do_not_vanish_silently(ws: Workspace) -> None:
    result = printed(ws, "id,name\r1,ann\r2,bob\r")
    assert f"opkit output {result['id']}" in result["notes"][0]
    assert "1,ann" in ws.run("output", result["id"]).stdout
