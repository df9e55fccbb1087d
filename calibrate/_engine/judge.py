"""The judge. Both error rates follow from this file, however the trials were planned.

**A violation.** The planner fixes a bar and a chance p. Only then does a coin choose the subject,
with chance p, or else its control. A trial is *held* if its delay reaches the bar. Say the subject
would be held with chance s, and the control with chance c. On average the stake is multiplied by

    1 + p s (0.95 / p - 1) + (1 - p) c (0.05 / (1 - p) - 1)  =  1 + (s - c) (0.95 - p)

So where s <= c the game is fair at best. By Ville's inequality, such a game multiplies its stake
by 1,000 at most one time in 1,000, however long it goes on.

**A pass** takes a run of clean windows. If one window in four is slow, a run of n is clean with
chance 0.75 ** n, which is 0.32% for 20. Each run that is broken makes the next one longer, by so
much that the chances of all runs together stay under 0.42%.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from calibrate._engine.claim import CLEAN, SLOW, VOID, Claim, Figures
from calibrate._model.measurements import Measurement
from calibrate._model.request import CONTROL, DIAGNOSIS, EVIDENCE, WARM_UP, Request

CONVICTING_STAKE = 1000
_ON_THE_SUBJECT = 0.95  # of the stake; the rest is kept, so that one held control is not the end

_WORSE = {CLEAN: 0, VOID: 1, SLOW: 2}  # among ranks, the worst prevails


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

    @property
    def tolerance_ns(self) -> int:
        return self.request.tolerance(to_the_end=self.figures.to_the_end)

    @property
    def overran(self) -> bool:
        return 0 < self.request.overrun_ns < self.figures.delay_ns


def judge(
    claim: Claim, number: int, request: Request, by_rank: tuple[Measurement, ...], elapsed_ns: float
) -> Judged:
    each_rank = tuple([claim.figures(seen, request) for seen in by_rank])
    held = tuple([rank for rank, figures in enumerate(each_rank) if _is_held(figures, request)])
    rank = max(
        held or range(len(by_rank)),
        key=lambda rank: (_WORSE[each_rank[rank].standing], each_rank[rank].delay_ns),
    )
    figures = each_rank[rank]
    standing, outcome = _standing(figures, request, is_held=bool(held))
    return Judged(
        number,
        request,
        by_rank,
        elapsed_ns,
        each_rank,
        by_rank[rank],
        figures,
        standing,
        outcome,
        held,
    )


def _is_held(figures: Figures, request: Request) -> bool:
    if not 0 < request.bar_ns <= figures.net_ns:
        return False
    # Asking more of the subject than of its control can only make the game less than fair.
    is_fault = figures.standing == SLOW and (figures.to_the_end or not request.needs_end)
    return is_fault or request.phase == CONTROL


def _standing(figures: Figures, request: Request, *, is_held: bool) -> tuple[str, str]:
    """Only a subject with a tolerance can be clean or slow."""
    if request.phase == WARM_UP:
        return VOID, "discarded"
    if request.phase == CONTROL and request.bar_ns:
        return VOID, "held" if is_held else "not-held"
    if request.idle and not request.planted_ns:
        return VOID, "idle"
    if not request.tolerance_ns:
        return VOID, "not-judged"
    return VOID if request.phase in (CONTROL, DIAGNOSIS) else figures.standing, figures.outcome


def payoff(chance: float, *, is_control: bool) -> float:
    """What a held trial multiplies the stake by."""
    return (1 - _ON_THE_SUBJECT) / (1 - chance) if is_control else _ON_THE_SUBJECT / chance


@dataclass
class Tally:
    """How far the trials have come towards either verdict."""

    trials: int  # the clean windows that a first run needs
    stake: float = 1.0
    run: list[Judged] = field(default_factory=list)  # the clean subjects since the last slow one
    attempt: int = 1  # which run this is

    def add(self, trial: Judged) -> None:
        request = trial.request
        if request.chance and trial.is_held:
            self.stake *= payoff(request.chance, is_control=request.phase == CONTROL)
        if trial.standing == SLOW:
            # Slow trials in a row break one run between them.
            self.attempt += bool(self.run) or self.attempt == 1
            self.run = []
        elif trial.standing == CLEAN and request.phase == EVIDENCE:
            self.run.append(trial)

    @property
    def needed(self) -> int:
        """With the default: 20, 27, 31, 34, 37, 38 and so on."""
        return math.ceil(self.trials * (1 + math.log(self.attempt) / 2))

    @property
    def convicts(self) -> bool:
        return self.stake >= CONVICTING_STAKE

    @property
    def acquits(self) -> bool:
        return len(self.run) >= self.needed
