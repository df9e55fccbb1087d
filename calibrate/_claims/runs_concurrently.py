"""The window is the shorter activity, and the delay is what the pair takes beyond the longer."""

from __future__ import annotations

from statistics import median

from calibrate._engine.causes import host_contention
from calibrate._engine.claim import CLEAN, SLOW, VOID, Claim, Figures, Finding, Words, Yardstick
from calibrate._engine.constants import MEDIAN_OF, OVERRUN
from calibrate._engine.weigh import Evidence
from calibrate._model.observation import DIAGNOSIS, Measurement, Request
from calibrate._model.units import MS
from calibrate._support.text import duration

_SHORTEST = 1 * MS
_INNOCENT = 20 * MS  # a time slice


def _figures(seen: Measurement, yardstick: Yardstick) -> Figures:
    lost, tolerated = seen.read_ns, seen.window_ns / yardstick.margin
    if seen.window_ns < _SHORTEST / 2:
        return Figures(VOID, "too-short", lost, tolerated)
    if lost <= tolerated:
        return Figures(CLEAN, CLEAN, lost, tolerated)
    # Noise hides a loss as often as it makes one, so none is excused. But only a loss that stands
    # clear of it counts towards a violation, and taking turns costs no more than the shorter one.
    is_clear = tolerated < lost - seen.doubt_ns and lost <= OVERRUN * seen.window_ns
    if is_clear:
        return Figures(SLOW, "not-hidden", lost, tolerated)
    return Figures(SLOW, "too-uneven", min(lost, _INNOCENT - 1), min(tolerated, _INNOCENT / 2))


def _no_free_core(evidence: Evidence) -> Finding:
    """An activity that loses as much beside any busy thread lacks a core, and not concurrency."""
    probes = [each for each in evidence.judged if each.request.crowded]
    held = evidence.bet.held if evidence.bet else evidence.slow
    lost = median(each.delay_ns for each in held)
    if 2 * (queued := median(each.seen.queued_ns or 0 for each in held)) > lost:
        summary = f"Together they lost {duration(lost)}, but mostly in waiting for a core."
        return host_contention(summary, queued, lost / 2)
    slowed = [each.seen.read_ns for each in probes if MEDIAN_OF * each.seen.read_ns > lost]
    if len(probes) > len(slowed):
        return None
    if len(probes) < MEDIAN_OF:
        return Request(evidence.last.size, DIAGNOSIS, crowded=True)
    return host_contention(
        f"Together they lost {duration(lost)}, but each also loses {duration(min(slowed))} beside"
        " an unrelated busy thread: there is no free core for the second.",
        min(slowed),
        lost / MEDIAN_OF,
    )


RUNS_CONCURRENTLY = Claim(
    "runs-concurrently",
    Words(
        passed="The two run concurrently: {rest} of the shorter one was hidden.",
        violated="The two do not run concurrently: {count} times only {rest} of the shorter one was"
        " hidden. It takes {window} alone, and added {delay} to the longer.",
        slow="pairs took turns",
        read="loss",
        work="shorter activity",
        question="whether the two run concurrently",
        stuck="While they took turns, the threads were at",
    ),
    measured_by=("together",),
    window=lambda seen, yardstick: seen.window_ns,
    figures=_figures,
    shortest_window_ns=_SHORTEST,
    innocent_ns=_INNOCENT,
    needs_controls=False,
    before_violation=(_no_free_core,),
    fixed_margin=2,
)
