"""Results with a schema, images and other binary output, on each surface."""

import base64
import json

import pytest
from harness import OPKIT, REPO, Json, Workspace
from mcp_client import HANDSHAKE, McpClient
from model_mocks import APIS, ModelServer, turn

GIF = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAUwAOw==")
LARGEST_IMAGE = 3584 * 1024
PRINT = """
    description = "Print a file"
    run = ["sh", "-c", 'cat "$1"; exit $2', "sh", "{file}", "{code}"]
    args.file = { type = "path" }
    args.code = { type = "integer", default = 0 }
"""
SCHEMA = """
    type = "object"
    required = ["rows", "note"]
    additionalProperties = false
    properties.note = { type = "string", pattern = '(?i)^n' }
    properties.rows.items.anyOf = [{ type = "integer", minimum = 1 }, { enum = ["none"] }]
    properties.rows.type = "array"
"""
MANIFEST = f"""
    [op.rows]{PRINT}
    output = "json"
    [op.rows.output_schema]{SCHEMA}
    [op.lines]{PRINT}
    output = "jsonl"
    output_schema = {{ type = "integer" }}
    [op.show]{PRINT}
    output = "image"
    [op.cat]{PRINT}
"""


def sdk_results(ws: Workspace, flavour: str, calls: list[tuple[str, Json]], *server: object) -> list[Json]:
    listed = json.dumps([{"name": name, "arguments": arguments} for name, arguments in calls])
    run = ws.command("node", REPO / "tests/clients/sdk_client.mjs", flavour, listed, *map(str, server))
    assert run.code == 0 and run.json["errors"] == [], run
    assert all("data" in tool["outputSchema"]["properties"] for tool in run.json["tools"][:1])
    results: list[Json] = run.json["results"]
    assert all("structuredContent" in result for result in results), results
    return results


@pytest.mark.parametrize("flavour", ["v1", "v2-stateless"])
def test_the_sdk_accepts_every_outcome_of_a_typed_op(ws: Workspace, flavour: str) -> None:
    slow = '[op.slow]\ndescription = "S"\nrun = ["sleep", "60"]\noutput = "json"\n[op.slow.output_schema]'
    ws.manifest(MANIFEST + slow + SCHEMA)
    good = {"rows": [1, "none"], "note": "Nice"}
    cases: list[tuple[str, object, int, str, str]] = [
        ("rows", good, 0, "ok", "data"),
        ("rows", good, 1, "failed", "data"),
        ("rows", {"error": "down"}, 1, "failed", "stdout"),
        ("rows", " \n", 0, "empty", "id"),
        ("rows", good | {"rows": [1] * 9000}, 0, "ok", "data"),
        ("rows", good | {"note": "n" * 9000}, 0, "ok", "partial_data"),
        ("rows", good | {"rows": [1, 0]}, 0, "bad_output", '.rows[1] must be integer | "none", not 0'),
        ("rows", good | {"note": "x"}, 0, "bad_output", ".note must be a match"),
        ("rows", good | {"a b": 1}, 0, "bad_output", '.["a b"] is not allowed'),
        ("rows", {"rows": []}, 0, "bad_output", ".note is missing"),
        ("lines", "1\n2.0\n", 0, "ok", "data"),
        ("lines", "1\n" * 9000 + "1.5\n", 0, "bad_output", "line 9001"),
    ]
    for at, (_, printed, *_) in enumerate(cases):
        ws.write(f"f{at}", printed if isinstance(printed, str) else json.dumps(printed))
    calls: list[tuple[str, Json]] = [
        (case[0], {"file": f"f{at}", "code": case[2]}) for at, case in enumerate(cases)
    ]
    *results, refused = sdk_results(ws, flavour, [*calls, ("rows", {})], OPKIT, "mcp")
    for (*_, outcome, sign), result in zip(cases, results):
        got = result["structuredContent"]
        assert got["outcome"] == outcome and ("data" in got) == (sign == "data"), got
        assert sign in got or sign in got["message"]
    assert refused["structuredContent"]["outcome"] == "invalid"
    [running] = sdk_results(ws, flavour, [("slow", {})], OPKIT, "mcp", "--detach-after", "1ms")
    assert running["structuredContent"]["job"]["state"] == "running"


@pytest.mark.smoke
def test_the_sdk_validates_the_example(ws: Workspace) -> None:
    ws.write("notes/a.md", "12345")
    calls: list[tuple[str, Json]] = [
        ("compare", {"groups": [{"folder": name}]}) for name in ("notes", "gone", "..")
    ]
    drawn, *others = sdk_results(ws, "v1", calls, OPKIT.with_name("usage"), "mcp")
    assert drawn["structuredContent"]["data"] == {"amounts": [5], "largest": 5}
    assert base64.b64decode(drawn["content"][1]["data"]).startswith(b"GIF87a")
    assert [result["structuredContent"]["outcome"] for result in others] == ["failed", "denied"]


def test_a_schema_is_shown_and_one_that_cannot_be_checked_is_refused(ws: Workspace) -> None:
    ws.manifest(MANIFEST)
    assert '{note: string, rows: [integer | "none"]}' in ws.run("describe", "rows").stdout
    assert ws.run("describe", "lines", "--json").json["data"]["output_schema"] == {"type": "integer"}
    for keys, said in [
        ('output = "json"\noutput_schema.items.format = "date"', "cannot check the keyword 'format'"),
        ('output = "json"\noutput_schema.type = "int"', "output_schema.type has a wrong value"),
        ('output = "json"\noutput_schema.pattern = "(?=a)"', "RE2"),
        ('output = "json"\noutput_schema.properties.a = "string"', "properties.a is not a schema"),
        ('output_schema.type = "string"', "only JSON output"),
    ]:
        ws.manifest(f"[op.wrong]{PRINT}\n{keys}")
        run = ws.run("list")
        assert run.code == 14 and said in run.stderr and "opkit.toml:" in run.stderr, run


def test_images_go_by_their_bytes_and_other_bytes_by_a_link(ws: Workspace) -> None:
    ws.manifest(MANIFEST)
    starts = {
        "png": b"\x89PNG\r\n\x1a\n",
        "jpeg": b"\xff\xd8\xff",
        "gif": GIF,
        "webp": b"RIFF\0\0\0\0WEBPVP8 ",
    }
    for kind, start in starts.items():
        ws.write(kind, start)
    full = GIF.ljust(LARGEST_IMAGE, b"\0")
    for name, content in {
        "full": full,
        "over": full + b"\0",
        "text.png": b"<svg/>",
        "huge": full * 3,
    }.items():
        ws.write(name, content)

    with McpClient(ws, HANDSHAKE) as client:

        def content_of(tool: str, **arguments: object) -> list[Json]:
            blocks: list[Json] = client.result("tools/call", {"name": tool, "arguments": arguments})[
                "content"
            ]
            assert "opkit output" not in blocks[0]["text"]
            return blocks

        for name, start in (starts | {"full": full}).items():
            _, image = content_of("show", file=name)
            assert image["mimeType"] == "image/" + name.replace("full", "gif")
            assert base64.b64decode(image["data"]) == start
        [text] = content_of("show", file="text.png")
        assert text["text"].startswith("bad_output") and "<svg/>" in text["text"]

        text, link = content_of("show", file="over")
        [read] = client.result("resources/read", {"uri": link["uri"]})["contents"]
        assert "3.5 MiB" in text["text"] and base64.b64decode(read["blob"]) == full + b"\0"
        _, link = content_of("cat", file="huge")
        for uri, said in [(link["uri"], "7 MiB"), ("opkit://output/../stdout", "no resource")]:
            assert said in client.request("resources/read", {"uri": uri})["error"]["message"]

        job = client.call("_job_start", {"op": "show", "arguments": {"file": "gif"}})["id"]
        assert ws.run("job", "wait", job).code == 0
        assert base64.b64decode(content_of("_job_result", id=job)[1]["data"]) == GIF

    with McpClient(ws, name="codex-mcp-client") as codex:
        shown = codex.result("tools/call", {"name": "show", "arguments": {"file": "gif"}})
        assert shown["content"][1]["type"] == "image" and "structuredContent" not in shown
    with McpClient(ws, "2025-03-26") as old:
        [text] = old.result("tools/call", {"name": "cat", "arguments": {"file": "gif"}})["content"]
        assert "opkit://output/" in text["text"]
    assert (
        ws.run("run", "show", "huge").stdout_bytes == full * 3
        and ws.run("job", "result", job).stdout_bytes == GIF
    )
    described = ws.run("run", "show", "gif", "--json").json
    assert described["image"] == {"media_type": "image/gif", "bytes": len(GIF)}
    assert ws.run(*described["hint"].split()[3:5]).stdout_bytes == GIF


@pytest.mark.parametrize("api", APIS)
def test_the_agent_loop_shows_an_image(ws: Workspace, model: ModelServer, api: str) -> None:
    ws.manifest(MANIFEST)
    ws.write("dot", GIF)
    ws.write("word", "word")
    model.replies = [turn(api, ("show", {"file": "dot"}), ("cat", {"file": "word"})), turn(api, text="Done")]
    assert model.run(api).stdout == "Done\n"
    body = model.requests[1].body
    data = base64.b64encode(GIF).decode()
    url = "data:image/gif;base64," + data
    if api == "anthropic":
        source = {"type": "base64", "media_type": "image/gif", "data": data}
        assert body["messages"][-1]["content"][0]["content"][1] == {"type": "image", "source": source}
    elif api == "openai":
        assert [message["role"] for message in body["messages"][-3:]] == ["tool", "tool", "user"]
        assert body["messages"][-1]["content"][1] == {"type": "image_url", "image_url": {"url": url}}
    else:
        assert body["input"][-2]["output"][1] == {"type": "input_image", "image_url": url}
    assert data not in json.dumps(model.transcript())
