"""The benchmarks still run. Their figures are not judged here."""

import os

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
