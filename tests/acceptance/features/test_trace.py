"""`opkit trace`: its counts, its findings, and the ops that it drafts."""

import json
import random
import re
from typing import Any

import pytest
from harness import OPKIT, Workspace
from transcripts import WRITERS, Record, Step, claude_call, claude_disk, claude_result, jsonl

STORY = [
    Step("cd src && grep -rn 'old name' .", code=1),
    Step("timeout 60 npm run dev", "listening", 124),
    Step("git -C src log", "commit\n" * 5000),
    Step("make test 2>&1 | tail -5", "1 test failed"),
    Step("make test", "1 test failed", 2),
    Step("make test", "1 test failed", 2),
]


def trace(ws: Workspace, *texts: str | bytes) -> Any:
    run = ws.run("trace", "--json", *(ws.write(f"{n}.jsonl", text).name for n, text in enumerate(texts)))
    assert run.code == 0, run.stdout + run.stderr
    return run.json["data"]


def trace_steps(ws: Workspace, *steps: Step) -> Any:
    return trace(ws, jsonl(claude_disk(list(steps))))


def found(data: Any) -> list[tuple[str, str, int]]:
    return [(finding["kind"], finding["command"], finding["count"]) for finding in data["findings"]]


def load_ops(ws: Workspace, data: Any) -> None:
    ws.manifest("\n".join(finding["op"] for finding in data["findings"]))
    run = ws.run("lint", "--json")
    assert run.code == 0, run.stdout
    assert run.json["data"]["ops"] == len(data["findings"])


@pytest.mark.smoke
@pytest.mark.parametrize("writer", WRITERS)
def test_each_format_tells_the_same_story(ws: Workspace, writer: str) -> None:
    name, write = WRITERS[writer]
    text = jsonl(write(STORY))
    data = trace(ws, text)
    assert data["formats"] == {name: 1}
    assert [data[key] for key in ("runs", "calls", "errors", "repeats", "broken_lines")] == [1, 6, 4, 1, 0]
    assert data["calls_without_result"] == data["results_without_call"] == 0
    assert data["tokens"] == {"input": 600, "cached": 360, "output": 42, "estimated": False}
    assert list(data["commands"][0].values()) == ["make", 3, 2, 1, 39, 13]
    assert found(data) == [
        ("benign_error", "grep", 1),
        ("hang", "npm run", 1),
        ("flood", "git log", 1),
        ("hidden_exit", "make", 1),
    ]
    for finding, step in zip(data["findings"], STORY):
        example = finding["example"]
        assert (example["file"], example["call"]) == ("0.jsonl", step.command)
        assert step.command[:9] in text.splitlines()[example["line"] - 1]
    load_ops(ws, data)


def test_opkits_own_transcript(ws: Workspace) -> None:
    start = {"type": "start", "format": "opkit-transcript", "v": 1, "scripted": True}
    calls = [
        {"id": "1", "name": "search", "arguments": {"a": 1, "b": 2}},
        {"id": "2", "name": "search", "arguments": {"b": 2, "a": 1}},
        {"id": "3", "name": "build", "arguments": {}},
        {"id": "4", "name": "build", "arguments": "{"},
    ]
    usage = {"input_tokens": 90, "output_tokens": 6, "cached_tokens": 0, "estimated": True}
    run: list[Record] = [
        start,
        {"type": "turn", "calls": calls, "usage": usage},
        {
            "type": "result",
            "call_id": "1",
            "ok": True,
            "outcome": "ok",
            "stdout_bytes": 10**6,
            "text": "cut",
        },
        {"type": "result", "call_id": "2", "ok": False, "outcome": "failed", "exit_code": 1},
        {"type": "result", "call_id": "3", "ok": False, "outcome": "timeout", "exit_code": None},
        {"type": "end", "usage": usage},
    ]
    data = trace(ws, jsonl(run * 2))
    keys = ("runs", "scripted_runs", "calls", "errors", "repeats", "calls_without_result")
    assert [data[key] for key in keys] == [2, 2, 8, 4, 2, 2]
    assert data["tokens"] == {"input": 180, "cached": 0, "output": 12, "estimated": True}
    assert found(data) == [("benign_error", "search", 2), ("hang", "build", 2)]
    load_ops(ws, data)
    assert ws.run("trace", ws.write("later.jsonl", jsonl([start | {"v": 2}]))).code == 2


def test_what_hosts_say_beside_the_output(ws: Workspace) -> None:
    claude = [
        claude_call("a", "mcp__hub__label", {}),
        claude_call("b", "mcp__hub__list", {}),
        claude_call("c", "Bash", {"command": "dmesg"}),
        claude_call("d", "Bash", {"command": "git commit"}),
        claude_call("e", "mcp__hub__gone", {}),
        claude_call("f", "mcp__hub__search", {}),
        claude_result("f", "<persisted-output>\nOutput too large (72.5KB). Full output saved"),
        claude_result("e", "Tool gone not found", True),
        claude_result("d", "Exit code 143\nCommand timed out after 2m 0s", True),
        claude_result("c", "Preview", toolUseResult={"persistedOutputSize": 90_000}),
        claude_result("b", "Error: result (449,841 characters) exceeds maximum allowed tokens."),
        claude_result("a", [{"type": "text", "text": "label 'x' not found"}], True),
    ]
    item = {"id": "1", "type": "mcp_tool_call", "server": "hub", "tool": "label", "status": "failed"}
    codex = [{"type": "item.completed", "item": item | {"error": {"message": "label 'y' not found"}}}]
    data = trace(ws, jsonl(claude), jsonl(codex))
    assert found(data) == [
        ("benign_error", "mcp__hub__label", 2),
        ("hang", "git commit", 1),
        ("flood", "dmesg", 1),
        ("flood", "mcp__hub__list", 1),
        ("flood", "mcp__hub__search", 1),
    ]
    assert [finding["example"]["output_bytes"] for finding in data["findings"][2:]] == [
        90_000,
        449_841,
        74_240,
    ]
    load_ops(ws, data)


def test_sound_calls_and_real_failures_are_no_findings(ws: Workspace) -> None:
    steps = [
        Step("grep x missing", "grep: missing: No such file or directory", 2),
        Step("cd gone && grep x f", "bash: cd: gone: No such file or directory", 1),
        Step("./check && grep x f", "", 1),
        Step("python3 run.py", "run.py: No such file or directory", 2),
        Step("gh pr view 1", "bash: gh: command not found", 127),
        Step("make", "test 3 timed out", 2),
        Step("cat log", "Command timed out after 2m"),
        Step("set -o pipefail; make | tail"),
        Step("make || tail log"),
        Step("gh run view --jq '.jobs[] | sort' # | head"),
        Step("cat > run.sh <<'END'\nmake | tail\nEND"),
        Step("ls | head"),
        Step("git archive HEAD | tar x"),
    ]
    data = trace_steps(ws, *steps)
    assert (data["calls"], data["errors"], found(data)) == (13, 6, [])


def test_the_ops_mend_what_was_found(ws: Workspace) -> None:
    ws.write("notes", "one\n")
    ws.write("check", "#!/bin/sh\nseq 20000\nexit 3\n", 0o755)
    data = trace_steps(
        ws,
        Step('grep -F "$word" notes', code=1),
        Step("cat result", "cat: result: No such file or directory", 1),
        Step("for n in 1 2; do ./check 2>&1 | tail -3; done", "20000"),
    )
    load_ops(ws, data)
    assert ws.run("run", "grep", "--word2", "two", "--json").json["outcome"] == "empty"
    assert ws.run("run", "cat", "--json").json["outcome"] == "empty"
    ws.write("result/file")
    assert ws.run("run", "cat", "--json").json["outcome"] == "failed"
    checked = ws.run("run", "check", "--json").json
    assert (checked["outcome"], checked["exit_code"], checked["truncated"]) == ("failed", 3, True)


def test_an_op_loads_whatever_the_command(ws: Workspace) -> None:
    commands = [
        "$TOOL x",
        'sh -c "echo $x"',
        "awk '{print}' f",
        "7z '\x1b\"\\'",
        "FOO=1",
        "é '' \0",
        "x " * 99,
    ]
    load_ops(ws, trace_steps(ws, *(Step(command, code=124) for command in commands)))
    pieces = [*"'\"\\|&;<>(){}$`#\n =", "<<", "$(", "grep", "sh -c", "make", "do", "timeout", " | tail"]
    chance = random.Random(9)
    steps = [Step("".join(chance.choices(pieces, k=12)), "", chance.choice([0, 1, 124])) for _ in range(2000)]
    data = trace_steps(ws, *steps)
    assert data["calls"] == 2000
    load_ops(ws, data)


SECRETS = [
    ("curl -H 'Authorization: Basic {}' h", "c2VjcmV0"),
    ("curl https://me:{}@example.org", "hunter2"),
    ("curl -u me:{} h", "hunter2"),
    ("curl 'h?api_key={}&x=1'", "hunter2"),
    ("DB_PASSWORD='{}' deploy", "two hunters"),
    ("deploy --token {}", "hunter2"),
    ("deploy --password={}", "hunter2"),
    ('deploy \'{{"secret": "{}"}}\'', "hunter2"),
    ("mysql -p{} db", "hunter2"),
    ("deploy {}", "ghp_" + "abcdef" * 3),
    ("deploy " + "x " * 72 + "{}", "0a1b2c3d4e5f" * 3),
    ("{} now", "Zq81" * 8),
]


@pytest.mark.parametrize("command, secret", SECRETS, ids=range(len(SECRETS)))
def test_secrets_are_masked(ws: Workspace, command: str, secret: str) -> None:
    line = command.format(secret)
    data = trace_steps(ws, Step(line, line, 124))
    assert secret[:7].lower() not in json.dumps(data).lower()
    assert "[mask" in data["findings"][0]["example"]["call"]
    load_ops(ws, data)


def test_long_names_are_not_masked(ws: Workspace) -> None:
    names = ["ListMcpResourcesTool", "mcp__vault__get_token_policy"]
    data = trace(ws, jsonl(claude_call(name, name, {}) for name in names))
    assert [row["command"] for row in data["commands"]] == names


def test_hostile_text_stays_short_and_printable(ws: Workspace) -> None:
    hostile = "\x1b]0;title\x07\u202e\r\n[op.more]\n" * 100
    data = trace_steps(ws, Step(f"'{hostile}' '{hostile[:20]}'", hostile, 124))
    example = data["findings"][0]["example"]
    assert all(len(text) < 170 and text.isprintable() for text in (example["call"], example["output"]))
    load_ops(ws, data)
    assert not re.search(r"[\x1b\x07\r\u202e]|^\s*\[op.more", ws.run("trace", "0.jsonl").stdout, re.MULTILINE)


def test_a_file_as_people_save_it_gives_the_same_result(ws: Workspace) -> None:
    text = jsonl(claude_disk(STORY))
    clean = trace(ws, text)
    assert trace(ws, ("\ufeff" + text.replace("\n", "\r\n") + " \r\n\n").encode()) == clean
    assert trace(ws, text.rstrip()) == clean
    for finding in clean["findings"]:
        finding["example"]["line"] = finding["example"]["line"] * 2 - 1
    assert trace(ws, text.replace("\n", "\n\n")) == clean


def test_broken_lines_are_counted_and_lose_no_error(ws: Workspace) -> None:
    lost = jsonl([claude_call("a", "Bash", {"command": "make"})])[:-9] + "\n"
    broken = [lost, "[1]\n", "{}\0{}\n", '{"a":' * 100_000 + "\n", "text\n"]
    half_an_emoji = jsonl([claude_call("b", "Read", {}), claude_result("b", "\ud83d", True)])
    data = trace(ws, "".join(broken) + jsonl([claude_result("a", "Exit code 2", True)]) + half_an_emoji)
    keys = ("broken_lines", "calls", "errors", "results_without_call", "errors_without_call")
    assert [data[key] for key in keys] == [5, 1, 2, 1, 1]


def test_files_that_are_no_transcripts_are_named(ws: Workspace) -> None:
    data = trace(ws, '{"type":"user"}\n', jsonl(claude_disk(STORY)), b"\x1f\x8b\x00\xff", "")
    assert (data["calls"], data["unknown_files"]) == (6, ["0.jsonl", "2.jsonl", "3.jsonl"])
    assert "unknown format, skipped: '0.jsonl'" in ws.run("trace", "0.jsonl", "1.jsonl").stdout
    for file, code, words in [("0.jsonl", 2, "unknown format"), ("gone", 3, "'gone'"), (".", 2, "directory")]:
        run = ws.run("trace", file)
        assert run.code == code and words in run.stderr


def test_a_very_long_line_is_still_read(ws: Workspace) -> None:
    output = 'a "line" of \\ output\n' * 300_000
    data = trace_steps(ws, Step("dmesg", output, 1), Step("ls"))
    assert (data["calls"], data["errors"], data["broken_lines"]) == (2, 1, 0)
    assert data["findings"][0]["example"]["output_bytes"] == len(output)


def test_lists_are_bounded_and_totals_are_not(ws: Workspace) -> None:
    data = trace_steps(ws, *(Step(f"tool{n}", code=124) for n in range(5000)))
    assert (len(data["commands"]), len(data["findings"])) == (31, 10)
    assert sum(row["calls"] for row in data["commands"]) == data["finding_counts"]["hang"] == 5000


@pytest.mark.release
def test_memory_is_bounded(ws: Workspace) -> None:
    with (ws.path / "big.jsonl").open("w") as file:
        file.write(jsonl(claude_disk([Step("dmesg", "x" * 80_000_000)])))
        file.write('{"a":[' + "0," * 2_000_000 + "0]}\n")
        file.writelines(jsonl([claude_call(f"{n}", "Bash", {"command": f"t{n}"})]) for n in range(300_000))
    run = ws.command("sh", "-c", 'ulimit -d 65536; exec "$0" trace big.jsonl --json', OPKIT, timeout=120)
    assert (run.json["data"]["calls"], run.json["data"]["broken_lines"]) == (300_001, 1)
