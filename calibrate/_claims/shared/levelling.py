"""Before a violation, tells a fault, which grows with the dose, from a fixed cost, which does not.

A *look* is a diagnostic trial at a dose far from the violation's.
"""

from __future__ import annotations

import math
from statistics import median
from typing import NamedTuple

from calibrate._claims.shared.fixed_costs import DWARFING_ROOM, is_cramped
from calibrate._engine import failures, ladder
from calibrate._engine.claim import Aim, Claim, Finding
from calibrate._engine.evidence import Evidence
from calibrate._engine.figures import Figures
from calibrate._model.request import DIAGNOSIS, Request
from calibrate._model.verdicts import NS, Decision, failure
from calibrate._support.times import duration

_FAR = 3  # looks aim at this many times the violation's dose, or that much lower
_HIGHER = 1.5  # a higher dose is worth a look only if it is this many times the violation's
_OF_MAX_WINDOW = 2 / 3
_LEVEL_LOOKS = 2  # looks with a long delay that has not grown; one alone may be a stall


class _Rule(NamedTuple):
    share: float  # a look's delay is long if it reaches this share of the violation's
    grown: int  # a fixed cost is ruled out by this many looks whose delay has grown...
    short: int  # ...or by this many whose delay is short


_PLAIN = _Rule(2 / 3, 1, 1)
# For a range so short that short delays convict, when the controls are sleeps. A sleep cannot show
# how a cost varies, as a poll's does from one timeout to the next.
_PATIENT = _Rule(1 / 2, 2, 16)


def levels_off(claim: Claim, evidence: Evidence, *, unseen_ns: float = 0) -> Finding:
    """Tests whether the delay levels off, at doses far from the violation's: higher if possible.

    `unseen_ns` is the longest fixed cost that the controls could miss, since they are only sleeps.
    """
    last, delay = evidence.held[-1], median(each.figures.net_ns for each in evidence.held)
    if len(last.request.size) > 1:
        return None
    if not (doses := _far_from(claim, evidence, last.request.size[0])):
        return _undwarfed(claim, evidence, delay, is_shown=False) if unseen_ns else None
    rule = _PATIENT if unseen_ns and is_cramped(evidence.limits) else _PLAIN
    looks = [t.figures for t in evidence.diagnoses if t.request.window_ns and not t.figures.spoilt]
    long = [each for each in looks if each.net_ns >= rule.share * delay]
    level = [each.net_ns for each in long if not _has_grown(each, last.figures)]
    if len(level) >= _LEVEL_LOOKS:
        return _undwarfed(claim, evidence, max(delay, *level), is_shown=True)
    if len(long) - len(level) >= rule.grown:
        return None
    if len(looks) - len(long) >= rule.short:
        # Clean looks below show where a delay begins, and not that it goes on growing.
        only_begins = all(each.net_ns <= each.tolerance_ns for each in looks)
        is_open = rule is _PATIENT and only_begins and delay <= unseen_ns
        return _undwarfed(claim, evidence, delay, is_shown=False) if is_open else None
    size = (evidence.dice("look").randint(*doses) if len(looks) > len(long) else doses[1],)
    request = Request(size, DIAGNOSIS, window_ns=round(evidence.window_at(size)))
    return claim.trial(evidence, request, Aim(last, is_bet=True))


def _has_grown(look: Figures, held: Figures) -> bool:
    growth = look.window_ns / max(1, held.window_ns)
    return growth > 1 and look.net_ns > held.net_ns * math.sqrt(growth)


def _far_from(claim: Claim, evidence: Evidence, size: int) -> tuple[int, int] | None:
    """The lowest and highest dose for a look, or None if none is far enough from `size`."""
    # The caller tries the highest first.
    bounds, work = ladder.bounds_of(claim, evidence, math.inf), evidence.work_at((size,))
    (smallest,), max_window = evidence.limits.smallest, evidence.limits.max_window_ns
    longer = min(bounds.ceiling_ns, max(_FAR * work, _OF_MAX_WINDOW * max_window))
    growth = min(evidence.works.growth_to(longer, size), longer / work)
    higher = min(int(size * growth), bounds.largest[0])
    if work < max_window and higher >= _HIGHER * size:
        return (higher + size) // 2, higher
    return (smallest, smallest + (size - smallest) // _FAR) if size >= 2 * smallest else None


def _undwarfed(claim: Claim, evidence: Evidence, delay_ns: float, *, is_shown: bool) -> Decision:
    noun, knob = claim.words.delay, failures.knob_name(evidence)
    advice = "To forbid it, pass within=. To allow it, raise" if claim.takes_within else "Raise"
    needed = DWARFING_ROOM * evidence.limits.margin * delay_ns
    return failure(
        "size-limit",
        f"The {noun} levels off at {duration(delay_ns)}, whatever {knob} is. That is a fixed cost,"
        " but too long to dwarf."
        if is_shown
        else f"The {noun} is {duration(delay_ns)}, and the range is too narrow to show whether that"
        f" is a fixed cost or grows with {knob}.",
        (evidence.limits.longest_dose_ns, needed, NS),
        f"{advice} {failures.upper_limit(evidence)} to {duration(needed)}.",
    )
