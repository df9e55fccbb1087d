"""Chooses the next trial. A profile may shorten the way to a window, but never picks one."""

from __future__ import annotations

from calibrate._engine import betting, search, sizing
from calibrate._engine.claim import VOID, Aim
from calibrate._engine.decide import least_window, proof_window
from calibrate._engine.evidence import Evidence
from calibrate._engine.fit import agrees
from calibrate._engine.levels import OUTVOTE_A_STALL, RECENT, Level
from calibrate._engine.safe_steps import is_too_long
from calibrate._engine.suspicion import FAR, Suspicion, deciding_window, suspicion_of
from calibrate._model.limits import Calibration
from calibrate._model.request import BASELINE, CALIBRATION, WARM_UP, Request

_WARM_UPS = 2  # lazy loading and cold caches spoil the first calls
_LONG_TRIALS = 4  # that a conviction takes at the least: a pilot, and three held subjects
_VOID_PER_TELLING = 2  # beyond this many void trials for each other one, the window is too short


def plan(evidence: Evidence, profile: Calibration | None, needed: Request | None) -> Request:
    """`needed` is a trial that a verdict is waiting for."""
    claim, limits = evidence.claim, evidence.limits
    if first := _baseline(evidence, profile) or needed:
        return first
    if evidence.slow and (second_look := claim.second_look(evidence)):
        return second_look

    suspicion = None if limits.calibrate_only else suspicion_of(evidence)
    wanted = _wanted_window(evidence, suspicion)
    window = claim.window_for(evidence, sizing.HEADROOM * wanted)
    # Where a bet can already be won, another size would only dilute the fault or repeat it.
    bar = betting.bar_for(evidence, suspicion, window, at_limit=False)
    stays = bar or _is_worth_a_subject_on_the_way(evidence, suspicion, wanted)
    if limits.sized and (not stays or is_too_long(evidence)):
        choose = sizing.next_size if len(limits.smallest) == 1 else search.next_size
        if size := choose(evidence, wanted, profile):
            return claim.pilot(evidence, size, CALIBRATION, sizing.HEADROOM * wanted)
    at_limit = window < wanted and not stays
    if limits.calibrate_only:
        return claim.pilot(evidence, evidence.size, CALIBRATION, window)._replace(at_limit=at_limit)

    bar = bar or betting.bar_for(evidence, suspicion, window, at_limit=at_limit)
    aim = Aim(window, at_limit, suspicion.slowest if suspicion else None, is_bet=bool(bar))
    subject = claim.subject(evidence, aim)
    if bar:
        subject = betting.with_bar(subject, bar)
    if preparation := claim.preparation(evidence, subject):
        return preparation
    return betting.bet(evidence, subject) if bar else subject


def _baseline(evidence: Evidence, profile: Calibration | None) -> Request | None:
    """Warm up, then time the smallest size. One trial is enough to confirm a profile."""
    claim, smallest, level = evidence.claim, evidence.limits.smallest, evidence.smallest
    if evidence.trials and evidence.trials[-1].request.phase not in (WARM_UP, BASELINE):
        return None
    if len(evidence.trials) < (1 if profile else _WARM_UPS) and not (level.trials or level.idle):
        return claim.pilot(evidence, smallest, WARM_UP, 0)
    if idle := claim.idle_baseline(evidence, profile):
        return idle
    needed = OUTVOTE_A_STALL
    if profile and (not level.trials or agrees(level.window_ns, profile.smallest_window_ns)):
        needed = 1
    elif len(level.trials) >= needed and not agrees(min(level.spans), max(level.spans)):
        needed = RECENT
    return claim.pilot(evidence, smallest, BASELINE, 0) if len(level.trials) < needed else None


def _wanted_window(evidence: Evidence, suspicion: Suspicion | None) -> float:
    return max(
        least_window(evidence),
        deciding_window(evidence, suspicion),
        proof_window(evidence) if evidence.tally.acquits else 0.0,
        *(2 * level.window_ns for level in evidence.levels.values() if _is_mostly_void(level)),
    )


def _is_worth_a_subject_on_the_way(
    evidence: Evidence, suspicion: Suspicion | None, wanted_ns: float
) -> bool:
    """If the delay has grown with the window, this spares a longer one that cannot dwarf it."""
    level = evidence.level
    if not (suspicion and suspicion.dwarfing_ns) or level.subjects or len(evidence.size) > 1:
        return False
    # A bet's windows are no shorter than its bar, so near the bar there is little to spare.
    if 0 <= _LONG_TRIALS * (wanted_ns - evidence.claim.innocent_ns) < level.window_ns:
        return False
    slow_at = suspicion.slowest.request.window_ns
    return FAR * max(slow_at, least_window(evidence)) <= level.window_ns <= wanted_ns / FAR


def _is_mostly_void(level: Level) -> bool:
    """As when our sleeps are too coarse to place a read in the window."""
    if level.void <= RECENT:
        return False
    tried = [each for each in level.subjects[-4 * RECENT :] if not each.request.chance]
    void = sum(each.standing == VOID and not each.request.hold_ns for each in tried)
    return void > RECENT + _VOID_PER_TELLING * (len(tried) - void)
