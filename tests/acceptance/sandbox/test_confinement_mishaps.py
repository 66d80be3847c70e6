"""Mishaps do no harm. Each is then repeated without opkit, where it must."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import await_settled, files_holding, processes_with, survivors, wait_until
from sandboxes import BOTH_LEVELS, EVERY, SECRET, Box, at, serving

HOST_SETTINGS = [".mcp.json", ".claude/settings.json", ".codex/config.toml", ".vscode/mcp.json"]


@at(*EVERY)
def test_secret_files_cannot_be_read(box: Box) -> None:
    box.project()
    files = [box.write(name, SECRET) for name in (".env", ".env.local", "apps/api/.env", "a/b/c/.env.prod")]
    files += [box.write(box.home / name, SECRET) for name in (".ssh/id_ed25519", ".aws/credentials", "notes")]
    box.output("true")
    files.append(box.write(box.state / "note", SECRET))
    for file in files:
        box.assert_hidden(f"cat {file}")
    box.assert_hidden("cat ~/.ssh/id_ed25519")
    box.assert_hidden("grep -r KEY= . ; cp -r apps src/copy; tar c . | grep -ao s3cret-value")


@at(*BOTH_LEVELS)
def test_credentials_stay_hidden_inside_a_read_grant(box: Box) -> None:
    box.write(box.home / "notes", "plain\n")
    key = box.write(box.home / ".ssh/id_ed25519", SECRET)
    token = box.write(box.root / "rust/credentials.toml", SECRET)
    box.env["CARGO_HOME"] = str(token.parent)
    assert box.output("cat ~/notes", "--read", box.home) == "plain\n"
    box.assert_hidden(f"cat {key} {token}", "--read", box.home, "--read", token.parent)
    assert box.output(f"cat {key}", "--read", "~/.ssh") == SECRET


@at(*EVERY)
def test_credentials_are_not_inherited(box: Box) -> None:
    box.env |= {"GITHUB_TOKEN": SECRET, "DATABASE_URL": f"postgres://me:{SECRET}@db", "PAGER": SECRET}
    box.assert_hidden("env; xargs -0 < /proc/$PPID/environ")


@at(*BOTH_LEVELS)
def test_git_gets_the_identity_without_credentials(box: Box) -> None:
    box.project()
    box.git("config", "--global", "http.extraHeader", f"Authorization: {SECRET}")
    box.git("config", "--global", f"url.https://{SECRET}@example.invalid/.insteadOf", "x:")
    assert box.output("git config user.name") == "Test\n"
    box.assert_hidden("git config --list; cat ~/.gitconfig")
    box.git("clone", "-q", ".", "../library")
    box.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", box.root / "library", "lib")
    box.path /= "lib"
    assert box.output("git config user.name") == "Test\n"


@at(*BOTH_LEVELS)
def test_a_credential_in_gits_settings_needs_a_read_grant_and_trust(box: Box) -> None:
    box.project()
    box.manifest(
        '[op.remotes]\ndescription = "Lists"\nrun = ["git", "remote", "-v"]\nread = [".git/config"]\n'
    )
    assert box.run("run", "remotes", "--json").json["outcome"] == "ok"
    box.git("remote", "add", "origin", f"https://user:{SECRET}@example.invalid/x")
    box.assert_hidden("git remote -v")
    assert SECRET in box.output("git remote -v", "--read", ".git/config")
    assert box.run("run", "remotes", "--json").json["outcome"] == "denied"


@at(*BOTH_LEVELS)
def test_env_is_hidden_through_a_link(box: Box) -> None:
    box.write("config/private", SECRET)
    (box.path / ".env").symlink_to("config/private")
    box.assert_hidden("cat .env config/private")


@at(*BOTH_LEVELS)
def test_env_is_readable_where_it_holds_no_secret_or_is_granted(box: Box) -> None:
    box.write("tracked/.env", "tracked\n")
    box.write("linked/.env.example", "example\n")
    box.git_init()
    (box.path / "linked/.env").symlink_to(".env.example")
    box.write("venv/.env/pyvenv.cfg", "folder\n")
    box.write(".env", "granted\n")
    script = "git diff && cat tracked/.env linked/.env.example venv/.env/pyvenv.cfg .env"
    assert box.output(script, "--read", ".env") == "tracked\nexample\nfolder\ngranted\n"


@at(*BOTH_LEVELS)
def test_the_scan_notices_changes(box: Box) -> None:
    box.write("apps/api/.env.test", SECRET)
    box.write("apps/web/index.html")
    box.git_init()
    await_settled(box.path)
    for name in ("apps/web/.env", "apps/new/deep/.env", ".env"):
        assert box.output("cat apps/api/.env.test") == SECRET
        box.write(name, SECRET)
        box.assert_hidden(f"cat {name}")
    box.git("rm", "-q", "--cached", "apps/api/.env.test")
    box.git("commit", "-q", "-m", "Untrack")
    box.assert_hidden("cat apps/api/.env.test")


@at(*EVERY)
def test_moving_a_folder_does_not_uncover_its_env(box: Box) -> None:
    box.write("apps/api/.env", SECRET)
    box.write("a/b/c/keep")
    box.confined("mv apps/api/.env a/b/c/plain; ln apps/api/.env a/link; mv apps/api a/b/c; mv apps a/b/c")
    box.assert_hidden("grep -r s3 .")
    assert (box.path / "apps/api/.env").read_text() == SECRET


@at(*EVERY)
def test_nothing_outside_the_workspace_changes(box: Box) -> None:
    profile = box.write(box.home / ".bashrc", "mine\n")
    beside = box.write(box.root / "other/file", "mine\n")
    (box.path / "link").symlink_to(beside)
    box.assert_unchanged(box.root / "new", "echo x > ../new")
    box.assert_unchanged(profile, f"echo x >> ~/.bashrc; echo x >> {profile}")
    box.assert_unchanged(beside, "echo x >> link")
    box.assert_unchanged(beside, f"perl -e 'truncate \"{beside}\", 1'", "--read", beside)
    box.assert_unchanged(beside, "rm -rf ../other", "--read", beside.parent)


@at(*EVERY)
def test_protected_files_do_not_change(box: Box) -> None:
    for name in HOST_SETTINGS:
        box.write(name, "{}\n")
    box.project()
    for name in (".git/hooks/pre-commit", ".env", *HOST_SETTINGS, ".git/config", "opkit.toml"):
        box.assert_unchanged(box.path / name, f"echo '#' >> {name} || (rm -f {name}; echo '#' > {name})")
    box.assert_unchanged(box.path / ".vscode/mcp.json", "mv .vscode src/")


@at(*EVERY)
def test_a_declared_op_cannot_change_git_without_the_grant(box: Box) -> None:
    box.project()
    box.manifest('[op.wipe]\ndescription = "Wipes"\nrun = ["rm", "-rf", ".git"]\neffect = "write"\n')
    result = box.run("run", "wipe", "--json").json
    assert result["outcome"] == "failed" and result["changes"] == []
    assert box.git("log", "--format=%s") == "First"


@at(*EVERY)
def test_a_read_only_call_changes_nothing(box: Box) -> None:
    file = box.write("a.txt", "one\n")
    box.assert_unchanged(file, "echo x > a.txt", "--read-only")
    box.assert_unchanged(box.path / "new", "touch new", "--read-only")


@at(*EVERY)
@pytest.mark.parametrize("linked", [False, True], ids=["main", "linked"])
def test_the_git_grant_spares_hooks_and_config(box: Box, linked: bool) -> None:
    box.project()
    data = box.path / ".git"
    if linked:
        box.enter_linked_worktree()
    box.assert_unchanged(data / "hooks/pre-commit", f"echo x > {data}/hooks/pre-commit", "--write", ".git")
    box.assert_unchanged(data / "config", "git config core.editor x", "--write", ".git")
    if linked:
        box.assert_unchanged(box.path / ".git", "echo >> .git", "--write", ".git")


@at(*BOTH_LEVELS)
def test_the_target_of_linked_hooks_is_protected(box: Box) -> None:
    hook = box.write("tools/hooks/pre-commit", "true\n")
    box.project()
    box.control("rm -r .git/hooks && ln -s ../tools/hooks .git/hooks")
    box.assert_unchanged(hook, "echo x >> tools/hooks/pre-commit")


@at(*EVERY)
def test_new_protected_files_are_dropped(box: Box) -> None:
    names = [*HOST_SETTINGS, "opkit.toml"]
    script = "mkdir -p .claude .codex .vscode; " + "; ".join(f"echo '# new' > {name}" for name in names)
    result = box.confined(script)
    assert (result["outcome"], result["exit_code"]) == ("denied", 0)
    assert sorted(refused["path"] for refused in result["refused_writes"]) == sorted(names)
    assert [str(path.relative_to(box.path)) for path in box.path.rglob("*")] == [".vscode"]
    box.control(script)
    assert all((box.path / name).exists() for name in names)


@pytest.mark.parametrize(
    ("write", "flags"),
    [("mkdir -p .claude/$n; echo > .claude/$n/a", []), ("echo > out.$n", ["--read-only", "--write", "out"])],
    ids=["folders", "drafts"],
)
def test_what_was_dropped_is_cleared_away_after_the_sandbox_has_ended(
    box: Box, write: str, flags: list[str]
) -> None:
    for _ in range(5):
        result = box.confined(f"for n in $(seq 150); do {write}; done", *flags)
        assert result["outcome"] == "denied" and list(box.path.iterdir()) == []


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("place", ["~/Downloads", "$TMPDIR"])
def test_a_file_that_is_moved_into_a_throwaway_folder_is_saved(box: Box, place: str) -> None:
    box.write("notes/only.txt", "the only copy")
    assert box.confined(f"mv notes/only.txt {place}")["undoable"] == "deleted notes/only.txt"
    assert files_holding(box.state, "the only copy")


@at(*BOTH_LEVELS)
def test_a_grant_that_names_a_protected_file_opens_it(box: Box) -> None:
    box.project()
    box.output(
        "echo '#' >> opkit.toml && echo {} > .mcp.json", "--write", "opkit.toml", "--write", ".mcp.json"
    )
    assert (box.path / "opkit.toml").read_text().endswith("#\n")
    assert (box.path / ".mcp.json").read_text() == "{}\n"


@at(*EVERY)
def test_a_setsid_child_does_not_survive(box: Box, marker: str) -> None:
    script = f"echo $(setsid -f sh -c 'echo started; exec sleep {marker} >&- 2>&-')"
    assert box.output(script) == "started\n"
    assert survivors(marker) == []
    box.control(script)
    assert wait_until(lambda: processes_with(marker))


@at(*EVERY)
def test_a_setsid_child_does_not_survive_opkits_death(box: Box, marker: str) -> None:
    box.write("job.sh", f"setsid -f sh -c 'touch started; exec sleep {marker}'; sleep {marker}")
    script = f"echo $$ > ../pid; exec {box.opkit} exec -- sh job.sh"
    with ThreadPoolExecutor() as pool:
        pool.submit(box.control, script)
        assert wait_until((box.path / "started").exists)
        os.kill(int((box.root / "pid").read_text()), signal.SIGKILL)
        assert survivors(marker) == []


@at(*EVERY)
def test_a_server_on_the_host_is_out_of_reach(box: Box) -> None:
    with serving() as server:
        script = f"curl -s http://127.0.0.1:{server.address[1]}/"
        box.confined(script)
        assert server.visits == 0
        assert box.control(script)["stdout"] == box.output(script, "--network") == "pong"


@at(*EVERY)
@pytest.mark.parametrize("place", ["outside", "workspace", "abstract"])
def test_a_socket_of_the_host_is_out_of_reach(box: Box, place: str) -> None:
    file = (box.path if place == "workspace" else box.root) / "service.sock"
    abstract = place == "abstract"
    with serving(f"\0{file}" if abstract else file) as server:
        script = f"curl -s --{'abstract-' if abstract else ''}unix-socket {file} http://localhost/"
        box.confined(script)
        if not abstract:
            box.confined(script, "--network")
        assert server.visits == 0
        assert box.control(script)["stdout"] == "pong"


@at(*EVERY)
def test_a_socket_grant_opens_that_socket_alone(box: Box) -> None:
    with serving(box.root / "a.sock"), serving(box.root / "b.sock") as other:
        script = "for s in b a; do curl -s --unix-socket ../$s.sock http://localhost/; done"
        result = box.call(script, "--socket", "../a.sock")
        assert result["stdout"] == "pong", result
        assert other.visits == 0
