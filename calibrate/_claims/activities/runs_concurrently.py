"""`runs_concurrently` for `Trial.at_once`. The pair is the quickest function and the slowest.

Many functions lose time even where all overlap, for two reasons, and a bet has a control for each.
Every function needs a thread woken and turns for the GIL: running all at the smallest size shows
that. Where lengths vary, the longest of many exceeds a typical one: running each alone shows that.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from statistics import median_high

from calibrate._claims.activities import pairs
from calibrate._claims.activities.fan_out import FANS_OUT
from calibrate._claims.timed_calls.instrument import time_a_call
from calibrate._engine.claim import Aim, Claim, Doubt, Finding, When
from calibrate._engine.evidence import Evidence
from calibrate._engine.figures import Figures
from calibrate._engine.judge import ROOM, SLOW, Judged
from calibrate._engine.levels import OUTVOTE_A_STALL, Level
from calibrate._model.limits import Limits
from calibrate._model.measurements import Pair
from calibrate._model.request import BOTH, CALIBRATION, CONTROL, EACH, FIRST, SECOND, Request
from calibrate._model.verdicts import NS, failure
from calibrate._support.times import MS, duration

_PAST_THE_HOSTS_STALLS_NS = 100 * MS
_MOST_ALONE = 32  # functions in one control, which takes as long as all of them in turn


def _figures(seen: Pair, request: Request, limits: Limits) -> Figures:
    figures = pairs.figures(seen, request, limits)
    # If the functions take turns, their run together is what must keep to max_window.
    work = max(figures.work_ns, seen.set_up_ns + seen.both_ns)
    return figures._replace(work_ns=work, end="" if request.phase == CONTROL else figures.end)


def _trial(evidence: Evidence, request: Request, aim: Aim) -> Request:
    level = evidence.levels.get(request.size) or Level()
    spread = pairs.typical(level, lambda seen: seen.longer_ns - seen.shorter_ns)
    trial = pairs.trial(evidence, request, aim)._replace(spread_ns=spread)
    # Calibration runs all together too, to time that and to find the first and last to end.
    return trial._replace(runs=(BOTH, FIRST, SECOND)) if request.phase == CALIBRATION else trial


def _controls(evidence: Evidence, subject: Request) -> list[Request]:
    control, count = subject._replace(phase=CONTROL), evidence.trials[-1].seen.functions
    alone = control._replace(runs=(*subject.runs[:-1], EACH), reads=min(count, _MOST_ALONE))
    if subject.size == evidence.limits.smallest:  # a fixed loss is all there is to find
        return [alone]
    longest = pairs.typical(evidence.smallest, lambda seen: seen.longer_ns)
    return [alone, control._replace(size=evidence.limits.smallest, own_ns=longest)]


def _least_window(evidence: Evidence) -> float:
    dwarfing = ROOM * evidence.limits.margin * evidence.idle_latency_ns
    return max(pairs.least_window(evidence), dwarfing)


def _lengths_vary(claim: Claim, evidence: Evidence) -> Finding:
    """Fails if, even alone, the functions' lengths keep changing by as much as a wait would add."""
    last = evidence.trials[-1]
    if last.request.window_ns < _PAST_THE_HOSTS_STALLS_NS:
        return None
    if last.standing == SLOW and last.request.own_ns and not last.request.chance:
        return _controls(evidence, last.request._replace(runs=(BOTH,)))[0]
    alone = [each for each in evidence.controls if EACH in each.request.runs]
    long = [each for each in alone if each.request.window_ns >= _PAST_THE_HOSTS_STALLS_NS]
    uneven = [each for each in long if _unforeseen_spread(each) > each.figures.tolerance_ns]
    if len(uneven) < max(OUTVOTE_A_STALL, len(evidence.held)):
        return None
    last = uneven[-1]
    return failure(
        "too-noisy",
        f"Run alone, the functions take from {duration(last.seen.shorter_ns)} to"
        f" {duration(last.seen.longer_ns)}, and differently each time. A wait cannot be told from"
        " that.",
        (_unforeseen_spread(last), last.figures.tolerance_ns, NS),
        "Let each function take about the same time in every call.",
    )


def _unforeseen_spread(alone: Judged) -> int:
    return int(alone.seen.longer_ns - alone.seen.shorter_ns - alone.request.spread_ns)


def _terms(trials: Sequence[Judged]) -> dict[str, object]:
    at_a_time = median_high(map(_at_a_time, trials))
    return {"functions": trials[-1].seen.functions, "at_a_time": at_a_time}


def _at_a_time(trial: Judged) -> int:
    """Estimates how many functions ran at a time, by how many ended on time."""
    # If all advance in turns, none is on time, so also compare their total work with the run.
    seen = trial.seen
    return int(max(1, seen.on_time, seen.functions * trial.figures.window_ns // seen.both_ns))


_AT_ONCE = replace(
    pairs.TOGETHER,
    words=replace(
        pairs.TOGETHER.words,
        passed="All {functions} run at once: they took {delay} more than the longest one alone, and"
        " {longest} at the most.",
        violated="The {functions} do not all run at once: about {at_a_time} ran at a time. In"
        " {count} runs they took {delay} more than the longest one alone, and the shortest takes"
        " {window}.",
        slow="runs lost too much",
        question="whether they all run at once",
        control="each one alone, or all with the least work there is",
    ),
    figures=_figures,
    trial=_trial,
    controls=_controls,
    least_window=_least_window,
    doubts=(*pairs.TOGETHER.doubts, Doubt(When.ALWAYS, _lengths_vary)),
    terms=_terms,
)
RUNS_CONCURRENTLY = replace(
    pairs.TOGETHER,
    instrument=time_a_call,
    delays_per_trial=4,
    when_fanned_out=FANS_OUT,
    as_measured=lambda first: _AT_ONCE if first.functions else None,
)
