"""Sets a test's outcome from the verdicts of its checks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pytest

from calibrate._model.verdicts import CALIBRATED, CALIBRATION_FAILURE, HUNG, INCOMPLETE
from calibrate._plugin.settings import SETTINGS
from calibrate._reporting.errors import CalibrationError, Hung, VerdictError
from calibrate._reporting.report import Report

ESCAPED = pytest.StashKey[BaseException]()  # a fault that the test raised; no rerun may undo it


def reports_in(error: BaseException | None) -> list[Report]:
    """The reports in `error` and its causes, which may come from checks in another process."""
    return [each.report for each in _chain(error) if isinstance(each, VerdictError)]


def amend(
    item: pytest.Item, report: Any, error: BaseException | None, checks: list[Report]
) -> None:
    """Adjust pytest's report to the verdicts. Sets only plain data, which xdist can carry."""
    if _unittest_expected(item, error) and checks and checks[-1].verdict == CALIBRATION_FAILURE:
        error = CalibrationError(checks[-1])
    faults = [each for each in _chain(error) if _is_fault(each)]
    if error and not faults and checks and checks[-1].verdict == HUNG and report.when == "call":
        faults = [Hung(checks[-1])]  # the test ended in a cancellation, which names no line
        _fail(item, report, faults[0])
    settings = item.config.stash[SETTINGS]
    if faults and not (hasattr(report, "wasxfail") and error in faults):
        item.stash[ESCAPED] = faults[0]
        report.calibrate_fault = True
        if report.skipped:
            _fail(item, report, faults[0])
    elif error and all(isinstance(each, CalibrationError) for each in _leaves(error)):
        reason = str(next(_leaves(error))).splitlines()[0]
        if ESCAPED in item.stash:
            _fail(item, report, item.stash[ESCAPED])
        elif settings.skip_failures:
            _skip(item, report, reason)
        else:
            report.calibration_failure = reason
            _fail(item, report, None if report.failed else error)
    elif settings.only and report.when == "call" and _only_calibrated(error, checks):
        _skip(item, report, "calibrated")


def _is_fault(error: BaseException) -> bool:
    return isinstance(error, VerdictError) and not isinstance(error, CalibrationError)


def _unittest_expected(item: pytest.Item, error: BaseException | None) -> bool:
    """Whether `error` is the xfail that pytest swaps in for an `expectedFailure` test's error."""
    return (
        isinstance(error, pytest.xfail.Exception)
        and error.__context__ is None
        and hasattr(item, "addExpectedFailure")
    )


def _only_calibrated(error: BaseException | None, checks: list[Report]) -> bool:
    # Assertions after the loop, `pytest.raises` included, expect a verdict, so may fail here.
    expects_verdict = isinstance(error, (AssertionError, pytest.fail.Exception))
    found = {check.verdict for check in checks}
    return error is None or (expects_verdict and CALIBRATED in found and INCOMPLETE not in found)


def _fail(item: pytest.Item, report: Any, error: BaseException | None) -> None:
    report.outcome = "failed"
    vars(report).pop("wasxfail", None)  # an xfail mark does not excuse this failure
    if error:
        try:
            raise error
        except BaseException:
            report.longrepr = item.repr_failure(pytest.ExceptionInfo.from_current())


def _skip(item: pytest.Item, report: Any, reason: str) -> None:
    vars(report).pop("wasxfail", None)
    path, line, _ = item.reportinfo()
    report.outcome, report.longrepr = "skipped", (str(path), (line or 0) + 1, f"Skipped: {reason}")


def _leaves(error: BaseException) -> Iterator[BaseException]:
    members = getattr(error, "exceptions", None)
    if isinstance(members, tuple) and members:  # an exception group
        for member in members:
            yield from _leaves(member)
    else:
        yield error


def _chain(error: BaseException | None) -> list[BaseException]:
    """The error and its chain of causes or contexts, with exception groups flattened."""
    found: list[BaseException] = []
    waiting = [error] if error else []
    while waiting:
        for leaf in _leaves(waiting.pop()):
            if not any(leaf is each for each in found):
                found.append(leaf)
                waiting += filter(None, [leaf.__cause__ or leaf.__context__])
    return found
