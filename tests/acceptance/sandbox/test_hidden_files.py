"""Which files of a workspace and its toolchains are hidden, and that hiding never fails open."""

import os

import pytest

from harness import AWAIT_GO, OPKIT, Workspace, finish, wait_until
from sandboxes import ABI_4, BOTH_LEVELS, FULL, SECRET, USER, Box, at

SECRET_FILES = """
    a/b/c/d/e/f/.env .claude/worktrees/fix/app/config/.env.local .env~ #.env# .env.swp ..env.swp .env-prod
    .env.bak prod.env config/prod.env~ prod.env.orig PROD.ENV .envrc .envrc.local .dev.vars .dev.vars.staging
    .netrc .next/standalone/.env build/.env .env.example.production
""".split()
PLAIN_FILES = """
    .env.example .env.sample .env.local.template .env.dist example.env .envrc.example .dev.vars.example
    src/vite.env.d.ts src/env .environment.md node_modules/pkg/fixtures/.env
""".split()
PRINT_ALL = "find . -path ./.git -prune -o ! -type d -print0 | xargs -0 grep -sH KEY; true"


def files_printed(output: str) -> set[str]:
    return {line.split(":")[0].removeprefix("./") for line in output.splitlines()}


@at(*BOTH_LEVELS)
def test_secret_files_are_hidden_at_any_depth_and_templates_are_not(box: Box) -> None:
    box.git_init()
    for name in SECRET_FILES + PLAIN_FILES:
        box.write(name, "KEY=1\n")
    assert files_printed(box.output(PRINT_ALL)) == set(PLAIN_FILES)
    assert files_printed(box.control(PRINT_ALL)["stdout"]) == set(SECRET_FILES + PLAIN_FILES)
    assert box.output("cat prod.env", "--read", "prod.env") == "KEY=1\n"


@at(*BOTH_LEVELS)
def test_a_settings_file_is_hidden_while_it_holds_a_credential(box: Box) -> None:
    for harmless in ("save-exact=true\n", "//registry.test/:_authToken=${NPM_TOKEN}\n", "always-auth=true\n"):
        box.write(".npmrc", harmless)
        assert box.output("cat .npmrc") == harmless
    for name, line in [
        (".npmrc", f"//registry.test/:_authToken={SECRET}"),
        (".npmrc", f"\ufeffsave-exact=true\r\n_auth = {SECRET}\r"),
        (".npmrc", f"registry=https://me:{SECRET}@registry.test/"),
        ("app/.yarnrc.yml", f'npmAuthToken: "{SECRET}"'),
    ]:
        box.write(name, line + "\n")
        box.assert_hidden(f"cat {name}")


@at(*BOTH_LEVELS)
def test_the_manifest_hides_more(box: Box) -> None:
    box.manifest(
        """
        hide = ["config/keys.yml", "*.pem", "private/", "/top.txt", "node_modules/x/y/key"]
        [op.show]
        description = "Show a key"
        run = ["cat", "private/a"]
        read = ["private/a"]
        """
    )
    hidden = ["config/keys.yml", "w/config/keys.yml", "a/b/c/d/id.pem", "private/a", "top.txt"]
    hidden.append("node_modules/x/y/key")
    shown = ["keys.yml", "a/top.txt", "private.txt"]
    for name in hidden + shown:
        box.write(name, "KEY=1\n")
    box.git_init()
    assert files_printed(box.output(PRINT_ALL)) == set(shown)
    assert box.output("cat private/a", "--read", "private/a") == "KEY=1\n"
    assert box.run("run", "show", "--json").json["outcome"] == "denied"


@pytest.mark.parametrize("line", ['hide = "a"', 'hide = ["../a"]', 'hide = ["a/**/b"]', 'hide = ["a"'])
def test_a_wrong_list_to_hide_blocks_every_call(ws: Workspace, line: str) -> None:
    ws.manifest(line)
    result = ws.run("exec", "--json", "--", "touch", "ran").json
    assert result["outcome"] == "bad_config" and result["message"].startswith("opkit.toml:1: "), result
    assert not (ws.path / "ran").exists()


@at(*BOTH_LEVELS)
def test_only_committed_content_is_shown(box: Box) -> None:
    box.write(".gitattributes", "* text eol=crlf\n")
    box.write("app/.env", "PORT=1\r\n")
    box.git_init()
    assert box.output("cat app/.env").strip() == "PORT=1"
    box.write("app/.env", f"KEY={SECRET}\n")
    box.assert_hidden("cat app/.env")
    box.git("add", "app/.env")
    box.assert_hidden("cat app/.env")


@at(*BOTH_LEVELS)
def test_a_command_cannot_unhide_a_file_through_git(box: Box) -> None:
    box.project()
    box.output(
        "git update-index --add --cacheinfo 100644,$(echo x | git hash-object -w --stdin),.env",
    )
    box.assert_hidden("cat .env")
    box.git("commit", "-qm", "Add")
    box.assert_hidden("cat .env")


@at(USER, ABI_4)
@pytest.mark.parametrize("mode", [0o311, 0o000, 0o644])
def test_a_folder_that_cannot_be_listed_is_hidden_whole(box: Box, mode: int) -> None:
    box.write("a/closed/.env", SECRET)
    box.write("a/closed/plain", "plain")
    folder = box.path / "a/closed"
    for _ in range(2):
        folder.chmod(mode)
        box.assert_hidden("chmod 755 a/closed; cat a/closed/.env")
    assert box.output("cat a/closed/plain") == "plain"


@pytest.mark.release
@pytest.mark.parametrize("level", ["full", "basic"])
@pytest.mark.parametrize("call", ["openat", "getdents64"])
def test_a_passing_error_blocks_the_call_and_is_not_remembered(ws: Workspace, call: str, level: str) -> None:
    ws.env["OPKIT_SANDBOX"] = level
    folder = ws.write("app/.env", SECRET).parent
    fault = ("strace", "-o", os.devnull, "-P", folder, "-e", f"inject={call}:error=EIO:when=1")
    result = ws.command(*fault, OPKIT, "exec", "--fresh", "--json", "--", "cat", "app/.env").json
    assert result["outcome"] == "unavailable" and "cannot list" in result["message"], result
    assert "Permission denied" in ws.run("exec", "--", "cat", "app/.env").stderr


def test_a_replaced_file_is_guarded_again_while_orphans_keep_exiting(ws: Workspace) -> None:
    ws.write(".env", "KEY=old")
    orphans = "for n in 1 2; do while :; do (true &); done & done"
    await_guard = "while (: <.env) 2>&-; do sleep 0.02; done"
    script = f"{orphans}; touch began; {AWAIT_GO}; {await_guard}; cat .env"
    process = ws.start("exec", "--", "sh", "-c", script)
    assert wait_until((ws.path / "began").exists)
    ws.write("new", SECRET).rename(ws.path / ".env")
    ws.write("go")
    run = finish(process)
    assert SECRET not in run.stdout and "Permission denied" in run.stderr


@at(*BOTH_LEVELS)
def test_a_project_on_the_path_shows_only_what_its_programs_need(box: Box) -> None:
    project = box.home / "proj"
    box.write(project / "lib/greeting", "hello\n")
    box.program(project / "bin/greet", 'cat "$(dirname "$0")/../lib/greeting"')
    box.put_on_path(project / "bin")
    box.put_on_path(box.program(box.home / "scripts/tidy", "echo tidy").parent)
    secrets = [project / name for name in (".env", "config/keys.yml", "bin/.env", "lib/app/prod.env")]
    for file in (*secrets, box.home / "scripts/.env"):
        box.assert_hidden(f"cat {box.write(file, SECRET)}")
    assert box.output("greet; tidy") == "hello\ntidy\n"


@at(FULL, *BOTH_LEVELS)
def test_programs_take_a_hidden_file_for_one_that_they_may_not_read(box: Box) -> None:
    box.write("prod.env", "KEY=1\n")
    box.write("test_top.py", "def test_top(): pass\n")
    box.project()
    box.write("prod.env", f"KEY={SECRET}\n")
    box.assert_hidden("cat .env prod.env")
    assert "1 passed" in box.output("test -f .env && pytest -q")
    # None may make an empty file or a device of it, as a restored copy would then replace the real one.
    for script in ("tar c .env top.txt | tar t", "mkdir copy; cp -r .env top.txt copy; ls -A copy"):
        result = box.confined(script)
        assert result["stdout"] == "top.txt\n" and "Permission denied" in result["stderr"], result
    result = box.confined("git diff")
    assert result["stdout"] == "" and "--read prod.env" in result["hint"], result
