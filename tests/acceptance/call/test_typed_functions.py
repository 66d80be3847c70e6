"""Enums, structs, images and progress in programs on the library."""

import base64
import json

import pytest
from harness import OPKIT, Json, Run, Workspace
from http_client import Server
from mcp_client import HANDSHAKE, McpClient
from page_client import PageClient
from test_library import TYPED, files_in, refusal

USAGE = OPKIT.with_name("usage")


def call(ws: Workspace, op: str, **arguments: object) -> Run:
    return ws.command(TYPED, op, "--args", json.dumps(arguments), "--json")


def test_structs_and_enums_go_in_and_come_out(ws: Workspace) -> None:
    least: Json = {"file": "a", "new": "x"}
    most = least | {"line": 7, "trim": False, "mode": "default", "also": [{"file": "b"}]}
    modes = {"k": ["exact", "default"]}
    got = call(ws, "edit", edits=[least, most], modes=modes).json
    for place in [*got["edits"], *got["edits"][1]["also"]]:
        place["file"] = (
            str((ws.path / place["file"]).relative_to(ws.path)) if place["file"][0] == "/" else None
        )
    assert got == {"edits": [least | {"line": 1, "trim": True}, most], "modes": modes}

    faults: list[tuple[Json, int, str, str]] = [
        ({"line": 0}, 2, "invalid", "edits[0].line"),
        ({"line": 2**31}, 2, "invalid", "edits[0].line"),
        ({"mode": "default_"}, 2, "invalid", "one of exact, default"),
        ({"new": None}, 2, "invalid", "edits[0].new"),
        ({"also": [{"file": "../x"}]}, 6, "denied", "out of the workspace"),
        ({"line": 100}, 13, "bad_output", ".edits[0].line must be at most 99"),
    ]
    for wrong, code, outcome, said in faults:
        assert said in refusal(call(ws, "edit", edits=[least | wrong]), code, outcome)
    assert "'fiel'" in refusal(
        ws.command(TYPED, "greet", "--json", env={"TYPED_FIELD": "fiel"}), 14, "bad_config"
    )
    assert ws.command(TYPED, "greet", env={"TYPED_FIELD": "file"}).code == 0


def test_a_return_type_is_a_schema(ws: Workspace) -> None:
    assert call(ws, "points").stdout == '[{"x":2,"y":1}]\n'
    leaf = {"weight": 0, "mode": "exact", "at": {"x": 0, "y": 0}, "branches": []}
    tree = {"weight": 0.5, "mode": "default", "at": {"x": 2, "y": 1}, "branches": [leaf]}
    assert call(ws, "grow", weight=2, mode=1).json == tree
    assert ".weight must be of type number, not inf" in refusal(
        call(ws, "grow", weight=0, mode=0), 13, "bad_output"
    )
    assert ".mode must be" in refusal(call(ws, "grow", weight=1, mode=5), 13, "bad_output")

    shape = '{weight: number, mode: "exact" | "default", at: any, branches: [object]}'
    assert shape in ws.command(TYPED, "grow", "--help").stdout
    assert ws.command(TYPED, "skill").code == 0
    assert shape in "".join(file.read_text() for file in ws.path.glob(".agents/**/*.md"))


def test_an_image_is_plain_bytes_on_the_command_line(ws: Workspace) -> None:
    assert ws.command(TYPED, "draw", "GIF89a;") == Run(0, b"GIF89a;", b"")
    assert json.loads(call(ws, "draw", bytes="GIF89a;").stdout) == "data:image/gif;base64,R0lGODlhOw=="
    assert ws.command(TYPED, "draw", "GIF89a;", "--brief").stdout == "ok\n[image/gif, 7 bytes]\n"
    assert "not a PNG" in refusal(call(ws, "draw", bytes="<svg/>"), 13, "bad_output")


def test_what_a_function_prints_stays_out_of_its_data(ws: Workspace) -> None:
    assert ws.command(TYPED, "chatter", "--json") == Run(0, b"true\n", b"stray\n")
    assert ws.command(TYPED, "chatter", "--brief") == Run(0, b"ok\ntrue\n", b"stray\n")
    assert sorted(ws.command(TYPED, "chatter").stdout.split()) == ["stray", "true"]


def test_progress_is_sent_as_reported_and_also_in_silence(ws: Workspace) -> None:
    with McpClient(ws, executable=TYPED) as client:
        ids = [
            client.send("tools/call", {"name": op, "_meta": {"progressToken": op}}) for op in ("work", "wait")
        ]
        first, *later = [client.receive("method", "notifications/progress")["params"] for _ in range(3)]
        for id in ids:
            client.notify("notifications/cancelled", {"requestId": id})
    assert "\x1b" not in first.pop("message") and first == {
        "progressToken": "work",
        "progress": 1,
        "total": 4,
    }
    silent, again = sorted(later, key=lambda notice: str(notice["progressToken"]))
    assert silent == {"progressToken": "wait", "progress": 0} and 1 < again["progress"] < 2


@pytest.mark.smoke
def test_a_program_serves_a_page_and_mcp_over_http(ws: Workspace) -> None:
    ws.write("notes/a.md", "12345")
    ws.write("notes/deep/b.txt", "123")
    groups = {"groups": [{"folder": "notes"}, {"folder": "notes", "suffix": ".md"}]}
    run = ws.command(USAGE, "compare", "--args", json.dumps(groups))
    assert run.stderr == '{"amounts":[8,5],"largest":8}\n'
    before = files_in(ws)
    with Server(ws, executable=USAGE) as server:
        page = PageClient(server)
        assert page.ask("ops")["lacks"] == ["sandbox", "jobs", "evidence", "activity"]
        assert page.ask("review", op="compare", arguments={})["command"] == "usage compare"
        assert (
            base64.b64decode(page.call("compare", groups)["image"]["url"].split(",")[1]) == run.stdout_bytes
        )
        assert server.call("compare", groups | {"unit": "files"}).call_result()["data"]["amounts"] == [2, 1]
    assert files_in(ws) == before


def test_a_program_completes_its_own_words(ws: Workspace) -> None:
    script = ws.command(USAGE, "completion", "bash").stdout
    assert "opkit" not in script

    def offered(line: str) -> list[str]:
        press = 'COMP_LINE=$1 COMP_POINT=${#1}; _usage usage "${1##* }"; echo "${COMPREPLY[@]}"'
        env = {"PATH": f"{USAGE.parent}:{ws.env['PATH']}"}
        return sorted(ws.command("bash", "-c", script + press, "bash", line, env=env).stdout.split())

    assert offered("usage ") == ["compare", "completion", "mcp", "schema", "serve", "skill"]
    assert offered("usage compare --unit ") == ["bytes", "files"]
    assert offered("usage compare --pre") == offered("usage serve --det") == []
    assert offered("usage serve --po") == ["--port"]


def test_a_program_names_only_commands_that_it_has(ws: Workspace) -> None:
    assert ws.command(TYPED, "serve", env={"TYPED_OP": "serve"}) == Run(0, b"", b"")
    assert "hint" not in ws.command(TYPED, "many", "--brief").stdout
    env = {"TYPED_RECORDS": "1"}
    hint = ws.command(TYPED, "many", "--brief", env=env).stdout.split("hint: the rest: ")[1].split()
    assert hint[0] == "typed" and ws.command(TYPED, *hint[1:4], "length", env=env).stdout == "100000\n"
    assert ws.command(USAGE, "skill").code == 0
    told = (ws.path / ".agents/skills/usage/SKILL.md").read_text().replace("Generated by opkit", "")
    told += "".join(ws.command(USAGE, name, "--help").stdout for name in ("compare", "schema", "skill"))
    assert [word for word in ("opkit", "trust", "--yes", "manifest", "the rest") if word in told] == []
    with McpClient(ws, HANDSHAKE, executable=USAGE) as client:
        assert "error" in client.request("resources/list")
