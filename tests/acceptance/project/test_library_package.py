"""The installed library, as a project outside the checkout uses it."""

import json
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import OPKIT, REPO, Word, Workspace, succeed
from test_docs import FENCE

pytestmark = pytest.mark.release

# Each fault is an edit of the catalog's source, with the cases that must notice it.
FAULTS = {
    "missing_exits_0": ("Outcome::not_found", "Outcome::empty", {"a missing record"}),
    "stray_line": (
        "  for (const auto& recipe",
        '  fmt::print("looking\\n");\n  for (const auto& recipe',
        {"a record as JSON", "a record as text", "a missing record", "an instruction in a record stays data"},
    ),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Workspace]:
    """The project of docs/library.md, built against an installation that has been moved."""
    ws = Workspace(tmp_path_factory.mktemp("project"))
    succeed(ws, "cmake", "--install", OPKIT.parents[1], "--prefix", ws.root / "first")
    (ws.root / "first").rename(ws.root / "moved")
    for words, text in FENCE.findall((REPO / "docs/library.md").read_text()):
        if "file=" in words:
            ws.write(words.split("file=")[1], text)
    source = (REPO / "examples/catalog/main.cpp").read_text()
    with (ws.path / "CMakeLists.txt").open("a") as lists:
        lists.write("find_package(fmt REQUIRED)\n")
        for name, (right, wrong, _) in FAULTS.items():
            assert right in source
            ws.write(f"{name}.cpp", "#include <fmt/core.h>\n" + source.replace(right, wrong))
            lists.write(f"add_executable({name} {name}.cpp)\n")
            lists.write(f"target_link_libraries({name} opkit::opkit fmt::fmt)\n")
    strict = "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror"
    succeed(ws, "cmake", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={ws.root}/moved", strict)
    succeed(ws, "cmake", "--build", "build")
    yield ws
    ws.close()


def failed_cases(ws: Workspace, program: Path) -> set[str]:
    ws.copy_example("catalog")
    ws.write("bin/catalog", program.read_bytes(), 0o755)
    run = ws.run("test", env={"PATH": f"{ws.path}/bin:{ws.env['PATH']}"})
    lines = run.stdout.splitlines()
    failed = {line[5:].split(" [")[0].split(" (")[0] for line in lines if line.startswith("FAIL ")}
    assert run.code == (1 if failed else 0) and "NOT RUN" not in run.stdout, run
    return failed


def test_the_catalog_keeps_its_contract(ws: Workspace) -> None:
    assert failed_cases(ws, OPKIT.with_name("catalog")) == set()


# One test, so that the project is built once however the tests are spread over processes.
def test_an_outside_project(ws: Workspace, project: Workspace) -> None:
    assert succeed(project, "build/portions", "scale", "62.5", "--json") == '{"grams":250.0}\n'
    installed = project.root / "moved"
    for file in installed.rglob("*.cmake"):
        assert str(REPO) not in file.read_text()
    [archive] = installed.rglob("libopkit.a")
    symbols = succeed(project, "nm", "-C", "--defined-only", archive)
    assert "fmt::in_opkit::" in symbols and "fmt::v" not in symbols

    for name, (_, _, cases) in FAULTS.items():
        assert failed_cases(ws, project.path / "build" / name) == cases

    project.write("cases.toml", '[[case]]\ncheck = "json"\nargs = ["scale", "1", "--json"]\n')
    audit: list[Word] = [installed / "bin/opkit", "audit", "--strict", "--cases", "cases.toml", "--json"]
    report = json.loads(succeed(project, *audit, "--", "./build/portions"))
    passed = {check["check"] for check in report["data"]["checks"] if check["verdict"] == "pass"}
    assert passed >= {"help", "bad_usage", "usage_code", "abbreviation", "examples", "closed_pipe", "json"}


def test_a_parent_project_gets_only_the_library(ws: Workspace) -> None:
    ws.write("main.cpp", "int main() {}")
    ws.write(
        "CMakeLists.txt",
        f"""cmake_minimum_required(VERSION 3.25)
        project(parent CXX)
        include(FetchContent)
        FetchContent_Declare(opkit SOURCE_DIR "{REPO}")
        FetchContent_MakeAvailable(opkit)
        add_executable(parent main.cpp)
        target_link_libraries(parent opkit::opkit)""",
    )
    succeed(ws, "cmake", "-B", "build", "-G", "Ninja")
    commands = succeed(ws, "ninja", "-C", "build", "-t", "commands", "all")
    assert "libopkit.a" in commands
    assert not [word for word in ("-Werror", "examples/", "opkit-tests", "opkit-cli") if word in commands]
    assert "-Wall" not in next(line for line in commands.splitlines() if "parent.dir/main.cpp" in line)


def test_a_wrong_declaration_says_why_it_does_not_compile(ws: Workspace) -> None:
    mistakes = {
        '{Arg("a", "")}, [](int, int) {}': "one opkit::Arg for each parameter",
        '{Arg("a", "")}, [](auto) {}': "parameters are not auto",
        '{Arg("a", "")}, [](char) {}': "a parameter must be",
        "[n = 0]() mutable { return ++n; }": "do not make the lambda mutable",
        "[] { return Opaque(); }": "a function must return",
        "[] { return std::vector<Image>(); }": "must be the result itself",
        '{Arg("a", "")}, [](Node) {}': "cannot hold itself",
        '{Arg("a", "")}, [](std::vector<std::vector<Opaque>>) {}': "a parameter must be",
        '{Arg("a", "")}, [](Progress, int) {}': "must come last",
    }
    lines = "".join(f'Function f{n}("f", "", {text});\n' for n, text in enumerate(mistakes))
    types = "struct Opaque {}; struct Node { std::vector<Node> in; }; BOOST_DESCRIBE_STRUCT(Node, (), (in))"
    ws.write("wrong.cpp", f"#include <opkit/opkit.hpp>\nusing namespace opkit;\n{types}\n{lines}")
    run = ws.command("g++", "-std=c++20", "-fsyntax-only", "-I", REPO / "include", "wrong.cpp", timeout=600)
    failures = "\n".join(line for line in run.stderr.splitlines() if "static assertion failed" in line)
    assert [said for said in mistakes.values() if said not in failures] == []
    assert run.stderr.count("error:") == len(mistakes), run.stderr
