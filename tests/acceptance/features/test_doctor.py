"""`doctor` at the full level, at the basic one, and with no sandbox."""

from __future__ import annotations

import pytest

from harness import OPKIT, Json, Workspace

ALWAYS_OPEN = set("change_mode change_times stat_hidden watch_hidden process_list process_limits".split())
ALWAYS_REFUSED = {"new_top_level", "own_loopback", "git_grant", "host_list", "preview"}


def named(data: Json, *statuses: str) -> set[str]:
    return {check["name"] for check in data["checks"] if check["status"] in statuses}


def assert_basic(data: Json) -> None:
    abi = data["landlock_abi"]
    assert data["level"] == "basic"
    assert named(data, "broken", "untested") == set()
    assert named(data, "open") == ALWAYS_OPEN | {"shared_memory"} | ({"signal"} if abi < 6 else set())
    sockets = {"own_socket", "socket_grant"} if abi < 9 else set()
    moves = {"move_across_folders"} if abi < 2 else set()
    assert named(data, "refused") - {"own_socket"} == (ALWAYS_REFUSED | sockets | moves) - {"own_socket"}
    assert sockets <= named(data, "refused")
    assert {"read_env", "host_port", "host_socket", "leave_process"} <= named(data, "holds")


def test_at_the_full_level_all_holds_and_nothing_is_left(ws: Workspace) -> None:
    run = ws.run("doctor", "--json", cwd=ws.home)
    data = run.json["data"]
    assert (run.code, data["level"]) == (0, "full")
    assert named(data, "broken", "untested", "open", "refused") == set()
    assert ALWAYS_OPEN <= named(data, "holds") and ALWAYS_REFUSED <= named(data, "works")
    assert not ws.state.exists() and list(ws.home.iterdir()) == []


@pytest.mark.parametrize("abi", [1, 2, 4, 6, 9])
def test_at_the_basic_level_it_names_what_is_open_and_refused(ws: Workspace, abi: int) -> None:
    run = ws.run("doctor", "--json", env={"OPKIT_SANDBOX": "basic", "OPKIT_LANDLOCK_ABI": str(abi)})
    assert run.code == 0
    assert_basic(run.json["data"])
    assert run.json["data"]["fix"] == "unset OPKIT_SANDBOX"


def test_with_namespaces_denied_it_says_why_and_the_fix(ws: Workspace) -> None:
    denied = "bwrap --unshare-user --disable-userns --uid 1000 --dev-bind / /".split()
    data = ws.command(*denied, OPKIT, "doctor", "--json").json["data"]
    assert_basic(data)
    assert "making namespaces failed" in data["reason"]
    text = ws.command(*denied, OPKIT, "doctor").stdout
    assert all(part in text for part in ("Sandbox: basic", "Open at this level", "(chmod)", data["fix"]))


def test_with_no_sandbox_it_is_unavailable(ws: Workspace) -> None:
    run = ws.run("doctor", env={"OPKIT_LANDLOCK_ABI": "0"})
    assert (run.code, run.stdout) == (10, "")
    assert "no Landlock" in run.stderr and "unset OPKIT_LANDLOCK_ABI" in run.stderr
    assert ws.run("doctor", env={"OPKIT_SANDBOX": "none"}).code == 14
