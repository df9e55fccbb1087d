"""Follows the run's reports, to give its exit status and end it with the table of checks."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any, cast

import pytest

from calibrate._model.errors import CALIBRATION_FAILURE_STATUS
from calibrate._plugin.keeper import Keeper
from calibrate._ranks import job


class Session:
    def __init__(self, config: pytest.Config, keeper: Keeper) -> None:
        self._plugins = config.pluginmanager
        self._is_worker = hasattr(config, "workerinput")
        self._keeper = keeper
        self._outcomes: dict[str, str] = {}
        self._uncalibrated: set[str] = set()  # the ids of tests that had a calibration failure
        self._calibration_failures = 0  # how many of `session.testsfailed` are calibration failures
        self._saw_fault = False
        self._stopped_itself = False

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._outcomes[report.nodeid] = report.outcome

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> Generator[None, Any, None]:
        if self._is_worker:
            yield
            return
        # Taken off the report, which pytest holds until the run ends.
        self._keeper.add(vars(report).pop("calibrate_checks", ()))
        self._saw_fault |= report.failed and hasattr(report, "calibrate_fault")
        reason = getattr(report, "calibration_failure", "") if report.failed else ""
        when, passed = report.when, getattr(report, "calibrate_passed_itself", report.passed)
        if reason:
            self._uncalibrated.add(report.nodeid)
        session = cast(pytest.Session, self._plugins.get_plugin("session"))
        failed_before = session.testsfailed
        yield
        # pytest fails a test that had passed, here or in xdist's worker, if a subtest failed.
        if reason or (passed and report.nodeid in self._uncalibrated):
            self._calibration_failures += session.testsfailed - failed_before
        if reason and when != "teardown":
            self._make_a_junit_error(report, reason)
        if report.outcome != "rerun" and (when == "call" or not report.passed):
            self._outcomes[report.nodeid] = report.outcome

    def _make_a_junit_error(self, report: Any, reason: str) -> None:
        """Rewrite the test's JUnit entry as an <error> that gives `reason`.

        pytest writes a <failure>, or an <error> "on setup", and has no hook to change that.
        """
        for plugin in self._plugins.get_plugins():
            if type(plugin).__name__ == "LogXML":
                nodes = plugin.node_reporter(report).nodes
                node = next(each for each in reversed(nodes) if each.tag in ("failure", "error"))
                plugin.stats[node.tag] -= 1
                plugin.stats["error"] += 1
                node.tag, node.attrib["message"] = "error", reason

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # --stepwise and xdist's --maxfail stop by raising a subclass of KeyboardInterrupt.
        self._stopped_itself = KeyboardInterrupt in excinfo.type.__mro__[1:]

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._is_worker:
            return
        status = self._status(session)
        self._keeper.finish(self._outcomes, status)
        if self._keeper.error:
            status = pytest.ExitCode.TESTS_FAILED
        session.exitstatus = job.agree_on_exit_status(int(status)) if job.channels else status

    def _status(self, session: pytest.Session) -> int:
        if session.exitstatus == pytest.ExitCode.TESTS_FAILED or self._stopped_itself:
            if 0 < session.testsfailed <= self._calibration_failures:
                return CALIBRATION_FAILURE_STATUS
            if self._saw_fault or self._calibration_failures:
                return pytest.ExitCode.TESTS_FAILED
        return session.exitstatus

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._keeper.error:
            terminalreporter.line(self._keeper.error, red=True)
        if self._keeper.summary.verdicts:
            terminalreporter.section("calibrate")
            for line in self._keeper.summary.lines():
                terminalreporter.line(line)
