"""No secret from a command line is stored, whether opkit knows its value or only its shape."""

from __future__ import annotations

import pytest
from harness import Workspace, files_holding
from sandboxes import BOTH_LEVELS, Box, at

TOKEN = "ghp_" + "abcdef" * 3

# The words as given, and as they are stored.
LINES = [
    (["-H", "Authorization: Bearer hunter2", "h"], ["-H", "Authorization: [masked]", "h"]),
    (["--password=two hunter2&;'x", "next"], ["--password=[masked]", "next"]),
    (["--token", "a hunter2", "next"], ["--token", "[masked]", "next"]),
    (["https://me:hunter2@example.org/a"], ["https://[masked]@example.org/a"]),
    (["-u", "me:hunter2", "h"], ["-u", "[masked]", "h"]),
    (["mysql", "-phunter2", "db"], ["mysql", "-p[masked]", "db"]),
    (["cd a && DB_PASSWORD='hunter2' deploy; ls"], ["cd a && DB_PASSWORD=[masked] deploy; ls"]),
    (["-----BEGIN RSA KEY-----\nhunter2\n", "next"], ["-----BEGIN RSA KEY-----[masked]", "next"]),
    ([TOKEN, "", "é"], ["[masked]", "", "é"]),
    (["x " * 495 + TOKEN], ["x " * 495 + "[masked]"]),
    (
        ["make", "-j8", "--keep-going", "src/main_test.cpp"],
        ["make", "-j8", "--keep-going", "src/main_test.cpp"],
    ),
]


@pytest.mark.parametrize("given, stored", LINES, ids=range(len(LINES)))
def test_the_log_masks_by_shape(ws: Workspace, given: list[str], stored: list[str]) -> None:
    assert ws.run("exec", "--", "echo", *given).stdout == " ".join(given) + "\n"
    assert ws.records()[0]["argv"] == ["echo", *stored]
    assert files_holding(ws.state, "hunter2") == files_holding(ws.state, TOKEN[:8]) == []


@at(*BOTH_LEVELS)
def test_jobs_evidence_and_refusals_store_no_secret(box: Box) -> None:
    box.manifest('[op.gate]\ndescription = "Passes"\nrun = ["true", "--password=hunter2"]\ncheck = true\n')
    box.git_init()
    assert box.run("check").code == 0
    for words in (["true", "--token", "hunter2"], ["curl -H 'Authorization: Basic hunter2'"]):
        box.run("exec", "--", *words)
        box.run("job", "wait", box.run("job", "start", "--json", "--", *words).json["id"])
    assert box.run("run", "gate", "https://me:hunter2@example.org").code == box.run("run", TOKEN).code == 2
    assert len(box.records()) == 7
    assert files_holding(box.state, "hunter2") == files_holding(box.state, TOKEN) == []
    assert "[masked]" in box.run("job", "list").stdout and "[masked]" in box.run("evidence", "--json").stdout


def test_a_stored_secret_is_masked_in_a_call_that_does_not_name_it(ws: Workspace) -> None:
    ws.run("secret", "set", "DOOR", stdin="open sesame")
    holders = files_holding(ws.state, "sesame")
    ws.run("exec", "--", "true", "say open sesame")
    ws.run("exec", "--secret", "DOOR", "--", "true", "open sesame", "new word", env={"DOOR": "new word"})
    ws.run("job", "wait", ws.run("job", "start", "--json", "--", "true", "open%20sesame").json["id"])
    assert [record["argv"][1:] for record in ws.records()] == [
        ["[masked DOOR]"],
        ["[masked stored_DOOR]", "[masked DOOR]"],
        ["say [masked DOOR]"],
    ]
    assert files_holding(ws.state, "sesame") == holders


def test_a_line_is_left_out_where_the_stored_secrets_cannot_be_read(ws: Workspace) -> None:
    ws.run("secret", "set", "DOOR", stdin="open sesame")
    [file] = files_holding(ws.state, "sesame")
    file.write_text("opkit-secret 2\nopen sesame")
    assert ws.run("exec", "--", "true", "open sesame").code == 0
    assert ws.records()[0]["argv"] == ["[left out: the secret DOOR is stored in an unknown format]"]


def test_a_refusal_is_masked_with_its_hint(ws: Workspace) -> None:
    ws.manifest(
        """
        [op.show]
        description = "Shows a file"
        run = ["cat", "{file}"]
        args.file = { type = "path", description = "The file" }
        secrets = ["DOOR"]
        """
    )
    ws.path = ws.path.rename(ws.root / "sesame")
    outside = ws.write(ws.root / "outside")
    assert "sesame" in ws.run("run", "show", outside, "--json").json["hint"]
    run = ws.run("run", "show", outside, "--json", env={"DOOR": "sesame"})
    assert "[masked DOOR]" in run.json["hint"] and "sesame" not in run.stderr


def test_the_name_of_a_missing_secret_stays(ws: Workspace) -> None:
    ws.run("exec", "--secret", "DOOR", "--", "true")
    assert ws.records()[0]["message"] == "the secret DOOR is not set"
