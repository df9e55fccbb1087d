"""Errors, named for whose fault they are."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from calibrate import _plugin

if TYPE_CHECKING:
    from calibrate._report import Report

CALIBRATION_FAILURE_STATUS = 75  # EX_TEMPFAIL: worth a retry


class VerdictError(Exception):
    """A check ended in something other than a pass."""

    def __init__(self, report: Report) -> None:
        super().__init__(str(report))
        self.report = report
        _plugin.activate()  # it may have come from a check in another process

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.report,)


class OrderingViolation(VerdictError, AssertionError):
    """The runtime's fault: the claim about the read is false."""

    __module__ = "calibrate"


class WrongResult(VerdictError, AssertionError):
    """The runtime's fault: the read returned something other than this trial's token."""

    __module__ = "calibrate"


class CalibrationError(VerdictError):
    """Nobody's fault yet: the experiment could not decide."""

    __module__ = "calibrate"


class UsageError(ValueError):
    """The caller's fault: a bad argument, or a loop that does not follow the protocol."""

    __module__ = "calibrate"


def worst_status(statuses: Iterable[int]) -> int:
    """The exit status of several runs together. Any real failure outweighs calibration failures."""
    failures = set(statuses) - {0}
    return 1 if failures - {CALIBRATION_FAILURE_STATUS} else max(failures, default=0)
