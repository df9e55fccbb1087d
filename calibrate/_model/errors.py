"""The caller's error, and the exit statuses."""

from __future__ import annotations

from collections.abc import Iterable

CALIBRATION_FAILURE_STATUS = 75  # EX_TEMPFAIL: worth a retry


class UsageError(ValueError):
    """The caller's fault: a bad argument, or a loop that does not follow the protocol.

    The message names the argument or the step, and says what to write instead.
    """

    __module__ = "calibrate"


def worst_status(statuses: Iterable[int]) -> int:
    """The exit status of several runs together. Any real failure outweighs calibration failures."""
    failures = set(statuses) - {0}
    return 1 if failures - {CALIBRATION_FAILURE_STATUS} else max(failures, default=0)
