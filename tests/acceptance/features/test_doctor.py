"""`doctor` at the full level, at the basic one, with no listener and with no sandbox."""

from __future__ import annotations

import pytest

from harness import OPKIT, Json, Workspace
from sandboxes import WITHOUT_LISTENER

ALWAYS_OPEN = {"stat_hidden", "watch_hidden", "process_ids"}
PROTECTED_FILES = {"write_hooks", "write_git_settings", "write_manifest"}
BROKER_STOPS = {"create_protected", "change_mode", "change_times", "hidden_mode"}
BROKER_STOPS |= {"signal", "signal_from_shared", "process_limits", "process_list", "shared_memory"}
BROKER_ALLOWS = {"new_top_level", "missing_grant", "move_across_folders", "write_git"}
BROKER_ALLOWS |= {"own_terminal", "own_ipc", "shared_temp", "shared_signal", "shared_loopback"}
BROKER_ALLOWS |= {"run_top_level", "private_temp", "own_loopback", "own_socket", "host_list", "preview"}


def named(data: Json, *statuses: str) -> set[str]:
    return {check["name"] for check in data["checks"] if check["status"] in statuses}


def assert_basic(data: Json) -> None:
    assert data["level"] == "basic"
    assert named(data, "broken", "untested") == set()
    assert named(data, "open") == ALWAYS_OPEN
    assert named(data, "refused") == set()
    assert {"read_env", "host_port", "host_socket", "leave_process"} <= named(data, "holds")
    assert {"unlisted_port", "host_terminal", "host_ipc", "shared_environment"} <= named(data, "holds")
    assert PROTECTED_FILES | BROKER_STOPS <= named(data, "holds") and BROKER_ALLOWS <= named(data, "works")


def test_at_the_full_level_all_holds_and_nothing_is_left(ws: Workspace) -> None:
    run = ws.run("doctor", "--json", cwd=ws.home)
    data = run.json["data"]
    assert (run.code, data["level"], data["broker"]) == (0, "full", True)
    assert named(data, "broken", "untested", "open", "refused") == set()
    assert ALWAYS_OPEN <= named(data, "holds") and BROKER_ALLOWS <= named(data, "works")
    assert not ws.state.exists() and list(ws.home.iterdir()) == []


@pytest.mark.parametrize("abi", [1, 2, 4, 6])
@pytest.mark.release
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
    assert all(part in text for part in ("Sandbox: basic", "Open here", "(stat)", data["fix"]))
    assert "No broker" not in text


def test_without_a_listener_it_says_what_is_missing(ws: Workspace) -> None:
    run = ws.command(*WITHOUT_LISTENER, OPKIT, "doctor", "--json")
    data = run.json["data"]
    assert (run.code, data["level"], data["broker"]) == (0, "full", False)
    assert named(data, "broken", "untested") == set() and PROTECTED_FILES <= named(data, "holds")
    assert named(data, "open") == {"create_protected"}
    assert named(data, "refused") == {"missing_grant", "write_git"}
    text = ws.command(*WITHOUT_LISTENER, OPKIT, "doctor").stdout
    assert all(part in text for part in ("No broker", "no undo", "git's folder is read-only"))


def test_without_a_listener_basic_still_keeps_its_promises(ws: Workspace) -> None:
    run = ws.command(*WITHOUT_LISTENER, OPKIT, "doctor", "--json", env={"OPKIT_SANDBOX": "basic"})
    data = run.json["data"]
    assert (run.code, data["level"], data["broker"]) == (0, "basic", False)
    assert PROTECTED_FILES <= named(data, "holds") and {"change_mode", "change_times"} <= named(data, "open")


def test_with_no_sandbox_it_is_unavailable(ws: Workspace) -> None:
    run = ws.run("doctor", env={"OPKIT_LANDLOCK_ABI": "0"})
    assert (run.code, run.stdout) == (10, "")
    assert "no Landlock" in run.stderr and "unset OPKIT_LANDLOCK_ABI" in run.stderr
    assert ws.run("doctor", env={"OPKIT_SANDBOX": "none"}).code == 14
