"""Finds activities too brief to overlap at any size, often because a cache answers them."""

from __future__ import annotations

from calibrate._engine import failures
from calibrate._engine.claim import Claim
from calibrate._engine.evidence import Evidence
from calibrate._engine.levels import OUTVOTE_A_STALL
from calibrate._model.measurements import Pair
from calibrate._model.request import Size
from calibrate._model.verdicts import NS, Decision, failure
from calibrate._support.times import MS, duration

_NO_WORK_NS = 1 * MS
_CLEARLY = 4  # times as long


def no_work(claim: Claim, evidence: Evidence) -> Decision | None:
    window = evidence.level.window_ns
    if not 0 < window < min(_NO_WORK_NS, _CLEARLY * evidence.smallest.window_ns):
        return None
    if first_call := _first_call_that_grows(evidence):
        knob = failures.knob_name(evidence)
        return failure(
            "size-has-no-effect",
            f"Only the first call with each {knob} does the work: it took {duration(first_call)},"
            f" and a later one {duration(window)}. A cache answers those.",
            (window, _NO_WORK_NS, NS),
            "Each function is called several times a trial. Clear the cache in every call, or give"
            " every call a key of its own.",
        )
    is_sure = len(evidence.level.trials) >= OUTVOTE_A_STALL
    if is_sure and failures.size_made_no_difference(evidence, evidence.size):
        return failures.too_short(claim, evidence, window)
    return None


def _first_call_that_grows(evidence: Evidence) -> int:
    """How long the first call at the latest size took, if first calls grow with size, else 0."""
    # A stall or a compilation would not grow over several sizes.
    first: dict[Size, Pair] = {}
    for each in evidence.trials:
        first.setdefault(each.request.size, each.seen)
    longest = [max(seen.cold_ns, seen.longer_ns, seen.both_ns) for seen in first.values()]
    steps = [evidence.level.window_ns, *longest[-OUTVOTE_A_STALL:]]
    grows = all(after > _CLEARLY * before for before, after in zip(steps, steps[1:]))
    return longest[-1] if grows and len(longest) >= OUTVOTE_A_STALL else 0
