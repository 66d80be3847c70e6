"""A pytest plugin for a place that has one level for real: each test runs once, at that level."""

from __future__ import annotations

import pytest

pytest.register_assert_rewrite("harness", "sandboxes")

from sandboxes import ABI_2, FULL, NO_NAMESPACES, USER, Setting, box, reachable_opkit  # noqa: E402, F401

# The settings that such a place stands for, the closest first.
REAL = {"full": (USER, FULL), "basic": (NO_NAMESPACES, ABI_2)}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--level", choices=list(REAL), required=True, help="the level that this place has")


def pytest_configure() -> None:
    # The place itself denies user namespaces, and so bubblewrap could not start.
    object.__setattr__(NO_NAMESPACES, "wrapper", ())


def setting_of(item: pytest.Function) -> Setting | None:
    if "box" not in item.fixturenames:
        return None
    setting = item.callspec.params.get("box", FULL) if hasattr(item, "callspec") else FULL
    assert isinstance(setting, Setting)
    return setting


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Function]) -> None:
    offered: dict[object, list[Setting | None]] = {}
    for item in items:
        offered.setdefault(item.function, []).append(setting_of(item))

    def is_real(item: pytest.Function) -> bool:
        fitting = [each for each in REAL[config.getoption("level")] if each in offered[item.function]]
        return setting_of(item) in (None, *fitting[:1])

    config.hook.pytest_deselected(items=[item for item in items if not is_real(item)])
    items[:] = filter(is_real, items)
