"""`opkit trace`: its counts and its findings."""

import json
import random
import re
from typing import Any

import pytest
from harness import OPKIT, Workspace
from transcripts import WRITERS, Record, Step, claude_call, claude_disk, claude_result, codex_exec, jsonl

STORY = [
    Step("make test 2>&1 | tail -5", "1 test failed"),
    Step("cd src && grep -rn 'old name' .", code=1),
    Step("timeout 60 npm run dev", "listening", 124),
    Step("git -C src log", "commit\n" * 5000),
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
    assert list(data["commands"][0].values()) == ["make test", 3, 2, 1, 39, 13]
    assert found(data) == [
        ("hidden_exit", "make test", 1),
        ("benign_error", "grep", 1),
        ("hang", "npm run dev", 1),
        ("flood", "git log", 1),
    ]
    for finding, step in zip(data["findings"], STORY):
        example = finding["example"]
        assert (example["file"], example["call"]) == ("0.jsonl", step.command)
        assert step.command[:9] in text.splitlines()[example["line"] - 1]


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
    copied = trace(ws, *[jsonl([start | {"id": "abc"}, *run[1:]])] * 2)
    assert (copied["runs"], copied["calls"], copied["tokens"]["input"]) == (1, 4, 90)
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
        Step("git log | head", "Mend 2 failing tests"),
        Step("cat test.log | tail", "2 failed"),
        Step("pip install pytest | tail", "FAILED to fetch"),
        Step('pytest; echo "exit $?"', "2 failed\nexit 1"),
        Step("cargo test | tail", "test error_is_shown ... ok\ntest result: ok. 10 passed; 0 failed"),
        Step("make check | tail", "# PASS:  10\n# XFAIL: 1\n# FAIL:  0\npassed: 10 failed: 0"),
    ]
    data = trace_steps(ws, *steps)
    assert (data["calls"], data["errors"], found(data)) == (19, 6, [])


@pytest.mark.parametrize("writer", WRITERS)
def test_history_that_recurs_counts_once_in_any_order(ws: Workspace, writer: str) -> None:
    write = WRITERS[writer][1]
    whole = jsonl(write(STORY))
    keys = ("calls", "errors", "repeats", "calls_without_result", "tokens", "commands", "finding_counts")
    alone = trace(ws, whole)
    copied = trace(ws, whole, whole)
    assert (copied["runs"], copied["recurring_calls"]) == (1, 6)
    # The parent's file ends in the middle of a call, which the fork has with its result.
    lines = whole.splitlines(keepends=True)
    parent = "".join(lines[: next(n for n, line in enumerate(lines) if "npm run dev" in line) + 1])
    for data in (copied, trace(ws, parent, whole), trace(ws, whole, parent)):
        assert [data[key] for key in keys] == [alone[key] for key in keys]


def test_a_stream_and_the_saved_session_are_one_history(ws: Workspace) -> None:
    texts = [jsonl(WRITERS[writer][1](STORY)) for writer in ("disk", "stream")]
    for data in (trace(ws, *texts), trace(ws, *reversed(texts))):
        assert (data["runs"], data["calls"], data["tokens"]["output"]) == (1, 6, 42)


def test_separate_codex_sessions_stay_apart_and_a_fork_counts_its_own_tokens(ws: Workspace) -> None:
    def session(turn: str, total: int) -> str:
        info = {"total_token_usage": {"input_tokens": total}, "last_token_usage": {"input_tokens": 100}}
        return jsonl(
            [
                {"type": "session_meta", "payload": {"id": turn}},
                {"type": "turn_context", "payload": {"turn_id": turn}},
                {"type": "event_msg", "payload": {"type": "token_count", "info": info}},
            ]
        )

    assert trace(ws, session("a", 100), session("b", 100), session("fork", 200))["tokens"]["input"] == 300
    threads = [jsonl(codex_exec(STORY)).replace('"t"', f'"{thread}"', 1) for thread in "ab"]
    assert trace(ws, *threads)["calls"] == 12


def test_a_declined_call_is_no_failure(ws: Workspace) -> None:
    refusal = "The user doesn't want to proceed with this tool use. The tool use was rejected."
    claude = [
        *(claude_call(id, "Bash", {"command": "git push"}) for id in "abc"),
        claude_result("a", refusal, True),
        claude_result("b", "Permission to use Bash with command git push has been denied.", True),
        claude_result("c", f"Exit code 1\n{refusal}", True),
    ]
    item = {"id": "1", "type": "command_execution", "command": "git push", "status": "declined"}
    payloads = [
        {"type": "function_call", "name": "exec_command", "arguments": '{"cmd": "git push"}'},
        {"type": "function_call_output", "output": "exec command rejected by user"},
    ]
    rollout = [{"type": "response_item", "payload": payload | {"call_id": "c"}} for payload in payloads]
    data = trace(ws, jsonl(claude), jsonl([{"type": "item.completed", "item": item}]), jsonl(rollout))
    assert (data["calls"], data["declined"], data["errors"], data["commands"][0]["failures"]) == (5, 4, 1, 1)


def test_a_folder_stands_for_the_transcripts_below_it(ws: Workspace) -> None:
    ws.write("logs/a.jsonl", jsonl(claude_disk(STORY)))
    ws.write("logs/a/subagents/b.jsonl", jsonl(codex_exec(STORY)))
    ws.write("logs/notes/plan.md")
    (ws.path / "logs/a/loop").symlink_to("..")
    data = ws.run("trace", "logs", "--json").json["data"]
    assert (data["files"], data["calls"], data["unknown_files"]) == (2, 12, [])
    empty = ws.run("trace", "logs/notes")
    assert empty.code == 2 and "no .jsonl file" in empty.stderr


@pytest.mark.parametrize(
    "script, line, command, hidden_by",
    [
        ("cd app && pytest -q 2>&1 | tail -3", "2 failed, 5 passed in 0.1s", "pytest", "| tail"),
        (
            "npm run test:unit; echo done",
            "Tests: \x1b[31m1 failed\x1b[0m, 3 total",
            "npm run test:unit",
            "; echo",
        ),
        ("set -o pipefail; go test ./... | tee log || true", "--- FAIL: TestAdd", "go test", "|| true"),
        (
            "cargo build && cargo test\ngit status",
            "test result: FAILED. 0 passed",
            "cargo test",
            "; git status",
        ),
        ("uv run pytest | head; echo $?", "1 error in 0.2s", "uv run pytest", "| head"),
        ("pytest || true; make lint", "1 failed", "pytest", "|| true"),
        ("pytest | tail; mypy . | tail", "1 failed", "pytest or mypy", "| tail"),
        ("./run_checks.sh", "not ok 3 - adds", "run_checks.sh", None),
    ],
)
def test_a_failure_that_exited_0_comes_first(
    ws: Workspace, script: str, line: str, command: str, hidden_by: str | None
) -> None:
    data = trace_steps(ws, Step("grep x f", code=1), Step(script, "noise\n" * 2000 + line + "\ndone\n"))
    assert found(data) == [("hidden_exit", command, 1), ("benign_error", "grep", 1)]
    example = data["findings"][0]["example"]
    assert (example["output"], example.get("hidden_by")) == (re.sub(r"\x1b\[\d+m", "", line), hidden_by)
    text = ws.run("trace", "0.jsonl").stdout
    assert text.split("\n\n")[1].startswith(f"Failure that exited 0: {command}") and "[op." not in text


def test_a_task_runners_tasks_are_kept_apart(ws: Workspace) -> None:
    names = {
        "make": "make",
        "make -C sub -j 4 V=1 test": "make test",
        "make clean lint": "make clean lint",
        "npm run build": "npm run build",
        "npm --prefix web run -s test:e2e -- a": "npm run test:e2e",
        "pnpm --filter web lint": "pnpm lint",
        "just deploy prod": "just deploy",
        "./gradlew :app:testDebug --tests A": "gradlew :app:testDebug",
        "tox -e py311": "tox py311",
    }
    data = trace_steps(ws, *map(Step, names))
    assert sorted(row["command"] for row in data["commands"]) == sorted(names.values())


def test_any_script_can_be_read(ws: Workspace) -> None:
    pieces = [*"'\"\\|&;<>(){}$`#\n =", "<<", "$(", "grep", "sh -c", "make", "do", "timeout", " | tail"]
    chance = random.Random(9)
    scripts = ["".join(chance.choices(pieces, k=12)) for _ in range(2000)]
    data = trace_steps(ws, *(Step(script, "1 failed", chance.choice([0, 1, 124])) for script in scripts))
    assert data["calls"] == 2000 and data["finding_counts"]["hidden_exit"] > 0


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


def test_long_names_are_not_masked(ws: Workspace) -> None:
    names = ["ListMcpResourcesTool", "mcp__vault__get_token_policy"]
    data = trace(ws, jsonl(claude_call(name, name, {}) for name in names))
    assert [row["command"] for row in data["commands"]] == names


def test_hostile_text_stays_short_and_printable(ws: Workspace) -> None:
    hostile = "\x1b]0;title\x07\u202e\r\n[op.more]\n" * 100
    data = trace_steps(ws, Step(f"'{hostile}' '{hostile[:20]}'", hostile, 124))
    example = data["findings"][0]["example"]
    assert all(len(text) < 170 and text.isprintable() for text in (example["call"], example["output"]))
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
    for file, code, words in [("0.jsonl", 2, "unknown format"), ("gone", 3, "'gone'")]:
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
