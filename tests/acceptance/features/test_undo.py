"""`opkit undo` gives back what a call changed, or says why not and touches nothing."""

import json
import os
import random
import signal
import stat
import time

import pytest
from harness import AWAIT_GO, Workspace, finish, wait_until
from http_client import Server
from mcp_client import STATELESS, McpClient
from model_mocks import ModelServer, turn
from page_client import PageClient
from sandboxes import BOTH_LEVELS, USER, Box, at
from trees import call, tree, undo

WIPE = '[op.wipe]\ndescription = "Deletes"\nrun = ["rm", "a"]\neffect = "write"\n'

DEEDS = {
    "delete": "rm -rf src top.txt",
    "overwrite": "echo two > src/a.txt; echo more >> top.txt; sed -i s/l/L/ run.sh",
    "add": "mkdir -p new/deep && echo x > new/deep/x && ln -s x new/deep/link && mkfifo new/pipe",
    "move": "mv src lib && mv top.txt lib/a.txt",
    "swap": "mv top.txt t && mv run.sh top.txt && mv t run.sh",
    "modes": "chmod 600 top.txt; chmod 644 run.sh; chmod 700 src",
    "kinds": "rm -r src top.txt link; echo x > src; mkdir -p top.txt/y link; echo z > top.txt/y/z",
    "folder to link": "mv src other && ln -s other src",
    "closed folders": "echo x > src/deep/b; rm src/a.txt; chmod 000 src/deep src",
    "read-only folder": "chmod u+w fixed && rm fixed/c && touch fixed/d && chmod u-w fixed",
    "unreadable file": "chmod 000 top.txt && rm -f top.txt && chmod 000 run.sh",
    "odd names": "rm 'odd\nname' && touch \"$(printf 'x\\377')\" ./-rf",
    "ignored": "rm -rf build pipe && mkdir node_modules && echo x > node_modules/x",
    "everything": "chmod -R u+w fixed; rm -rf src fixed build link top.txt .git",
}


def fill(box: Box) -> None:
    box.write(".gitignore", "build\nnode_modules\n")
    for name in ("src/a.txt", "src/deep/b", "top.txt", "build/out.o", "fixed/c", "odd\nname"):
        box.write(name, name + "\n")
    box.write("run.sh", "hello\n", 0o755)
    (box.path / "link").symlink_to("src/a.txt")
    box.git_init()
    os.mkfifo(box.path / "pipe")
    (box.path / "src/empty").mkdir(0o750)
    (box.path / "fixed").chmod(0o555)
    box.write("src/untracked", "only here\n")


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("deed", DEEDS)
def test_undo_gives_back_the_tree_and_can_be_undone(box: Box, deed: str) -> None:
    fill(box)
    first = tree(box.path)
    box.output(DEEDS[deed])
    second = tree(box.path)
    assert second != first
    assert undo(box, "--dry-run")["outcome"] == "ok" and tree(box.path) == second
    for expected in (first, second, first):
        result = undo(box)
        assert result["outcome"] == "ok" and "notes" not in result, result
        assert tree(box.path) == expected


GIT_DEEDS = {
    "reset and clean": "git reset -q --hard HEAD~ && git clean -qfdx",
    "stash": "git stash -q -u",
    "rebase": "git stash -q && git rebase -q side && git stash pop -q",
    "gc": "git branch -q -D side && git reflog expire --expire=now --all && git gc -q --prune=now",
    "commit": "git add -A && git commit -q -m More && git branch objects/ab",
    "worktree": "git worktree add -q inner side",
}


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("deed", GIT_DEEDS)
def test_undo_takes_back_what_git_did(box: Box, deed: str) -> None:
    box.write("a", "one\n")
    box.git_init()
    box.control("git checkout -qb side; echo s > s; git add s; git commit -qm Side; git checkout -q main")
    box.control("echo b > b; git add b; git commit -qm Second; echo two > a; git add a; echo u > untracked")
    view = "git status --short; git log --all --format='%H %D'; git reflog; git worktree list; git fsck"
    before, files = box.control(view + " --no-dangling"), tree(box.path)
    box.output(GIT_DEEDS[deed])
    objects = {path for path in tree(box.path) if path.startswith(".git/objects/") and "info" not in path}
    box.git("status")  # It rewrites the index.
    assert undo(box)["outcome"] == "ok"
    now = tree(box.path)
    assert objects <= set(now) and set(now) - objects <= set(files)
    assert {path: now.get(path) for path in files} == files
    assert box.control(view + " --no-dangling") == before


def test_a_repository_that_the_call_made_goes_whole(ws: Workspace) -> None:
    ws.write("a", "one\n")
    first = tree(ws.path)
    call(ws, "git init -q && git add a")
    assert undo(ws)["outcome"] == "ok" and tree(ws.path) == first


def test_git_status_is_not_the_latest_change_but_staging_is_a_change(ws: Workspace) -> None:
    ws.write("a", "one\n")
    ws.write("b", "one\n")
    ws.git_init()
    id = call(ws, "git rm -q a")
    os.utime(ws.path / "b", (1, 1))
    call(ws, "git update-index --refresh")
    assert undo(ws, "--dry-run")["undoes"] == id
    ws.write("c")
    ws.git("add", "c")
    assert undo(ws)["stale"] == [".git/index"]


@at(*BOTH_LEVELS)
def test_a_linked_worktrees_commit_and_an_outside_file_are_undone(box: Box) -> None:
    box.project()
    box.enter_linked_worktree()
    outside = box.write(box.root / "outside/notes", "old\n")
    head = box.git("rev-parse", "HEAD")
    box.output(f"echo new > {outside}; git commit -q --allow-empty -m More", "--write", outside.parent)
    id = box.records()[0]["id"]
    assert undo(box, ".git")["outcome"] == "ok"
    assert (box.git("rev-parse", "HEAD"), outside.read_text()) == (head, "new\n")
    assert undo(box, id)["outcome"] == "ok" and outside.read_text() == "old\n"


@pytest.mark.parametrize(
    "later, stale",
    [
        ("echo mine > a", "a"),
        ("rm a", "a"),
        ("chmod 700 a", "a"),
        ("echo mine > d/b", "d/b"),
        ("echo mine >> new", "new"),
        ("mv d ../elsewhere && ln -s ../elsewhere d", "d"),
    ],
)
def test_a_path_that_has_changed_since_stops_it_all(ws: Workspace, later: str, stale: str) -> None:
    ws.write("a", "one\n")
    ws.write("d/b", "two\n")
    call(ws, "echo changed > a; rm d/b; echo x > new")
    ws.command("sh", "-c", later)
    before = tree(ws.path), tree(ws.root / "elsewhere")
    run = ws.run("undo", "--json")
    assert (run.code, run.json["stale"]) == (12, [stale]) and f"'{stale}'" in run.json["message"]
    assert (tree(ws.path), tree(ws.root / "elsewhere")) == before


def test_calls_are_undone_one_by_one_or_together(ws: Workspace) -> None:
    ws.write("a", "0\n")
    trees, ids = [tree(ws.path)], []
    quiet = call(ws, "true")
    for script in (
        "chmod 600 a",
        "echo 1 > a; mkdir d; echo 1 > d/n",
        "echo 1 > a; chmod 700 d/n",
        "rm -r a d",
    ):
        ids.append(call(ws, script))
        trees.append(tree(ws.path))
    refused = undo(ws, ids[1])
    assert refused["outcome"] == "stale" and f"opkit undo {ids[1]} --since" in refused["hint"]
    whole = undo(ws, quiet, "--since")
    assert whole["outcome"] == "ok" and tree(ws.path) == trees[0]
    assert undo(ws, whole["id"])["outcome"] == "ok"
    for id, expected in reversed(list(zip(ids, trees))):
        assert undo(ws, id)["outcome"] == "ok" and tree(ws.path) == expected
    assert undo(ws, ids[0])["outcome"] == "empty"


STEPS = (
    "echo {n} > {a}",
    "echo {n} >> {a}",
    "rm -rf {a}",
    "mkdir -p {a}",
    "mv -T {a} {b}",
    "cp -rPT {a} {b}",
    "ln -sfT {name} {a}",
    "chmod 7{n}{n} {a}",
    "touch {a}",
)


@pytest.mark.parametrize("seed", range(8))
def test_random_calls_are_undone_together_and_one_by_one(ws: Workspace, seed: int) -> None:
    chance = random.Random(seed)

    def path() -> str:
        return "/".join(chance.choices("abc", k=chance.randint(1, 2)))

    for name in ("a/a", "a/b", "b"):
        ws.write(name, name)
    trees, ids = [tree(ws.path)], []
    for _ in range(5):
        steps = [
            step.format(a=path(), b=path(), name=chance.choice("abc"), n=chance.randint(0, 7))
            for step in chance.choices(STEPS, k=6)
        ]
        ids.append(call(ws, "; ".join([*steps, "true"])))
        trees.append(tree(ws.path))
    whole = undo(ws, ids[0], "--since")
    assert whole["ok"] and tree(ws.path) == trees[0], whole
    assert undo(ws, whole["id"])["ok"] and tree(ws.path) == trees[-1]
    for id, expected in reversed(list(zip(ids, trees))):
        result = undo(ws, id)
        assert result["ok"] and tree(ws.path) == expected, result


def test_an_edit_between_two_calls_is_not_lost(ws: Workspace) -> None:
    ws.write("a", "0\n")
    id = call(ws, "echo 1 >> a")
    ws.write("a", "the user's\n")
    call(ws, "echo 2 >> a")
    assert undo(ws, id, "--since")["stale"] == ["a"]
    assert (ws.path / "a").read_text() == "the user's\n2\n"


def test_paths_choose_what_comes_back(ws: Workspace) -> None:
    for name in ("src/deep/a", "src/deep/b", "src/c", "sub/d"):
        ws.write(name, name)
    (ws.path / "src/deep").chmod(0o750)
    ws.git_init()
    first = tree(ws.path)
    id = call(ws, "rm -r src sub/d")
    call(ws, "touch other")
    assert undo(ws, "src/deep/a")["changes"] == [{"path": "src/deep/a", "change": "added"}]
    assert {path: state for path, state in tree(ws.path).items() if path.startswith("src")} == {
        path: first[path] for path in ("src", "src/deep", "src/deep/a")
    }
    assert ws.run("undo", id, "d", cwd="sub").code == 0 and (ws.path / "sub/d").exists()
    missing = undo(ws, id, "src", "typo")
    assert missing["outcome"] == "not_found" and "'typo'" in missing["message"]
    assert undo(ws, "")["outcome"] == "invalid"
    assert undo(ws, id)["outcome"] == "ok" and tree(ws.path).items() > first.items()


def test_a_folder_that_others_have_filled_stays_and_one_that_they_removed_returns(ws: Workspace) -> None:
    ws.write("old/a", "one\n")
    call(ws, "mkdir -p new/deep; touch new/x new/deep/y; rm old/a")
    ws.write("new/deep/mine")
    (ws.path / "old").rmdir()
    assert "'new/deep'" in undo(ws)["notes"][0]
    assert set(tree(ws.path)) == {"new", "new/deep", "new/deep/mine", "old", "old/a"}


@pytest.mark.parametrize("script", ["echo 1 >> a", "echo 1 >> a; echo 2 >> b", "echo 1 >> a; rm a b"])
def test_hard_links_stay_one_file(ws: Workspace, script: str) -> None:
    os.link(ws.write("a", "one\n"), ws.path / "b")
    call(ws, script)
    assert undo(ws)["outcome"] == "ok"
    assert (ws.path / "b").read_text() == "one\n" and (ws.path / "a").samefile(ws.path / "b")


def test_a_build_notices_a_restored_source(ws: Workspace) -> None:
    ws.write(".gitignore", "*.o\n")
    files = [ws.write("main.c", "x"), ws.write("main.o", "y")]
    ws.git_init()
    for file in files:
        os.utime(file, (1000, 1000))
    call(ws, "rm main.c main.o")
    undo(ws)
    assert files[0].stat().st_mtime > time.time() - 3600 and files[1].stat().st_mtime == 1000


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_file_comes_back_with_its_owner(ws: Workspace) -> None:
    os.chown(file := ws.write("a", "one\n"), 1234, 1235)
    file.chmod(0o4755)
    call(ws, "rm -f a")
    undo(ws)
    assert (file.stat().st_uid, file.stat().st_gid, stat.S_IMODE(file.stat().st_mode)) == (1234, 1235, 0o4755)


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL])
def test_a_call_that_was_cut_short_is_undone(ws: Workspace, end: signal.Signals) -> None:
    ws.write("a", "one\n")
    ws.write("d/b", "two\n")
    first = tree(ws.path)
    process = ws.start("exec", "--", "sh", "-c", f"rm -r d; echo x > a; touch new; {AWAIT_GO}")
    assert wait_until((ws.path / "new").exists)
    running = undo(ws)
    assert running["outcome"] == "running" and not (ws.path / "d").exists()
    assert "-one\n+x\n" in ws.run("diff").stdout
    process.send_signal(end)
    finish(process)
    assert wait_until(lambda: undo(ws, "--dry-run")["outcome"] == "ok")
    assert [each["change"] for each in ws.run("diff", "--json").json["changes"]] == [
        "modified",
        "deleted",
        "added",
    ]
    assert undo(ws)["outcome"] == "ok" and tree(ws.path) == first


def test_an_edit_after_a_kill_is_not_the_calls(ws: Workspace) -> None:
    ws.write("a", "one\n")
    process = ws.start("exec", "--", "sh", "-c", f"echo x > a; touch new; {AWAIT_GO}")
    assert wait_until((ws.path / "new").exists)
    process.kill()
    finish(process)
    (journal,) = ws.state.glob("workspaces/*/changes/*/journal")
    assert wait_until(lambda: ws.write("a", "mine\n").stat().st_ctime > journal.stat().st_mtime + 1)
    assert undo(ws)["stale"] == ["a"]


def test_a_killed_undo_is_finished_and_then_undone_as_one(ws: Workspace) -> None:
    for number in range(3000):
        ws.write(f"src/{number // 100}/{number}", str(number))
    first = tree(ws.path)
    id = call(ws, "rm -r src; echo x > src")
    second = tree(ws.path)
    for _ in range(10):
        process = ws.start("undo", id)
        while process.poll() is None and not (ws.path / "src/1").exists():
            pass
        process.kill()
        finish(process)
        if tree(ws.path) != first:
            break
        undo(ws)  # It was too quick to be caught.
    assert tree(ws.path) not in (first, second)
    assert undo(ws)["undoes"] == id and tree(ws.path) == first
    assert undo(ws)["outcome"] == "ok" and tree(ws.path) == second


@at(USER)
def test_an_undo_that_fails_half_way_says_how_to_finish(box: Box) -> None:
    files = [box.write("a/x", "x"), box.write("b/y", "y")]
    box.output("rm a/x b/y")
    id = box.records()[0]["id"]
    if os.geteuid() != 0:
        pytest.skip("only root can give a folder away")
    os.chown(box.path / "b", 0, 0)
    result = Workspace.command(box, *box.setting.wrapper, box.opkit, "undo", "--json").json
    assert result["outcome"] == "failed" and "b/y" in result["message"] and id in result["hint"]
    assert undo(box, id)["outcome"] == "ok" and all(file.exists() for file in files)


def test_refs_that_an_undo_restores_do_not_become_the_users(ws: Workspace) -> None:
    ws.write("a")
    ws.git_init()
    made = call(
        ws,
        "git update-index --add --cacheinfo 100644,$(echo new | git hash-object -w --stdin),.mcp.json &&"
        " git branch side $(git commit-tree -m Side $(git write-tree)) && git reset -q",
    )
    for _ in range(2):
        made = undo(ws, made)["id"]
    checkout = ("exec", "--json", "--", "git", "checkout", "-q", "side", "--", ".mcp.json")
    assert ws.run(*checkout).json["outcome"] == "denied" and not (ws.path / ".mcp.json").exists()
    ws.git(*checkout[4:])
    assert (ws.path / ".mcp.json").read_text() == "new\n"


def test_ids_that_name_nothing_to_undo(ws: Workspace) -> None:
    ws.write("a")
    assert undo(ws)["outcome"] == "empty"
    assert undo(ws, "0123456789ab")["outcome"] == "not_found"
    preview = ws.run("exec", "--json", "--preview", "--", "rm", "a").json["id"]
    assert "(preview) rm a" in ws.run("log").stdout
    assert undo(ws, preview)["outcome"] == undo(ws, call(ws, "cat a"))["outcome"] == "empty"
    ws.manifest(WIPE + "sandbox = false\n")
    assert ws.run("trust", "--yes").code == 0
    unconfined = ws.run("run", "wipe", "--json").json["id"]
    assert "not known" in undo(ws, unconfined)["message"]


def test_an_undo_is_in_the_log(ws: Workspace) -> None:
    ws.write("a")
    id = call(ws, "rm a")
    run = ws.run("undo")
    record = ws.records()[0]
    assert (run.stdout, record["op"]) == ("restored a\n", "_undo") and id in record["message"]
    assert record["changes"] == [{"path": "a", "change": "added"}]
    assert f"opkit undo {record['id']}" in run.stderr


def test_mcp_lists_them_only_where_an_op_may_write(ws: Workspace) -> None:
    ws.manifest('[op.say]\ndescription = "Says"\nrun = ["echo"]\n')
    with McpClient(ws) as client:
        assert not {"_diff", "_undo"} & set(client.tools())
    ws.manifest(WIPE)
    with McpClient(ws) as client:
        hints = [client.tools()[name]["annotations"]["readOnlyHint"] for name in ("_diff", "_undo")]
        assert hints == [True, False]


def test_each_surface_names_its_own_way_to_undo(ws: Workspace, model: ModelServer) -> None:
    ws.manifest(WIPE)
    file = ws.write("a", "one\n")
    brief = ws.run("run", "wipe", "--brief").stdout
    assert brief == f"ok\ndeleted a; to take it back: opkit undo {ws.records()[0]['id']}\n"
    undo(ws)

    with McpClient(ws, STATELESS) as client:
        answer = client.result("tools/call", {"name": "wipe"})
        arguments = json.loads(answer["content"][0]["text"].partition("to take it back: _undo with ")[2])
        assert "-one" in client.call("_diff", arguments)["stdout"]
        assert client.call("_undo", arguments)["outcome"] == "ok" and file.exists()

        job = ws.run("job", "start", "wipe").stdout.strip()
        assert ws.run("job", "wait", job).code == 0
        assert client.call("_job_result", {"id": job})["undo"] == f'_undo with {{"id":"{job}"}}'
        assert f"opkit undo {job}" in ws.run("job", "result", job, "--brief").stdout

    with Server(ws) as server:
        page = PageClient(server)
        assert page.follow(page.ask("_undo", id=job))["outcome"] == "ok" and file.exists()

    model.replies = [turn("openai", ("wipe", {})), turn("openai", ("_undo", {})), turn("openai", text="Done")]
    assert ws.run(*model.words(), "--builtin", "undo").code == 0 and file.exists()
    assert "undid call" in model.results()[-1]
    model.replies = [turn("openai", ("wipe", {})), turn("openai", text="Done")]
    assert ws.run(*model.words()).code == 0
    assert "the user can run opkit undo" in model.results()[-1]


def test_a_denied_call_names_the_way_to_undo_the_rest(ws: Workspace) -> None:
    ws.manifest(
        '[op.mix]\ndescription = "x"\nrun = ["sh", "-c", "touch a; echo x > .mcp.json"]\neffect = "write"\n'
    )
    result = ws.run("run", "mix", "--json").json
    assert result["outcome"] == "denied" and f"the rest: opkit undo {result['id']}; " in result["hint"]
    (ws.path / "a").unlink()
    with McpClient(ws) as client:
        result = client.call("mix")
    assert f'the rest: _undo with {{"id":"{result["id"]}"}}; ' in result["hint"]
