"""`opkit output`, the `_output` tool, and the bounds on what is saved."""

import json
import os
import re
import time
from pathlib import Path

import pytest

from harness import OPKIT, Workspace, files_holding, wait_until
from mcp_client import McpClient
from outputs import noise, printed, shell
from sandboxes import BWRAP

MIB = 1 << 20
TOKEN = "hunter2-correct-horse"


def saved_files(ws: Workspace) -> list[Path]:
    return list(ws.state.glob("output/*.std*"))


def saved_bytes(ws: Workspace) -> int:
    return sum(file.stat().st_size for file in saved_files(ws))


def is_saved(ws: Workspace, id: str) -> bool:
    return any(id in file.name for file in saved_files(ws))


@pytest.mark.parametrize(
    "unit, text", [("--lines", noise(700)), ("--bytes", "añ€" * 6000)], ids=["lines", "bytes"]
)
def test_paging_to_the_end_reproduces_the_output(ws: Workspace, unit: str, text: str) -> None:
    id = printed(ws, text)["id"]
    pages, place = [], "1:"
    while place:
        page = ws.run("output", id, "--json", unit, place).json
        pages.append(page["stdout"])
        place = page.get("data", {}).get("next")
    assert "".join(pages) == text and all(len(page.encode()) <= 8192 for page in pages)


def test_grep_gives_numbered_lines_of_either_stream(ws: Workspace) -> None:
    id = shell(ws, "seq 50000; seq -f 'e%g' 50000 >&2")["id"]
    assert ws.run("output", id, "--grep", "^4999[89]").stdout == "49998:49998\n49999:49999\n"
    page = ws.run("output", id, "--json", "--stream", "stderr", "--grep", "77$", "--lines", ":200").json
    assert page["stdout"] == "77:e77\n177:e177\n"
    assert ws.run("output", id, "--json", "--grep", "x").json["outcome"] == "empty"


def test_a_long_line_is_shown_around_its_match(ws: Workspace) -> None:
    id = printed(ws, "x" * 50_000 + "needle" + "y" * 50_000 + "\n")["id"]
    page = ws.run("output", id, "--json", "--grep", "needle").json
    assert "xneedley" in page["stdout"] and "bytes 1:100006" in page["notes"][0]
    assert ws.run("output", id, "--bytes", "50001:50006").stdout == "needle"


@pytest.mark.parametrize(
    "flags",
    [("--lines", "0:3"), ("--lines", "9:3"), ("--grep", "("), ("--jq", ".["), ("--jq", ".", "--grep", "1")],
)
def test_a_bad_query_is_invalid(ws: Workspace, flags: tuple[str, ...]) -> None:
    assert ws.run("output", shell(ws, "seq 9000")["id"], "--json", *flags).json["outcome"] == "invalid"


def test_jq_is_real_and_confined(ws: Workspace) -> None:
    id = shell(ws, "seq 9000")["id"]
    assert (
        ws.run("output", id, "--jq", "select(. == 1) | [., inputs] | add").stdout == f"{9000 * 9001 // 2}\n"
    )
    ws.write(ws.home / "private/key.json", json.dumps(TOKEN))
    reads = f'import "key" as $key {{search: "{ws.home}/private"}}; select(. == 1) | $key'
    assert TOKEN in ws.command("jq", reads, stdin="1").stdout
    for filter in (reads, "select(. == 1) | env"):
        run = ws.run("output", id, "--jq", filter, env={"MY_TOKEN": TOKEN})
        assert TOKEN not in run.stdout + run.stderr


def test_the_mcp_tool_follows_the_hint(ws: Workspace) -> None:
    ws.manifest('[op.count]\ndescription = "Count"\nrun = ["seq", "9000"]\n')
    with McpClient(ws) as client:
        hint = re.search(r"call _output with (\{.*\})", client.call("count")["hint"])
        assert hint
        id = json.loads(hint[1])
        assert client.call("_output", id | {"lines": "5000:5001"})["stdout"] == "5000\n5001\n"
        assert client.call("_output", id | {"grep": "^777$"})["stdout"] == "777:777\n"
        assert client.call("_output", id | {"jq": "select(. == 4) * 2"})["stdout"] == "8\n"
        assert client.call("_output", id | {"bytes": "1:4"})["stdout"] == "1\n2\n"
        assert client.call("_output", {"id": "../log"})["outcome"] == "invalid"


def test_an_id_holds_only_in_its_workspace(ws: Workspace) -> None:
    id = shell(ws, "seq 9000")["id"]
    (ws.root / "other").mkdir()
    assert ws.run("output", id, "--json", cwd=ws.root / "other").json["outcome"] == "not_found"
    assert ws.run("output", id, "--json").json["outcome"] == "ok"


def test_a_whole_result_saves_nothing(ws: Workspace) -> None:
    answer = ws.run("output", shell(ws, "echo hi")["id"], "--json").json
    assert answer["outcome"] == "not_found" and "run the call again" in answer["hint"] and not saved_files(ws)


@pytest.mark.parametrize("split", ["", r"\033[1;31m", r"x\b"])
@pytest.mark.parametrize("end", [r"\n", ""])
def test_a_secret_is_neither_saved_nor_rejoined(ws: Workspace, split: str, end: str) -> None:
    ws.write("say", f"seq 9000; printf 'key {TOKEN[:7]}{split}'; sleep 0.05; printf -- '{TOKEN[7:]}{end}'")
    ws.manifest('[op.say]\ndescription = "Say"\nrun = ["sh", "say"]\nsecrets = ["MY_TOKEN"]\n')
    ws.env["MY_TOKEN"] = TOKEN
    assert ws.run("trust", "--yes").code == 0
    result = ws.run("run", "say", "--json").json
    del ws.env["MY_TOKEN"]
    assert result["stdout"].endswith("key [masked MY_TOKEN]\n")
    page = ws.run("output", result["id"], "--json", "--lines", "9001").json
    assert page["stdout"] == "key [masked MY_TOKEN]\n"
    assert not files_holding(ws.state, TOKEN[7:])


def test_a_run_saves_its_start_and_end_within_64_mib(ws: Workspace) -> None:
    result = shell(ws, "for fd in 1 2; do seq -f %0999g 70000 >&$fd; done")
    assert result["stdout_bytes"] == result["stderr_bytes"] == 70_000_000
    assert 60 * MIB < saved_bytes(ws) <= 64 * MIB and "only the start and the end" in result["notes"][0]
    for stream in ("stdout", "stderr"):
        for line in (1, 69_000, 70_000):
            page = ws.run("output", result["id"], "--json", "--stream", stream, "--lines", str(line)).json
            assert int(page["stdout"]) == line and "the middle was not saved" in page["notes"][0]
    assert ws.run("output", result["id"], "--json", "--jq", ".").json["outcome"] == "unavailable"


def test_a_command_that_prints_for_ever_stays_bounded(ws: Workspace) -> None:
    process = ws.start("exec", "--json", "--", "yes", "a line that never stops coming")

    def figure(file: str, name: str) -> int:
        return int(re.findall(rf"{name}:\s*(\d+)", Path(f"/proc/{process.pid}/{file}").read_text())[0])

    assert wait_until(lambda: figure("io", "rchar") > 10 * MIB)
    early = figure("status", "VmHWM")
    assert wait_until(lambda: figure("io", "rchar") > 150 * MIB)
    assert figure("status", "VmHWM") - early < 64 * 1024 and saved_bytes(ws) <= 64 * MIB


@pytest.mark.release
def test_the_oldest_runs_give_way_to_the_total_size(ws: Workspace) -> None:
    ids = []
    for _ in range(8):
        ids.append(shell(ws, "seq 50000", OPKIT_KEEP_BYTES="1M")["id"])
        assert saved_bytes(ws) <= MIB
    assert [is_saved(ws, id) for id in ids] == [False] * 5 + [True] * 3


@pytest.mark.parametrize("command", [("log",), ("output", "abc"), ("exec", "--json", "--", "true")])
def test_old_output_goes_though_nothing_new_is_saved(ws: Workspace, command: tuple[str, ...]) -> None:
    old, recent = (shell(ws, "seq 9000")["id"] for _ in range(2))
    for file in ws.state.glob("output/*"):
        os.utime(file, (0, time.time() - 86400 * (3 if old in file.name else 1)))
    ws.run(*command, env={"OPKIT_KEEP_FOR": "2d"})
    assert not is_saved(ws, old) and is_saved(ws, recent)


@pytest.mark.parametrize("name", ["OPKIT_KEEP_FOR", "OPKIT_KEEP_BYTES"])
def test_a_wrong_bound_is_named(ws: Workspace, name: str) -> None:
    answer = ws.run("log", "--json", env={name: "plenty"}).json
    assert answer["outcome"] == "bad_config" and name in answer["message"]


@pytest.mark.parametrize("filler, saved", [(0, True), (MIB, False)])
def test_a_full_disk_does_not_fail_the_command(ws: Workspace, filler: int, saved: bool) -> None:
    ws.state.mkdir()
    script = f'head -c {filler} /dev/zero > "$OPKIT_STATE_DIR/filler"; "$0" exec --json -- seq 500000'
    small = ("--size", str(MIB // 2), "--tmpfs", ws.state)
    run = ws.command(*BWRAP, *small, "sh", "-c", script, OPKIT)
    result = run.json
    assert run.code == 0 and result["outcome"] == "ok" and result["stdout"].endswith("\n500000\n")
    assert any("output was not saved: No space left" in note for note in result["notes"])
    assert ("opkit output" in result.get("hint", "")) == saved


def test_any_lines_of_a_large_output_are_found(ws: Workspace) -> None:
    saved = ws.run("exec", "--json", "--", "seq", "500000").json["id"]
    # 12,774 ends the first 64 KiB.
    for first in (1, 12_773, 12_774, 12_775, 250_000, 499_999):
        assert ws.run("output", saved, "--lines", f"{first}:{first + 1}").stdout == f"{first}\n{first + 1}\n"
    assert ws.run("output", saved, "--bytes", "3388889:").stdout == "500000\n"
