"""Collects the run's reports, for the summary, the results file and the exit status."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from calibrate._model.errors import CALIBRATION_FAILURE_STATUS
from calibrate._ranks import job


class Session:
    def __init__(self, config: pytest.Config, json: Path | None) -> None:
        self._is_worker = hasattr(config, "workerinput")
        self._json = json
        self._checks: list[dict[str, Any]] = []
        self._outcomes: dict[str, str] = {}
        self._calibration_failures = 0
        self._json_error = ""

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> Generator[None, Any, None]:
        self._checks += getattr(report, "calibrate_checks", ())
        if (
            self._json
            and report.outcome != "rerun"
            and (report.when == "call" or not report.passed)
        ):
            self._outcomes[report.nodeid] = report.outcome
        when = report.when
        if report.failed and getattr(report, "calibration_failure", False):
            self._calibration_failures += 1
            # JUnit XML writes a <failure> for the call phase, and an <error> for any other.
            if when == "call" and not self._is_worker:
                report.when = "calibration"
        yield
        report.when = when

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._is_worker:
            return
        if session.exitstatus == pytest.ExitCode.TESTS_FAILED and (
            0 < session.testsfailed <= self._calibration_failures
        ):
            session.exitstatus = CALIBRATION_FAILURE_STATUS
        if self._json and not self._write_results(self._json):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if job.channels:
            session.exitstatus = job.agree_on_exit_status(int(session.exitstatus))

    def _write_results(self, path: Path) -> bool:
        from calibrate._reporting import results

        rank = max((check["rank"] for check in self._checks), default=0)
        path = Path(os.fspath(path).replace("{rank}", str(rank)))
        try:
            results.write(path, [check["report"] for check in self._checks], self._outcomes)
        except OSError as error:
            self._json_error = f"calibrate: cannot write {path}: {error.strerror}"
        return not self._json_error

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._json_error:
            terminalreporter.line(self._json_error, red=True)
        # Ranks share their verdicts, so the first speaks for all.
        if reports := [check["report"] for check in self._checks if check["rank"] == 0]:
            terminalreporter.section("calibrate")
            for line in _summary(reports):
                terminalreporter.line(line)


def _summary(reports: list[dict[str, Any]]) -> list[str]:
    from calibrate._reporting.explain import title, verdict_text
    from calibrate._support.text import duration, ratio, size_text, table

    rows = [
        (
            verdict_text(report),
            "gated" if report["gated"] else size_text(report["size"]),
            ratio(report["margin"] if report["verdict"] == "pass" else None),
            report["clean_reads"] if report["verdict"] == "pass" else "-",
            report["profile"],
            duration(report["elapsed_ns"]),
            title(report),
        )
        for report in reports
    ]
    counts = Counter(report["verdict"].replace("-", " ") for report in reports)
    return [
        *table(("verdict", "size", "margin", "clean", "profile", "time", "check"), rows),
        "checks: " + ", ".join(f"{count} {verdict}" for verdict, count in sorted(counts.items())),
    ]
