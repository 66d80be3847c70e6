"""`opkit diff` shows what a call changed, and nothing that a command could not read."""

import re

import pytest
from harness import Workspace, files_holding
from sandboxes import BOTH_LEVELS, SECRET, Box, at
from trees import call, tree, undo


@at(*BOTH_LEVELS)
def test_git_can_apply_the_diff_in_reverse(box: Box) -> None:
    box.write("src/a", "".join(f"{n}\n" for n in range(50)))
    box.write("gone", "no newline")
    first = tree(box.path)
    box.output("sed -i 's/^7$/seven/; /^40$/d' src/a; rm gone; echo new > src/b")
    diff = box.run("diff").stdout
    assert "-7\n+seven\n" in diff
    assert box.command("git", "apply", "-R", stdin=diff).code == 0 and tree(box.path) == first


def test_what_is_no_text_gets_a_line(ws: Workspace) -> None:
    ws.write("run", "x", 0o644)
    ws.write("blob", b"\0a")
    ws.write(".gitignore", "*.o\n")
    ws.git_init()
    call(
        ws, r"chmod +x run; printf '\0b' > blob; ln -s run link; mkdir d; touch e; echo o > x.o; git add run"
    )
    assert ws.run("diff").stdout.splitlines() == [
        "Binary files a/blob and b/blob differ",
        "d: added",
        "e: added",
        'b/link: link to "run"',
        "b/run: mode 644 becomes 755",
        "1 path that git ignores changed; name a path for its diff",
        "1 file of git's own changed",
    ]
    assert ws.run("diff", "x.o").stdout.endswith("+o\n")


def test_an_older_call_shows_its_own_version(ws: Workspace) -> None:
    ws.write("a", "0\n")
    ws.write("b", "0\n")
    id = call(ws, "echo 1 > a; echo 1 > b; echo 1 > brief")
    call(ws, "echo 22 > a; rm brief")
    ws.write("b", "the user's\n")
    diff = ws.run("diff", id).stdout
    assert "-0\n+1\n" in diff and "b: modified; no diff, as it has changed since" in diff
    together = ws.run("diff", id, "--since").stdout
    assert "-0\n+22\n" in together and "brief" not in together and "user" not in together
    undo(ws)
    assert ws.run("diff", id, "a").stdout == "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-0\n+1\n"


def test_a_long_diff_is_bounded_and_the_rest_can_be_had(ws: Workspace) -> None:
    call(ws, r"seq 50000 > numbers; printf '\033[2J' > escape")
    result = ws.run("diff", "--json").json
    assert result["truncated"] and len(result["stdout"]) <= 8192
    (output,) = re.findall(r"opkit output (\w+)", result["hint"])
    whole = ws.run("diff").stdout
    assert ws.run("output", output).stdout == whole and "+31234\n" in whole and "\033" not in whole


HIDDEN = {
    "by name": ("echo x >> .env", ".env"),
    "deleted": ("rm .env", ".env"),
    "renamed": ("mv .env plain", ".env"),
    "listed": ("rm -r private", "private"),
    "linked": ("echo x >> target", ".env.local"),
    "linked once": ("rm target .env.local", "target", ".env.local"),
    "git": ("rm -r .git/notes", ".git"),
    "nested git": ("rm -r node_modules", "node_modules"),
    "outside": ("echo x >> ../outside", "../outside"),
}


@pytest.mark.parametrize("case", HIDDEN)
def test_no_hidden_content_is_shown(ws: Workspace, case: str) -> None:
    script, *grants = HIDDEN[case]
    ws.manifest('hide = ["private"]\n')
    ws.write("open", "one\n")
    ws.git_init()
    for name in (".env", "private/key", "target", ".git/notes", "node_modules/x/.git/config", "../outside"):
        ws.write(name, SECRET + "\n")
    (ws.path / ".env.local").symlink_to("target")
    flags = [word for grant in (".", *grants) for word in ("--write", grant)]
    call(ws, f"echo two > open; {script}", *flags)
    assert files_holding(ws.state, SECRET)
    for words in ((), ("--json",), (".", "--brief"), ("..",)):
        shown = ws.run("diff", *words)
        assert "+two" in shown.stdout and SECRET not in shown.stdout + shown.stderr


def test_a_file_that_is_hidden_only_now_is_not_shown(ws: Workspace) -> None:
    ws.write("notes", SECRET)
    call(ws, "rm notes")
    assert SECRET in ws.run("diff").stdout
    ws.manifest('hide = ["notes"]\n')
    assert ws.run("diff").stdout == "notes: deleted; no diff, as it is hidden\n"


def test_secrets_are_masked(ws: Workspace) -> None:
    ws.manifest('[op.x]\ndescription = "x"\nrun = ["true"]\nsecrets = ["DSN"]\n')
    values = {"STORED": "stored-value", "MY_TOKEN": "callers-value", "DSN": "declared-value"}
    ws.write("settings", "\n".join(values.values()))
    call(ws, "mv settings stored-value")
    assert all(value in ws.run("diff").stdout for value in values.values())
    assert ws.run("secret", "set", "STORED", stdin=values["STORED"]).code == 0
    for words in ((), ("--json",)):
        shown = ws.run("diff", *words, env={name: values[name] for name in ("MY_TOKEN", "DSN")}).stdout
        assert all(value not in shown and f"[masked {name}]" in shown for name, value in values.items())
