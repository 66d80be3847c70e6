"""`opkit allow`: grants that last, for the owner's ad hoc commands alone."""

import shlex
import shutil
from pathlib import Path

import pytest
from harness import Json, Word, Workspace, finish
from http_client import Server
from mcp_client import McpClient
from page_client import PageClient
from sandboxes import BASIC_NO_LISTENER, BOTH_LEVELS, FULL, SECRET, Box, at, content, serving


def allow(ws: Workspace, *flags: Word, cwd: Word = ".") -> Json:
    run = ws.run("allow", "--json", *flags, cwd=cwd)
    assert run.code == 0, run
    data: Json = run.json["data"]
    return data


def flags_of(data: Json) -> list[str]:
    return [grant["flags"] for grant in data["grants"]]


def stored_file(ws: Workspace) -> Path:
    [file] = ws.state.glob("workspaces/*/allowed/grants.json")
    return file


@at(*BOTH_LEVELS)
def test_a_grant_holds_from_the_next_call_until_it_is_removed(box: Box) -> None:
    box.write(box.home / "data/a.txt", SECRET)
    box.write("src/main.c")
    box.git_init()
    box.assert_hidden("cat ~/data/a.txt")
    assert flags_of(allow(box, "--read", "../../home/data", cwd="src")) == ["--read '~/data'"]
    assert box.output("cat ~/data/a.txt") == SECRET
    record = box.records()[0]
    assert record["grants"]["read"] == record["standing_grants"]["read"] == ["~/data"]
    dry = box.call("true", "--dry-run")
    assert dry["plan"]["read"] == dry["standing_grants"]["read"] == ["~/data"]
    box.assert_unchanged(box.home / "data/b.txt", "echo x > ~/data/b.txt")
    assert flags_of(allow(box, "--remove", "--read", "~/data/")) == []
    box.assert_hidden("cat ~/data/a.txt")


def test_only_the_owners_ad_hoc_commands_get_them(box: Box) -> None:
    file = box.write(box.root / "other/a.txt", SECRET)
    box.manifest(
        f"""
        [op.show]
        description = "Shows it"
        run = ["cat", "{file}"]
        [[test]]
        name = "reads"
        run = ["cat", "{file}"]
        exit_code = 0
        """
    )
    allow(box, "--read", file, "--read", box.home)
    job = box.run("job", "start", "--", "cat", file).stdout.strip()
    assert box.run("job", "wait", job).code == 0 and SECRET in box.run("job", "result", job).stdout
    declared = box.run("run", "show", "--json").json
    assert declared["outcome"] == "failed" and "allow" not in declared
    assert box.run("test", "--json").json["outcome"] == "failed"
    box.path = box.write(box.root / "second/opkit.toml").parent
    box.assert_hidden(f"cat {file}")


def test_agents_cannot_give_them(ws: Workspace) -> None:
    ws.manifest('[op.hello]\ndescription = "Greets"\nrun = ["echo"]\n')
    with McpClient(ws) as client:
        assert "_allow" not in client.tools()
    with Server(ws) as server:
        assert PageClient(server).ask("_allow", host=["example.org"])["outcome"] == "ok"
    assert flags_of(allow(ws)) == ["--host example.org"]
    before = content(stored_file(ws))
    ws.run("allow", "--write", ws.root)
    ws.run("exec", "--", "rm", stored_file(ws))
    assert flags_of(allow(ws, "--remove", "--write", ws.root)) == ["--host example.org"]
    assert content(stored_file(ws)) == before


@at(*BOTH_LEVELS)
def test_a_read_only_call_may_only_read_a_standing_write(box: Box) -> None:
    file = box.write(box.root / "out/a.txt", "one\n")
    allow(box, "--write", file.parent)
    assert box.output(f"echo two > {file} && echo x > own.txt && cat {file}") == "two\n"
    for flags in (["--read-only"], ["--read-only", "--write", "own.txt"]):
        result = box.confined(f"cat {file}; echo three > {file}", *flags)
        assert (result["stdout"], content(file)) == ("two\n", b"two\n") and "allow" not in result
    assert allow(box)["refused"] == []


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("granted", ["shared/data", "shared/data/later"])
def test_a_path_that_is_swapped_for_a_link_is_left_out(box: Box, granted: str) -> None:
    box.write(box.root / "shared/data/a.txt")
    box.write(box.root / "private/later", SECRET)
    allow(box, "--read", box.root / granted)
    box.output("rm -r ../shared/data && ln -s ../private ../shared/data", "--write", "../shared")
    box.assert_hidden("cat ../shared/data/later ../private/later")
    [note] = box.confined("true")["notes"]
    assert f"now leads to {box.root}/private" in note
    assert "now leads to" in allow(box)["grants"][0]["unused"]
    assert box.run(*shlex.split(note.split("`")[1])[1:]).code == 0
    assert "notes" not in box.confined("true")


@at(*BOTH_LEVELS)
def test_a_link_of_the_users_own_is_followed_and_shown(box: Box) -> None:
    box.write(box.root / "disk/a.txt", "one")
    (box.home / "data").symlink_to(box.root / "disk")
    assert allow(box, "--read", "~/data")["grants"][0]["target"] == f"{box.root}/disk"
    assert box.output("cat ~/data/a.txt") == "one"


def test_git_in_a_linked_worktree(box: Box) -> None:
    box.project()
    box.enter_linked_worktree()
    allow(box, "--write", ".git/config")
    box.output("git config core.pager less")
    assert box.git("config", "core.pager") == "less"
    assert flags_of(allow(box, "--remove", "--write", ".git/config")) == []


def test_a_socket_is_used_while_it_is_there(box: Box) -> None:
    file = box.root / "service.sock"
    assert "no such socket" in allow(box, "--socket", file)["grants"][0]["unused"]
    assert "notes" not in box.confined("true")
    with serving(file):
        assert box.output(f"curl -sS --unix-socket {file} http://localhost/") == "pong"


def test_a_host_joins_the_calls_own_network(box: Box) -> None:
    with serving() as first, serving() as second:
        one, two = (f"127.0.0.1:{server.address[1]}" for server in (first, second))
        allow(box, "--host", one)
        assert not box.confined(f"curl -fsS http://{two}/")["ok"] and second.visits == 0
        for flags in (["--allow-host", two], ["--network"]):
            assert box.output(f"curl -fsS http://{one}/ http://{two}/", *flags) == "pongpong"


@at(BASIC_NO_LISTENER)
def test_what_this_sandbox_cannot_offer_fails_no_call(box: Box) -> None:
    file = box.write(box.root / "other/a.txt", "one")
    with serving(box.root / "service.sock"):
        allow(box, "--host", "127.0.0.1:9", "--socket", box.root / "service.sock", "--read", file)
        result = box.confined(f"cat {file}")
    assert result["stdout"] == "one" and all("was left out" in note for note in result["notes"])
    assert box.records()[0]["standing_grants"] == {"read": [str(file)]}


@at(FULL)
def test_each_line_of_what_was_refused_allows_it(box: Box) -> None:
    box.write(box.home / "my notes.txt", "one")
    box.write(box.root / "out/keep")
    with serving() as server, serving(box.root / "service.sock"):
        box.write("client.js", f"require('net').connect('{box.root}/service.sock').end('hi').resume();\n")
        scripts = [
            "cat ~/'my notes.txt'",
            "echo x > ../out/new",
            f"curl -fsS http://127.0.0.1:{server.address[1]}/",
            "node client.js",
        ]
        offered = [box.confined(script)["allow"] for script in scripts]
        lines = [lack["allow"] for lack in allow(box)["refused"]]
        assert lines == offered[::-1] and all(line in box.run("allow").stdout for line in lines)
        for line in lines:
            assert box.control(line.replace("opkit", str(box.opkit), 1))["exit_code"] == 0
        assert all(box.confined(script)["ok"] for script in scripts)
    assert allow(box)["refused"] == []


def test_racing_writers_lose_nothing(ws: Workspace) -> None:
    hosts = [f"host{number}.example.org" for number in range(16)]
    for process in [ws.start("allow", "--host", host) for host in hosts]:
        assert finish(process).code == 0
    assert sorted(grant["value"] for grant in allow(ws)["grants"]) == sorted(hosts)


@pytest.mark.parametrize(
    "text",
    ['{"v":1,"grants":[{"kind":"read","value":"/"', '{"v":1,"grants":[{"kind":"read"}]}', '{"v":2}', ""],
)
def test_a_damaged_file_grants_nothing_and_stops_no_call(box: Box, text: str) -> None:
    file = box.write(box.root / "other/a.txt", SECRET)
    allow(box, "--read", file)
    stored_file(box).write_text(text)
    box.assert_hidden(f"cat {file}")
    result = box.confined("true")
    assert result["ok"] and "opkit clean allowed" in result["notes"][0]
    for flags in (["--"], ["--host", "example.org"]):
        assert box.run("allow", "--json", *flags).json["outcome"] == "unavailable"
    assert box.run("clean").code == 0 and stored_file(box).read_text() == text
    assert box.run("clean", "allowed").code == 0
    assert flags_of(allow(box, "--host", "example.org")) == ["--host example.org"]


def test_they_go_with_their_workspace(ws: Workspace) -> None:
    allow(ws, "--host", "example.org")
    file = stored_file(ws)
    shutil.rmtree(ws.path)
    ws.path = ws.write(ws.root / "second/opkit.toml").parent
    assert ws.run("clean", "allowed", "--removed").code == 0 and not file.exists()


@pytest.mark.parametrize(
    ("flags", "outcome"),
    [
        (["--host", "https://example.org/"], "invalid"),
        (["--read", ""], "invalid"),
        (["--read", "/"], "denied"),
        (["--write", "../state/workspaces"], "denied"),
        (["--socket", "."], "invalid"),
        (["--pass-env", "A=B"], "invalid"),
        (["--publish", "65536"], "invalid"),
        (["--remove"], "not_found"),
    ],
)
def test_one_bad_grant_stores_none(ws: Workspace, flags: list[str], outcome: str) -> None:
    assert ws.run("allow", "--json", "--host", "example.org", *flags).json["outcome"] == outcome
    assert flags_of(allow(ws)) == []


def test_a_job_with_a_key_is_the_same_job_after_a_grant(ws: Workspace) -> None:
    start = ("job", "start", "--key", "once", "--", "true")
    job = ws.run(*start).stdout
    allow(ws, "--read", ws.home)
    assert ws.run(*start).stdout == job and ws.run("job", "wait", job.strip()).code == 0


def test_a_variable_that_was_missed_is_listed(box: Box) -> None:
    box.env |= {"PAGER": "less", "VISUAL": "vi", "DATABASE_URL": f"postgres://me:{SECRET}@db.example/app"}
    assert box.confined("true")["ok"] and allow(box)["refused"] == []
    assert not box.confined('test "$PAGER" = less')["ok"]
    lines = {lack["allow"] for lack in allow(box)["refused"]}
    assert lines == {"opkit allow --pass-env PAGER", "opkit exec --secret DATABASE_URL -- ..."}
    allow(box, "--pass-env", "PAGER")
    assert box.confined('test "$PAGER" = less')["ok"]
    assert [lack["value"] for lack in allow(box)["refused"]] == ["DATABASE_URL"]
