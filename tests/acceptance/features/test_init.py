"""`opkit init`, and whether the ops that it drafts work in real projects."""

from __future__ import annotations

import json
import os
import shutil
import tomllib
from pathlib import Path

import pytest

from harness import REPO, Json, Workspace

MAIN_C = "int main(void) { return 0; }\n"
RUST = "fn main() {}\n#[test]\nfn t() {}\n"
CMAKE = {
    "main.c": MAIN_C,
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_executable(p main.c)\n"
    "enable_testing()\nadd_test(NAME p COMMAND p)\n",
}
PRESETS = [
    {"name": "base", "hidden": True, "binaryDir": "${sourceDir}/out/${presetName}"},
    {"name": "win", "inherits": "base", "generator": "Visual Studio 17 2022"},
    {"name": "linux", "inherits": ["base"]},
]
NPM_SCRIPTS = {"build": "mkdir -p dist && cp main.js dist/", "test": "node main.js"}

# Each project's files, what its build makes, and an edit that breaks its test.
PROJECTS: dict[str, tuple[dict[str, str], str, tuple[str, str]]] = {
    "cmake": (CMAKE, "build/p", ("main.c", MAIN_C.replace("0", "1"))),
    "presets": (
        CMAKE | {"CMakePresets.json": json.dumps({"version": 3, "configurePresets": PRESETS})},
        "out/linux/p",
        ("main.c", MAIN_C.replace("0", "1")),
    ),
    "make": (
        {
            "main.c": MAIN_C,
            "Makefile": "OUT := bin\n$(OUT)/p: main.o\n\tmkdir -p $(OUT)\n\t$(CC) -o $@ $^\n"
            "test: $(OUT)/p\n\t$(OUT)/p\n",
        },
        "bin/p",
        ("main.c", MAIN_C.replace("0", "1")),
    ),
    "npm": (
        {"main.js": "// Passes.\n", "package.json": json.dumps({"scripts": NPM_SCRIPTS})},
        "dist/main.js",
        ("main.js", "process.exit(1)\n"),
    ),
    "cargo": (
        {"Cargo.toml": '[package]\nname = "p"\nversion = "0.1.0"\n', "src/main.rs": RUST},
        "target/debug/p",
        ("src/main.rs", RUST.replace("t() {}", "t() { panic!() }")),
    ),
    "python": (
        {
            "pyproject.toml": '[build-system]\nrequires = ["setuptools"]\n'
            'build-backend = "setuptools.build_meta"\n'
            '[project]\nname = "my-p"\nversion = "1"\n',
            "my_p/__init__.py": "ANSWER = 42\n",
            "tests/test_p.py": "import my_p\ndef test_p(): assert my_p.ANSWER == 42\n",
        },
        "dist/my_p-1-py3-none-any.whl",
        ("my_p/__init__.py", "ANSWER = 0\n"),
    ),
}


def draft(ws: Workspace, files: dict[str, str]) -> Json:
    for name, text in files.items():
        ws.write(name, text)
    run = ws.run("init", "--json")
    assert run.code == 0, run
    assert ws.run("lint").code == 0
    ops: Json = tomllib.loads((ws.path / "opkit.toml").read_text()).get("op", {})
    assert list(ops) == run.json["data"]["ops"]
    return ops


def line_of(op: Json) -> str:
    return " ".join(word if isinstance(word, str) else " ".join(word) for word in op["run"])


def use_own_cargo(ws: Workspace) -> None:
    ws.env["PATH"] += f":{Path(shutil.which('cargo') or 'cargo').parent}"
    rustup = Path(os.environ.get("RUSTUP_HOME", Path.home() / ".rustup"))
    if rustup.is_dir():
        ws.env["RUSTUP_HOME"] = str(rustup)


@pytest.mark.parametrize("level, first", [("full", "build"), ("basic", "build"), ("basic", "test")])
@pytest.mark.parametrize("kind", PROJECTS)
def test_drafted_ops_work_in_a_fresh_tree(ws: Workspace, kind: str, level: str, first: str) -> None:
    files, product, breaking_edit = PROJECTS[kind]
    ws.env["OPKIT_SANDBOX"] = level
    if kind == "cargo":
        use_own_cargo(ws)
    if level == "basic":  # There a hidden file changes how the entries beside it are made and read.
        ws.write(".env", "KEY=hidden\n")
    ops = draft(ws, files)
    assert {name: op.get("check", False) for name, op in ops.items()} == {"build": False, "test": True}
    result = ws.run("run", first, "--json").json
    assert (result["outcome"], result["sandbox"]) == ("ok", level), result
    assert "refused_writes" not in result
    if first == "build":
        assert (ws.path / product).is_file()
    else:
        ws.write(*breaking_edit)
    result = ws.run("run", "test", "--json").json
    assert result["outcome"] == ("ok" if first == "build" else "failed"), result


@pytest.mark.parametrize(
    "rules",
    [
        "test: made.h\nmade.h:\n\ttouch made.h ran\n",
        "test: test.unit\ntest.unit:\n\ttouch ran\n",
        "test: out\nout: Makefile\n\tmkdir -p out/deep\n\ttouch out/deep/x ran\n",
        "test:\n\tmkdir out\n\ttouch ran\n",
        "test: | out\n\ttouch out/x ran\nout:\n\tmkdir $@\n",
    ],
)
def test_make_takes_every_step(ws: Workspace, rules: str) -> None:
    draft(ws, {"Makefile": rules})
    assert ws.run("run", "test").code == 0
    assert (ws.path / "ran").exists()


def test_a_program_in_the_top_folder_builds_and_runs_at_basic(ws: Workspace) -> None:
    draft(ws, {"main.c": MAIN_C, "Makefile": "hello: main.o\n\t$(CC) -o $@ $^\ntest: hello\n\t./hello\n"})
    result = ws.run("run", "test", "--json", env={"OPKIT_SANDBOX": "basic"}).json
    assert result["outcome"] == "ok", result


@pytest.mark.smoke
def test_a_dry_run_prints_the_draft_and_nothing_is_overwritten(ws: Workspace) -> None:
    ws.write("Makefile", "X := $(shell touch ran)\nall:\n\ttouch ran\n")
    printed = ws.run("init", "--dry-run").stdout
    assert os.listdir(ws.path) == ["Makefile"]
    assert ws.run("init").code == 0
    assert (ws.path / "opkit.toml").read_text() == printed
    assert sorted(os.listdir(ws.path)) == ["Makefile", "opkit.toml"]
    manifest = ws.manifest("not even [toml")
    again = ws.run("init", "--json")
    assert (again.code, again.json["data"]["created"], manifest.read_text()) == (0, False, "not even [toml")


def test_a_dangling_link_is_not_written_through(ws: Workspace) -> None:
    (ws.path / "opkit.toml").symlink_to(ws.root / "elsewhere")
    assert ws.run("init").code == 0
    assert not (ws.root / "elsewhere").exists()


def test_a_home_folder_is_refused(ws: Workspace) -> None:
    assert ws.run("init", "--json", cwd=ws.home).json["outcome"] == "denied"
    assert os.listdir(ws.home) == []


def test_finding_nothing_gives_an_example_that_works(ws: Workspace) -> None:
    assert draft(ws, {"notes": "needle\n"}) == {}
    example = (ws.path / "opkit.toml").read_text().split("\n\n")[1]
    ws.manifest(example.replace("# ", ""))
    assert ws.run("run", "search", "needle").stdout == "./notes:1:needle\n"


def test_a_broken_file_is_passed_over_with_a_note(ws: Workspace) -> None:
    ws.write("package.json", "{")
    assert "package.json was passed over" in ws.run("init").stderr


def test_odd_script_names_are_escaped_or_left_out(ws: Workspace) -> None:
    kept = ["test", "test:unit", "test unit", "TEST.unit", 'lint "é" \\ \'', "build:" + "x" * 60]
    dropped = ["test:{a}", "test\n[op.x]", "test\x7f", "--test", "", "test:watch", "lint:fix", "build:deploy"]
    scripts = dict.fromkeys([*kept, *dropped, "deploy", "publish", "release", "start"], "true")
    ops = draft(
        ws, {"package.json": "\ufeff" + json.dumps({"scripts": scripts}, indent=1).replace("\n", "\r\n")}
    )
    assert sorted(op["run"][2] for op in ops.values()) == sorted(kept)


@pytest.mark.parametrize(
    "files, expected",
    [
        ({"package.json": '{"scripts": {"lint": "x"}}', "yarn.lock": ""}, {"lint": "yarn run lint"}),
        ({"package.json": '{"scripts": {"lint": "x"}}', "pnpm-lock.yaml": ""}, {"lint": "pnpm run lint"}),
        ({"package.json": '{"scripts": {"test": "echo no test specified", "lint": 1}}'}, {}),
        ({"package.json": "[1]", "CMakePresets.json": "7"}, {}),
        (
            {"justfile": "test := 'x'\r\n@build:\r\n  x\r\nlint file:\r\ndeploy: build\r\ncheck: build\r\n"},
            {"build": "just build", "check": "just check"},
        ),
        (
            {"Makefile": ".PHONY: all\ndeploy:\nall test: x\ninstall:\ntest.o: y\nlint := x\n"},
            {"build": "make all", "test": "make test"},
        ),
        (
            {"go.mod": "module p\n", "Makefile": "test:\n"},
            {
                "build": "go build -o /dev/null ./...",
                "test": "go test -run {name} {packages}",
                "lint": "go vet ./...",
                "make-test": "make test",
            },
        ),
    ],
)
def test_what_is_drafted(ws: Workspace, files: dict[str, str], expected: dict[str, str]) -> None:
    assert {name: line_of(op) for name, op in draft(ws, files).items()} == expected


def test_this_repository(ws: Workspace) -> None:
    ws.write("scripts/test", (REPO / "scripts/test").read_text(), 0o755)
    ops = draft(ws, {name: (REPO / name).read_text() for name in ["CMakeLists.txt", "CMakePresets.json"]})
    assert ops["build"]["run"][2].startswith("cmake --preset dev && cmake --build build/dev")
    assert "ctest --test-dir build/dev" in ops["test"]["run"][2]
    assert (ops["script-test"]["sandbox"], ops["script-test"]["check"]) == (False, True)


def test_a_drafted_gate_has_time_to_compile_under_run(ws: Workspace) -> None:
    draft(ws, CMAKE)
    assert ws.run("run", "test", "--dry-run", "--json").json["plan"]["timeout_ms"] == 3_600_000


@pytest.mark.parametrize("kind, in_git", [("cmake", True), ("make", False), ("python", True)])
def test_the_first_check_of_a_draft_passes(ws: Workspace, kind: str, in_git: bool) -> None:
    if in_git:
        ws.git_init()
    draft(ws, PROJECTS[kind][0])
    run = ws.run("check")
    assert run.code == 0, run


def test_gitignore_gains_only_outputs_that_git_does_not_ignore(ws: Workspace) -> None:
    scripts = {"test": "c8 -o coverage node dist/a.js"}
    ws.write("package.json", json.dumps({"main": "src/a.js", "scripts": scripts}))
    ws.write("src/a.js")
    ignore = ws.write(".gitignore", "\ufeff# Mine\r\n\r\ndis*")
    before = ignore.read_bytes()
    ws.git_init()
    assert "would add to .gitignore: /coverage/\n" in ws.run("init", "--dry-run").stderr
    assert ignore.read_bytes() == before
    assert ".gitignore: /coverage/\n" in ws.run("init").stdout
    assert ignore.read_bytes() == before + b"\r\n/coverage/\r\n"


@pytest.mark.parametrize(
    "files, start, place",
    [
        ({"pkg/a/package.json": '{"scripts": {"test": "x"}}', "Makefile": "test:\n"}, "pkg/a/src", "pkg/a"),
        ({"pkg/a/package.json": "{}", "Makefile": "test:\n"}, "pkg/a", "."),
        ({"native/CMakeLists.txt": "", "native/src/CMakeLists.txt": ""}, "native/src", "native"),
        ({"Cargo.toml": "", "crates/a/Cargo.toml": ""}, "crates/a", "."),
        ({"tool/Makefile": "test:\n"}, "tool", "tool"),
        ({}, "empty", "."),
    ],
)
def test_the_draft_is_for_the_package_that_one_is_in(
    ws: Workspace, files: dict[str, str], start: str, place: str
) -> None:
    for name, text in (files | {f"{start}/file": ""}).items():
        ws.write(name, text)
    ws.git_init()
    assert [ws.run("init", cwd=start).code for _ in range(2)] == [0, 0]
    assert list(ws.path.rglob("opkit.toml")) == [ws.path / place / "opkit.toml"]


def test_a_package_can_use_the_packages_installed_above_it(ws: Workspace) -> None:
    ws.write("pkg/a/package.json", '{"scripts": {"test": "node a.js"}}')
    ws.write("pkg/a/a.js", "process.exit(require('shared').bad)")
    ws.write("node_modules/shared/index.js", "exports.good = 0; exports.bad = 1")
    ws.write(".gitignore", "node_modules/\n")
    ws.git_init()
    ws.write("pkg/a/a.js", "process.exit(require('shared').good)")
    for words in (["init"], ["trust", "--yes"], ["check", "--against", "HEAD"]):
        run = ws.run(*words, cwd="pkg/a")
        assert run.code == 0, run


def test_a_package_can_use_its_siblings(ws: Workspace) -> None:
    ws.write("pkg/a/package.json", '{"scripts": {"test": "node a.js"}}')
    ws.write("pkg/a/a.js", "require('b'); require('@own/c')")
    ws.write(".gitignore", "node_modules/\n")
    for name, folder in (("b", "pkg/b"), ("@own/c", "c")):
        link = ws.path / "node_modules" / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(ws.write(f"{folder}/index.js").parent, link.parent))
    ws.git_init()
    for words in (["init"], ["trust", "--yes"], ["check"]):
        run = ws.run(*words, cwd="pkg/a")
        assert run.code == 0, run
