"""Errors, named for whose fault they are."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from calibrate._report import Report


class VerdictError(Exception):
    """A check ended in something other than a pass."""

    def __init__(self, report: Report) -> None:
        super().__init__(str(report))
        self.report = report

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
