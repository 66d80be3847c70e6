"""A brokered write has the results that it has in a plain shell."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import REPO, paths_below
from sandboxes import ABI_1, ABI_4, BOTH_LEVELS, EVERY, SECRET, USER, Box, at
from trees import changes_between, changes_in, tree

OPERATIONS = (REPO / "tests/fixtures/file_operations.py").read_text()
SEEDS = int(os.environ.get("OPKIT_TEST_SEEDS", "2"))
KERNEL = tuple(int(number) for number in re.findall(r"\d+", os.uname().release)[:2])


def plant_first_tree(box: Box) -> Path:
    top = box.path / "top"
    for path in (top, *paths_below(top)):
        if path.is_dir() and not path.is_symlink():
            path.chmod(0o700)
    shutil.rmtree(top, ignore_errors=True)
    for name in ("a/a", "a/b/c", "b", "c/d/e", "c/e"):
        box.write(top / name, f"first {name}\n")
    (top / "d").symlink_to("a/b")
    (top / "e").symlink_to("missing")
    (top / "c/f").mkdir()
    return top


def compare_random_operations(box: Box, seed: int) -> None:
    box.write("operations.py", OPERATIONS)
    newer = ["openat2"] * ((box.setting.abi or 3) >= 3 and KERNEL >= (6, 2)) + ["fchmodat2"] * (
        KERNEL >= (6, 6)
    )
    script = f"cd top && /usr/bin/python3 ../operations.py {seed} 300 {' '.join(newer)} | cat > ../log"
    top = plant_first_tree(box)
    assert box.control(script)["stderr"] == ""
    plain = (box.path / "log").read_text().splitlines(), tree(top)
    plant_first_tree(box)
    first = tree(box.path)
    result = box.confined(script)
    for brokered, expected in zip((box.path / "log").read_text().splitlines(), plain[0]):
        assert brokered == expected, seed
    assert len(plain[0]) >= 250 and tree(top) == plain[1], seed
    assert (result["outcome"], result["stderr"]) == ("ok", "") and "refused_writes" not in result, result
    assert changes_in(result) == changes_between(first, tree(box.path)), seed
    undone = box.run("undo", "--json").json
    assert undone["outcome"] == "ok" and tree(box.path) == first, (seed, undone)


@at(*EVERY)
def test_random_operations_give_the_same_results_and_exact_changes_and_are_undone(box: Box) -> None:
    for seed in range(SEEDS):
        compare_random_operations(box, EVERY.index(box.setting) * 1000 + seed)


@at(ABI_1)
def test_random_operations_beside_a_hidden_file(box: Box) -> None:
    box.write(".env", f"KEY={SECRET}\n")
    for seed in range(SEEDS):
        compare_random_operations(box, 9000 + seed)


@at(*BOTH_LEVELS)
@pytest.mark.parametrize("first", ["reader", "writer"])
def test_opening_a_new_fifo_waits_for_its_other_end(box: Box, first: str) -> None:
    box.write(".env", f"KEY={SECRET}\n")
    ends = ["cat pipe", "echo through > pipe"][:: 1 if first == "reader" else -1]
    assert (
        box.output(f"mkfifo pipe; {ends[0]} & touch other; {ends[1]}; wait", "--timeout", "20s")
        == "through\n"
    )


@at(*BOTH_LEVELS)
def test_a_missing_descriptor_and_the_own_process_give_the_kernels_errors(box: Box) -> None:
    script = "echo > /dev/fd/77; echo > /proc/self/missing; chmod 600 /proc/self/fd/77"
    assert box.confined(script)["stderr"] == box.control(script)["stderr"] != ""


def cpython_verdicts(report: str) -> dict[str, str]:
    return dict(
        re.findall(r"^test\w* \(([\w.]+)\).*?(?:\.\.\. |^)(ok|FAIL|ERROR|skipped)\b", report, re.M | re.S)
    )


@pytest.mark.release
@at(USER, ABI_4)
def test_cpythons_file_system_tests_pass_inside_as_outside(box: Box) -> None:
    names = ("os", "posix", "shutil", "tempfile", "pathlib", "fileio", "glob", "mmap")
    script = f"/usr/bin/python3 -m unittest -v {' '.join(f'test.test_{name}' for name in names)} > log 2>&1"
    box.control(f"mkdir tmp; TMPDIR=$PWD/tmp {script}")
    outside = cpython_verdicts((box.path / "log").read_text())
    box.confined(script)
    inside = cpython_verdicts((box.path / "log").read_text())
    passing = [name for name, verdict in outside.items() if verdict == "ok"]
    assert len(passing) > 1000, "install libpython3.11-testsuite"
    if box.basic:  # It gives no terminal, no list of `/` and no sockets.
        passing = [
            name for name in passing if not re.search("openpty|Pep383.*listdir|TestSendfile|is_socket", name)
        ]
    assert {name: inside.get(name) for name in passing if inside.get(name) != "ok"} == {}
