"""Which folder is the workspace, and less usual repositories: links, shared objects, filters, signing."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import OPKIT, Workspace, wait_until
from sandboxes import BOTH_LEVELS, BWRAP, FULL, Box, at

GATE = "[op.test]\ndescription = 'x'\nrun = ['sh', '-c', '{}']\ncheck = true\n"


def shell(ws: Workspace, script: str) -> str:
    run = ws.command("sh", "-ec", script)
    assert run.code == 0, run
    return run.stdout.strip()


def commit(ws: Workspace) -> None:
    shell(ws, "git add -A; git commit -qm Change")


def against(ws: Workspace) -> str:
    return str(ws.run("check", "--against", "HEAD~1", "--json").json["outcome"])


def move_to_clone(ws: Workspace, *flags: str) -> None:
    ws.git("clone", "-q", *flags, ws.root / "clone")
    ws.path = ws.root / "clone"


@at(*BOTH_LEVELS)
@pytest.mark.parametrize(
    "setup, is_workspace",
    [
        ("git init -q", True),
        ("touch opkit.toml", True),
        ("mkdir .git", False),
        ("touch .git", False),
        ("echo 'gitdir: gone' >.git", False),
        ("git init -q; echo nonsense >.git/HEAD", False),
        ("git init -q; rm -r .git/objects", False),
        ("git init -q; chmod 1777 .", False),
        ("touch opkit.toml; chmod 1777 .", False),
    ],
)
def test_a_parent_is_the_workspace_only_if_it_is_a_project(box: Box, setup: str, is_workspace: bool) -> None:
    box.write("a/own")
    neighbour = box.write("b/f")
    shell(box, setup)
    box.confined("rm ../b/f", cwd="a")
    assert neighbour.exists() != is_workspace


def test_a_repository_that_git_would_not_reach_is_not_the_workspace(ws: Workspace) -> None:
    ws.git_init()
    neighbour = ws.write("b/f")
    (ws.path / "a").mkdir()
    remove = ["exec", "--", "rm", "../b/f"]
    assert ws.run(*remove, cwd="a", env={"GIT_CEILING_DIRECTORIES": str(ws.path)}).code == 1
    mounted = [*BWRAP, "--tmpfs", str(ws.path / "a"), "--chdir", str(ws.path / "a")]
    assert [ws.command(*mounted, "git", "status").code, ws.command(*mounted, OPKIT, *remove).code] == [128, 1]
    assert neighbour.exists() and ws.run(*remove, cwd="a").code == 0


def test_an_empty_git_folder_does_not_hide_the_repository_above(ws: Workspace) -> None:
    head = ws.git_init()
    (ws.path / "sub/.git").mkdir(parents=True)
    assert ws.run("exec", "--", "git", "rev-parse", "HEAD", cwd="sub").stdout.strip() == head
    assert ws.records()[0]["head"] == head


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("layout", ["link", "separate", "shared"])
def test_git_data_elsewhere_works_after_one_grant(box: Box, layout: str) -> None:
    box.manifest(GATE.format("git log --oneline && grep -q new [a]"))
    box.write("a", "old")
    box.git_init()
    box.write("a", "new")
    commit(box)
    place = box.root / "data.git"
    if layout == "link":
        shell(box, f"mv .git {place}; ln -s ../data.git .git")
    elif layout == "separate":
        box.git("init", "-q", "--separate-git-dir", place)
    else:
        place = box.path / ".git/objects"
        move_to_clone(box, "--shared", ".")
    refused = box.confined("git log")
    assert "First" not in refused["stdout"] and refused["hint"].endswith(f"--read {place}")
    assert "First" in box.output("git log", "--read", place)
    box.output("git commit -q --allow-empty -m Third", "--read", place)
    box.git("reset", "-q", "HEAD~1")

    line = f'read = ["{place}"]'
    assert line in box.run("evidence", "--rev", "HEAD").stderr
    box.manifest(GATE.format("git log --oneline && grep -q new [a]") + line)
    shell(box, "git commit -qa --amend -m Grant")
    assert box.run("evidence", "--rev", "HEAD").code == 10
    box.run("trust", "--yes")
    assert against(box) == "ok"
    assert box.run("evidence", "--rev", "HEAD").code == 0


@at(FULL)
def test_a_granted_git_folder_keeps_its_hooks_guarded(box: Box) -> None:
    box.git_init()
    shell(box, "mv .git ../data.git; ln -s ../data.git .git")
    box.assert_unchanged(
        box.root / "data.git/hooks/pre-push", "echo x >.git/hooks/pre-push", "--write", ".git"
    )


@pytest.mark.newer_git
def test_a_reftable_has_a_head(ws: Workspace) -> None:
    ws.env["PATH"] = f"{Path(shutil.which('git') or '/usr/bin/git').parent}:{ws.env['PATH']}"
    ws.git("init", "-q", "--ref-format=reftable")
    ws.manifest(GATE.format("test -e [a]"))
    shell(ws, "git config user.name Test; git config user.email test@example.invalid")
    commit(ws)
    heads = [ws.git("rev-parse", "HEAD")]
    assert ws.run("check").code == 1
    ws.write("a")
    commit(ws)
    heads.append(ws.git("rev-parse", "HEAD"))
    assert against(ws) == "ok"
    assert [record["head"] for record in ws.records()] == heads[::-1]
    assert ws.run("evidence", "--json").json["data"]["head"] == heads[1]


@at(*BOTH_LEVELS)
def test_against_in_a_partial_clone_is_unavailable_until_it_is_fetched(box: Box) -> None:
    box.manifest(GATE.format("cat *.txt"))
    box.write("a.txt", "one")
    box.git_init()
    box.write("a.txt", "two")
    commit(box)
    box.git("config", "uploadpack.allowFilter", "true")
    move_to_clone(box, "--filter=blob:none", f"file://{box.path}")
    result = box.run("check", "--against", "HEAD~1", "--json").json
    assert result["outcome"] == "unavailable"
    shell(box, result["hint"].split("`")[1])
    assert against(box) == "failed"


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("scope", ["--local", "--global"])
def test_against_runs_the_filters_or_is_unavailable(box: Box, scope: str) -> None:
    box.manifest(GATE.format("grep -q plain data.txt"))
    box.git_init()
    for direction in ("clean", "smudge"):
        box.git("config", scope, f"filter.crypt.{direction}", "tr a-z n-za-m")
    box.write(".gitattributes", "*.txt filter=crypt\n")
    for text in ("plain 1", "plain 2"):
        box.write("data.txt", text)
        commit(box)
    assert against(box) == "failed"
    assert box.run("evidence", "--rev", "HEAD").code == 0
    hidden = box.program(box.home / "decrypt", "tr a-z n-za-m")
    box.git("config", scope, "filter.crypt.smudge", hidden)
    assert against(box) == "unavailable"


def test_against_takes_no_wrongly_written_file_for_a_failure(ws: Workspace) -> None:
    ws.manifest(GATE.format("grep -q plain data.txt"))
    ws.git_init()
    ws.git("config", "filter.lossy.clean", "tr a-z n-za-m")
    ws.write(".gitattributes", "*.txt filter=lossy\n")
    for name in ("data.txt", "other"):
        ws.write(name, "plain")
        commit(ws)
    assert against(ws) == "unavailable"


def test_against_has_a_submodule_as_it_was(ws: Workspace) -> None:
    ws.manifest(GATE.format("git -C lib log -1 && grep -q new lib/a"))
    ws.git_init()
    shell(ws, "git init -q ../lib; cd ../lib; echo old >a; git add a; git commit -qm Old")
    ws.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", ws.root / "lib", "lib")
    commit(ws)
    shell(ws, "cd lib; echo new >a; git commit -qam New")
    commit(ws)
    result = ws.run("check", "--against", "HEAD~1", "--json").json
    assert result["outcome"] == "ok" and "Old" in result["data"]["gates_before"][0]["stdout"], result


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("install", ["", "--local", "--skip-smudge"])
def test_git_lfs_works_without_writing_the_repository(box: Box, install: str) -> None:
    box.manifest("use = ['git']\n" + GATE.format("grep -q picture logo.bin"))
    box.git_init()
    shell(box, f"git lfs install {install}; git lfs track '*.bin'")
    for text in ("picture 1", "picture 2"):
        box.write("logo.bin", text)
        commit(box)
    assert against(box) == "failed"
    assert box.run("evidence", "--rev", "HEAD").code == 0
    box.write("logo.bin", "picture 3")
    stored = sorted((box.path / ".git/lfs").rglob("*"))
    assert box.output("git status --short", "--read-only") == " M logo.bin\n"
    assert "+oid sha256" in box.run("run", "git_diff").stdout
    assert sorted((box.path / ".git/lfs").rglob("*")) == stored
    box.output("git commit -qam Third")
    box.git("lfs", "fsck")
    shutil.rmtree(box.path / ".git/lfs/objects")
    assert against(box) == "unavailable"


@pytest.mark.parametrize(
    "setup",
    [
        "git sparse-checkout set near",
        "git sparse-checkout set --sparse-index near",
        "git config core.fileMode false; chmod +x near/a far/b",
        "git config core.symlinks false; rm link; git checkout link",
    ],
)
def test_a_commit_matches_a_checkout_that_differs_by_settings(ws: Workspace, setup: str) -> None:
    ws.manifest(GATE.format("cat near/a"))
    shell(ws, "mkdir near far; echo a >near/a; echo b >far/b; ln -s near/a link")
    ws.git_init()
    shell(ws, setup)
    assert ws.run("check").code == 0
    run = ws.run("evidence", "--rev", "HEAD")
    assert (run.code, "without 1 file" in run.stdout) == (0, "sparse" in setup), run
    other = ws.git("rev-parse", "HEAD:near/a")
    shell(ws, f"git update-index --cacheinfo 100644,{other},far/b; git commit -qm Far")
    run = ws.run("evidence", "--rev", "HEAD", "--json")
    assert (run.code, run.json["data"]["gates"][0]["changed"]) == (12, ["far/b"])


def test_a_file_that_is_merely_skipped_is_missed(ws: Workspace) -> None:
    ws.manifest(GATE.format("test ! -e failing"))
    ws.write("failing")
    ws.git_init()
    shell(ws, "git update-index --skip-worktree failing; rm failing")
    assert [ws.run("check").code, ws.run("evidence", "--rev", "HEAD").code] == [0, 12]


@pytest.fixture(params=["ssh", "ssh-local", "openpgp"])
def agent(box: Box, request: pytest.FixtureRequest) -> Iterator[Path]:
    """Sets git to sign, and gives the socket of an agent that holds the key."""
    box.manifest("use = ['git']")
    box.git_init()
    box.git("config", "--global", "commit.gpgsign", "true")
    if request.param == "openpgp":
        box.env["GNUPGHOME"] = str(box.home / ".gnupg")
        shell(box, "mkdir -m 700 ~/.gnupg")
        try:
            shell(box, "gpg --batch --passphrase '' --quick-gen-key 'Test <test@example.invalid>' ed25519")
            yield Path(shell(box, "gpgconf --list-dirs agent-socket"))
        finally:
            box.command("gpgconf", "--kill", "gpg-agent")
        return
    socket = box.root / "agent"
    box.env["SSH_AUTH_SOCK"] = str(socket)
    with subprocess.Popen(
        ["ssh-agent", "-D", "-a", socket], env=box.env, stdout=subprocess.DEVNULL
    ) as process:
        try:
            assert wait_until(socket.exists)
            shell(box, "mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key; ssh-add ~/.ssh/key")
            scope = "--local" if request.param == "ssh-local" else "--global"
            box.git("config", scope, "gpg.format", "ssh")
            box.git("config", scope, "user.signingkey", "~/.ssh/key")
            yield socket
        finally:
            process.terminate()


@at(FULL)
@pytest.mark.parametrize("level", ["full", "basic"])
def test_a_commit_is_signed_or_fails_with_the_grant_named(box: Box, agent: Path, level: str) -> None:
    box.env["OPKIT_SANDBOX"] = level
    box.basic = level == "basic"
    script = "git commit -q --allow-empty -m Second"
    refused = box.call(script)
    spelled = f"~/{os.path.relpath(agent, box.home)}" if box.home in agent.parents else str(agent)
    assert refused["outcome"] == "failed" and "--socket" in refused["hint"] and spelled in refused["hint"]
    assert box.git("rev-list", "--count", "HEAD") == "1"
    elsewhere = box.call(f"cd $TMPDIR && git init -q && {script}")
    assert elsewhere["outcome"] == "ok", elsewhere
    if box.basic:
        return
    box.run("trust", "--yes")
    packed = box.run("run", "git_commit", "Second", "--allow_empty", "--json").json
    assert packed["outcome"] == "failed" and spelled in packed["hint"]
    keys = "cat ~/.ssh/key ~/.gnupg/private-keys-v1.d/* 2>/dev/null"
    assert box.output(f"{keys}; {script}", "--socket", agent) == ""
    assert box.control(keys)["stdout"] != ""
    assert "gpgsig" in box.git("cat-file", "-p", "HEAD")
