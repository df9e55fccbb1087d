"""Counts a benchmark's verdicts into a table's rows."""

from __future__ import annotations

from statistics import median
from typing import NamedTuple

from calibrate._support.times import duration

PASS, FAIL, UNDECIDED = "pass", "violation", "calibration-failure"
HEADER = ("", "wrong passes", "wrong failures", "undecided", "correct code", "broken code")


class Result(NamedTuple):
    subject: str
    is_broken: bool
    verdict: str
    took_ns: int


def row(name: str, results: list[Result]) -> list[str]:
    correct, broken = ([r for r in results if r.is_broken == it] for it in (False, True))
    return [
        name,
        f"{sum(r.verdict == PASS for r in broken)} of {len(broken)}",
        f"{sum(r.verdict == FAIL for r in correct)} of {len(correct)}",
        str(sum(r.verdict == UNDECIDED for r in results)),
        *(
            duration(median(r.took_ns for r in part) if part else None)
            for part in (correct, broken)
        ),
    ]
