"""Doubts about a handle whose `done` or `wait` the user supplied.

Asking `done` costs the same whatever the dose, and so does `wait` once `done` is true. Where either
takes a good part of a trial, and did not at the smallest dose, it has been waiting for the work.
"""

from __future__ import annotations

from collections.abc import Callable
from statistics import median_low

from calibrate._engine.claim import Claim, Doubt, Finding, When
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import Judged
from calibrate._engine.levels import OUTVOTE_A_STALL, RECENT
from calibrate._model.measurements import Measurement
from calibrate._model.verdicts import NS, Decision, failure
from calibrate._support.times import MS, duration

_NOTICEABLE_NS = 50 * MS  # longer than any late timer or time slice
_GOOD_PART = 1 / 10  # of the window


def _done_blocks(claim: Claim, evidence: Evidence) -> Finding:
    return _confirmed(claim, evidence, lambda seen: seen.done_ns, _blocking)


def _done_is_early(claim: Claim, evidence: Evidence) -> Finding:
    return _confirmed(claim, evidence, lambda seen: seen.wait_ns, _early)


def _confirmed(
    claim: Claim,
    evidence: Evidence,
    cost_of: Callable[[Measurement], int],
    explain: Callable[[str, Measurement, float], Decision],
) -> Finding:
    """Repeats the latest trial while its `cost_of` is too high, and fails if that stays so."""

    def slowest(trial: Judged) -> Measurement:
        return max(trial.by_rank, key=cost_of)

    latest = evidence.trials[-OUTVOTE_A_STALL:]
    request, seen = latest[-1].request, slowest(latest[-1])
    if not cost_of(seen):
        return None
    own = median_low(cost_of(slowest(each)) for each in evidence.smallest.trials[:RECENT])
    allowed = 2 * own + max(_NOTICEABLE_NS, _GOOD_PART * request.window_ns)
    if cost_of(seen) <= allowed:
        return None
    if any(cost_of(slowest(each)) <= allowed for each in latest):
        return request._replace(chance=0.0, both_ways=False)
    return explain(claim.words.work, seen, allowed)


def _blocking(work: str, seen: Measurement, allowed_ns: float) -> Decision:
    took, figures = duration(seen.done_ns), (seen.done_ns, allowed_ns, NS)
    if seen.has_waiter:
        return failure(
            "bad-handle",
            f"The handle's wait kept the GIL for {took}, so nothing could be measured beside it.",
            figures,
            f"Pass a done= that asks whether the {work} has ended, or a wait= that lets go of"
            " the GIL.",
        )
    return failure(
        "bad-handle",
        f"The handle's done took {took} to answer: it waits for the {work}.",
        figures,
        "Pass a done= that answers at once. If the runtime can only wait, pass wait= alone.",
    )


def _early(work: str, seen: Measurement, allowed_ns: float) -> Decision:
    return failure(
        "bad-handle",
        f"The handle was done, yet its wait then took {duration(seen.wait_ns)}.",
        (seen.wait_ns, allowed_ns, NS),
        f"Pass a done= that is false until the {work} has ended, and a wait= that does no work of"
        " its own, such as fetching a result.",
    )


DOUBTS = (Doubt(When.ALWAYS, _done_blocks), Doubt(When.ALWAYS, _done_is_early))


def launch_blocks(claim: Claim, launch_ns: float, threshold_ns: float) -> Decision:
    return failure(
        "launch-blocks",
        f"The launch took {duration(launch_ns)} and returned only when the"
        f" {claim.words.work} had finished, so there is nothing to overlap.",
        (launch_ns, threshold_ns, NS),
        "Launch asynchronously, or give each task more work than its launch costs.",
    )
