"""`opkit install` and `opkit uninstall`, on configuration files as people keep them."""

from __future__ import annotations

import json
import shutil
import tomllib
from pathlib import Path
from typing import Any

import pytest

from harness import OPKIT, Json, Workspace

HOSTS = {
    "claude": (".mcp.json", "mcpServers"),
    "codex": (".codex/config.toml", "mcp_servers"),
    "gemini": (".gemini/settings.json", "mcpServers"),
    "opencode": ("opencode.json", "mcp"),
    "cursor": (".cursor/mcp.json", "mcpServers"),
    "vscode": (".vscode/mcp.json", "servers"),
}
MANIFEST = """
name = "venues"
[op.hello]
description = "Greet"
run = ["echo", "hello"]
[op.book]
description = "Book"
run = ["true"]
secrets = ["VENUE_TOKEN"]
pass_env = ["VENUE_REGION"]
"""
JSONC_FILES = [
    "",
    "{}",
    "// only a comment",
    '{"servers":{"other":{"command":"x"}}}',
    '{\n    "servers": {}\n}\n',
    '{\n\t"servers": {\n\t\t// none yet\n\t},\n\t"inputs": [],\n}\n',
    '\ufeff{\r\n  "servers": {\r\n    "other": { "url": "http://a/*b*/,}" } // ours\r\n  }\r\n}\r\n',
    '/* top */ {\n  "inputs": [1.50, "\\u00e9\\""] /* last */\n}\n// end\n',
]
TOML_FILES = [
    "",
    'model = "m" # ours\n',
    '\ufeff# ours\r\n[mcp_servers.other]\r\ncommand = "x"\r\n\r\n[tui]\r\nwide = true\r\n',
    "notes = '''\n[mcp_servers.venues]\ncommand = \"opkit\"\n'''\n",
    'mcp_servers.other.command = "x"\n[[hooks]]\nrun = [\n  "a", # ]\n]\n',
    'mcp_servers = { other = { command = "x" } } # inline\n',
    "[mcp_servers]\n'a.b' = { command = 'x' }\n",
]


@pytest.fixture(autouse=True)
def project(ws: Workspace) -> None:
    ws.manifest(MANIFEST)
    (ws.root / "bin").mkdir()
    (ws.root / "bin/opkit").symlink_to(OPKIT)
    ws.env["PATH"] = f"{ws.root / 'bin'}:/usr/bin:/bin"


def report(ws: Workspace, *args: str, **options: Any) -> Json:
    run = ws.run(*args, "--json", **options)
    assert run.code == 0, run
    data: Json = run.json["data"]
    return data


def servers(ws: Workspace, host: str) -> Json:
    file, key = HOSTS[host]
    text = (ws.path / file).read_text("utf-8-sig")
    found: Json = (tomllib.loads(text) if host == "codex" else json.loads(text))[key]
    return found


def tree(ws: Workspace) -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.is_file() else None for path in ws.path.rglob("*")}


def greet_through(ws: Workspace, entry: Json, cwd: Path, env: dict[str, str]) -> str:
    words = entry["command"] if "args" not in entry else [entry["command"], *entry["args"]]
    words = [word.replace("${workspaceFolder}", str(ws.path)) for word in words]
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "hello"}}
    clean = ["env", "-i", *(f"{name}={value}" for name, value in env.items())]
    run = ws.command(*clean, *words, stdin=json.dumps(request) + "\n", cwd=cwd)
    return str(run.json["result"]["structuredContent"]["stdout"])


@pytest.mark.parametrize("host", HOSTS)
def test_an_entry_works_holds_no_path_or_value_and_goes_without_trace(ws: Workspace, host: str) -> None:
    inner = ws.write("src/main.c").parent
    ws.env |= {"VENUE_TOKEN": "token-value", "VENUE_REGION": "region-value"}
    before = tree(ws)
    changes = [{"path": HOSTS[host][0], "change": "added"}]
    assert report(ws, "install", host, "--dry-run")["changes"] == changes
    assert tree(ws) == before and not ws.state.exists()

    done = report(ws, "install", host, cwd="src")
    assert done["changes"] == changes and done["steps"]
    text = (ws.path / HOSTS[host][0]).read_text()
    assert str(ws.root) not in text and "-value" not in text
    start = ws.home if host in ("cursor", "vscode") else inner
    assert greet_through(ws, servers(ws, host)["venues"], start, ws.env) == "hello\n"

    installed = tree(ws)
    assert report(ws, "install", host)["changes"] == []
    assert report(ws, "uninstall", host, "--dry-run")["changes"][0]["change"] == "deleted"
    assert tree(ws) == installed
    report(ws, "uninstall", host)
    assert tree(ws) == before
    assert report(ws, "uninstall", host)["changes"] == []


@pytest.mark.parametrize("host", HOSTS)
def test_off_the_path_an_entry_works_from_anywhere_with_no_variables(ws: Workspace, host: str) -> None:
    (ws.root / "bin/opkit").unlink()
    ws.env["PATH"] = str(ws.root / "bin")
    assert "do not commit" in ws.run("install", host).stderr
    ws.env["PATH"] = "/usr/bin:/bin"
    entry = servers(ws, host)["venues"]
    assert greet_through(ws, entry, Path("/"), entry.get("env") or entry["environment"]) == "hello\n"
    assert [record["op"] for record in ws.records()] == ["hello"]


@pytest.mark.parametrize("host", HOSTS)
def test_an_absolute_entry_becomes_fit_to_commit(ws: Workspace, host: str) -> None:
    portable = report(ws, "install", host, "--dry-run")["entry"]
    report(ws, "install", host, "--absolute")
    report(ws, "install", host)
    assert servers(ws, host)["venues"] == portable
    report(ws, "uninstall", host)
    assert list(tree(ws)) == [ws.path / "opkit.toml"]


def test_missing_trust_is_a_step(ws: Workspace) -> None:
    assert "opkit trust" in report(ws, "install", "claude")["steps"][-1]
    report(ws, "trust", "--yes")
    assert "opkit trust" not in ws.run("install", "claude").stdout


def test_variables_are_forwarded_by_name(ws: Workspace) -> None:
    assert "trust" in report(ws, "install", "codex")["steps"][0]
    wanted = {
        "OPKIT_STATE_DIR",
        "XDG_STATE_HOME",
        "OPKIT_SANDBOX",
        "CARGO_HOME",
        "VENUE_TOKEN",
        "VENUE_REGION",
    }
    assert wanted <= set(servers(ws, "codex")["venues"]["env_vars"])
    assert report(ws, "install", "gemini")["entry"]["env"]["VENUE_TOKEN"] == "${VENUE_TOKEN}"
    assert report(ws, "install", "cursor")["entry"]["env"]["VENUE_TOKEN"] == "${env:VENUE_TOKEN}"


def is_subsequence(part: bytes, whole: bytes) -> bool:
    rest = iter(whole)
    return all(byte in rest for byte in part)


@pytest.mark.parametrize(
    "host, text", [("vscode", text) for text in JSONC_FILES] + [("codex", text) for text in TOML_FILES]
)
def test_a_file_keeps_its_bytes_and_mode(ws: Workspace, host: str, text: str) -> None:
    file = ws.write(HOSTS[host][0], text, mode=0o660)
    backup = Path(report(ws, "install", host)["changes"][0]["backup"])
    assert backup.is_relative_to(ws.state) and backup.read_bytes() == text.encode()
    assert backup.stat().st_mode & 0o777 == 0o600 and file.stat().st_mode & 0o777 == 0o660
    installed = file.read_bytes()
    assert is_subsequence(text.encode(), installed)
    assert installed.count(b"\r\n") == (installed.count(b"\n") if "\r\n" in text else 0)
    if host == "codex":
        assert servers(ws, host)["venues"]["args"] == ["mcp"]
    assert report(ws, "install", host)["changes"] == []
    report(ws, "uninstall", host)
    assert file.read_bytes() == text.encode()


@pytest.mark.parametrize(
    "host, text",
    [("vscode", JSONC_FILES[index]) for index in (3, 5, 6, 7)] + [("codex", text) for text in TOML_FILES[1:]],
)
def test_a_colleague_can_uninstall_a_committed_entry(ws: Workspace, host: str, text: str) -> None:
    file = ws.write(HOSTS[host][0], text)
    report(ws, "install", host)
    shutil.rmtree(ws.state)
    (ws.path / "opkit.toml").write_text("broken [")
    report(ws, "uninstall", host)
    assert file.read_bytes() == text.encode()


def test_the_entry_takes_the_indentation_of_the_file(ws: Workspace) -> None:
    file = ws.write(".mcp.json", '{\n\t"mcpServers": {\n\t\t"a": {}\n\t}\n}\n')
    report(ws, "install", "claude")
    assert '\t\t"a": {},\n\t\t"venues": {\n\t\t\t"type": "stdio",\n' in file.read_text()


def test_later_edits_survive(ws: Workspace) -> None:
    report(ws, "install", "codex")
    file = ws.path / ".codex/config.toml"
    other = '\n# theirs\n[mcp_servers.other]\ncommand = "x"\n'
    file.write_text(file.read_text() + "tool_timeout_sec = 900 # slow\n" + other)
    ws.manifest(MANIFEST.replace("VENUE_TOKEN", "NEW_TOKEN").replace("venues", "renamed"))
    report(ws, "install", "codex", "--absolute")
    found = servers(ws, "codex")
    assert list(found) == ["venues", "other"] and "tool_timeout_sec = 900 # slow\n" in file.read_text()
    assert "NEW_TOKEN" in found["venues"]["env_vars"] and found["venues"]["command"] == str(OPKIT)
    report(ws, "uninstall", "codex")
    assert file.read_text() == other


def test_entries_that_are_not_opkits_stay(ws: Workspace) -> None:
    theirs = {
        "venues": {"command": "npx", "args": ["venues", "mcp"]},
        "elsewhere": {"command": "opkit", "args": ["-C", str(ws.home), "mcp"]},
    }
    ws.write(".mcp.json", json.dumps({"mcpServers": theirs}))
    before = tree(ws)
    refused = ws.run("install", "claude")
    assert refused.code == 14 and "not opkit's" in refused.stderr
    assert report(ws, "uninstall", "claude")["changes"] == []
    assert tree(ws) == before


@pytest.mark.parametrize(
    "host, content",
    [
        ("claude", b'{"mcpServers": {'),
        ("claude", b"[]"),
        ("claude", b"{,}"),
        ("claude", b"{} /* open"),
        ("claude", b'{"mcpServers": []}'),
        ("claude", "{}".encode("utf-16")),
        pytest.param("claude", b'{"a":' + b"[" * 100_000, id="deep"),
        ("codex", b"[mcp_servers\n"),
        ("codex", b"[[mcp_servers]]\n"),
    ],
)
def test_a_file_that_cannot_be_parsed_is_left(ws: Workspace, host: str, content: bytes) -> None:
    file = ws.write(HOSTS[host][0], content)
    for command in ("install", "uninstall"):
        run = ws.run(command, host)
        assert run.code == 14 and HOSTS[host][0] in run.stderr and run.stdout == ""
    assert file.read_bytes() == content


@pytest.mark.parametrize("link, flags", [(".cursor", []), (".cursor/mcp.json", []), (".agents", ["--skill"])])
def test_a_link_out_of_the_workspace_is_refused(ws: Workspace, link: str, flags: list[str]) -> None:
    (ws.path / link).parent.mkdir(exist_ok=True)
    (ws.path / link).symlink_to(ws.home / "shared")
    assert ws.run("install", "cursor", *flags).code == 6
    assert list(ws.home.iterdir()) == []


def test_a_link_within_the_workspace_stays_a_link(ws: Workspace) -> None:
    shared = ws.write("config/mcp.json", "{}\n")
    (ws.path / ".mcp.json").symlink_to("config/mcp.json")
    report(ws, "install", "claude")
    assert (ws.path / ".mcp.json").is_symlink() and "venues" in shared.read_text()


def test_an_existing_opencode_jsonc_is_used(ws: Workspace) -> None:
    ws.write("opencode.jsonc", "{ // ours\n}\n")
    assert report(ws, "install", "opencode")["path"] == "opencode.jsonc"
    assert not (ws.path / "opencode.json").exists()


def test_names_are_fit_for_every_host(ws: Workspace) -> None:
    ws.manifest(MANIFEST.replace("venues", "my_venues"))
    assert report(ws, "install", "gemini")["name"] == "my-venues"


def test_mistakes_name_their_fix(ws: Workspace) -> None:
    run = ws.run("install", "codx")
    assert run.code == 2 and "codex" in run.stderr
    (ws.path / "opkit.toml").unlink()
    run = ws.run("install", "codex")
    assert run.code == 14 and "opkit init" in run.stderr and tree(ws) == {}


@pytest.mark.parametrize("host, root", [("claude", ".claude/skills"), ("codex", ".agents/skills")])
def test_the_skill_goes_where_the_host_reads_it(ws: Workspace, host: str, root: str) -> None:
    before = tree(ws)
    changes = [{"path": f"{root}/venues/SKILL.md", "change": "added"}]
    assert report(ws, "install", host, "--skill", "--dry-run")["changes"] == changes
    assert tree(ws) == before
    assert report(ws, "install", host, "--skill")["changes"] == changes
    assert "opkit run hello" in (ws.path / root / "venues/SKILL.md").read_text()
    assert report(ws, "install", host, "--skill")["changes"] == []
    report(ws, "uninstall", host, "--skill")
    assert tree(ws) == before


def test_a_skill_written_by_hand_stays(ws: Workspace) -> None:
    file = ws.write(".claude/skills/venues/SKILL.md", "Ours\n")
    assert ws.run("install", "claude", "--skill").code == 6
    assert report(ws, "uninstall", "claude", "--skill")["changes"] == []
    assert file.read_text() == "Ours\n"
