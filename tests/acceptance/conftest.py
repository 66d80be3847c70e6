import contextlib
import math
import os
import random
import signal
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "job_states", "sandboxes")

from harness import Workspace, new_marker, processes_with  # noqa: E402
from model_mocks import OPS, ModelServer  # noqa: E402
from sandboxes import box, reachable_opkit  # noqa: E402, F401


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """With OPKIT_SAMPLE_SEED, each test runs a quarter of its cases, and at least two."""
    if not (seed := os.environ.get("OPKIT_SAMPLE_SEED")):
        return
    cases = defaultdict(list)
    for item in items:
        cases[item.nodeid.partition("[")[0]].append(item)
    left_out: set[pytest.Item] = set()
    for test, own in cases.items():
        random.Random(seed + test).shuffle(own)
        left_out.update(own[max(2, math.ceil(len(own) / 4)) :])
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture
def ws(tmp_path: Path) -> Iterator[Workspace]:
    workspace = Workspace(tmp_path)
    yield workspace
    workspace.close()


@pytest.fixture(params=["full", "basic"])
def either_level(request: pytest.FixtureRequest, ws: Workspace) -> None:
    """Runs a test of `ws` at both levels, and at `basic` as on Debian 12."""
    if request.param == "basic":
        ws.env |= {"OPKIT_SANDBOX": "basic", "OPKIT_LANDLOCK_ABI": "2"}


@pytest.fixture
def marker() -> Iterator[str]:
    """A unique `sleep` duration by which a test finds its processes. Leftovers are ended afterwards."""
    word = new_marker()
    yield word
    for pid in processes_with(word):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@pytest.fixture
def model(ws: Workspace) -> Iterator[ModelServer]:
    """A mock model, and a workspace with the ops `say` and `note`."""
    ws.manifest(OPS)
    with ModelServer(ws) as server:
        yield server
