"""Chooses the next trials. A profile guides the choice, but never counts as evidence."""

from __future__ import annotations

import math

from calibrate._engine import betting, ladder, last_fault, search, sizing
from calibrate._engine.claim import Aim, Claim, Dose, FixedCost
from calibrate._engine.evidence import Evidence
from calibrate._engine.figures import HIDDEN, LONGEST_QUEUEING_NS
from calibrate._engine.fit import agrees
from calibrate._engine.judge import SLOW, VOID
from calibrate._engine.levels import OUTVOTE_A_STALL, RECENT
from calibrate._engine.sizing import HEADROOM
from calibrate._engine.suspicion import FAR, deciding_window, suspicion_of
from calibrate._model.limits import Calibration
from calibrate._model.request import BASELINE, CALIBRATION, WARM_UP, Request, Size
from calibrate._support.times import MS

_WARM_UPS = 2  # lazy loading and cold caches spoil the first calls
_RUNG = 3.5  # the ratio of a rung's window to that of the rung below
_LAST_GAP = 5.5  # the greatest ratio of the first rung's window to the run's
_TOP = (1.1, 1.4)  # times the least that counts as the top; the aim is drawn in between
_NARROWEST_DRAW, _WIDEST_DRAW = 1.5, 1.7  # the factor across which the run's delays are drawn
_SURPRISE, _SURPRISE_NS = 2, 1 * MS  # work is timed again if over 2 x its prediction + 1 ms


def plan(
    claim: Claim,
    evidence: Evidence,
    profile: Calibration | None,
    needed: Request | None,
    drawn: Request | None,
) -> list[Request]:
    """`needed` is a trial that a verdict is waiting for, and `drawn` one that the coin chose."""
    planner = _Planner(claim, evidence, profile)
    if first := planner.warm_up() or needed:
        return [first]
    return planner.bet(drawn) or [
        planner.baseline()
        or planner.second_look()
        or planner.search()
        or planner.follow_up()
        or planner.last_fault()
        or planner.rung()
        or planner.run()
    ]


class _Planner:
    def __init__(self, claim: Claim, evidence: Evidence, profile: Calibration | None) -> None:
        self.claim, self.evidence, self.profile = claim, evidence, profile
        self.limits = evidence.limits
        self.suspicion = None if self.limits.calibrate_only else suspicion_of(evidence)
        long_enough = (profile and profile.long_enough_ns) or 0
        deciding = deciding_window(claim, evidence, self.suspicion, long_enough)
        may_stretch = claim.fixed_cost is FixedCost.TOLERATED
        self.bounds = ladder.bounds_of(claim, evidence, deciding * may_stretch)
        self.fault = None if self.limits.calibrate_only else profile and profile.fault
        self.wanted_ns = max(self.bounds.least_ns, deciding, 2 * _void_window(evidence))

    def warm_up(self) -> Request | None:
        trials = self.evidence.trials
        is_long = bool(trials) and trials[0].seen.span_ns > self.limits.max_window_ns
        if len(trials) < (1 if self.profile or is_long else _WARM_UPS):
            return None if self.evidence.smallest.trials else self._pilot(None, WARM_UP)
        return None

    def bet(self, drawn: Request | None) -> list[Request]:
        if not self.suspicion:
            return []
        slow = self.suspicion.slowest.request
        has_room = HEADROOM * self.evidence.work_at(slow.size) < self.bounds.ceiling_ns
        can_grow = not slow.at_top or (
            self.limits.sized
            and has_room
            and len(slow.size) == 1
            and slow.size < self.bounds.largest
        )
        known = bool(self.fault and self.fault.size == slow.size)
        return betting.bet(
            self.claim,
            self.evidence,
            self.suspicion,
            drawn,
            can_grow=can_grow,
            was_found_before=known,
        )

    def baseline(self) -> Request | None:
        """Time the smallest size, and for longer if its trials disagree."""
        level = self.evidence.smallest
        needed = OUTVOTE_A_STALL if self.limits.sized or self.limits.gated else 1
        is_uneven = len(level.trials) >= needed and not agrees(min(level.spans), max(level.spans))
        if is_uneven and not (self.profile and len(level.trials) > needed):
            needed = RECENT if len(self.evidence.levels) == 1 and self.limits.sized else needed
        return self._pilot(None, BASELINE) if len(level.trials) < needed else None

    def second_look(self) -> Request | None:
        """Time a new size again if its first trial was odd, as after a stall or a compilation."""
        level = self.evidence.level
        if not self.limits.sized or len(level.trials) != 1 or level.trials[0].standing == SLOW:
            return None
        foreseen = level.foreseen_ns or self.bounds.ceiling_ns / _SURPRISE
        is_long = self.evidence.work_ns(level) > _SURPRISE * foreseen + _SURPRISE_NS
        is_missed = self.evidence.smallest.window_ns and not level.window_ns
        return self._pilot(self.evidence.size) if is_long or is_missed else None

    def search(self) -> Request | None:
        """With several knobs, search for the top first, since the other settings lie on the way."""
        if len(self.limits.smallest) == 1 or not self.limits.sized:
            return None
        setting = search.next_setting(self.evidence, self.bounds, self.profile)
        return self._pilot(setting) if setting else None

    def follow_up(self) -> Request | None:
        """Repeat the dose of a slow trial that was above the run's window."""
        slow = not self.limits.calibrate_only and ladder.unanswered(self.claim, self.evidence)
        if not slow or slow.request.is_short or not slow.request.window_ns:
            return None
        is_dwarfed = self.claim.fixed_cost is not FixedCost.A_FAULT
        is_slow = self.evidence.trials[-1].standing == SLOW
        asked = slow.request
        window = asked.window_ns if self.limits.gated else self.evidence.window_at(asked.size)
        if window < (self.wanted_ns if is_dwarfed or is_slow else self.bounds.least_ns):
            return None
        return ladder.same_dose(self.claim, self.evidence, asked, Aim(slow))

    def last_fault(self) -> Request | None:
        evidence, fault = self.evidence, self.fault
        if not (fault and (size := last_fault.next_size(evidence, self.bounds, fault))):
            return None
        if size != fault.size:
            return self._pilot(size)
        gate = min(max(fault.window_ns, self.bounds.least_ns), self.bounds.ceiling_ns)
        aim = Aim(position=fault.position)
        return ladder.subject_at(self.claim, evidence, size, aim, gate * self.limits.gated)

    def rung(self) -> Request | None:
        """The next rung, if one is due. Rungs come last, when most is known of the work."""
        evidence, tally = self.evidence, self.evidence.tally
        bounds = ladder.bounds_of(self.claim, evidence)
        # Retries of the last fault may be at any dose, so wait for a trial at the run's own window.
        retries = last_fault.most_tries(evidence, self.fault) if self.fault else 0
        has_a_foot = len(tally.run) > retries
        if not (has_a_foot and (gap := ladder.lowest_gap(evidence, bounds))):
            return None
        lower, upper = gap
        top = bounds.top_ns * evidence.dice("top", per_trial=False).uniform(*_TOP)
        largest = evidence.work_at(bounds.largest) if self.limits.sized else 0
        end = min(top, upper, largest or top)
        between = max(int(upper < math.inf), math.ceil(math.log(end / lower / _LAST_GAP, _RUNG)))
        if len(tally.run) + between + 1 < tally.needed:
            return None
        aim = end / _RUNG**between if between else top
        return self._subject(aim / HEADROOM if between else bounds.top_ns, aim, Aim(is_rung=True))

    def run(self) -> Request:
        slow = self.suspicion.slowest if self.suspicion else None
        return self._subject(self.wanted_ns, HEADROOM * self.wanted_ns, Aim(slow))

    def _subject(self, wanted_ns: float, aim_ns: float, aim: Aim) -> Request:
        evidence, size = self.evidence, self.limits.smallest
        if self.limits.sized:
            size = self._size_for(wanted_ns, aim_ns, aim)
        # A size needs no pilot of its own while the subjects show that predictions hold.
        is_new = not (size in evidence.levels and evidence.levels[size].trials)
        is_telling = any(t.standing != VOID for t in (evidence.subjects or evidence.slow)[-1:])
        is_telling |= self.claim.dose is Dose.SECONDS  # its window needs no predicting
        if self.limits.calibrate_only or (is_new and not (is_telling and len(size) == 1)):
            return self._pilot(size)
        # A rung is repeated only if it was mistimed. If its suspect hid the end of the work, only
        # a pilot can time it better.
        rungs = ladder.rungs(evidence) if aim.is_rung and self.limits.sized else []
        if any(each.request.size == size and each.figures.end == HIDDEN for each in rungs):
            return self._pilot(size)
        gate = min(aim_ns, self.bounds.ceiling_ns) * self.limits.gated
        return ladder.subject_at(self.claim, evidence, size, aim, gate)

    def _size_for(self, wanted_ns: float, aim_ns: float, aim: Aim) -> Size:
        evidence, bounds = self.evidence, self.bounds
        if len(bounds.largest) > 1:
            duration = evidence.work_at if aim.is_rung else evidence.window_at
            return search.setting_for(evidence, bounds, duration, wanted_ns, aim_ns)
        trend = evidence.works if aim.is_rung else evidence.windows
        size = sizing.size_for(evidence, bounds, trend, wanted_ns, aim_ns, self.profile)
        is_drawn = self.claim.dose is Dose.SECONDS and evidence.subjects and not aim.is_rung
        return self._drawn_near(size, wanted_ns) if is_drawn else size

    def _drawn_near(self, size: Size, wanted_ns: float) -> Size:
        """A random injected delay near `size`, since a back-off is on time at some delays."""
        evidence, (dose,), (smallest,) = self.evidence, size, self.limits.smallest
        least = max(smallest - 1, dose * min(1, wanted_ns / max(1, evidence.window_at(size))))
        safe = dose * min(FAR, self.bounds.ceiling_ns / evidence.work_at(size))
        most = min(_WIDEST_DRAW * least, max(dose, safe), self.bounds.largest[0])
        drawn = evidence.dice("dose").uniform(min(least, most / _NARROWEST_DRAW), most)
        return (min(max(smallest, math.ceil(drawn)), self.bounds.largest[0]),)

    def _pilot(self, size: Size | None, phase: str = CALIBRATION) -> Request:
        """A trial that measures a size's window. It may be slow, but never counts as clean."""
        window = round(self.evidence.window_at(size)) if size else 0
        request = Request(size or self.limits.smallest, phase, window_ns=window, is_short=True)
        return self.claim.trial(self.evidence, request, Aim())


def _void_window(evidence: Evidence) -> float:
    """The longest window whose trials stayed void, as when sleeps are too coarse to aim a read."""
    longest, voids = 0.0, 0
    for each in evidence.subjects:
        if not each.request.chance:
            voids = voids + 1 if each.standing == VOID else max(0, voids - 2)
            if voids > RECENT and each.request.window_ns < LONGEST_QUEUEING_NS:
                longest, voids = max(longest, each.request.window_ns), 0
    return longest
