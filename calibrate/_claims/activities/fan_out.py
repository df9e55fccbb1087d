"""`runs_concurrently` for one call that starts several delays, as a pool's map does.

The window is one injected delay. The call should last that long, beyond its own cost.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import median

from calibrate._claims.reads.placement import GOLDEN
from calibrate._claims.shared import fixed_costs, stand_ins
from calibrate._claims.shared.levelling import levels_off
from calibrate._claims.shared.witness import witness
from calibrate._claims.timed_calls import injected
from calibrate._engine import ladder
from calibrate._engine.claim import Aim, Claim, Dose, Doubt, Finding, FixedCost, When, Words
from calibrate._engine.evidence import Evidence
from calibrate._engine.figures import SEEN, Figures
from calibrate._engine.judge import Judged
from calibrate._engine.levels import OUTVOTE_A_STALL
from calibrate._model.limits import Limits
from calibrate._model.measurements import TimedCall
from calibrate._model.request import CONTROL, Request
from calibrate._model.verdicts import CALIBRATION_FAILURE, NS, TIMES, Decision, failure
from calibrate._support.times import MS, duration

_TOO_SOON = "early"
_WAITED = 0.75  # of the delay; however coarse its timer, a call that ends sooner did not wait
_SLACK = 0.1  # a call within this share of one delay, or of two, counts as taking whole delays
_STEADY_LOOKS, _MOST_LOOKS = 5, 12
_POLLS = (
    "If the call polls for its results with a back-off, wait for them in another way. If the jobs'"
    " lengths vary, let each last trial.seconds."
)
_LONGEST_START_NS = 250 * MS  # fixed cost allowed for workers that only a longer delay starts


def _figures(seen: TimedCall, request: Request, limits: Limits) -> Figures:
    if request.is_stand_in:
        return injected.of_a_sleep(seen, request)
    window = limits.injected_ns(request.size)
    lateness = max(0, seen.call_ns - window)
    delay = max(0, lateness - request.own_ns)
    return Figures(
        delay,
        lateness,
        fixed_costs.tolerance_ns(request, limits, window),
        room_ns=window,
        innocent_ns=min(_LONGEST_START_NS, fixed_costs.innocent_ns(limits)),
        excused_ns=min(delay, injected.queued_ns(seen)) * (request.phase != CONTROL),
        to_the_end=True,
        window_ns=window,
        work_ns=seen.set_up_ns + max(window, seen.call_ns),
        end=SEEN,
        spoilt=_TOO_SOON * (seen.call_ns < _WAITED * window),
    )


def _trial(evidence: Evidence, request: Request, aim: Aim) -> Request:
    shortest = evidence.limits.injected_ns(evidence.limits.smallest)
    return fixed_costs.with_own_cost(evidence, request)._replace(overhead_ns=shortest)


def _controls(evidence: Evidence, subject: Request) -> list[Request]:
    """The call at the least dose, to show how its cost varies, and a sleep, to meet stalls."""
    length = min(subject.window_ns, injected.LONGEST_SLEEP_NS)
    same_call = Request(evidence.limits.smallest, CONTROL, own_ns=subject.own_ns)
    return [same_call, stand_ins.sleep(evidence, length)]


def _did_not_wait(claim: Claim, evidence: Evidence) -> Decision | None:
    """Fails if calls keep ending before their delays do: no stall explains that."""
    early = [
        each
        for each in evidence.trials
        if each.figures.spoilt == _TOO_SOON
        and each.figures.window_ns >= fixed_costs.SHORTEST_WINDOW_NS
    ]
    if len(early) < OUTVOTE_A_STALL:
        return None
    took, window = early[-1].seen.call_ns, early[-1].figures.window_ns
    return failure(
        "size-has-no-effect",
        f"The call took only {duration(took)}, though each of its delays was to last"
        f" {duration(window)}.",
        (took, window, NS),
        "See that trial.seconds reaches each job, and that the call waits for them all.",
    )


def _is_late_by_itself(claim: Claim, evidence: Evidence) -> Finding:
    """Tries nearby doses, and fails if the call is late by itself, as with a polling back-off."""
    # Jobs that take turns are slow at every dose, or add whole delays. A back-off does neither.
    last = evidence.held[-1]
    looks = [t for t in evidence.subjects if t.number > last.number and not t.figures.spoilt]
    allowed = 1 / evidence.limits.margin
    is_steady = all(each.figures.share > allowed for each in looks)
    if not is_steady and sum(map(_adds_a_part, looks)) > 1:  # one may be a stall
        took = [each.seen.call_ns / each.figures.window_ns for each in (last, *looks)]
        return failure(
            "too-noisy",
            f"The call takes from {min(took):.1f} to {max(took):.1f} delays, and anything in"
            " between. Jobs that take turns would add whole delays.",
            (max(took), 1 + allowed, TIMES),
            "Time a call that returns as soon as its last job has ended.",
        )
    if len(looks) >= (_STEADY_LOOKS if is_steady else _MOST_LOOKS):
        return None
    # Doses spread over a factor of two land in every phase of a back-off that doubles.
    (size,), (smallest,) = last.request.size, evidence.limits.smallest
    most = min(ladder.bounds_of(claim, evidence).largest[0], max(size * 3 // 2, 2 * smallest))
    dose = max(smallest, round(most / 2 ** ((len(looks) + 1) * GOLDEN % 1)))
    return ladder.subject_at(claim, evidence, (dose,), Aim(is_bet=True))


def _adds_a_part(trial: Judged) -> bool:
    """Whether the call overran by part of a delay, but not by a whole one."""
    turns = trial.seen.call_ns / trial.figures.window_ns
    return bool(trial.figures.share > _SLACK and turns < 2 - _SLACK)


def _notes(claim: Claim, evidence: Evidence, verdict: str) -> list[str]:
    return [_POLLS] if verdict == CALIBRATION_FAILURE and evidence.slow else []


def _terms(trials: Sequence[Judged]) -> dict[str, object]:
    """Figures for the report, including how many delays ran one after another."""
    # The fixed cost that was taken off includes the turns at the least dose, so count without it.
    last = trials[-1]
    shortest = last.request.overhead_ns
    bought = [(t.figures.net_ns, max(1, t.figures.window_ns - shortest)) for t in trials]
    turns = max(2, 1 + round(median(delay / window for delay, window in bought)))
    return {
        "took": duration(median(each.seen.call_ns for each in trials)),
        "turns": turns,
        "at_a_time": _at_a_time(last.seen.results, turns),
    }


def _at_a_time(results: int, turns: int) -> str:
    """Says how many jobs ran at a time. A map or a gather reveals their number by its results."""
    if results < turns:
        return f"about one in {turns} ran at a time"
    fewest, most = math.ceil(results / turns), math.ceil(results / (turns - 1)) - 1
    count = f"{fewest} to {most}" if most > fewest else str(fewest)
    return f"of {results} jobs, about {count} ran at a time"


FANS_OUT = Claim(
    "runs-concurrently",
    Words(
        passed="The call runs its delays at once: it took {latency} longer than one of them, and"
        " beyond that fixed cost {longest} at the most.",
        violated="The call does not run its delays at once: with delays of {window}, {count} calls"
        " took {took} each. That is {turns} delays in a row: {at_a_time}.",
        slow="calls took too long",
        question="whether the call runs its delays at once",
        control="calls with the shortest delay, and plain sleeps",
        stack="Midway through the first delay, the call was at",
        suspect="call",
        work="jobs",
        delay="extra time",
        window_is_injected=True,
    ),
    ("call",),
    _figures,
    _trial,
    _controls,
    fixed_costs.window_over_the_spread,
    doubts=(
        Doubt(When.ALWAYS, fixed_costs.cost_is_uneven),
        Doubt(When.ALWAYS, _did_not_wait),
        Doubt(When.BEFORE_A_PASS, fixed_costs.own_cost_is_unproven),
        Doubt(When.BEFORE_A_VIOLATION, _is_late_by_itself),
        Doubt(When.BEFORE_A_VIOLATION, levels_off),
        witness(lambda held: held.figures.window_ns / 2),
    ),
    dose=Dose.SECONDS,
    fixed_cost=FixedCost.TOLERATED,
    terms=_terms,
    notes=_notes,
)
