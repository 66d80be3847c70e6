"""The launcher, on a tiny CMake project, and the checks that CI relies on."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import REPO, Workspace

TINY_PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(tiny LANGUAGES NONE)
add_custom_target(copy ALL COMMAND ${CMAKE_COMMAND} -E copy ${PROJECT_SOURCE_DIR}/src/program bin/opkit)
"""
PYTHON = "/usr/bin/python3"


@pytest.fixture
def checkout(ws: Workspace) -> Workspace:
    shutil.copytree(REPO / "scripts", ws.path / "scripts")
    for name in ("opkit", "CMakePresets.json"):
        shutil.copy(REPO / name, ws.path)
    ws.write("scripts/packages.txt", "build cmake\n")
    ws.write("CMakeLists.txt", TINY_PROJECT)
    ws.write("src/program", '#!/bin/sh\necho "$1"; cat; exit 7\n', 0o755)
    return ws


def test_the_launcher_builds_only_when_sources_change(checkout: Workspace) -> None:
    first = checkout.command("./opkit", "a b", stdin="input")
    assert (first.code, first.stdout) == (7, "a b\ninput") and "building" in first.stderr
    checkout.write("examples/demo/notes.txt")
    assert checkout.command("../opkit", cwd="src").stderr == ""
    checkout.write("src/program", "#!/bin/sh\necho new\n")
    assert checkout.command("./opkit").stdout == "new\n"


def test_launchers_that_race_build_once(checkout: Workspace) -> None:
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda word: checkout.command("./opkit", word), "abc"))
    assert [run.stdout for run in runs] == ["a\n", "b\n", "c\n"]
    assert sum("opkit: building" in run.stderr for run in runs) == 1


def test_a_failed_build_never_runs_the_old_program(checkout: Workspace) -> None:
    checkout.command("./opkit")
    (checkout.path / "src/program").unlink()
    for _ in range(2):
        done = checkout.command("./opkit", "old")
        assert (done.code, done.stdout) == (10, "") and "the build failed" in done.stderr


def test_a_moved_checkout_still_builds(checkout: Workspace) -> None:
    checkout.command("./opkit")
    moved = shutil.copytree(checkout.path, checkout.root / "moved here")
    (moved / "src/program").write_text("#!/bin/sh\necho moved\n")
    assert checkout.command(moved / "opkit").stdout == "moved\n"


def test_only_missing_build_packages_are_named(checkout: Workspace) -> None:
    checkout.write("scripts/packages.txt", "build cmake\nbuild libabsent\nbuild shell sh\ntest libother\n")
    checkout.write("mocks/apt-get", "#!/bin/sh\nexit 100\n", 0o755)
    checkout.write("mocks/sudo", '#!/bin/sh\nexec "$@"\n', 0o755)
    done = checkout.command("./opkit", env={"PATH": f"{checkout.path}/mocks:{os.defpath}"})
    assert " libabsent\n" in done.stderr and "libother" not in done.stderr and " shell" not in done.stderr


@pytest.mark.parametrize(
    "file, include, code",
    [
        ("src/call/a.cpp", '"sandbox/process/child.hpp"', 0),
        ("src/surfaces/cli/a.cpp", '"surfaces/mcp/stdio.hpp"', 0),
        ("src/core/base/a.cpp", '"core/op/schema.hpp"', 1),
        ("src/core/base/a.cpp", "<core/op/schema.hpp>", 1),
        ("src/core/base/a.cpp", '"../op/schema.hpp"', 1),
        ("src/surfaces/mcp/a.cpp", '"sandbox/process/child.hpp"', 1),
        ("src/call/a.cpp", '"sandbox/linux/mounts.hpp"', 1),
        ("src/unplaced/a.cpp", "<string>", 1),
        ("include/opkit/a.hpp", '"core/base/text.hpp"', 1),
    ],
)
def test_the_include_check(ws: Workspace, file: str, include: str, code: int) -> None:
    ws.write(file, f"#include {include}\n")
    done = ws.command(PYTHON, REPO / "scripts/lib/check_includes.py")
    assert (done.code, done.stdout.startswith(file)) == (code, code == 1)


@pytest.mark.parametrize(
    "line, name",
    [
        ("#include <sys/inotify.h>", "sys/inotify.h"),
        ("#include <linux/magic.h>", "linux/magic.h"),
        ('int fd = ::memfd_create("order", 0);', "memfd_create"),
        ("fcntl(fd, F_SETSIG, SIGTERM);", "F_SETSIG"),
        ("clock_gettime(CLOCK_REALTIME_COARSE, &now);", "CLOCK_REALTIME_COARSE"),
        ("return sigabbrev_np(number);", "sigabbrev_np"),
        ('real_path("/proc/self/exe");', "/proc"),
        ("open(\"http://a\", c == '\"' ? O_PATH : 1'000);", "O_PATH"),
    ],
)
def test_only_the_sandbox_may_know_linux(ws: Workspace, line: str, name: str) -> None:
    refused = ["include/opkit/a.hpp", "src/call/a.cpp", "src/features/jobs/a.cpp", "src/sandbox/os/a.hpp"]
    for file in [*refused, "src/sandbox/linux/a.cpp"]:
        ws.write(file, f"/* One\n   comment */\n{line}\n")
    done = ws.command(PYTHON, REPO / "scripts/lib/check_includes.py")
    found = [report.split(": ")[:2] for report in done.stdout.splitlines()]
    assert (done.code, found) == (1, [[f"{file}:3", name] for file in refused])


def test_posix_and_words_about_linux_are_allowed_anywhere(ws: Workspace) -> None:
    source = """
#include <fmt/core.h>
#include <sys/socket.h>
// prctl(PR_SET_NAME) is elsewhere.
auto hint = "see that /proc is mounted, or unshare(1) fails";
auto text = R"(a "quote"
  O_PATH)";
int fd = open("/process", O_DIRECTORY);
list.splice(list.end(), other->clone());
"""
    ws.write("src/call/a.cpp", source)
    done = ws.command(PYTHON, REPO / "scripts/lib/check_includes.py")
    assert (done.code, done.stdout) == (0, "")


@pytest.mark.parametrize("include, code", [('#include "opkit/json.hpp"', 0), ("", 1)])
def test_a_file_cannot_borrow_the_includes_of_others(ws: Workspace, include: str, code: int) -> None:
    ws.write("include/opkit/json.hpp", "#pragma once\nstruct Json {};\n")
    files = {f"src/{name}.cpp": '#include "opkit/json.hpp"' for name in "abc"} | {"src/last.cpp": include}
    for file, first_line in files.items():
        ws.write(file, f"{first_line}\nJson value;\n")
    command = "clang++-19 -Werror -Iinclude -o a.o -c "
    entries = [{"directory": str(ws.path), "file": file, "command": command + file} for file in files]
    ws.write("commands.json", json.dumps(entries))
    done = ws.command(PYTHON, REPO / "scripts/lib/check_units.py", "commands.json")
    assert (done.code, done.stdout.startswith("src/last.cpp:2:1: error")) == (code, code == 1)


@pytest.mark.parametrize(
    "suite, second_case, ci, last_line",
    [
        ("0:r.xml", "", "", "2 passed, 0 failed"),
        ("1:r.xml", "<failure/>", "", "1 passed, 1 failed"),
        ("0:r.xml", "<skipped/>", "", "1 passed, 0 failed, 1 skipped"),
        ("0:r.xml", "<skipped/>", "true", "1 passed, 1 failed"),
        ("23:r.xml", "", "", "2 passed, 1 failed"),
        ("0:missing.xml", "", "", "0 passed, 1 failed"),
    ],
)
def test_the_closing_count(ws: Workspace, suite: str, second_case: str, ci: str, last_line: str) -> None:
    ws.write("r.xml", f"<testsuite><testcase/><testcase>{second_case}</testcase></testsuite>")
    done = ws.command(PYTHON, REPO / "scripts/lib/count_results.py", suite, env={"CI": ci})
    assert done.stdout.splitlines()[-1] == last_line
    assert (done.code == 0) == (" 0 failed" in last_line)
