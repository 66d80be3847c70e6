"""Values between quotes, as the real sqlite3, jq and grep read them."""

import json
import sqlite3
from contextlib import closing

from harness import Json, Workspace, succeed

ATTACK = "x'); drop table people; --"
ODD = [ATTACK, "O'Brien", 'say "hi"', "C:\\dir\\", "\\'", "a\n.quit\ngo\n", "é 😀", "", "{name} %s", "-- /*"]
MANIFEST = """
    [op.bare]
    description = "Add a person"
    run = ["sqlite3", "db", "insert into people values('{name}')"]
    args.name = ""
    effect = "write"

    [op.raw]
    description = "The same, with no protection"
    run = ["sqlite3", "db", "insert into people values('{name|raw}')"]
    args.name = ""
    effect = "write"

    [op.add]
    description = "Add people"
    run = ["sqlite3", "-bail", "db"]
    stdin = '''
    begin; -- it's all or none
    insert into people values('{rows.name|sql}'), ({rows.alias|sql});
    commit;
    '''
    args.rows = { type = "object", list = true, fields.name = "", fields.alias.optional = true }
    effect = "write"

    [op.count]
    description = "Count people"
    run = ["sqlite3", "db", 'select count("{column|sql}")-{less|sql} from people where name in ({names|sql})']
    args = { names.list = true, column.default = "name", less = { type = "integer", default = -100 } }

    [op.post]
    description = "Read a body back"
    run = ["jq", "-c", "."]
    stdin = '{"in": "<{text|json}>", "whole": {text|json}, "tags": {tags|json}, "url": "/a/{text|url}"}'
    args = { text = "", tags = { list = true, optional = true } }

    [op.find]
    description = "Find a whole line"
    run = ["grep", "-E", "^{line|regex}$", "lines"]
    args.line = ""
"""


def call(ws: Workspace, op: str, **arguments: object) -> Json:
    return ws.run("run", op, "--json", "--args", json.dumps(arguments)).json


def query(ws: Workspace, sql: str) -> list[object]:
    with closing(sqlite3.connect(ws.path / "db")) as db:
        return [row[0] for row in db.execute(sql)]


def test_no_value_reaches_sqlite_as_sql(ws: Workspace) -> None:
    ws.manifest(MANIFEST)
    succeed(ws, "sqlite3", "db", "create table people(name)")
    refused = call(ws, "bare", name=ATTACK)
    assert refused["outcome"] == "invalid" and "{name|sql}" in refused["hint"]
    assert call(ws, "bare", name='Ada "A"')["ok"]

    assert call(ws, "add", rows=[*({"name": name, "alias": name} for name in ODD), {"name": "last"}])["ok"]
    twice = [name for name in ODD for _ in range(2)]
    assert query(ws, "select name from people") == ['Ada "A"', *twice, "last", None]
    assert call(ws, "count", names=ODD)["stdout"] == f"{len(twice) + 100}\n"

    assert call(ws, "raw", name=ATTACK)["ok"]
    assert query(ws, "select name from sqlite_master") == []


def test_json_urls_and_patterns_hold_the_value(ws: Workspace) -> None:
    ws.manifest(MANIFEST)
    text = 'é", "b": \\\n/?'
    assert json.loads(call(ws, "post", text=text, tags=ODD)["stdout"]) == {
        "in": f"<{text}>",
        "whole": text,
        "tags": ODD,
        "url": "/a/%C3%A9%22%2C%20%22b%22%3A%20%5C%0A%2F%3F",
    }
    line = "a.c|[x]+(y)*\\{2}^$?"
    ws.write("lines", f"abc\nxyy\n{line}\n")
    found = call(ws, "find", line=line)
    assert (found["stdout"], found.get("stderr", "")) == (line + "\n", "")


def test_lint_warns_of_a_flag_left_behind_and_a_misspelt_filter(ws: Workspace) -> None:
    def warnings(*run: object) -> list[str]:
        arguments = "args = { w.optional = true, h.default = '1' }"
        ws.manifest(f"[op.x]\ndescription = 'X'\nrun = {json.dumps(run)}\n{arguments}")
        return [each["message"] for each in ws.run("lint", "--json").json["data"]["warnings"]]

    (warning,) = warnings("convert", "-resize", "{w}x{h}")
    assert 'without w, x passes -resize with no value; write ["-resize", "{w}x{h}"]' in warning
    assert warnings("convert", ["-resize", "{w}x{h}"]) == []
    assert warnings(["ls", "-l"], "{w}", "-w", "{h}", "--", "-x", "{w}") == []
    (warning,) = warnings("jq", "{w}{h} {w|jsno} {a|b}")
    assert "{w|jsno} is passed as it is written" in warning
