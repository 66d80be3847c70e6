"""Secrets: how they are stored, whom they reach, and that they show nowhere."""

from __future__ import annotations

import re
import uuid

import pytest

from harness import AWAIT_GO, OPKIT, Workspace, files_holding, finish, processes_with, wait_until
from mcp_client import McpClient
from terminal import Terminal

MANIFEST = """
    [op.show]
    description = "Print the secret, also in two writes and encoded"
    run = ["sh", "show.sh"]
    secrets = ["KEY"]

    [op.save]
    description = "Write the secret to a file, then wait while there is a file named hold"
    run = ["sh", "-c", 'printf %s "$KEY" > saved; . ./wait.sh']
    effect = "write"
    secrets = ["KEY"]

    [op.other]
    description = "Names no secret"
    run = ["sh", "-c", 'echo "key=$KEY"']
"""
SHOW = """
echo "$KEY" >&2
printf %s "$KEY" | head -c 9; sleep 0.1; echo "$KEY" | tail -c +10
printf %s "$KEY" | base64
"""


@pytest.fixture
def value(ws: Workspace) -> str:
    ws.manifest(MANIFEST)
    ws.write("show.sh", SHOW)
    ws.write("wait.sh", "while [ -e hold ]; do sleep 0.05; done")
    assert ws.run("trust", "--yes").code == 0
    return "tok-" + uuid.uuid4().hex


def received(ws: Workspace) -> bytes:
    assert ws.run("run", "save").code == 0
    return (ws.path / "saved").read_bytes()


def state_files_with(ws: Workspace, value: str) -> list[str]:
    return [f"{file.parent.name}/{file.name}" for file in files_holding(ws.state, value)]


@pytest.mark.usefixtures("value")
@pytest.mark.parametrize(
    ("given", "kept"),
    [("a b", "a b"), ("a\n", "a"), ("a\r\n", "a"), ("\ufeffa\r\n", "a"), (" a\nb\n\n", " a\nb\n")],
)
def test_the_value_is_standard_input_less_one_newline(ws: Workspace, given: str, kept: str) -> None:
    assert ws.run("secret", "set", "KEY", stdin=given).code == 0
    assert received(ws) == kept.encode()


def test_a_bad_value_or_a_dry_run_keeps_the_old_one(ws: Workspace, value: str) -> None:
    ws.run("secret", "set", "KEY", stdin=value)
    for bad in ("", "\n", "a\0b", "x" * 65537):
        assert ws.run("secret", "set", "KEY", stdin=bad).code == 2
    assert ws.run("secret", "set", "KEY", "--dry-run", stdin="new").code == 0
    assert ws.run("secret", "remove", "KEY", "--dry-run").code == 0
    assert received(ws) == value.encode()


@pytest.mark.parametrize("words", ["KEY {}", "KEY={}", "KEY -{}", "KEY --value={}", "KEY -- {}", "{}"])
def test_a_value_in_argv_is_refused_and_not_repeated(ws: Workspace, value: str, words: str) -> None:
    for mode in ("", "--json"):
        run = ws.run(*mode.split(), "secret", "set", *words.format(value).split(), stdin="other")
        assert run.code == 2 and value not in run.stdout + run.stderr
    assert state_files_with(ws, value) == []
    assert ws.run("run", "show").code == 10


@pytest.mark.parametrize("stored", [True, False])
def test_it_reaches_only_its_op_and_shows_nowhere(ws: Workspace, value: str, stored: bool) -> None:
    if stored:
        assert value not in ws.run("secret", "set", "KEY", "--json", stdin=value).stdout
    else:
        ws.env["KEY"] = value
    assert ws.run("run", "other").stdout == "key=\n"
    plain = ws.run("run", "show")
    assert (plain.stdout, plain.stderr) == ("[masked KEY]\n" * 2, "[masked KEY]\n")
    with McpClient(ws) as client:
        texts = [str(client.response(client.start_call("show")))]
    for words in ("show --json", "show --brief", "save --preview", "save --preview --json"):
        run = ws.run("run", *words.split())
        texts.append(run.stdout + run.stderr)
    assert all("[masked KEY]" in text for text in texts[:4])
    texts += [ws.run(*words.split()).stdout for words in ("run show --dry-run", "log --json", "secret list")]
    assert not any(value[:9] in text or value[9:] in text for text in texts)

    hold = ws.write("hold")
    process = ws.start("run", "save")
    saved = ws.path / "saved"
    assert wait_until(lambda: saved.exists() and saved.read_text() == value)
    assert processes_with(value) == []
    hold.unlink()
    assert finish(process).code == 0
    assert state_files_with(ws, value) == (["secrets/KEY"] if stored else [])


def test_the_store_is_private_and_belongs_to_one_workspace(ws: Workspace, value: str) -> None:
    ws.run("secret", "set", "KEY", stdin=value)
    (file,) = ws.state.rglob("KEY")
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert ws.run("exec", "--", "cat", file).stdout == ""
    other = ws.write(ws.root / "other/opkit.toml").parent
    codes = [ws.run("-C", folder, "exec", "--secret", "KEY", "true").code for folder in (ws.path, other)]
    assert codes == [0, 125]


def test_listing_removal_and_a_missing_secret(ws: Workspace, value: str) -> None:
    def listed(**env: str) -> list[tuple[object, ...]]:
        secrets = ws.run("secret", "list", "--json", env=env).json["data"]["secrets"]
        return [tuple(secret.values()) for secret in secrets]

    ws.run("secret", "set", "KEY", stdin=value)
    assert listed() == [("KEY", True, "stored", ["show", "save"])]
    assert listed(KEY="x") == [("KEY", True, "environment", ["show", "save"])]
    removals = [ws.run("secret", "remove", "KEY", "--json").json["outcome"] for _ in range(2)]
    assert removals == ["ok", "empty"]
    assert listed() == [("KEY", False, "missing", ["show", "save"])]
    missing = ws.run("run", "show", "--json").json
    assert missing["outcome"] == "unavailable" and "opkit secret set KEY" in missing["hint"]
    assert ws.run("secret", "remove", "../trust/show.json").code == 2


def test_pass_env_refuses_a_credential(ws: Workspace) -> None:
    refused = ws.run("exec", "--pass-env", "GITHUB_TOKEN", "true")
    assert refused.code == 125 and "--secret" in refused.stderr
    ws.manifest('[op.a]\ndescription = "d"\nrun = ["true"]\npass_env = ["GITHUB_TOKEN"]\n')
    refused = ws.run("run", "a")
    assert refused.code == 14 and "secrets" in refused.stderr


@pytest.mark.parametrize(("ending", "code"), [("\n", 0), ("\x03", 9), ("\nsecond line\n", 2)])
def test_the_prompt_hides_typing_and_restores_the_terminal(
    ws: Workspace, value: str, ending: str, code: int
) -> None:
    with Terminal(ws, "secret", "set", "KEY") as terminal:
        terminal.wait_for("(hidden): ")
        echoed_while_asking = terminal.echoes
        terminal.type(value + ending)
        assert terminal.finish() == code
        assert (echoed_while_asking, terminal.echoes) == (False, True)
        assert value not in terminal.shown
    assert state_files_with(ws, value) == (["secrets/KEY"] if code == 0 else [])


def test_a_call_that_does_not_run_masks_its_secrets_too(ws: Workspace) -> None:
    assert ws.run("secret", "set", "STORED", stdin="stored-value-99").code == 0
    runs = [
        ws.run("exec", "--secret", "STORED", *flags, "--", "echo", "stored-value-99")
        for flags in (["--dry-run"], ["--secret", "MISSING"])
    ]
    assert [run.code for run in runs] == [0, 125]
    assert "stored-value-99" not in str(runs) + str(ws.records())


@pytest.mark.parametrize(
    "secret", ["wJalrXUtnFEMI/K7MDENG+bPxRfiCY", "S3cret!pä ss@<word>#1~", "pat_" + "aB3" * 40]
)
def test_the_spellings_of_common_encoders_are_masked(ws: Workspace, secret: str) -> None:
    ws.manifest(MANIFEST)
    ws.write(
        "show.sh",
        """
        for form in 'json.dumps(k)[1:-1]' 'p.quote(k)' 'p.quote_plus(k)'; do
          /usr/bin/python3 -c "import json, os, urllib.parse as p; k = os.environ['KEY']; print($form)"
        done
        node -e 'k = process.env.KEY; console.log(encodeURIComponent(k)); console.log(encodeURI(k))
                 console.log(new URLSearchParams({k}).toString().slice(2))'
        for width in 76 64; do printf '%051d%s' 0 "$KEY" | base64 -w $width | tr -d =; done
    """,
    )
    ws.env["KEY"] = secret
    assert ws.run("trust", "--yes").code == 0
    words = ws.run("run", "show").stdout.split()
    assert " ".join(words[:12]) == " ".join(["[masked KEY]"] * 6)
    assert re.fullmatch(r"((MDAw){17}\[maskedKEY\].{0,3}){2}", "".join(words[12:]))


@pytest.mark.parametrize("size", [1, 9])
def test_a_secret_typed_by_mistake_is_not_recorded(ws: Workspace, value: str, size: int) -> None:
    ws.env["KEY"] = value * size
    for words in (["run", "show"], ["job", "start", "show"]):
        run = ws.run(*words, value * size)
        assert run.code == 2 and value not in run.stderr
    ws.env["KEY"] = value
    job = ws.run("job", "start", "--key", value, "--secret", "KEY", "--", "true").stdout.strip()
    assert ws.run("job", "wait", job).code == 0
    assert not state_files_with(ws, value)


def test_plain_output_masks_a_secret_that_a_colour_splits(ws: Workspace, value: str) -> None:
    ws.env["KEY"] = value
    run = ws.run("exec", "--secret", "KEY", "--", "sh", "-c", 'echo "a=$KEY" | grep --color=always tok-')
    assert run.stdout == "a=[masked KEY]\n"


@pytest.mark.parametrize(
    ("script", "shown"),
    [
        ('printf %.12s "$KEY"; echo aside >&2; echo "$KEY" | tail -c +13', "[masked KEY]"),
        ('printf %.12s "$KEY"; kill $$', "[masked KEY]"),
        ("printf '\\033[1mReady?\\033[0m'; " + AWAIT_GO, "Ready?"),
    ],
    ids=["interleaved", "cut off", "coloured prompt"],
)
def test_plain_output_in_one_file(ws: Workspace, value: str, script: str, shown: str) -> None:
    ws.env["KEY"] = value
    log = ws.write(ws.root / "log")
    # The command may end only once its words are there.
    outer = '"$0" exec --secret KEY -- sh -c "$1" >"$2" 2>&1 & until grep -qF "$3" "$2"; do sleep 0.02; done'
    ws.command("sh", "-c", outer + "; touch go; wait", OPKIT, script, log, shown)
    assert shown in log.read_text() and value[:12] not in log.read_text()
