"""The hooks that follow each test."""

from __future__ import annotations

import sys
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from calibrate._check.surroundings import Surroundings
from calibrate._plugin import outcomes
from calibrate._plugin.settings import SETTINGS

if TYPE_CHECKING:
    from calibrate._check.overlap import Overlap


def overlap_for(item: pytest.Item) -> Overlap:
    # A variable in the environment activates the plugin, and must not bring numpy with it.
    from calibrate._check.overlap import Overlap

    chosen = item.config.stash[SETTINGS]
    item.stash[outcomes.OVERLAP] = made = Overlap(
        Surroundings(
            item.config.rootpath,
            _test_name(item),
            chosen.cache,
            chosen.refresh,
            chosen.only,
            chosen.lock_seconds,
        )
    )
    return made


def _test_name(item: pytest.Item) -> str:
    # xdist's loadgroup mode appends the group to the node id.
    head, at, group = item.nodeid.rpartition("@")
    grouped = at and item.get_closest_marker("xdist_group") and head.endswith(item.name)
    return head if grouped and group else item.nodeid


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.stash[SETTINGS].only:
        uses = {item: "overlap" in getattr(item, "fixturenames", ()) for item in items}
        config.hook.pytest_deselected(items=[item for item in items if not uses[item]])
        items[:] = [item for item in items if uses[item]]


@pytest.hookimpl(specname="pytest_runtest_call", tryfirst=True)
def pytest_runtest_call_before(item: pytest.Item) -> None:
    """A rerun gets the first run's violation again, not a second chance."""
    __tracebackhide__ = True
    if outcomes.ESCAPED in item.stash:
        raise item.stash[outcomes.ESCAPED]


@pytest.hookimpl(specname="pytest_runtest_call", trylast=True)
def pytest_runtest_call_after(item: pytest.Item) -> None:
    """Reached only if the test itself raised nothing."""
    __tracebackhide__ = True
    verdicts = outcomes.verdicts(item)
    if "incomplete" in verdicts:
        pytest.fail(
            "A calibrate loop was left early or never run, so it is incomplete and proves nothing."
            " Let it run to its end: no break or return.",
            pytrace=False,
        )
    if outcomes.OVERLAP in item.stash and not verdicts:
        item.warn(pytest.PytestWarning("This test asks for `overlap`, but makes no check with it."))


def pytest_runtest_logfinish() -> None:
    if lock := sys.modules.get("calibrate._device.lock"):
        lock.release_all()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if call.excinfo or outcomes.OVERLAP in item.stash:
        outcomes.amend(item, report, call.excinfo.value if call.excinfo else None)


@pytest.hookimpl(tryfirst=True)
def pytest_report_teststatus(report: Any) -> tuple[str, str, str] | None:
    if report.failed and getattr(report, "calibration_failure", False):
        # A category of our own would lose the traceback.
        return "error", "C", "CALIBRATION FAILURE"
    return None
