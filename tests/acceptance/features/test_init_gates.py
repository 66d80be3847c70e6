"""Which drafted ops are gates, and what they do with the real test runners."""

from __future__ import annotations

import json

import pytest


from harness import REPO, Workspace
from test_init import CMAKE, RUST, draft, use_own_cargo

NODE_TESTS = """const test = require('node:test');
test('good', () => {});
test('bad', () => { throw Error() });
"""
GO_TESTS = (
    'package p\nimport "testing"\nfunc TestGood(t *testing.T) {}\nfunc TestBad(t *testing.T) { t.Fail() }\n'
)
PYTHON_TESTS = "def test_good(): pass\ndef test_bad(): assert False\n"


def scripts(**bodies: str) -> dict[str, str]:
    return {"package.json": json.dumps({"scripts": {k.replace("_", ":"): v for k, v in bodies.items()}})}


@pytest.mark.parametrize(
    "files, gates, others",
    [
        ({"Makefile": "tests test:\n\t./t\n"}, "test", "tests"),
        ({"Makefile": "tests: test\ncheck: ; $(MAKE) test\ntest:\n\t./t\n"}, "test", "tests check"),
        ({"Makefile": "test-a:\n\t./a\ntest-b:\n\t./b\ntest: test-a test-b\n"}, "test", "test-a test-b"),
        ({"Makefile": "test-a:\n\t./a\ntest-b:\n\t./b\ntest-cov:\n\t./c\n"}, "test-a test-b", "test-cov"),
        (
            {"Makefile": "GO ?= go\ntest:\n\t@$(GO) test ./...\n", "go.mod": ""},
            "lint make-test",
            "build test",
        ),
        ({"Makefile": "test:\n\tpip install .\n\tpytest\n", "pytest.ini": ""}, "test", "make-test"),
        ({"Makefile": "test:\n\tpytest\n", "pytest.ini": "", ".venv/bin/python": ""}, "test", "make-test"),
        ({"Makefile": "test:\n\tnpm test\n"} | scripts(test="jest"), "test", "make-test"),
        ({"justfile": "check: lint test\nlint:\n  a\ntest *args:\n  b {{args}}\n"}, "check", "lint test"),
        (scripts(test="run-s test:*", test_a="a", test_b="b", lint="c"), "test lint", "test-a test-b"),
        (scripts(test="yarn again", again="jest --watch", lint="prettier --write ."), "", ""),
        (scripts(test="ng test", check="jest --watchAll=false"), "check", "test"),
    ],
)
def test_each_check_is_one_gate(ws: Workspace, files: dict[str, str], gates: str, others: str) -> None:
    ops = draft(ws, files)
    assert {name: "check" in op for name, op in ops.items()} == (
        dict.fromkeys(gates.split(), True) | dict.fromkeys(others.split(), False)
    )


def test_gates_that_build_the_same_file_take_turns_and_run_once(ws: Workspace) -> None:
    ws.write(".gitignore", "made\nruns\nlock\n")
    ws.write("test/data")
    rules = "made:\n\tmkdir lock; sleep 0.1; touch made; rmdir lock\n"
    draft(ws, {"Makefile": rules + "tests test: | made\n\techo t >>runs\nlint: made\n\techo l >>runs\n"})
    run = ws.run("check")
    assert run.code == 0, run
    assert sorted((ws.path / "runs").read_text().split()) == ["l", "t"]


@pytest.mark.parametrize(
    "files, targets",
    [
        ({"pyproject.toml": '[tool.mypy]\nstrict = true\nfiles = ["a"]\n[tool.x]\n'}, []),
        ({"setup.py": "", "setup.cfg": "\ufeff[mypy]\r\n\r\npackages=a\r\n"}, []),
        ({"pyproject.toml": '[tool.mypy]\n[tool.x]\nfiles = ["b"]\n', "tests/__init__.py": ""}, ["a"]),
    ],
)
def test_mypy_checks_the_files_that_the_project_means(
    ws: Workspace, files: dict[str, str], targets: list[str]
) -> None:
    assert draft(ws, files | {"a/__init__.py": ""})["typecheck"]["run"][4:] == targets


ONE_FILE = {"a.test.js": NODE_TESTS, "b.test.js": "\n".join(NODE_TESTS.splitlines()[:2])}

# Projects with a good and a bad test, the words that pick the good one, and words that pick none.
RUNNERS: dict[str, tuple[dict[str, str], list[str], list[str]]] = {
    "pytest": (
        {"pytest.ini": "", "test_a.py": PYTHON_TESTS},
        ["--paths", "test_a.py::test_good"],
        ["--name", "z"],
    ),
    "ctest": (
        CMAKE | {"CMakeLists.txt": CMAKE["CMakeLists.txt"] + "add_test(NAME bad COMMAND false)\n"},
        ["--name", "^p$"],
        ["--name", "z"],
    ),
    "cargo": (
        {
            "Cargo.toml": '[package]\nname = "p"\nversion = "0.1.0"\n',
            "src/main.rs": RUST + "#[test]\nfn bad() { panic!() }\n",
        },
        ["--name", "t"],
        ["--name", "z"],
    ),
    "go": ({"go.mod": "module p\n", "p_test.go": GO_TESTS}, ["--name", "Good"], ["--name", "Z"]),
    **{
        tool: (
            scripts(test="node --test") | ONE_FILE | {lock: ""},
            ["--paths", "b.test.js"],
            ["--paths", "none"],
        )
        for tool, lock in (("npm", "package-lock.json"), ("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock"))
    },
}


@pytest.mark.parametrize("tool", RUNNERS)
def test_one_test_can_be_run_and_none_is_a_failure(ws: Workspace, tool: str) -> None:
    files, good, none = RUNNERS[tool]
    use_own_cargo(ws)
    ws.env["PATH"] += f":{REPO}/tests/clients/node_modules/.bin"
    (ws.path / "none").mkdir()
    draft(ws, files)
    results = [ws.run("run", "test", *words, "--json").json for words in (good, list[str](), none)]
    assert [result["outcome"] for result in results] == ["ok", "failed", "failed"], results
    assert "bad" in results[1]["stdout"].lower()


@pytest.mark.parametrize(
    "script, outcome",
    [
        ("printf 'x\\n\\033[32mran 2\\033[0m'", "ok"),
        ("printf ran; printf ' 2\\r\\n' >&2", "failed"),
        ("echo ran 2; echo skipped all >&2", "failed"),
        ("true", "failed"),
    ],
)
def test_a_success_is_held_to_what_it_must_print(ws: Workspace, script: str, outcome: str) -> None:
    run = json.dumps(["sh", "-c", script])
    conditions = "must_print = '^ran [1-9]$'\nmust_not_print = '^skipped'"
    ws.manifest(f"[op.t]\ndescription = 'T'\nrun = {run}\n{conditions}\n")
    result = ws.run("run", "t", "--json").json
    assert (result["outcome"], result["exit_code"]) == (outcome, 0), result


def test_a_wrong_condition_stops_the_call(ws: Workspace) -> None:
    ws.manifest("[op.t]\ndescription = 'T'\nrun = ['touch', 'ran']\neffect = 'write'\nmust_print = '('\n")
    assert [ws.run(*words, "--json").json["outcome"] for words in (["lint"], ["run", "t"])] == [
        "bad_config"
    ] * 2
    assert not (ws.path / "ran").exists()


def test_a_packs_examples_run_only_by_name(ws: Workspace) -> None:
    ws.manifest("use = ['git']\n[[test]]\nname = 'mine'\nrun = ['true']\noutcome = 'ok'\n")
    ws.git("init", "-q")
    assert ws.run("test").stdout == "pass mine\n1 passed, 0 failed\n"
    assert ws.run("test", "git_log").code == 1
