"""How a check can end."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Verdict = Literal[
    "pass", "violation", "wrong-result", "hung", "calibration-failure", "incomplete", "calibrated"
]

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


def ended_by_read(summary: str, figures: tuple[float, float, str]) -> Decision:
    advice = (
        "To show that a stop, a cancel or a flush does not sit out a delay, use is_prompt."
        " Otherwise give work that ends by itself."
    )
    return failure("ended-by-read", summary, figures, advice)


def failure(cause: str, summary: str, figures: tuple[float, float, str], advice: str) -> Decision:
    """A calibration failure. `figures` are what was measured, its threshold and their unit."""
    value, threshold, unit = figures
    return Decision(
        CALIBRATION_FAILURE, summary, (), (), cause, float(value), float(threshold), unit, advice
    )
