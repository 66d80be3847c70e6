"""`exec` and ad hoc jobs get the caller's variables, less credentials. Declared ops get a built set."""

from __future__ import annotations

import random
import string
from collections.abc import Mapping

import pytest
from harness import Workspace, await_settled, files_holding
from sandboxes import BOTH_LEVELS, FULL, SECRET, Box, at, serving

RANDOM = "q7Zt2LmX9vRb4KpW8sYd3HnC"
COMMIT = "3f786850e387550fdab836ed7e6dc881de23001b"

SETTINGS = {
    "DRY_RUN": "1",
    "EMPTY": "",
    "CFLAGS": "-O2 -march=x86-64-v3 -DNAME='a b'",
    "LINES": "one\ntwo\n",
    "MAX_TOKENS": "4096",
    "SKIP_AUTH": "true",
    "ONLY": "TestParseHTTP2Headers,shouldReturnErrorWhenUserIsNotFound",
    "MODE": "CONFIRMATIONREQUIRED",
    "GITHUB_SHA": COMMIT,
    "RUN": "123e4567-e89b-12d3-a456-426614174000",
    "DATABASE_URL": "postgres://dev@localhost:5432/test",
    "REMOTE": "ssh://git@example.invalid:22/a.git",
    "REGISTRY": "http://localhost:4873/@scope",
    "SLASHES": "// /// /../",
    "TRUST_PROXY": "loopback",
    "PYTHONUNBUFFERED": "",
    "PIP_RETRIES": "7",
    "OPKIT_MAX_JOBS": "3",
    "dotted.name": "x",
}

CREDENTIALS = {
    "GITHUB_TOKEN": "plain words",
    "PGPASSWORD": "1234",
    "STRIPE_KEY": "abc",
    "CACHE_URL": "redis://:hunter2@example.invalid",
    "QUEUE": "amqp://me:hunter/2@example.invalid",
    "GOPATH": "https://me:hunter2@example.invalid",
    "HOOK": f"https://example.invalid/services/{RANDOM}",
    "GH": "ghp_" + "a" * 36,
    "SIGNER": "-----BEGIN PRIVATE KEY-----\nabc",
    "CONNECTION": "Server=db;Password=hunter2",
    "JAVA_OPTS": "-Xmx1g -Dhttp.proxyPassword=hunter2",
    "HEADER": "Authorization: Basic YTpi",
    "LEGACY": COMMIT,
    "A_SECRET": "correct horse battery",
    "ITS_COPY": "--with correct horse battery",
    "DIRENV_DIFF": "abc",
    "BASH_FUNC_login%%": f"() {{ echo {RANDOM}; }}",
}


def inherited(ws: Workspace, env: Mapping[str, str], *flags: str) -> dict[str, str]:
    run = ws.run("exec", *flags, "--", "env", "-0", env=env)
    assert run.code == 0, run
    return dict(entry.split("=", 1) for entry in run.stdout.split("\0") if entry)


def notes(ws: Workspace, script: str, env: Mapping[str, str], *flags: str) -> list[str]:
    found: list[str] = ws.run("exec", "--json", *flags, "--", "sh", "-c", script, env=env).json.get(
        "notes", []
    )
    return found


@at(*BOTH_LEVELS)
def test_settings_pass_and_credentials_are_only_named(box: Box) -> None:
    got = inherited(box, SETTINGS | CREDENTIALS)
    assert {name: got.get(name) for name in SETTINGS} == SETTINGS
    assert not got.keys() & CREDENTIALS.keys()
    assert sorted(box.records()[0]["withheld_env"]) == sorted(CREDENTIALS)
    assert (
        files_holding(box.state, "hunter2") == [] and "hunter2" in box.command("env", env=CREDENTIALS).stdout
    )


def test_random_keys_are_withheld_under_any_name(ws: Workspace) -> None:
    dice = random.Random(17)
    alphabets = [
        string.ascii_letters + string.digits,
        "0123456789abcdef",
        string.ascii_uppercase + string.digits,
    ]
    keys = {
        f"V{n}": "".join(dice.choices(dice.choice(alphabets), k=dice.randint(32, 64))) for n in range(300)
    }
    assert not inherited(ws, keys).keys() & keys.keys()


def test_an_existing_path_is_no_credential(ws: Workspace) -> None:
    store = ws.write(f"{RANDOM}-zlib/include/zlib.h").parent
    env = {
        "A": f"{store}:/usr/include",
        "B": f"-I{store}/missing -O2",
        "MY_CREDENTIALS": str(store / "zlib.h"),
    }
    got = inherited(ws, env | {"C": f"{store}/{RANDOM}"})
    assert env.items() <= got.items() and "C" not in got


@at(*BOTH_LEVELS)
def test_what_a_hidden_file_assigns_is_withheld(box: Box) -> None:
    box.write(".env", "\ufeffA=one\r\n\r\n# KEPT=x\r\nexport B = 'two'\r\nDRY_RUN=0\r\n")
    box.write("apps/api/.envrc", "if true; then export C=$(cat x) D=four; fi\n")
    box.write(box.home / ".env", "E=five\n")
    box.write(".env.example", "KEPT=x\n")
    sourced = {"A": "one", "B": "two", "C": "three", "D": "four", "E": "five"}
    got = inherited(box, sourced | {"KEPT": "x", "DRY_RUN": "1"})
    assert not got.keys() & sourced.keys() and (got["KEPT"], got["DRY_RUN"]) == ("x", "1")
    assert notes(box, "true", sourced) == []
    assert inherited(box, sourced, "--read", ".env")["A"] == "one"


def test_a_value_that_overrides_a_hidden_file_is_always_named(ws: Workspace) -> None:
    ws.write(".env", "PORT=3000\n")
    assert notes(ws, "true", {"PORT": "300"}) == [
        "PORT was withheld, as the hidden .env sets it; pass it with --pass-env PORT"
    ]
    assert inherited(ws, {"PORT": "300"}, "--pass-env", "PORT")["PORT"] == "300"


def test_declared_secrets_are_withheld_as_the_manifest_changes(ws: Workspace) -> None:
    env = {"ONE": "first", "TWO": "second", "THREE": "third"}
    op = '[op.{}]\ndescription = "Deploys"\nrun = ["true"]\nsecrets = ["{}"]\n'
    ws.manifest('use = ["team.toml"]')
    for name in ("ONE", "TWO"):
        ws.write("team.toml", op.format("deploy", name))
        await_settled(ws.path)
        for _ in range(2):
            assert env.keys() - inherited(ws, env).keys() == {name}
    ws.manifest(op.format("Not a name", "THREE"))
    assert env.keys() - inherited(ws, env).keys() == {"TWO", "THREE"}
    ws.run("secret", "set", "ONE", stdin=SECRET)
    assert "ONE" not in inherited(ws, env)


def test_a_result_names_what_is_mentioned_or_may_explain_a_failure(ws: Workspace) -> None:
    env = {f"{letter}_TOKEN": SECRET for letter in "ABCDE"} | {"PAGER": "less"}
    quiet = ws.run("exec", "--json", "--", "sh", "-c", ": $A_TOKENS", env=env).json
    assert "withheld" not in str(quiet)
    about_d = ["D_TOKEN was withheld, as it looks like a credential; pass it with --secret D_TOKEN"]
    assert notes(ws, ": ${D_TOKEN}", env) == about_d
    assert notes(ws, "echo set D_TO''KEN >&2; false", env) == about_d
    assert notes(ws, "false", env) == [
        "A_TOKEN, B_TOKEN, C_TOKEN and 2 more were withheld; pass one as in --secret A_TOKEN"
    ]
    assert notes(ws, "false", {"PAGER": "less"}) == []
    assert ws.run("exec", "--secret", "D_TOKEN", "sh", "-c", f'test "$D_TOKEN" = {SECRET}', env=env).code == 0


def test_a_socket_of_the_host_is_withheld_until_it_is_granted(box: Box) -> None:
    path = box.root / "service"
    env = {"SSH_AUTH_SOCK": str(path), "DOCKER_HOST": f"unix://{path}", "TMUX": f"{path},12,0"}
    with serving(path):
        assert not inherited(box, env).keys() & env.keys()
        assert notes(box, ": $DOCKER_HOST", env)[0].endswith(f"--socket {path}")
        assert env.items() <= inherited(box, env, "--socket", str(path)).items()


def test_pagers_and_editors_stay_off_and_a_failure_names_the_editor(box: Box) -> None:
    box.project()
    env = {"PAGER": "less", "VISUAL": "vi", "GIT_EDITOR": "true", "TERM": "xterm"}
    got = inherited(box, env)
    assert [got.get(name) for name in env] == ["cat", None, "false", "dumb"]
    assert notes(box, "git commit --amend", env)[0].endswith("--pass-env GIT_EDITOR")
    assert box.run("exec", "--pass-env", "GIT_EDITOR", "git", "commit", "--amend", env=env).code == 0


def test_a_proxy_passes_only_with_the_network(ws: Workspace) -> None:
    env = {"http_proxy": "http://127.0.0.1:9", "ALL_PROXY": "socks5://127.0.0.1:9"}
    assert not inherited(ws, env).keys() & env.keys()
    got = inherited(ws, env | {"https_proxy": "http://a:b@127.0.0.1:9"}, "--network")
    assert env.items() <= got.items() and "https_proxy" not in got


@at(*BOTH_LEVELS)
def test_places_that_the_sandbox_replaces_follow_it(box: Box) -> None:
    box.project()
    for name in ("TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "GOCACHE"):
        box.env[name] = str(box.write(box.root / name / "file").parent)
    script = (
        'mktemp; for d in "$XDG_CACHE_HOME" "${GOCACHE:-$HOME}"; do touch "$d/a"; done; git config user.name'
    )
    assert box.output(f"set -e; {script}").endswith("\nTest\n")
    box.env["TMPDIR"] = str(box.path / "src")
    assert box.output("mktemp").startswith(str(box.path / "src"))


def test_another_unseen_place_passes_and_a_failure_names_it(ws: Workspace) -> None:
    env = {"PYTHONPATH": str(ws.write(ws.home / "lib/mine.py").parent)}
    script = "/usr/bin/python3 -B -c 'import mine'"
    assert inherited(ws, env)["PYTHONPATH"] == env["PYTHONPATH"]
    assert notes(ws, script, env)[0].startswith(
        "PYTHONPATH names ~/lib, which the sandbox hides; allow it with"
    )
    assert ws.run("exec", "--read", "~/lib", "--", "sh", "-c", script, env=env).code == 0


@at(*BOTH_LEVELS)
def test_a_shells_own_means_work(box: Box) -> None:
    box.program(box.path / "tools/lint", "echo linted")
    box.write("startup.sh", "FROM_FILE=read\n")
    script = """
        get_token() { echo function; }; export -f get_token
        PATH=tools:$PATH "$@" lint
        (cd tools; PATH=$PATH: "$@" lint)
        BASH_ENV=$PWD/startup.sh "$@" bash -c 'get_token; echo $FROM_FILE'
    """
    for before in (["env"], [str(box.opkit), "exec", "--"]):
        run = box.command("bash", "-c", script, "bash", *before)
        assert (run.stdout, run.stderr) == ("linted\nlinted\nfunction\nread\n", "")


def test_gits_numbered_settings_pass_without_the_credential(ws: Workspace) -> None:
    env = {"GIT_CONFIG_COUNT": "2", "GIT_CONFIG_KEY_0": "http.extraHeader", "GIT_CONFIG_KEY_1": "core.abbrev"}
    env |= {"GIT_CONFIG_VALUE_0": f"Authorization: {SECRET}", "GIT_CONFIG_VALUE_1": "9"}
    listed = ws.run("exec", "--", "git", "config", "--list", env=env).stdout
    assert "core.abbrev=9" in listed and SECRET not in listed
    assert SECRET in ws.command("git", "config", "--list", env=env).stdout


@at(FULL)
@pytest.mark.parametrize("flags", [[], ["--key", "once"]])
def test_a_job_gets_its_starters_variables_and_stores_none(box: Box, flags: list[str]) -> None:
    script = 'echo "$COLOUR,$API_TOKEN" | tr a-z A-Z'
    env = {"COLOUR": "vermilion", "API_TOKEN": SECRET}
    job = box.run("job", "start", *flags, "--", "sh", "-c", script, env=env).stdout.strip()
    box.run("job", "wait", job)
    ended = box.run("job", "result", "--json", job).json
    assert ended["stdout"] == "VERMILION,\n" and "--secret API_TOKEN" in ended["notes"][0]
    assert files_holding(box.state, "vermilion") == files_holding(box.state, SECRET) == []


def test_ops_and_their_tests_keep_the_built_environment(ws: Workspace) -> None:
    ws.manifest(
        """
        [op.unset]
        description = "Fails if the variable is there"
        run = ["sh", "-c", "! printenv COLOUR"]

        [[test]]
        name = "unset"
        run = ["sh", "-c", "! printenv COLOUR"]
        exit_code = 0
    """
    )
    ws.env["COLOUR"] = "green"
    assert (ws.run("run", "unset").code, ws.run("test").code) == (0, 0)
    assert ws.run("exec", "--", "printenv", "COLOUR").stdout == "green\n"
