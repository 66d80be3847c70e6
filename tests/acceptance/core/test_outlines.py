"""Real tools' long output: outlines of successes, summaries of passing runs, and failures by kind."""

import os
import re
from pathlib import Path

import pytest

from harness import Workspace
from outputs import printed, shell, size

FILES = {f"src/part{n % 4}/unit{n}.c": n + 5 for n in range(50)}


def test_diffs_searches_logs_and_listings_say_what_they_hold(ws: Workspace) -> None:
    ws.write("old name.txt", "stays\n" * 9)
    ws.git_init()
    ws.git("add", ".")
    ws.git("commit", "--allow-empty", "-m", "Start")
    for path, hits in FILES.items():
        ws.write(path, "".join(f"int needle{n};\nelse: b.c:{n}: x\n\n\n" for n in range(hits)))
    ws.git("mv", "old name.txt", "new name.txt")
    ws.git("add", ".")
    ws.git("commit", "-m", "Add the units")
    for script in ("git diff --color HEAD~", "git show", "git log -p -2", "git diff --exit-code HEAD~"):
        shown = shell(ws, script)["stdout"]
        assert all(
            f"[... {path} +{4 * hits} -0 (new): lines " in shown for path, hits in FILES.items()
        ), shown
        assert "[... new name.txt" in shown
    for script in ("grep -r", "grep -rn -C1 --color=always", "git grep -n --heading --break -A1"):
        shown = shell(ws, f"{script} needle src")["stdout"]
        assert shown.startswith(f"[... outline: a search, {sum(FILES.values())} hits in 50 files]\n"), shown
        assert all(f"[... {path} ({hits} hits)" in shown for path, hits in FILES.items())
    for script in ("find src -type f", "git ls-files src", "ls -lR src", "git diff --name-status HEAD~ src"):
        shown = shell(ws, script, "--max-output", "512")["stdout"]
        assert "part0/ (13 paths), part1/ (13 paths), part2/ (12 paths), part3/ (12 paths)" in shown, shown
    shown = shell(ws, "git log --stat -2", "--max-output", "1024")["stdout"]
    assert f"Add the units (51 files +{4 * sum(FILES.values())} -0): line 1]" in shown


def test_counts_cover_what_is_too_long_to_keep(ws: Workspace) -> None:
    text = "".join(f"{name}.c:{n}:a hit\n" for name in ("first", "middle", "last") for n in range(70_000))
    assert "[... middle.c (70000 hits): lines 70001-140000]" in printed(ws, text)["stdout"]


@pytest.mark.release
def test_the_outline_of_a_flood_says_how_far_it_goes(ws: Workspace) -> None:
    hits = "yes a.c:1:hit | head -n 500000"
    assert shell(ws, hits)["stdout"].startswith("[... outline: a search, 500000 hits in 1 file]")
    shown = shell(ws, f"{hits}; echo b.c:1:hit")["stdout"]
    assert shown.startswith("[... outline of the first 500000 lines: a search, 500000 hits in 1 file]")
    diff = (
        "printf 'diff --git a/a b/a\\n--- a/a\\n+++ b/a\\n@@ -0,0 +1,500000 @@\\n'; yes +a | head -n 500000"
    )
    shown = shell(ws, f"{diff}; echo 'error: no space left'; seq 9000; exit 1")["stdout"]
    assert "error: no space left" in shown


def test_a_secret_stays_out_of_an_outline(ws: Workspace) -> None:
    ws.write("hits", "".join(f"src/hunter\x1b[31m2hunter2.c:{n}:x\n" for n in range(900)))
    ws.manifest('[op.hits]\ndescription = "Hits"\nrun = ["cat", "hits"]\nsecrets = ["WORD"]\n')
    assert ws.run("trust", "--yes").code == 0
    shown = ws.run("run", "hits", "--json", env={"WORD": "hunter2hunter2"}).json["stdout"]
    assert "[... src/[masked WORD].c (900 hits)" in shown and "hunter" not in shown


def test_a_warning_is_kept_wherever_it_stands(ws: Workspace) -> None:
    steps = "".join(f"[{n}/99999] Building CXX object src/error{n}.cpp.o\n" for n in range(40_000))
    result = printed(ws, steps + "a.cpp:3:1: warning: unused variable\n" + steps + "[9/9] Linking app\n")
    assert "a.cpp:3:1: warning: unused variable\n" in result["stdout"] and size(result) < 400
    assert result["stdout"].endswith("Linking app\n")


# Each runner's file, the text before its tests, a test that passes, one that fails, and its command.
RUNNERS = {
    "pytest": (
        "test_a.py",
        "",
        "def test_{n}(): pass",
        "def test_{n}(): raise OSError('{message}')",
        "/usr/bin/python3 -m pytest -v -p no:cacheprovider",
    ),
    "ctest": (
        "CTestTestfile.cmake",
        "",
        "add_test(t{n} true)",
        'add_test(t{n} sh -c "echo starting; echo {message}; exit 1")',
        "ctest --output-on-failure",
    ),
    "cargo": (
        "src/lib.rs",
        "",
        "#[test] fn handles_error_{n}() {{}}",
        '#[test] fn t{n}() {{ panic!("{message}") }}',
        "cargo test --offline --lib",
    ),
    "go": (
        "a_test.go",
        'package a\nimport "testing"\n',
        "func Test{n}(t *testing.T) {{}}",
        'func Test{n}(t *testing.T) {{ t.Fatal("{message}") }}',
        "go test -vet=off -v",
    ),
}
MESSAGES = ["the database is down"] * 20 + ["the flux is askew"] + ["row {n} is absent"] * 9


@pytest.mark.parametrize("name", RUNNERS)
def test_a_run_gives_its_counts_or_each_kind_of_failure(ws: Workspace, name: str) -> None:
    file, start, good, bad, command = RUNNERS[name]
    ws.write("Cargo.toml", '[package]\nname = "demo"\nversion = "0.1.0"\nedition = "2021"\n')
    ws.write("go.mod", "module demo\n")
    toolchain = {
        "PATH": os.environ["PATH"],
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", f"{Path.home()}/.rustup"),
    }

    def output_of(tests: list[str]) -> str:
        ws.write(file, start + "\n".join(tests) + "\n")
        return ws.command("sh", "-c", f"{command} 2>&1", env=toolchain).stdout

    passing = printed(ws, output_of([good.format(n=n) for n in range(70)]), "--max-output", "2048")
    assert passing["truncated"] and size(passing) < 400
    assert re.search(r"70 (tests )?passed|out of 70", passing["stdout"]), passing
    failing = output_of([bad.format(n=n, message=text.format(n=n)) for n, text in enumerate(MESSAGES)])
    # A pipe may have lost the exit code.
    for code in (1, 0):
        shown = printed(ws, failing, "--max-output", "2048", code=code)["stdout"]
        kinds = (r"20 times.* is down", r"9 times.*row \d+ is absent", r"1 time.* is askew")
        end = r"(', src/lib\.rs:\d+:\d+)?\]"  # Rust before 1.73 gives the place after the message.
        assert all(
            re.fullmatch(rf"\[\.\.\. {k}{end}", line) for k, line in zip(kinds, shown.split("\n"))
        ), shown
        assert re.search(r"^(?!\[\.\.\.).*the flux is askew", shown, re.MULTILINE)
