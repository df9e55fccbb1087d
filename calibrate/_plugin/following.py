"""The hooks that follow each test."""

from __future__ import annotations

import sys
from collections.abc import Generator
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from calibrate._check.surroundings import Surroundings
from calibrate._model.verdicts import INCOMPLETE
from calibrate._plugin import outcomes
from calibrate._plugin.keeper import Keeper, entry_for
from calibrate._plugin.settings import SETTINGS
from calibrate._support import runner

if TYPE_CHECKING:
    from calibrate._check.check import Check
    from calibrate._check.overlap import Overlap
    from calibrate._reporting.report import Report

_OVERLAP: pytest.StashKey[Overlap] = pytest.StashKey()
_UNFINISHED = (
    "A calibrate loop was left early or never run, so it is incomplete and proves nothing. Let it"
    " run to its end: no break or return."
)


def overlap_for(item: pytest.Item) -> Overlap:
    # Imported late, since an environment variable alone loads this module, and must not load numpy.
    from calibrate._check.overlap import Overlap

    chosen = item.config.stash[SETTINGS]
    item.stash[_OVERLAP] = made = Overlap(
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


def _fixtures_checks(item: pytest.Item) -> list[Check]:
    return item.stash[_OVERLAP]._checks if _OVERLAP in item.stash else []


class Following:
    def __init__(self, config: pytest.Config, keeper: Keeper) -> None:
        self._keeper = keeper
        self._test = ""
        self._checks: list[Check] = []  # made since this test's set-up began
        self._made_in_set_up = 0  # how many of `_checks` were made before the test's body began
        self._sent: set[str] = set()
        runner.followers.append(self._follow)
        config.add_cleanup(partial(runner.followers.remove, self._follow))
        runner.savers.append(self._save)
        config.add_cleanup(partial(runner.savers.remove, self._save))

    def _follow(self, check: Check) -> None:
        self._checks.append(check)

    def _save(self, report: dict[str, Any], rank: int) -> None:
        self._keeper.add([entry_for(report, rank, self._test)])

    def _reports(self, item: pytest.Item) -> list[Report]:
        # Omit a check that another fixture made and that never began: it may be for a later test.
        owed = [*_fixtures_checks(item), *self._checks[self._made_in_set_up :]]
        return [each.report for each in self._checks if each._iterated or each in owed]

    def require_complete(self, item: pytest.Item) -> None:
        __tracebackhide__ = True
        reports = self._reports(item)
        if any(report.verdict == INCOMPLETE for report in reports):
            pytest.fail(_UNFINISHED, pytrace=False)
        if _OVERLAP in item.stash and not reports:
            unused = "This test asks for `overlap`, but makes no check with it."
            item.warn(pytest.PytestWarning(unused))

    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        if config.stash[SETTINGS].only:
            uses = {item: "overlap" in getattr(item, "fixturenames", ()) for item in items}
            config.hook.pytest_deselected(items=[item for item in items if not uses[item]])
            items[:] = [item for item in items if uses[item]]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, None]:
        self._test, self._checks, self._sent = _test_name(item), [], set()
        self._made_in_set_up = sys.maxsize
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        """A rerun gets the first run's violation again, not a second chance."""
        __tracebackhide__ = True
        self._made_in_set_up = len(self._checks)
        if outcomes.ESCAPED in item.stash:
            raise item.stash[outcomes.ESCAPED]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        report = (yield).get_result()
        error = call.excinfo.value if call.excinfo else None
        if error or self._checks or _OVERLAP in item.stash:
            checks = self._reports(item)
            self._attach(item, report, [*checks, *outcomes.reports_in(error)])
            outcomes.amend(item, report, error, checks)
            report.calibrate_passed_itself = report.passed
        if report.when == "teardown" and _OVERLAP in item.stash:
            del item.stash[_OVERLAP]  # free its trials, since items last for the whole run

    def _attach(self, item: pytest.Item, report: Any, checks: list[Report]) -> None:
        """Put unsent checks on `report` as plain data, which xdist and pytest-forked can carry."""
        entries = []
        for check in checks:
            # Hold an incomplete check back until teardown: a subtest reports from inside its loop.
            if check.verdict != INCOMPLETE or report.when == "teardown":
                data = check.to_dict()
                if data["id"] not in self._sent:
                    self._sent.add(data["id"])
                    entries.append(entry_for(data, check._rank, _test_name(item)))
        if entries:
            report.calibrate_checks = entries

    @pytest.hookimpl(trylast=True)
    def pytest_exception_interact(self) -> None:
        if exit_timer := sys.modules.get("calibrate._hangs.exit_timer"):
            exit_timer.restart_faulthandler()

    def pytest_runtest_logfinish(self) -> None:
        if lock := sys.modules.get("calibrate._device.lock"):
            lock.release_all()
        if watchdog := sys.modules.get("calibrate._hangs.watchdog"):
            watchdog.close_all()

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: Any) -> tuple[str, str, str] | None:
        if report.failed and getattr(report, "calibration_failure", False):
            # A category of our own would lose the traceback.
            return "error", "C", "CALIBRATION FAILURE"
        return None
