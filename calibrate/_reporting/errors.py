"""The exceptions that carry a verdict, named for whose fault it is."""

from __future__ import annotations

from typing import Any

from calibrate._model.verdicts import CALIBRATION_FAILURE, HUNG, VIOLATION, WRONG_RESULT
from calibrate._reporting.report import Report
from calibrate._support import runner


class VerdictError(Exception):
    """A check ended in something other than a pass."""

    report: Report

    def __init__(self, report: Report) -> None:
        super().__init__(str(report))
        self.report = report
        runner.activate()  # if the check ran in another process, the plugin may not be active yet

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.report,)


class OrderingViolation(VerdictError, AssertionError):
    """The runtime's fault: the claim is false.

    The loop of a check raises it. `report` holds the trials that showed it, and the line that
    blocked where that could be found. A negative control expects it:

        with pytest.raises(calibrate.OrderingViolation):
            for trial in overlap.does_not_wait(size=(1, 8192)):
                ...
    """

    __module__ = "calibrate"


class WrongResult(VerdictError, AssertionError):
    """The runtime's fault: the read returned something other than this trial's token.

    `Trial.verify` raises it. `report` says what was read, and whether an earlier trial wrote that.
    """

    __module__ = "calibrate"


class Hung(VerdictError, AssertionError):
    """A trial outlived the check's time limit. `report` shows the line at which it was stuck."""


class CalibrationError(VerdictError):
    """Nobody's fault yet: the experiment could not decide.

    `report.cause` names the reason, and the message says what to change. It is no
    `AssertionError`, and a run that fails only with these exits with status 75.
    """

    __module__ = "calibrate"


_ERRORS: dict[str, type[VerdictError]] = {
    VIOLATION: OrderingViolation,
    WRONG_RESULT: WrongResult,
    HUNG: Hung,
    CALIBRATION_FAILURE: CalibrationError,
}


def raise_unless_passed(report: Report) -> None:
    __tracebackhide__ = True
    if error := _ERRORS.get(report.verdict):
        raise error(report)
