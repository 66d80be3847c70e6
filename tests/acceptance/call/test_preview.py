"""`--preview`, as the user who runs the tests and, where that is root, as an ordinary one."""

from __future__ import annotations

import os
import shutil
import socket
import stat
import tempfile
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path

import pytest

from harness import OPKIT, Json, Run, Word, Workspace, with_time_to_start
from sandboxes import NO_NAMESPACES, WITHOUT_LISTENER

ORDINARY_ID = 54321
FILES = ["a.txt", "b.txt", "dir/one", "dir/sub/two"]


def snapshot(*folders: Path) -> dict[Path, object]:
    found: dict[Path, object] = {}
    for path in (path for folder in folders for path in [folder, *folder.rglob("*")]):
        status = path.lstat()
        content = path.read_bytes() if stat.S_ISREG(status.st_mode) else None
        found[path] = (status.st_mode, status.st_ino, status.st_mtime_ns, status.st_ctime_ns, content)
    return found


class Previewer:
    """Runs previews, and checks after each that the disk is as it was."""

    def __init__(self, ws: Workspace, ordinary: bool) -> None:
        self.ws = ws
        self.ordinary = ordinary
        self.outside = ws.write(ws.root / "outside/old", "old\n").parent
        self.wrapper: list[Word] = []
        for name in FILES:
            ws.write(name, "old\n")
        (ws.path / "link").symlink_to("a.txt")
        (ws.path / "empty").mkdir()

    def run(self, command: str, *args: Word) -> Run:
        ws = self.ws
        program: list[Word] = [OPKIT]
        if self.ordinary:
            ids = [f"--reuid={ORDINARY_ID}", f"--regid={ORDINARY_ID}", "--clear-groups"]
            copy = ws.root / OPKIT.name
            program = ["setpriv", *ids, copy if copy.exists() else shutil.copy(OPKIT, copy)]
            assert ws.command("chown", "-hR", f"{ORDINARY_ID}:{ORDINARY_ID}", ws.root).code == 0
        before = snapshot(ws.path, ws.home, self.outside)
        run = ws.command(*self.wrapper, *program, command, "--preview", *args)
        assert snapshot(ws.path, ws.home, self.outside) == before
        assert list(ws.state.glob("scratch/*")) + list(ws.state.glob("workspaces/*/cache/*")) == []
        return run

    def shell(self, script: str, *flags: Word) -> Json:
        result = self.run("exec", "--json", *flags, "--", "sh", "-ec", script).json
        assert result["outcome"] == "ok", result
        return result


def changes(result: Json) -> list[str]:
    return [f"{change['change']} {change['path']}" for change in result["changes"]]


@pytest.fixture(params=["own", "ordinary", "copy"] if os.geteuid() == 0 else ["own", "copy"])
def preview(request: pytest.FixtureRequest) -> Iterator[Previewer]:
    # Not in pytest's folder, which other users cannot enter. Overlay options split at "," and ":".
    with tempfile.TemporaryDirectory(prefix="pre,view:") as root:
        previewer = Previewer(Workspace(Path(root)), request.param != "own" and os.geteuid() == 0)
        if request.param == "copy":
            previewer.ws.env |= {"OPKIT_SANDBOX": "basic", "OPKIT_LANDLOCK_ABI": "2"}
        yield previewer


@pytest.mark.parametrize(
    "script, expected",
    [
        ("echo new > a.txt; rm b.txt; echo > c", "modified a.txt, deleted b.txt, added c"),
        (": >> a.txt; touch b.txt dir; echo old > dir/one; echo > c; rm c", ""),
        ("rm -r dir empty", "deleted dir/one, deleted dir/sub/two, deleted empty"),
        ("rm -r dir; mkdir -p dir/sub; echo old > dir/one", "deleted dir/sub/two"),
        ("mv a.txt c", "deleted a.txt, added c"),
        ("mv dir new", "deleted dir/one, deleted dir/sub/two, added new/one, added new/sub/two"),
        ("chmod +x a.txt; chmod 700 dir", "modified a.txt, modified dir"),
        ("ln -sf b.txt link; ln -s nowhere c; ln a.txt d", "added c, added d, modified link"),
        ("echo new > link", "modified a.txt"),
        ("rm a.txt; mkdir a.txt; echo > a.txt/c", "deleted a.txt, added a.txt/c"),
        ("rm -r dir/sub; echo > dir/sub", "added dir/sub, deleted dir/sub/two"),
        ("rm a.txt; ln -s dir a.txt; mkfifo pipe", "modified a.txt, added pipe"),
        ("mkdir -p new/in locked; echo > locked/c; chmod 0 locked/c locked", "added locked/c, added new/in"),
        ("mkdir -p ~/.cache; echo > ~/.cache/c; echo > $TMPDIR/c", ""),
    ],
)
def test_changes_are_listed(preview: Previewer, script: str, expected: str) -> None:
    assert ", ".join(changes(preview.shell(script))) == expected


@pytest.mark.smoke
def test_every_mode_of_a_destructive_op_shows_the_diff_without_approval(preview: Previewer) -> None:
    preview.ws.manifest(
        """
        [op.edit]
        description = "Edit"
        run = ["sh", "-c", "echo new > a.txt; chmod 755 b.txt; ln -s dir c; cat a.txt"]
        effect = "destructive"
        """
    )
    diff = "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-old\n+new\n"
    diff += 'b/b.txt: mode 644 becomes 755\nb/c: link to "dir"\n'
    assert preview.run("run", "edit", "--json").json["diff"] == diff
    assert diff in preview.run("run", "edit", "--brief").stdout
    plain = preview.run("run", "edit")
    assert (plain.code, plain.stdout) == (0, "new\n")
    assert diff in plain.stderr


def test_a_failing_command_still_lists_its_changes(preview: Previewer) -> None:
    result = preview.run("exec", "--json", "--", "sh", "-c", "rm a.txt; exit 3").json
    assert (result["outcome"], changes(result)) == ("failed", ["deleted a.txt"])


def test_a_preview_that_is_cut_short_says_so(ws: Workspace) -> None:
    for flags in (list[str](), ["--brief"]):
        run = ws.run("exec", "--preview", *flags, "--timeout", "50ms", "--", "sleep", "60")
        assert "did not finish; up to there" in run.stdout + run.stderr


def test_a_timeout_still_lists_changes_and_cleans_up(preview: Previewer) -> None:
    script = "rm a.txt; echo removed; sleep 50"

    def attempt(timeout: str) -> Json:
        return preview.run("exec", "--json", "--timeout", timeout, "--", "sh", "-c", script).json

    result = with_time_to_start(attempt, itemgetter("stdout"))
    assert (result["outcome"], changes(result)) == ("timeout", ["deleted a.txt"])


def test_a_folder_that_cannot_be_renamed_is_explained(ws: Workspace) -> None:
    preview = Previewer(ws, ordinary=False)
    result = preview.run("exec", "--json", "--", "python3", "-c", "import os; os.rename('dir', 'new')").json
    assert (result["outcome"], changes(result)) == ("failed", [])
    assert "a preview cannot rename" in result["hint"]


def test_a_commit_is_previewed(ws: Workspace) -> None:
    preview = Previewer(ws, ordinary=False)
    ws.git_init()
    result = preview.shell("git commit -q --allow-empty -m Second", "--write", ".git")
    assert "modified .git/refs/heads/main" in changes(result)


def test_a_tree_too_deep_to_name_is_listed_and_removed(ws: Workspace) -> None:
    script = "import os\nfor _ in range(30): os.mkdir('d' * 200); os.chdir('d' * 200)"
    result = Previewer(ws, ordinary=False).run("exec", "--json", "--", "python3", "-c", script).json
    assert [change["change"] for change in result["changes"]] == ["added"]


def test_missing_declared_paths_count_only_once_written(preview: Previewer) -> None:
    grants = [
        word for path in ["out/deep", "dir/new.txt", "unused", "un/used.txt"] for word in ["--write", path]
    ]
    script = "mkdir -p out/deep dir; echo > out/deep/c; echo > dir/new.txt; ! rm a.txt"
    result = preview.shell(script, "--read-only", *grants)
    assert changes(result) == ["added dir/new.txt", "added out/deep/c"]


@pytest.mark.parametrize("grant", ["../outside", "../outside/old"])
def test_a_grant_outside_the_workspace_is_previewed_too(preview: Previewer, grant: str) -> None:
    result = preview.shell("echo new > ../outside/old", "--write", grant)
    assert changes(result) == [f"modified {preview.outside}/old"]
    assert "-old\n+new\n" in result["diff"]


def test_odd_names_stay_text(preview: Previewer) -> None:
    script = r"""for name in -n 'a b' 'line\nbreak' '\033[31m' 'bad\0377'
        do echo x > "./$(printf %b "$name")"; done"""
    result = preview.shell(script)
    assert changes(result) == [
        "added " + name for name in ["\x1b[31m", "-n", "a b", "bad\ufffd", "line\nbreak"]
    ]
    assert result["diff"].count("\n+x\n") == 5
    assert "\nbreak" not in result["diff"]
    assert "\x1b" not in preview.run("exec", "--", "sh", "-c", script).stderr


def test_secrets_stay_out_of_the_result(preview: Previewer) -> None:
    preview.ws.write(".env", "hidden-value\n")
    preview.ws.env["KEY"] = "first-line-of-key\nsecond-line-of-key"
    script = """cp .env copy || :; rm .env || :; echo made-value > dir/.env.local
        echo "$KEY" > a.txt; echo > "$KEY.txt" """
    result = preview.shell(script, "--secret", "KEY")
    assert {"modified a.txt", "added dir/.env.local"} <= set(changes(result))
    assert "-old\n" in result["diff"]
    for secret in ["hidden-value", "made-value", "line-of-key"]:
        assert secret not in str(result)


def test_a_write_to_a_protected_file_is_dropped_as_in_a_real_call(preview: Previewer) -> None:
    preview.ws.manifest("")
    result = preview.run("exec", "--json", "--", "sh", "-c", "echo > opkit.toml").json
    assert (result["outcome"], result["changes"]) == ("denied", [])
    assert result["refused_writes"] == [{"path": "opkit.toml", "grant": "opkit.toml"}]


def test_no_network_or_socket_is_reached(preview: Previewer) -> None:
    path = preview.ws.root / "service.sock"
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(path))
        unix.listen()
        host = f"127.0.0.1:{tcp.getsockname()[1]}"
        script = (
            f"curl -m 5 http://{host} || echo $?; curl -m 5 --unix-socket {path} http://{host} || echo $?"
        )
        for network in (["--network"], ["--allow-host", host]):
            assert preview.shell(script, "--socket", path, *network)["stdout"] == "7\n7\n"
        for server in (tcp, unix):
            server.setblocking(False)
            with pytest.raises(BlockingIOError):
                server.accept()


def test_many_and_large_changes_are_bounded(preview: Previewer) -> None:
    result = preview.shell("seq 20000 > c; seq 1000000 > big; seq 2000 | xargs touch", "--max-output", "2000")
    assert len(result["changes"]) + result["changes_omitted"] == 2002
    assert len(str(result)) < 6000
    long_names = "mkdir -p $0; cd $0; seq -f %0200g 2000 | xargs touch"
    plain = preview.run("exec", "--", "sh", "-c", long_names, "/".join(["d" * 200] * 10))
    assert (
        "preview: 2000 paths would change" in plain.stderr and " of 2000 changes are listed" in plain.stderr
    )
    result = preview.shell("seq 20000 > c; seq 1000000 > big")
    assert result["diff"].startswith("b/big: no diff")
    assert len(result["diff"]) <= 8192
    assert "only the start of the diff is shown" in result["notes"]


def test_a_nested_mount_gives_a_right_list_or_a_refusal(ws: Workspace) -> None:
    preview = Previewer(ws, ordinary=False)
    preview.wrapper = ["bwrap", "--dev-bind", "/", "/", "--bind", preview.outside, preview.ws.path / "empty"]
    result = preview.run("exec", "--json", "--", "sh", "-c", "echo new > empty/old").json
    if result["outcome"] == "unavailable":
        assert "mount" in result["hint"]
    else:
        assert changes(result) == ["modified empty/old"]


def test_an_unconfined_op_is_never_previewed(preview: Previewer) -> None:
    preview.ws.manifest(
        """
        [op.free]
        description = "Remove a file, unconfined"
        run = ["rm", "a.txt"]
        effect = "write"
        sandbox = false
        """
    )
    assert preview.run("run", "free", "--json").json["outcome"] == "denied"


def test_at_basic_without_a_broker_nothing_runs(ws: Workspace) -> None:
    preview = Previewer(ws, ordinary=False)
    preview.wrapper = [*NO_NAMESPACES.wrapper, *WITHOUT_LISTENER]
    result = preview.run("exec", "--json", "--", "rm", "a.txt").json
    assert result["outcome"] == "unavailable" and "opkit doctor" in result["hint"]


@pytest.mark.parametrize(
    "script",
    [
        "pwd -P > c; echo new > @/a.txt; cat @/a.txt; rm @/b.txt; chmod 600 @/dir/one; cd @/dir; mv one ..",
        "echo new > absolute; cat ../work/a.txt; readlink absolute; echo more >> /proc/self/cwd/b.txt",
        "printf '#!/bin/sh\\necho ran > $1' > new; chmod +x new; @/new @/c; ./new d; git -C @ status --short",
        "ls -A; cat .env; rm .env; echo new > .env; echo > .git/hooks/pre-commit; true",
        "git status --short; git diff; git log --format=%s",
        "sed -i s/old/new/ ../outside/old; echo > ../outside/c; cat ../outside/old; echo > ../beside; true",
    ],
    ids=["absolute", "links", "programs", "guarded", "git", "outside"],
)
def test_a_copy_gives_what_an_overlay_gives(ws: Workspace, script: str) -> None:
    preview = Previewer(ws, ordinary=False)
    (ws.path / "absolute").symlink_to(ws.path / "a.txt")
    ws.write(".gitignore", ".env\n")
    ws.write(".env", "KEY=hidden-value\n")
    for path in ws.path.rglob("*"):
        os.utime(path, (1e9, 1e9), follow_symlinks=False)  # Else git would distrust its index.
    ws.git_init()
    words = ["--json", "--write", "../outside", "--", "sh", "-c", script.replace("@", str(ws.path))]
    full = preview.run("exec", *words).json
    preview.wrapper = list(NO_NAMESPACES.wrapper)
    basic = preview.run("exec", *words).json
    assert (full["sandbox"], basic["sandbox"], full["exit_code"]) == ("full", "basic", 0)
    for key in ("outcome", "stdout", "changes", "diff", "refused_writes"):
        assert basic.get(key) == full.get(key), key


def test_a_draft_beside_a_granted_file_never_reaches_the_disk(ws: Workspace) -> None:
    preview = Previewer(ws, ordinary=False)
    preview.wrapper = list(NO_NAMESPACES.wrapper)
    script = "echo > ../outside/old.tmp || echo new > ../outside/old"
    result = preview.shell(script, "--read", "../outside", "--write", "../outside/old")
    assert changes(result) == [f"modified {preview.outside}/old"]
