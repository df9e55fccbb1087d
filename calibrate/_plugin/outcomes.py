"""Turns the checks that a test ran into that test's outcome."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

from calibrate._plugin.settings import SETTINGS
from calibrate._reporting.errors import (
    CalibrationError,
    OrderingViolation,
    VerdictError,
    WrongResult,
)

if TYPE_CHECKING:
    from calibrate._check.overlap import Overlap

OVERLAP: pytest.StashKey[Overlap] = pytest.StashKey()
ESCAPED = pytest.StashKey[BaseException]()  # the runtime's fault, which no rerun may undo
_REPORTED = pytest.StashKey[set[str]]()


def verdicts(item: pytest.Item) -> list[str]:
    overlap = item.stash.get(OVERLAP, None)
    return [check.report.verdict for check in overlap._checks] if overlap else []


def amend(item: pytest.Item, report: Any, error: BaseException | None) -> None:
    """Attributes set here are plain data, which xdist carries to its controller."""
    if checks := _new_reports(item, error, everything=report.when == "call" or error is not None):
        report.calibrate_checks = checks
    faults = [each for each in _chain(error) if isinstance(each, OrderingViolation | WrongResult)]
    settings = item.config.stash[SETTINGS]
    if faults and not (hasattr(report, "wasxfail") and error in faults):
        item.stash[ESCAPED] = faults[0]
        if report.skipped:
            _fail(item, report, faults[0])
    elif error and all(isinstance(each, CalibrationError) for each in _leaves(error)):
        if ESCAPED in item.stash:
            _fail(item, report, item.stash[ESCAPED])
        elif settings.skip_failures:
            _skip(item, report, str(next(_leaves(error))).splitlines()[0])
        else:
            report.calibration_failure = True
            _fail(item, report, None if report.failed else error)
    elif settings.only and report.when == "call" and _only_calibrated(item, error):
        _skip(item, report, "calibrated")


def _only_calibrated(item: pytest.Item, error: BaseException | None) -> bool:
    # What a test asserts after its loop, `pytest.raises` included, expects a verdict.
    expects_verdict = isinstance(error, AssertionError | pytest.fail.Exception)
    found = verdicts(item)
    return error is None or (
        expects_verdict and "calibrated" in found and "incomplete" not in found
    )


def _fail(item: pytest.Item, report: Any, error: BaseException | None) -> None:
    report.outcome = "failed"
    vars(report).pop("wasxfail", None)  # an expected failure of the runtime is not this
    if error:
        try:
            raise error
        except BaseException:
            report.longrepr = item.repr_failure(pytest.ExceptionInfo.from_current())


def _skip(item: pytest.Item, report: Any, reason: str) -> None:
    vars(report).pop("wasxfail", None)
    path, line, _ = item.reportinfo()
    report.outcome, report.longrepr = "skipped", (str(path), (line or 0) + 1, f"Skipped: {reason}")


def _new_reports(
    item: pytest.Item, error: BaseException | None, *, everything: bool
) -> list[dict[str, Any]]:
    overlap = item.stash.get(OVERLAP, None)
    found = [check.report for check in overlap._checks] if overlap else []
    found += [each.report for each in _chain(error) if isinstance(each, VerdictError)]
    new = []
    for report in found:
        reported = item.stash.setdefault(_REPORTED, set())
        data = report.to_dict()
        if data["id"] not in reported and (everything or report.verdict != "incomplete"):
            reported.add(data["id"])
            new.append(
                {"rank": report._rank, "report": data | {"test": data["test"] or item.nodeid}}
            )
    return new


def _leaves(error: BaseException) -> Iterator[BaseException]:
    members = getattr(error, "exceptions", None)
    if isinstance(members, tuple) and members:  # an exception group
        for member in members:
            yield from _leaves(member)
    else:
        yield error


def _chain(error: BaseException | None) -> list[BaseException]:
    """The error, and those that were on their way out when it was raised."""
    found: list[BaseException] = []
    waiting = [error] if error else []
    while waiting:
        for leaf in _leaves(waiting.pop()):
            if not any(leaf is each for each in found):
                found.append(leaf)
                waiting += filter(None, [leaf.__cause__ or leaf.__context__])
    return found
