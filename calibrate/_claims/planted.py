"""No trial is clean until the instrument has reported a planted fault just over its tolerance."""

from __future__ import annotations

from calibrate._engine.claim import CLEAN, ROOM, VOID, Figures
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import Judged
from calibrate._model.request import DIAGNOSIS, Request
from calibrate._model.units import US
from calibrate._model.verdicts import NS, Decision, failure
from calibrate._support.text import duration

FINEST_NS = 350 * US  # of any tolerance, since a shorter hold can fall between two beats

_SEEN, _MISSED = "planted-seen", "planted-missed"
_OVER_NS = 250 * US  # a planted fault exceeds the tolerance by a beat at the least
_SAME_TOLERANCE = 1.3  # one planted fault speaks for tolerances down to this much finer
_MISSES_PER_TOLERANCE = 3  # before the window is lengthened
_LENGTHENING = 2.5
_MOST_UNSEEN = 18  # by then the tolerance has passed the coarsest timer's tick
_MOST_MISSES = 60  # the rest did show, but amid queueing, and a busy spell ends


def fault_to_see(evidence: Evidence, subject: Request) -> Request | None:
    """The trial that plants one, unless the subject needs none."""
    tolerance, seen = subject.tolerance_ns, _with_outcome(evidence, _SEEN)
    is_proven = any(t.request.tolerance_ns <= _SAME_TOLERANCE * tolerance for t in seen)
    if is_proven or subject.bar_ns:  # a bet follows real faults that have been reported
        return None
    length = round(max(ROOM * tolerance, tolerance + _OVER_NS))
    smallest = evidence.limits.smallest
    return Request(smallest, DIAGNOSIS, idle=True, planted_ns=length, tolerance_ns=tolerance)


def judged(figures: Figures, *, is_seen: bool) -> Figures:
    """A miss is void, so that a rank that missed the fault prevails."""
    standing, outcome = (CLEAN, _SEEN) if is_seen else (VOID, _MISSED)
    return figures._replace(standing=standing, outcome=outcome)


def finest_tolerance(evidence: Evidence) -> float:
    """It widens as faults are missed."""
    lengthenings = len(_with_outcome(evidence, _MISSED)) // _MISSES_PER_TOLERANCE
    return min(FINEST_NS * _LENGTHENING**lengthenings, evidence.claim.innocent_ns)


def blindness(evidence: Evidence, fault: str, instrument: str) -> Decision | None:
    missed = _with_outcome(evidence, _MISSED)
    unseen = [each for each in missed if each.figures.delay_ns <= each.request.tolerance_ns]
    if len(unseen) >= _MOST_UNSEEN:
        request, shown = unseen[-1].request, unseen[-1].figures.delay_ns
        return failure(
            "instrument-blind",
            f"A planted {fault} of {duration(request.planted_ns)} showed as only {duration(shown)},"
            f" so {instrument} would miss a real one too.",
            (shown, request.tolerance_ns, NS),
            "Run without anything that patches the clock, sleep or threads.",
        )
    if len(missed) < _MOST_MISSES:
        return None
    last = next(each for each in reversed(missed) if each not in unseen)
    request, figures = last.request, last.figures
    return failure(
        "host-contention",
        f"A planted {fault} of {duration(request.planted_ns)} was lost in"
        f" {duration(figures.excused_ns)} of waiting for a core, so a real one could be too.",
        (figures.net_ns, request.tolerance_ns, NS),
        "Run with a core free.",
    )


def _with_outcome(evidence: Evidence, outcome: str) -> list[Judged]:
    return [each for each in evidence.diagnoses if each.outcome == outcome]
