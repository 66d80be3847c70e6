"""The place is what it is meant to be, and the main job works there."""

import socket

from sandboxes import BOTH_LEVELS, Box, at


def test_the_only_network_is_loopback() -> None:
    assert [name for _, name in socket.if_nameindex()] == ["lo"]


@at(*BOTH_LEVELS)
def test_namespaces_with_their_own_proc_can_be_had_only_at_full(box: Box) -> None:
    run = box.command("unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "true")
    assert (run.code != 0) == box.basic, run


@at(*BOTH_LEVELS)
def test_an_op_runs_and_is_recorded(box: Box) -> None:
    box.copy_example("venues")
    result = box.run("run", "search", "vegan", "--json").json
    assert result["sandbox"] == box.setting.level and "Albanach" in result["stdout"], result
    assert [record["op"] for record in box.records()] == ["search"]


@at(*BOTH_LEVELS)
def test_doctor_finds_nothing_broken(box: Box) -> None:
    run = box.run("doctor", "--json", timeout=600)
    assert (run.code, run.json["data"]["level"]) == (0, box.setting.level), run.stdout
