"""`does_not_spin`. The window is the call.

The delay is the process's CPU time beyond the call's own cost.
"""

from __future__ import annotations

from functools import partial
from statistics import median

from calibrate._claims.shared import fixed_costs, stand_ins
from calibrate._claims.shared.levelling import levels_off
from calibrate._claims.timed_calls import injected
from calibrate._claims.timed_calls.instrument import time_a_call
from calibrate._engine import ladder
from calibrate._engine.claim import Aim, Claim, Dose, Doubt, Finding, FixedCost, When, Words
from calibrate._engine.evidence import Evidence
from calibrate._engine.figures import SEEN, Figures
from calibrate._engine.levels import OUTVOTE_A_STALL
from calibrate._measure.samplers.culprits import BusyLine
from calibrate._model.limits import Limits
from calibrate._model.measurements import TimedCall
from calibrate._model.request import Request
from calibrate._support.times import MS

_CPU_TICK_NS = 16 * MS  # the unit in which Windows counts CPU time
_BLIND_NS = 22 * MS  # so that the planted spin, which is half as long again, spans two ticks
_FINEST_NS = 1 * MS  # the least CPU time that can be told from none
_LONGEST_SPIN_NS = 250 * MS  # a spin before sleeping is a fixed cost up to this; OpenMP's is 200 ms


def _figures(seen: TimedCall, request: Request, limits: Limits) -> Figures:
    # Until the call's own cost is known, all its CPU time counts as that cost.
    own = request.own_ns or seen.cpu_ns * (not request.is_stand_in)
    cpu, window = max(0, seen.cpu_ns - own), max(1, seen.call_ns - own)
    # On a crowded host a spin gets little CPU time, but it queues for all the rest.
    running = max(1, cpu, window - max(seen.queued_ns or 0, seen.others_queued_ns))
    delay = cpu * max(1, window / running)
    if request.is_stand_in:
        # A bystander would have been busy through the rest of the subject's window too.
        scale = max(1, request.window_ns / max(1, request.sleep_ns))
        return Figures(scale * delay, seen.cpu_ns, request.tolerance_ns)
    return Figures(
        delay,
        seen.cpu_ns,
        max(_FINEST_NS, fixed_costs.tolerance_ns(request, limits, window)),
        room_ns=running,
        innocent_ns=min(_LONGEST_SPIN_NS, fixed_costs.innocent_ns(limits)),
        window_ns=window,
        work_ns=seen.set_up_ns + max(window, limits.injected_ns(request.size)),
        end=SEEN,
    )


def _trial(evidence: Evidence, request: Request, aim: Aim) -> Request:
    return fixed_costs.with_own_cost(evidence, request)


def _controls(evidence: Evidence, subject: Request) -> list[Request]:
    took = median(each.seen.call_ns for each in evidence.slow[-OUTVOTE_A_STALL:])
    return [stand_ins.sleep(evidence, min(max(took, subject.window_ns), injected.LONGEST_SLEEP_NS))]


def _least_window(evidence: Evidence) -> float:
    return max(2 * _CPU_TICK_NS, fixed_costs.window_over_the_spread(evidence))


def _clock_is_blind(claim: Claim, evidence: Evidence) -> Finding:
    return stand_ins.is_blind(evidence, _BLIND_NS, "spin", "the CPU clock")


DOES_NOT_SPIN = Claim(
    "does-not-spin",
    Words(
        passed="The call does not spin: the process used {latency} of CPU time in a call of"
        " {window}. Beyond its fixed cost it used {longest} at the most, in one of {its_window}.",
        violated="The call spins: in {count} calls the process was busy for {delay}, which is"
        " {share} of a call of {window}.",
        slow="calls used too much CPU time",
        question="whether the call spins",
        control="sleeps in place of the call",
        stack="The process was busy at",
        suspect="call",
        work="wait",
        delay="CPU time",
    ),
    ("call",),
    _figures,
    _trial,
    _controls,
    _least_window,
    doubts=(
        Doubt(When.ALWAYS, fixed_costs.cost_is_uneven),
        Doubt(When.ALWAYS, stand_ins.bystander),
        Doubt(When.BEFORE_A_PASS, ladder.top_again),
        Doubt(When.BEFORE_A_PASS, _clock_is_blind),
        Doubt(When.BEFORE_A_PASS, fixed_costs.own_cost_is_unproven),
        Doubt(When.BEFORE_A_VIOLATION, partial(levels_off, unseen_ns=_LONGEST_SPIN_NS)),
        injected.WITNESS,
    ),
    dose=Dose.SECONDS,
    fixed_cost=FixedCost.TOLERATED,
    instrument=partial(time_a_call, witness_kind=BusyLine),
)
