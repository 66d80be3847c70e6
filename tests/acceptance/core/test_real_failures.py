"""Real tools' failures keep their first error and their summary, however deep in noise they lie."""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import Workspace
from outputs import noise, printed, size


@dataclass(frozen=True)
class Failure:
    files: dict[str, str]
    script: str
    wanted: tuple[str, ...]


CARGO = {"Cargo.toml": '[package]\nname = "demo"\nversion = "0.1.0"\nedition = "2021"\n'}
FAILURES = {
    "g++": Failure(
        {
            "a.cpp": "".join(f"int f{n}() {{ return absent{n}; }}\n" for n in range(60)),
            "Makefile": "all: a.o\n",
        },
        "make CXX=g++",
        ("a.cpp:1:19: error:", "return absent0;", "a.o] Error 1"),
    ),
    "ctest": Failure(
        {
            "CTestTestfile.cmake": "".join(f"add_test(good{n} true)\n" for n in range(40))
            + 'add_test(sums sh -c "echo the sum is 5; exit 1")\n'
            + "".join(f"add_test(fine{n} true)\n" for n in range(59))
        },
        "ctest --output-on-failure",
        ("***Failed", "the sum is 5", "1 tests failed out of 100", "41 - sums (Failed)"),
    ),
    "unittest": Failure(
        {
            "test_a.py": "import unittest\nclass T(unittest.TestCase):\n"
            + "".join(f"    def test_{n:02}(self): self.assertEqual({n}, -1)\n" for n in range(40))
        },
        "/usr/bin/python3 -m unittest",
        ("FAIL: test_00", "AssertionError: 0 != -1", "Ran 40 tests", "FAILED (failures=40)"),
    ),
    "node": Failure(
        {
            "a.test.js": "const test = require('node:test'), assert = require('node:assert');\n"
            "for (let n = 0; n < 20; n++) test('sum ' + n, () => assert.strictEqual(n, -1));\n"
        },
        "node --test",
        ("sum 0", "0 !== -1", " fail "),
    ),
    "cargo build": Failure(
        CARGO | {"src/lib.rs": "".join(f'pub fn f{n}() -> u32 {{ "{n}" }}\n' for n in range(40))},
        "cargo build --offline",
        ("error[E0308]: mismatched types", "src/lib.rs:1:22", "due to 40 previous errors"),
    ),
    "cargo test": Failure(
        CARGO
        | {"src/lib.rs": "".join(f"#[test] fn t{n:02}() {{ assert_eq!({n}, -1); }}\n" for n in range(30))},
        "cargo test --offline -- --test-threads 1",
        ("t00 ... FAILED", "left: ", "test result: FAILED. 0 passed; 30 failed"),
    ),
}


@pytest.mark.parametrize("name", FAILURES)
@pytest.mark.release
def test_the_first_error_and_the_summary_survive(ws: Workspace, name: str) -> None:
    failure = FAILURES[name]
    for file, text in failure.files.items():
        ws.write(file, text)
    toolchain = {
        "PATH": os.environ["PATH"],
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", f"{Path.home()}/.rustup"),
    }
    real = ws.command("sh", "-c", f"{failure.script} 2>&1", env=toolchain)
    assert real.code != 0 and all(text in real.stdout for text in failure.wanted), real.stdout
    for before, after in ((500, 0), (500, 500), (100_000, 100_000)):
        result = printed(ws, noise(before) + real.stdout + noise(after, before), code=real.code)
        assert result["truncated"] and size(result) <= 8192
        lost = [text for text in failure.wanted if text not in result["stdout"]]
        assert not lost, f"{before} and {after} lines of noise:\n{result['stdout']}"
