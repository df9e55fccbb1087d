"""Works out the figures that earlier releases did not store, so that a page can draw their trials.

Release 0.1 stored only a read's times and its outcome, whatever the claim. 0.2 added the standing.
"""

from __future__ import annotations

import math
from statistics import median
from typing import Any

_SLOW = ("slow", "returned-early", "returned-on-release")
_IDLE_READS = 2  # a read no longer than this many idle ones did not wait for anything


def upgraded(check: dict[str, Any]) -> dict[str, Any]:
    trials = check["observations"]
    idle = [each["read_ns"] for each in trials if each["idle"] and each["phase"] != "warm-up"]
    quick_ns = _IDLE_READS * median(idle) if idle else math.inf
    for trial in trials:
        trial.setdefault("window_ns", _window_ns(check["claim"], trial))
        delay = trial["remaining_ns" if check["claim"] == "waits" else "read_ns"]
        trial.setdefault("delay_ns", delay)
        trial["standing"] = trial.get("standing") or _standing(trial, quick_ns)
    return check


def _window_ns(claim: str, trial: dict[str, Any]) -> float:
    if trial["idle"] or not trial["pending_before"]:
        return 0
    lead = 0 if claim == "runs-concurrently" else trial["lead_ns"]
    return float(lead + trial["read_ns"] + trial["remaining_ns"])


def _standing(trial: dict[str, Any], quick_ns: float) -> str:
    if trial["outcome"] == "completed-across-read":
        return "void" if trial["read_ns"] <= quick_ns else "slow"
    if trial["outcome"] in _SLOW:
        return "slow"
    return "clean" if trial["outcome"] == "clean" else "void"
