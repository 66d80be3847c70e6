"""`opkit schema`, and what `opkit lint` says of each surface."""

import json
import re
import sys

import pytest

from harness import OPKIT, REPO, Json, Run, Workspace
from outside import PACKS, node

EVERY_KIND = """
    [op.every]
    description = "Every kind of argument \\u0085"
    run = ["echo", "{word}", "{count}", "{loud}", "{colour}", "{files}", "{tags}", "{quoted}"]
    args.word = { pattern = '\\d{2}-\\w+', max_length = 5000 }
    args.count = { type = "integer", default = 10, min = 1, max = 200 }
    args.loud = { type = "boolean", flag = "loud" }
    args.colour = { choices = ["red", "green"], optional = true }
    args.files = { type = "path", list = true }
    args.tags = { choices = ["a", "b"], list = true, optional = true }
    args.quoted = { choices = ['say "hi"', "bye"], optional = true }
"""


def schemas(ws: Workspace, vendor: str) -> list[Json]:
    run = ws.run("schema", "--format", vendor)
    assert run.code == 0, run
    tools: list[Json] = json.loads(run.stdout)
    return tools


def strict_check(ws: Workspace, tools: list[Json]) -> Run:
    return node(ws, "strict_schemas.mjs", stdin=json.dumps(tools))


def ops_with(optional_counts: list[int]) -> str:
    return "".join(
        f'[op.op{i}]\ndescription = "Op"\n'
        + f'run = {json.dumps(["echo", *(f"{{a{j}}}" for j in range(count))])}\n'
        + "".join(f'args.a{j} = {{ type = "integer", default = 1, min = 0 }}\n' for j in range(count))
        for i, count in enumerate(optional_counts)
    )


def test_the_openai_sdk_accepts_every_example_and_pack(ws: Workspace) -> None:
    tools = []
    examples = [path.read_text() for path in REPO.glob("examples/*/opkit.toml")]
    for manifest in [*examples, f"use = {PACKS}", EVERY_KIND]:
        ws.manifest(manifest)
        tools += schemas(ws, "openai") + schemas(ws, "openai-responses")
    assert (run := strict_check(ws, tools)).code == 0, run
    tools[-1]["parameters"]["required"].remove("word")
    assert strict_check(ws, tools).code != 0


def test_openai_takes_null_for_what_is_optional(ws: Workspace) -> None:
    ws.manifest(EVERY_KIND)
    [nested], [flat] = schemas(ws, "openai"), schemas(ws, "openai-responses")
    assert flat == {"type": "function", **nested["function"]}
    properties = flat["parameters"]["properties"]
    assert flat["parameters"]["required"] == list(properties)
    assert properties["colour"]["enum"] == ["red", "green", None]
    assert (properties["tags"]["type"], properties["tags"]["items"]["enum"]) == (
        ["array", "null"],
        ["a", "b"],
    )
    assert "maxLength" not in properties["word"] and "5000 characters" in properties["word"]["description"]
    assert "default" not in properties["count"] and "enum" not in properties["quoted"]
    call = dict.fromkeys(properties) | {"word": "12-x", "files": ["f"]}
    assert (
        ws.run("run", "every", "--args", "-", "--json", stdin=json.dumps(call)).json["stdout"]
        == "12-x 10 f\n"
    )


def test_enums_beyond_openai_s_budget_stay_in_the_description(ws: Workspace) -> None:
    choices = [f"c{i}" for i in range(600)]
    ws.manifest(ops_with([0]) + f"args.a.choices = {choices}\nargs.b.choices = {choices}\n")
    properties = schemas(ws, "openai-responses")[0]["parameters"]["properties"]
    assert properties["a"]["enum"] == choices
    assert "enum" not in properties["b"] and "c599" in properties["b"]["description"]


@pytest.mark.parametrize(
    ("pattern", "exported"),
    [
        ("a|b", "^(a|b)$"),
        (r"^(?:\d+\.){1,3}[\w.-]$", r"^(([0-9]+\.){1,3}[A-Za-z0-9_.-])$"),
        *(
            (one, None)
            for one in ["(?i)a", r"\pL+", "[[:alpha:]]", r"a\b", r"\s", "a+?", "a{1000}", "a{", "a$|b"]
        ),
        *((one, None) for one in ["(a{30}){30}", "(?P<n>a)", r"[\d-z]", "[]a]", "é"]),
    ],
)
def test_only_plain_anchored_patterns_are_exported(ws: Workspace, pattern: str, exported: str | None) -> None:
    ws.manifest(ops_with([0]) + f"args.a.pattern = '{pattern}'\n")
    argument = schemas(ws, "openai-responses")[0]["parameters"]["properties"]["a"]
    assert argument.get("pattern") == exported
    assert pattern in argument["description"]


def test_anthropic_gets_its_own_subset(ws: Workspace) -> None:
    ws.manifest(EVERY_KIND)
    [tool] = schemas(ws, "anthropic")
    assert tool["strict"] and tool["input_schema"]["required"] == ["word", "files"]
    assert not re.search("minimum|maximum|maxLength|null", json.dumps(tool))
    assert "1 to 200" in tool["input_schema"]["properties"]["count"]["description"]


@pytest.mark.parametrize(
    ("optional", "strict"),
    [([0] * 21, [True] * 20 + [False]), ([20, 5, 4, 1, 0], [True, False, True, False, True])],
)
def test_tools_past_anthropic_s_budgets_are_not_strict(
    ws: Workspace, optional: list[int], strict: list[bool]
) -> None:
    ws.manifest(ops_with(optional))
    assert [tool["strict"] for tool in schemas(ws, "anthropic")] == strict
    assert [warning["host"] for warning in ws.run("lint", "--json").json["data"]["warnings"]] == ["Anthropic"]


def test_formats(ws: Workspace) -> None:
    assert schemas(ws, "openai") == []
    ws.copy_example("venues")
    tools = schemas(ws, "mcp")
    assert tools[0]["inputSchema"]["required"] == ["query"]
    assert ws.run("schema", "--format", "mcp", "--json").json["data"] == tools
    for words in (("--format", "antropic"), ()):
        run = ws.run("schema", *words)
        assert (run.code, run.stdout) == (2, "") and "anthropic" in run.stderr


def test_the_dispatcher_example_answers_every_call(ws: Workspace) -> None:
    ws.copy_example("venues")
    calls = [
        ("search", '{"query":"vegan"}'),
        ("search", '{"query":"helipad"}'),
        ("search", "{"),
        ("--help", "{}"),
    ]
    message = {
        "tool_calls": [
            {"id": f"c{i}", "function": {"name": name, "arguments": text}}
            for i, (name, text) in enumerate(calls)
        ]
    }
    script = REPO / "examples/dispatcher/dispatch.py"
    path = f"{OPKIT.parent}:{ws.env['PATH']}"
    run = ws.command(sys.executable, script, stdin=json.dumps(message), env={"PATH": path})
    replies = [json.loads(line) for line in run.stdout.splitlines()]
    assert [reply["tool_call_id"] for reply in replies] == ["c0", "c1", "c2", "c3"], run
    assert [json.loads(reply["content"])["outcome"] for reply in replies] == [
        "ok",
        "empty",
        "invalid",
        "invalid",
    ]


def test_lint_gives_the_real_size_of_each_surface(ws: Workspace) -> None:
    ws.copy_example("venues")
    sizes = ws.run("lint", "--json").json["data"]["bytes"]
    for vendor in ("openai", "openai-responses", "anthropic"):
        assert sizes[vendor] == len(json.dumps(schemas(ws, vendor), separators=(",", ":")))
    assert sizes["skill"] == (ws.path / ws.run("skill", "--json").json["data"]["path"]).stat().st_size
    assert f"mcp {sizes['mcp']}" in ws.run("lint").stdout


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (f'description = "{"x" * 2100}"\nrun = ["true"]', "Claude Code would cut the description"),
        (f'description = "A"\nrun = ["echo", "{{a}}"]\nargs.a = "{"x" * 5000}"', "Codex may drop"),
        ('description = "A"\nrun = ["true"]\nmax_output = 20000', "Codex would cut a long result"),
        ('description = "A"\nrun = ["cat"]\nstdin = "{a}"\nargs.a = "A"\nargs.b = "B"', "b of a is unused"),
    ],
    ids=["description", "schema", "output", "unused"],
)
def test_lint_warns(ws: Workspace, body: str, words: str) -> None:
    ws.manifest("[op.a]\n" + body)
    [warning] = ws.run("lint", "--json").json["data"]["warnings"]
    assert warning["message"].startswith("opkit.toml:1: ") and words in warning["message"]
