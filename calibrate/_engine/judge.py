"""The judge. Both error rates follow from this file, however the trials were planned.

**A violation.** The planner fixes a bar and a chance p. Only then does a coin choose the subject,
with chance p, or else its control. A trial is *held* if its delay reaches the bar. Say the subject
would be held with chance s, and the control with chance c. On average the stake is multiplied by

    1 + p s (0.95 / p - 1) + (1 - p) c (0.05 / (1 - p) - 1)  =  1 + (s - c) (0.95 - p)

So where s <= c the game is fair at best. By Ville's inequality, such a game multiplies its stake
by 1,000 at most one time in 1,000, however long it goes on.

With few trials left, the planner may bet *both ways*: also that a trial which is not held is a
control. That adds (s - c) (p - 0.05) to the average, so the game is still fair at best.

**A pass** takes a run of clean windows. If one window in four is slow, a run of n is clean with
chance 0.75 ** n, which is 0.32% for 20. Each run that is broken makes the next one longer, by so
much that the chances of all runs together stay under 0.42%. It must also climb the `ladder`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from calibrate._engine.figures import Figures
from calibrate._model.measurements import Measurement
from calibrate._model.request import CONTROL, DIAGNOSIS, EVIDENCE, WARM_UP, Request

CLEAN, VOID, SLOW = "clean", "void", "slow"
PLANTED_SEEN, PLANTED_MISSED = "planted-seen", "planted-missed"

ROOM = 1.25  # times the tolerance: a trial is clean only if it had room for so long a delay
CONVICTING_STAKE = 1000
_ON_THE_RIGHT_SIDE = 0.95  # the share of the stake bet on a fault, so that one loss leaves some

_WORSE = {CLEAN: 0, VOID: 1, SLOW: 2}  # among ranks, the worst prevails


def standing_of(figures: Figures) -> tuple[str, str]:
    """Clean, slow or void, and the outcome that a report gives for it."""
    if figures.spoilt:
        return VOID, figures.spoilt
    if figures.net_ns > figures.tolerance_ns:
        return SLOW, figures.if_slow
    if figures.net_ns + figures.doubtful_ns > figures.tolerance_ns:
        return VOID, "stalled"
    if figures.room_ns - figures.excused_ns > ROOM * figures.tolerance_ns:
        return CLEAN, CLEAN
    return VOID, "stalled" if figures.delay_ns > figures.tolerance_ns else figures.if_no_room


class Judged(NamedTuple):
    """A trial that has been run. Nothing about it changes afterwards."""

    number: int
    request: Request
    by_rank: tuple[Measurement, ...]
    elapsed_ns: float  # the check's time when this trial ended
    figures_by_rank: tuple[Figures, ...]
    seen: Any  # the measurement of the rank that decides the standing...
    figures: Figures  # ...and its figures
    standing: str
    outcome: str
    held_ranks: tuple[int, ...]

    @property
    def is_held(self) -> bool:
        return bool(self.held_ranks)

    @property
    def latency_ns(self) -> float:
        """On the slowest rank."""
        return max([each.latency_ns for each in self.figures_by_rank])


def judge(
    number: int,
    request: Request,
    by_rank: tuple[Measurement, ...],
    each_rank: tuple[Figures, ...],
    elapsed_ns: float,
) -> Judged:
    held = tuple([rank for rank, figures in enumerate(each_rank) if _is_held(figures, request)])
    rank = max(
        held or range(len(by_rank)),
        key=lambda rank: (_WORSE[standing_of(each_rank[rank])[0]], each_rank[rank].delay_ns),
    )
    standing, outcome = standing_of(each_rank[rank])
    if reason := _why_it_cannot_count(request, each_rank, is_held=bool(held)):
        standing, outcome = VOID, reason
    elif request.phase in (CONTROL, DIAGNOSIS):
        standing = VOID
    elif standing == CLEAN and request.is_short and request.phase == EVIDENCE:
        standing, outcome = VOID, "too-short"
    seen, figures = by_rank[rank], each_rank[rank]
    return Judged(
        number, request, by_rank, elapsed_ns, each_rank, seen, figures, standing, outcome, held
    )


def _is_held(figures: Figures, request: Request) -> bool:
    if not 0 < request.bar_ns <= figures.net_ns:
        return False
    if request.phase == CONTROL:
        return True
    # A stricter test for the subject than for its control can only make conviction less likely.
    # At the top the window cannot grow, so a delay that lasts to the work's end is enough.
    is_guilty = figures.net_ns >= figures.innocent_ns or (request.at_top and figures.to_the_end)
    return is_guilty and standing_of(figures)[0] == SLOW


def _why_it_cannot_count(request: Request, each_rank: tuple[Figures, ...], *, is_held: bool) -> str:
    if request.phase == WARM_UP:
        return "discarded"
    if request.phase == CONTROL and request.bar_ns:
        return "held" if is_held else "not-held"
    if request.planted_ns and request.phase == DIAGNOSIS:
        is_seen = all(standing_of(figures)[0] == SLOW for figures in each_rank)
        return PLANTED_SEEN if is_seen else PLANTED_MISSED
    if request.idle:
        return "idle"
    return "" if request.tolerance_ns else "not-judged"


def payoff(chance: float, *, is_control: bool, is_held: bool = True) -> float:
    """What a trial multiplies the stake by. `is_held` is false only in a bet both ways."""
    share = _ON_THE_RIGHT_SIDE if is_held != is_control else 1 - _ON_THE_RIGHT_SIDE
    return share / (1 - chance if is_control else chance)


@dataclass
class Tally:
    """How far the trials have come towards either verdict."""

    trials: int  # the clean windows that a first run needs
    stake: float = 1.0
    wins: int = 0  # held subjects
    run: list[Judged] = field(default_factory=list)  # the clean subjects since the last slow one
    attempt: int = 1  # which run this is

    def add(self, trial: Judged) -> None:
        request = trial.request
        if request.chance and (trial.is_held or request.both_ways):
            is_control = request.phase == CONTROL
            self.stake *= payoff(request.chance, is_control=is_control, is_held=trial.is_held)
            self.wins += trial.is_held and not is_control
        if trial.standing == SLOW:
            # Consecutive slow trials count as one restart.
            self.attempt += bool(self.run) or self.attempt == 1
            self.run = []
        elif trial.standing == CLEAN and request.phase == EVIDENCE:
            self.run.append(trial)

    @property
    def needed(self) -> int:
        """The clean trials that this run needs. By default 20, then 27, 31, 34, 37, 38..."""
        return math.ceil(self.trials * (1 + math.log(self.attempt) / 2))

    @property
    def convicts(self) -> bool:
        """Two subjects must be held too: in a bet both ways, controls alone can raise the stake."""
        return self.stake >= CONVICTING_STAKE and self.wins > 1

    @property
    def acquits(self) -> bool:
        return len(self.run) >= self.needed
