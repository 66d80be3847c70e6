"""The benchmarks still run. Their figures are not judged here."""

import os
import re

import pytest
from harness import OPKIT, REPO, Workspace


@pytest.mark.release
def test_the_comparisons_print_their_ratios(ws: Workspace) -> None:
    arguments = ["call", "job", "mcp_call", "mcp_start", "--rounds", "2", "--opkit", str(OPKIT)]
    done = ws.command(REPO / "bench/run", *arguments, env={"PATH": os.environ["PATH"]}, timeout=300)
    assert done.code == 0, done.stderr
    assert done.stdout.count("peer/opkit") == 8


@pytest.mark.release
def test_the_function_comparison_prints_its_ratios(ws: Workspace) -> None:
    arguments = ["function", "--rounds", "2", "--opkit", str(OPKIT)]
    done = ws.command(REPO / "bench/run", *arguments, env={"PATH": os.environ["PATH"]}, timeout=300)
    assert done.code == 0, done.stderr
    assert done.stdout.count("peer/opkit") == 2


@pytest.mark.release
def test_the_sweep_times_each_interface_at_each_size(ws: Workspace) -> None:
    rows = "^(?!doctor|audit|HTTP: _|shell -c '|diff .)"  # Not the slow ones, nor those that repeat another.
    arguments = ["ops=20", "--rounds", "1", "--only", rows, "--opkit", str(OPKIT)]
    done = ws.command(REPO / "bench/sweep", *arguments, env={"PATH": os.environ["PATH"]}, timeout=300)
    assert done.code == 0, done.stderr
    for row in ("run op0", "shell -c true", "undo", "stdio: op0", "HTTP: op0", "page: job"):
        assert re.search(rf"^{row} +[\d.]+ +[\d.]+$", done.stdout, re.MULTILINE)
