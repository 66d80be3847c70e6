"""Objects and maps as arguments, on each surface."""

import json

import pytest
from harness import Json, Workspace
from mcp_client import McpClient
from outside import node

MANIFEST = """
    [op.edit]
    description = "Print the edits"
    run = ["cat"]
    stdin = "{edits}"
    [op.edit.args.edits]
    type = "object"
    list = true
    fields.old = { description = "Text to find", pattern = '\\w+', max_length = 9 }
    fields.line = { type = "integer", min = 1, default = 1 }
    fields.mode = { choices = ["first", "all"], optional = true }
    fields.in = { type = "object", optional = true, fields.files = { type = "path", list = true } }

    [op.tag]
    description = "Print the labels"
    run = ["echo", "{labels}", "{extra}"]
    args.labels = { map = true, type = "integer", list = true }
    args.extra = { type = "object", optional = true }
"""
TWO = [{"old": "a", "line": 1}, {"old": "b", "line": 7, "in": {"files": ["./-x"]}}]


@pytest.fixture(autouse=True)
def manifest(ws: Workspace) -> None:
    ws.manifest(MANIFEST)


def lines(text: str) -> list[Json]:
    return [json.loads(line) for line in text.splitlines()]


def test_every_way_to_give_objects_gives_the_same(ws: Workspace) -> None:
    given = [{"old": "a", "mode": None}, {"in": {"files": "-x"}, "line": "7", "old": "b"}]
    first, second = map(json.dumps, given)
    for words in (
        ["--edits", first, "--edits", second],
        [first, second],
        ["--edits", json.dumps(given)],
        ["--args", json.dumps({"edits": given})],
    ):
        assert lines(ws.run("run", "edit", *words).stdout) == TWO
    with McpClient(ws) as client:
        assert lines(client.call("edit", {"edits": given})["stdout"]) == TWO
    tagged = ws.run("run", "tag", '{"a": 1, "b": []}', "--extra", '{"any": [null]}')
    assert tagged.stdout == '{"a":[1],"b":[]} {"any":[null]}\n'


def test_an_error_names_the_place(ws: Workspace) -> None:
    cases: list[tuple[object, str, str]] = [
        ({"old": "b", "line": 0}, "invalid", "'edits[1].line' must be at least 1, not 0"),
        ({"old": "b c"}, "invalid", "'edits[1].old' must match"),
        ({}, "invalid", "'edits[1].old' is missing"),
        ({"old": "b", "lien": 2}, "invalid", "'edits[1]' has no field 'lien'"),
        ("b", "invalid", "'edits[1]' must be a JSON object"),
        ('{"old"', "invalid", "'edits[1]': "),
        ({"old": "b", "in": {"files": ["a", "../b"]}}, "denied", "'edits[1].in.files[1]': the path"),
    ]
    for second, outcome, words in cases:
        result = ws.run("run", "edit", "--json", "--args", json.dumps({"edits": [{"old": "a"}, second]})).json
        assert result["outcome"] == outcome and words in result["message"], result
    assert """'labels["b"][0]' must be an integer""" in ws.run("run", "tag", '{"b": ["x"]}').stderr


def test_help_and_the_skill_list_the_fields(ws: Workspace) -> None:
    assert ws.run("skill").code == 0
    skill = (ws.path / ".agents/skills/opkit/SKILL.md").read_text()
    for text in (ws.run("run", "edit", "--help").stdout, skill):
        assert "--edits JSON" in text and "in.files" in text
        assert "(an integer; at least 1; default 1)" in text


def test_objects_are_strict_and_an_op_with_a_map_is_not(ws: Workspace) -> None:
    edit, tag = json.loads(ws.run("schema", "--format", "openai-responses").stdout)
    checked = node(ws, "strict_schemas.mjs", stdin=json.dumps([edit]))
    assert checked.code == 0, checked
    fields = edit["parameters"]["properties"]["edits"]["items"]["properties"]
    assert fields["mode"]["enum"] == ["first", "all", None] and fields["in"]["type"] == ["object", "null"]
    values = tag["parameters"]["properties"]["labels"]["additionalProperties"]
    assert not tag["strict"] and values == {"type": "array", "items": {"type": "integer"}}

    edit, tag = json.loads(ws.run("schema", "--format", "anthropic").stdout)
    assert edit["strict"] and not tag["strict"]
    assert "minimum" not in json.dumps(edit) and "maxLength" not in json.dumps(edit)
    assert "no vendor's schema of tag is strict" in ws.run("lint").stdout


def test_a_field_is_held_to_the_rules_of_an_argument(ws: Workspace) -> None:
    def nested(depth: int) -> str:
        return "{ type = 'object', fields.a = " * depth + "''" + " }" * depth

    def lint(argument: str) -> str:
        ws.manifest(f"[op.x]\ndescription = 'X'\nrun = ['echo', '{{o}}']\nargs.o = {argument}")
        return ws.run("lint").stderr

    assert lint(nested(8)) == ""
    assert "objects nest at most 8 deep" in lint(nested(9))
    assert "args.o.fields: 'fields' does not apply" in lint("{ fields.a = '' }")
    assert "args.o.fields.a.min: 'min' does not" in lint("{ type = 'object', fields.a.min = 1 }")
    assert "args.o.fields.a.pattern: " in lint("{ type = 'object', fields.a.pattern = '(' }")
    with_default = (
        "{ type = 'object', fields.a = '', fields.n = { type = 'integer', default = 1 }, default = %s }"
    )
    assert "'o.a' is missing" in lint(with_default % "{ n = 2 }")
    assert lint(with_default % "{ a = 'x' }") == ""
    assert ws.run("run", "x").stdout == '{"a":"x","n":1}\n'

    rule = "{ commands = ['get'] }, { commands = ['drop'], approval = true }"
    assert lint("{ type = 'object', fields.words = { list = true, allow = [%s] } }" % rule) == ""
    outcomes = [
        ws.run("run", "x", "--json", json.dumps({"words": [word]})).json for word in ("get", "put", "drop")
    ]
    assert [result["outcome"] for result in outcomes] == ["ok", "denied", "denied"]
    assert "needs approval" in outcomes[2]["message"]
