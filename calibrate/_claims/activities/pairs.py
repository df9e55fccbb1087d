"""`runs_concurrently` for `Trial.together`.

The window is the shorter activity. The delay, or *loss*, is what the pair takes beyond the longer.
"""

from __future__ import annotations

from collections.abc import Callable
from statistics import median, median_high, median_low

from calibrate._claims.activities.no_work import no_work
from calibrate._claims.shared import handles
from calibrate._claims.shared.witness import witness
from calibrate._engine import failures
from calibrate._engine.claim import Aim, Claim, Doubt, Finding, When, Words
from calibrate._engine.evidence import Evidence
from calibrate._engine.figures import SEEN, TIME_SLICE_NS, Figures
from calibrate._engine.levels import RECENT, Level
from calibrate._model.limits import Limits
from calibrate._model.measurements import Pair
from calibrate._model.request import (
    BASELINE,
    BOTH,
    BOTH_REVERSED,
    CALIBRATION,
    COLD,
    CONTROL,
    DIAGNOSIS,
    FIRST,
    SECOND,
    WARM_UP,
    Request,
)
from calibrate._model.verdicts import NS, VIOLATION
from calibrate._support.times import MS, duration

_SHORTEST_WINDOW_NS = 10 * MS  # waking a second thread must be a small part of it
_BOUGHT = 1 / 4  # the size must add at least this share of the overhead to the window
_COLD_MATTERS = 1 / 6  # a cold start matters if it costs this share of the time that the size adds
_MUCH_OF_IT = 1 / 3
_TRIES = 3  # trials beside a busy thread, which must all show the loss


def figures(seen: Pair, request: Request, limits: Limits) -> Figures:
    is_whole = bool(seen.both_ns and seen.longer_ns)
    # A fixed latency that overlaps must not hide work that does not.
    expected = request.window_ns or seen.shorter_ns
    bought = max(expected - request.overhead_ns, _BOUGHT * request.overhead_ns)
    tolerance = min(expected, bought + limits.margin * request.tolerance_ns) / limits.margin
    # Use earlier trials' time for the longer activity if this trial did not run both alone and
    # together (as in a bet), or if its run alone stalled, which would hide as much of a loss.
    alone, alone_queued = request.own_ns, request.own_queued_ns
    if is_whole and not 0 < alone < seen.longer_ns - tolerance:
        alone, alone_queued = seen.longer_ns, seen.alone_queued_ns
    lost = max(0, (seen.both_ns or seen.longer_ns) - alone) if alone else 0
    window, end = (seen.shorter_ns, SEEN) if seen.longer_ns else (request.window_ns, "")
    return Figures(
        lost,
        lost,
        tolerance,
        room_ns=window * (is_whole and lost <= tolerance),
        innocent_ns=TIME_SLICE_NS,
        excused_ns=min(lost, max(0, (seen.queued_ns or 0) - alone_queued)),
        to_the_end=True,
        window_ns=window,
        work_ns=seen.set_up_ns + seen.longer_ns,
        end=end,
        if_slow="not-hidden",
        if_no_room="too-short" if is_whole else "not-held",
    )


def trial(evidence: Evidence, request: Request, aim: Aim) -> Request:
    if request.phase == WARM_UP:
        return request._replace(runs=(BOTH,))
    if request.phase == CALIBRATION:
        return request._replace(runs=(FIRST, SECOND))
    # Drains poll one at a time, so vary the order: work that needs polling loses when second.
    runs = [evidence.dice("drain").choice((BOTH, BOTH_REVERSED))]
    if not aim.is_bet:
        # A random order, so that neither a cold start nor drift favours one of the runs.
        runs += [FIRST, SECOND]
        evidence.dice("order").shuffle(runs)
    if request.phase == BASELINE:
        return request._replace(runs=(COLD, *runs))
    level, overhead = evidence.levels.get(request.size) or Level(), evidence.overhead_ns
    fixed_loss = evidence.idle_latency_ns * overhead / max(1, evidence.smallest.window_ns)
    is_sized = request.window_ns >= (1 + _BOUGHT / 2) * evidence.smallest.window_ns
    return request._replace(
        runs=(*_warming(evidence, request), *runs),
        overhead_ns=round(overhead * is_sized),
        tolerance_ns=max(1, round(fixed_loss)),
        own_ns=typical(level, lambda seen: seen.longer_ns) or round(evidence.work_at(request.size)),
        own_queued_ns=typical(level, lambda seen: seen.alone_queued_ns),
    )


def _warming(evidence: Evidence, request: Request) -> tuple[str, ...]:
    """A first run that only warms up, unless earlier trials show that a cold start costs little."""
    level = evidence.levels.get(request.size) or Level()
    pairs = (each.seen for each in (*evidence.tally.run[:RECENT], *level.trials[:RECENT]))
    costs = [seen.cold_ns - seen.both_ns for seen in pairs if seen.cold_ns and seen.both_ns]
    negligible = _COLD_MATTERS * (request.window_ns - evidence.overhead_ns)
    return () if len(costs) > 1 and median_high(costs[-RECENT:]) <= negligible else (COLD,)


def controls(evidence: Evidence, subject: Request) -> list[Request]:
    """Runs each activity alone, since the host may hold up either of them."""
    return [subject._replace(phase=CONTROL, runs=(*subject.runs[:-1], FIRST, SECOND))]


def least_window(evidence: Evidence) -> float:
    overhead = evidence.overhead_ns
    return overhead + max(_SHORTEST_WINDOW_NS, _BOUGHT * overhead)


def typical(level: Level, figure: Callable[[Pair], int]) -> int:
    """The median of `figure` in recent trials, on the slowest rank. 0 at a new size."""
    ranks = (each.by_rank for each in level.trials[-RECENT:])
    found = [max(figure(s) for s in by_rank if isinstance(s, Pair)) for by_rank in ranks]
    return median_low(found or [0])


def _lacks_a_core(claim: Claim, evidence: Evidence) -> Finding:
    """If an unrelated busy thread slows an activity as much, the host lacks a core."""
    last, probes = evidence.held[-1].request, [t for t in evidence.diagnoses if t.request.crowded]
    first = typical(evidence.levels[last.size], lambda seen: seen.first_ns)
    second = typical(evidence.levels[last.size], lambda seen: seen.second_ns)
    losses = [min(t.seen.first_ns - first, t.seen.second_ns - second) for t in probes]
    lost = median(each.figures.net_ns for each in evidence.held)
    if any(each < _MUCH_OF_IT * lost for each in losses):
        return None
    if len(probes) < _TRIES:
        runs = (*last.runs[:-1], FIRST, SECOND)
        return Request(last.size, DIAGNOSIS, runs=runs, crowded=True, own_ns=last.own_ns)
    return failures.contention(
        f"Together they lost {duration(lost)}, but each also loses {duration(min(losses))}"
        " beside unrelated busy work.",
        (min(losses), _MUCH_OF_IT * lost, NS),
        "Leave a core free for each of them.",
    )


def _notes(claim: Claim, evidence: Evidence, verdict: str) -> list[str]:
    last = evidence.held[-1].request if verdict == VIOLATION else None
    if not last or last.overhead_ns < _BOUGHT * last.window_ns:
        return []
    return [
        f"At the {failures.least_dose(evidence)} the shorter one takes"
        f" {duration(evidence.smallest.window_ns)}, and that overlaps. It is what"
        f" {failures.knob_name(evidence)} adds that takes turns."
    ]


TOGETHER = Claim(
    "runs-concurrently",
    Words(
        passed="The two run concurrently: {rest} of the shorter one was hidden. They took {delay}"
        " more than the longer one alone, and {longest} at the most.",
        violated="The two do not run concurrently: {count} times they took {delay} more than the"
        " longer one alone, so only {rest} of the shorter one was hidden. That takes {window}.",
        slow="pairs lost too much",
        question="whether the two run concurrently",
        control="each activity alone",
        stack="While they took turns",
        suspect="loss",
        work="shorter activity",
        delay="loss",
    ),
    ("call", "together", "at_once"),
    figures,
    trial,
    controls,
    least_window,
    doubts=(
        *handles.DOUBTS,
        Doubt(When.ALWAYS, no_work),
        Doubt(When.BEFORE_A_VIOLATION, _lacks_a_core),
        # Look halfway through the second activity's wait, which ends when the first one does.
        witness(lambda t: max(t.figures.window_ns - t.figures.net_ns / 2, t.figures.window_ns / 2)),
    ),
    margin=2,
    notes=_notes,
)
