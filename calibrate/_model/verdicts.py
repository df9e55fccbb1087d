"""How a check can end."""

from __future__ import annotations

from dataclasses import dataclass

PASS = "pass"
VIOLATION = "violation"
WRONG_RESULT = "wrong-result"
HUNG = "hung"
CALIBRATION_FAILURE = "calibration-failure"
INCOMPLETE = "incomplete"
CALIBRATED = "calibrated"

NS, TIMES, COUNT = "ns", "times", "count"


@dataclass(frozen=True)
class Decision:
    verdict: str
    summary: str
    deciding: tuple[int, ...] = ()  # trials, by number
    notes: tuple[str, ...] = ()
    cause: str | None = None
    value: float | None = None
    threshold: float | None = None
    unit: str | None = None
    advice: str | None = None
    stack: str = ""


def failure(cause: str, summary: str, figures: tuple[float, float, str], advice: str) -> Decision:
    """A calibration failure. `figures` are what was measured, its threshold and their unit."""
    value, threshold, unit = figures
    return Decision(
        CALIBRATION_FAILURE, summary, (), (), cause, float(value), float(threshold), unit, advice
    )
