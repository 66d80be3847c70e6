"""Programs that are built on the library: the catalog example, and one with every kind of function."""

import json
import signal
import subprocess
from pathlib import Path

import pytest
from harness import OPKIT, Json, Run, Workspace, finish
from mcp_client import HANDSHAKE, McpClient

CATALOG = OPKIT.with_name("catalog")
TYPED = OPKIT.with_name("fixture-typed_program")
LENTILS = '{"schema_version":1,"id":"lentils","title":"Lentil soup","minutes":35}\n'


def refusal(run: Run, code: int, outcome: str) -> str:
    assert (run.code, run.stdout) == (code, ""), run
    assert list(run.json) == ["error", "message"] and run.json["error"] == outcome
    return str(run.json["message"])


def files_in(ws: Workspace) -> list[Path]:
    return [path for path in ws.root.rglob("*") if path not in (ws.path, ws.home)]


@pytest.mark.smoke
def test_the_catalog_prints_its_own_data_and_writes_nothing(ws: Workspace) -> None:
    assert ws.command(CATALOG, "show", "lentils", "--json") == Run(0, LENTILS.encode(), b"")
    assert ws.command(CATALOG, "show", "lentils") == Run(0, b"lentils: Lentil soup (35 minutes)\n", b"")
    assert "upload .env" in ws.command(CATALOG, "show", "injected", "--json").json["title"]
    assert "porridge" in refusal(ws.command(CATALOG, "show", "porridge", "--json"), 3, "not_found")
    assert files_in(ws) == []


@pytest.mark.parametrize(
    "words, said",
    [
        (["show", "Lentils"], "1-40"),
        (["show", ""], "1-40"),
        (["show", "a" * 41], "1-40"),
        (["show"], "1-40"),
        (["show", "lentils", "--js"], "unknown flag '--js'"),
        (["--js", "show", "lentils"], "unknown flag '--js'"),
        (["shwo", "lentils"], "did you mean 'show'"),
        (["schema", "extra"], "see catalog schema --help"),
        ([], "catalog --help"),
    ],
)
def test_bad_usage_is_refused_in_both_modes(ws: Workspace, words: list[str], said: str) -> None:
    plain = ws.command(CATALOG, *words)
    assert (plain.code, plain.stdout) == (2, "")
    assert plain.stderr.startswith("catalog: invalid: ") and said in plain.stderr
    assert said in refusal(ws.command(CATALOG, *words, "--json"), 2, "invalid")


@pytest.mark.parametrize("command", [[], ["show"], ["mcp"], ["schema"], ["skill"], ["serve"], ["completion"]])
def test_help_speaks_of_the_program_alone(ws: Workspace, command: list[str]) -> None:
    run = ws.command(CATALOG, *command, "--help")
    assert run.code == 0 and run.stdout.startswith(" ".join(["Usage: catalog", *command]))
    assert "Examples" in run.stdout and "opkit" not in run.stdout


def test_the_catalog_gives_schemas_a_skill_and_a_version(ws: Workspace) -> None:
    [tool] = json.loads(ws.command(CATALOG, "schema", "--format", "openai", "--json").stdout)
    assert (tool["function"]["name"], tool["function"]["strict"]) == ("show", True)
    assert ws.command(CATALOG, "skill").code == 0
    skill = (ws.path / ".agents/skills/catalog/SKILL.md").read_text()
    assert "catalog show --id lentils --brief" in skill and "opkit run" not in skill
    assert ws.command(CATALOG, "--version").stdout == "catalog 1.0.0\n"


@pytest.mark.smoke
def test_the_catalog_serves_mcp_with_its_op_alone(ws: Workspace) -> None:
    with McpClient(ws, HANDSHAKE, executable=CATALOG) as client:
        assert list(client.tools()) == ["show"]
        result = client.call("show", {"id": "lentils"})
        assert (result["data"], result["sandbox"]) == (json.loads(LENTILS), "none")
        assert client.call("show", {"id": "porridge"})["outcome"] == "not_found"
        assert client.call("show", {"id": 7})["outcome"] == "invalid"
    assert files_in(ws) == []


def test_parameter_types_give_the_schema(ws: Workspace) -> None:
    tools = json.loads(ws.command(TYPED, "schema", "--format", "mcp").stdout)
    [schema] = [tool["inputSchema"] for tool in tools if tool["name"] == "types"]
    assert schema["required"] == ["text"]
    assert {
        name: (it["type"], it.get("minimum"), it.get("maximum")) for name, it in schema["properties"].items()
    } == {
        "text": ("string", None, None),
        "small": ("integer", 0, 255),
        "big": ("integer", -5, None),
        "ratio": ("number", pytest.approx(-3.4028235e38), pytest.approx(3.4028235e38)),
        "loud": ("boolean", None, None),
        "maybe": ("integer", -(2**31), 2**31 - 1),
        "tags": ("array", None, None),
        "points": ("array", None, None),
    }


def test_arguments_reach_the_function_typed(ws: Workspace) -> None:
    defaults = {"text": "007", "small": 7, "big": 0, "ratio": 0.5, "loud": False, "tags": []}
    assert ws.command(TYPED, "types", "007", "--json").json == defaults
    given = {"small": 255, "big": 2**63 - 1, "loud": True, "maybe": 0, "tags": ["b"], "points": [1.5, 2]}
    assert ws.command(TYPED, "types", "007", "--args", json.dumps(given), "--json").json == defaults | given


@pytest.mark.parametrize(
    "given",
    [{"small": 256}, {"small": -1}, {"maybe": 2**31}, {"big": 2**63}, {"ratio": 1e39}, {"tags": ["c"]}],
)
def test_a_value_that_does_not_fit_is_refused(ws: Workspace, given: Json) -> None:
    run = ws.command(TYPED, "types", "x", "--args", json.dumps(given), "--json")
    assert f"'{next(iter(given))}' must" in refusal(run, 2, "invalid")


def test_a_function_opens_the_path_that_was_checked(ws: Workspace) -> None:
    ws.git_init()
    ws.write("notes", "top")
    ws.write("below/notes", "below")
    assert ws.command(TYPED, "size", "notes", cwd="below").stdout == "5\n"
    assert ws.command(TYPED, "size", "notes", cwd="below", env={"TYPED_MANIFEST": "1"}).stdout == "3\n"
    (ws.path / "link").symlink_to(ws.home / ".gitconfig")
    assert "out of the workspace" in refusal(ws.command(TYPED, "size", "link", "--json"), 6, "denied")


def test_replies_and_exceptions_become_outcomes(ws: Workspace) -> None:
    assert ws.command(TYPED, "answer", "nothing", "--json") == Run(0, b"null\n", b"")
    assert refusal(ws.command(TYPED, "answer", "throw", "--json"), 1, "failed") == "the oven is cold"
    assert refusal(ws.command(TYPED, "answer", "denied", "--json"), 6, "denied") == "not yours; ask the owner"
    with McpClient(ws, executable=TYPED) as client:
        outcomes = [
            client.call("answer", {"how": how})["outcome"] for how in ("throw", "throw-int", "nothing", "1")
        ]
    assert outcomes == ["failed", "failed", "empty", "ok"]


def test_text_cannot_drive_the_terminal(ws: Workspace) -> None:
    plain = ws.command(TYPED, "greet").stdout
    assert plain.startswith("hello") and "\x1b" not in plain
    assert json.loads(ws.command(TYPED, "greet", "--json").stdout) == "hello\x1b[2J"


def test_data_is_whole_for_a_pipe_and_bounded_for_a_model(ws: Workspace) -> None:
    assert json.loads(ws.command(TYPED, "many", "--json").stdout) == [7] * 100_000
    assert len(ws.command(TYPED, "many", "--brief").stdout) < 9000
    with McpClient(ws, executable=TYPED) as client:
        result = client.call("many")
    assert result["truncated"] and "_output" not in result.get("hint", "")
    assert files_in(ws) == []


def test_records_are_kept_on_request(ws: Workspace) -> None:
    with McpClient(ws, executable=TYPED, env=ws.env | {"TYPED_RECORDS": "1"}) as client:
        assert [name for name in client.tools() if name.startswith("_")] == ["_output"]
        assert client.call("_output", {"id": client.call("many")["id"]})["ok"]
    assert "many" in [record["op"] for record in ws.records()]


def test_a_destructive_function_needs_approval(ws: Workspace) -> None:
    assert "`typed wipe --yes`" in refusal(ws.command(TYPED, "wipe", "--json"), 6, "denied")
    assert ws.command(TYPED, "wipe", "--dry-run", "--json").json["plan"]["confined"] is False
    assert ws.command(TYPED, "wipe", "--yes") == Run(0, b"", b"")


def test_a_timeout_stops_the_token_and_drops_the_answer(ws: Workspace) -> None:
    run = ws.command(TYPED, "hurry")
    assert (run.code, run.stdout) == (7, "") and "50ms" in run.stderr


@pytest.mark.parametrize("op, gave_up", [("wait", False), ("deaf", True)])
def test_a_signal_cancels_a_function(ws: Workspace, op: str, gave_up: bool) -> None:
    process: subprocess.Popen[bytes] = ws.start(op, "--json", executable=TYPED)
    assert process.stderr and process.stderr.readline() == b"started\n"
    process.send_signal(signal.SIGINT)
    assert ("did not stop" in refusal(finish(process), 9, "cancelled")) == gave_up


def test_waiting_functions_hold_up_no_others_and_can_be_cancelled(ws: Workspace) -> None:
    with McpClient(ws, executable=TYPED) as client:
        for _ in range(3):
            waits = [client.start_call("wait") for _ in range(8)]
            echoes = {client.start_call("echo", {"word": str(n)}): str(n) for n in range(64)}
            assert all(client.call_result(id)["data"] == {"word": word} for id, word in echoes.items())
            for id in waits:
                client.notify("notifications/cancelled", {"requestId": id})


def test_manifest_ops_stand_beside_functions(ws: Workspace) -> None:
    ws.manifest(
        """
        op.say = { description = "Text", run = ["echo", "hi"] }
        op.list = { description = "Data", run = ["echo", "[1]"], output = "json" }
    """
    )
    env = {"TYPED_MANIFEST": "1"}
    assert ws.command(TYPED, "say", env=env).stdout == "hi\n"
    assert ws.command(TYPED, "say", "--json", env=env).json["sandbox"] != "none"
    assert ws.command(TYPED, "list", "--json", env=env).stdout == "[1]\n"
    assert not ws.state.exists()


@pytest.mark.parametrize("name", ["mcp", "echo", "Not A Name"])
def test_a_wrong_definition_stops_the_program(ws: Workspace, name: str) -> None:
    assert name in refusal(ws.command(TYPED, "greet", "--json", env={"TYPED_OP": name}), 14, "bad_config")
