"""The trials so far, indexed for the judge and the planner."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from random import Random
from statistics import median, median_low
from typing import NamedTuple

from calibrate._engine.figures import HIDDEN
from calibrate._engine.judge import CLEAN, SLOW, Judged, Tally
from calibrate._engine.levels import RECENT, Level
from calibrate._engine.trend import Trend
from calibrate._model.limits import Limits
from calibrate._model.request import CONTROL, DIAGNOSIS, EVIDENCE, WARM_UP, Size
from calibrate._model.verdicts import Decision

_LEAST_NOISE = 0.03  # of the smallest size's duration
_DEVIATIONS = 3  # median absolute deviations, or about two standard deviations


class Surprise(NamedTuple):
    size: Size
    error: float  # the absolute log ratio of the work's duration to its predicted duration


class Evidence:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.tally = Tally(limits.trials)
        self.interruption: Decision | None = None  # how a trial ended the check, if one did
        self.size = limits.smallest  # the size that was tried last
        self.smallest = Level()
        self.levels: dict[Size, Level] = {limits.smallest: self.smallest}
        self.trials: list[Judged] = []
        self.turns = 0  # of the user's loop; a stand-in takes none
        self.launches = 0  # of the user's work; a trial of activities makes several
        self.subjects: list[Judged] = []
        self.controls: list[Judged] = []
        self.diagnoses: list[Judged] = []
        self.slow: list[Judged] = []
        self.held: list[Judged] = []  # the subjects that won a bet
        self.clean_at: dict[tuple[Size, int], Judged] = {}  # by dose; a slow trial removes it
        self.surprises: list[Surprise] = []

    def add(self, trial: Judged) -> None:
        self.trials.append(trial)
        self.turns += not trial.request.is_stand_in
        self.launches += 0 if trial.request.is_stand_in else trial.seen.launches
        self.tally.add(trial)
        if trial.request.phase == DIAGNOSIS:
            self.diagnoses.append(trial)
        elif trial.request.phase != WARM_UP:
            self._file(trial)

    def _file(self, trial: Judged) -> None:
        request = trial.request
        level = self.levels.setdefault(request.size, Level())
        if trial.figures.end:
            self._time(trial, level)
        if request.idle and not trial.is_held:
            level.idle.append(trial)
        if request.phase == CONTROL:
            self.controls.append(trial)
            return
        self.size = request.size
        dose = request.size, request.window_ns * self.limits.gated
        if request.phase == EVIDENCE:
            self.subjects.append(trial)
            level.subjects.append(trial)
            if trial.standing == CLEAN:
                self.clean_at[dose] = trial
        if trial.standing == SLOW:
            self.slow.append(trial)
            self.clean_at.pop(dose, None)
        if trial.is_held:
            self.held.append(trial)

    def _time(self, trial: Judged, level: Level) -> None:
        expected = self.work_at(trial.request.size)
        if not level.trials:
            level.foreseen_ns = expected
        # A suspect that hid the work's end may have outlasted it.
        if expected and not (trial.figures.end == HIDDEN and level.is_measured):
            took = max(each.work_ns for each in trial.figures_by_rank) - self.smallest.set_up_ns
            error = abs(math.log(max(1.0, took) / expected))
            self.surprises.append(Surprise(trial.request.size, error))
        level.add(trial)
        for trend in ("windows", "works"):
            vars(self).pop(trend, None)

    @property
    def level(self) -> Level:
        return self.levels[self.size]

    # How long each size takes. Its *work* includes the launch, and its *window* does not.

    @cached_property
    def windows(self) -> Trend:
        return self._trend(lambda level: [level.window_ns, *level.windows])

    @cached_property
    def works(self) -> Trend:
        set_up = self.smallest.set_up_ns
        return self._trend(lambda v: [self.work_ns(v), *(each - set_up for each in v.spans)])

    @property
    def measured(self) -> dict[Size, Level]:
        return {size: level for size, level in self.levels.items() if level.trials}

    def _trend(self, samples: Callable[[Level], list[float]]) -> Trend:
        """Duration by size. With several knobs it has only the smallest setting: the overhead."""
        known = {size[0]: samples(level) for size, level in self.measured.items() if len(size) == 1}
        known[self.limits.smallest[0]] = samples(self.smallest)
        return Trend(known, self.noise_ns, self.limits.unit_ns * self.limits.in_seconds)

    @property
    def noise_ns(self) -> float:
        """By how much the smallest size's duration varies."""
        typical, spans = self.smallest.span_ns, self.smallest.spans or [0]
        swing = _DEVIATIONS * median([abs(each - typical) for each in spans])
        return max(_LEAST_NOISE * self.work_ns(self.smallest), swing)

    def work_ns(self, level: Level) -> float:
        """How long a level's work lasts. The smallest size's launch is set-up, and is taken off."""
        return max(level.span_ns - self.smallest.set_up_ns, level.window_ns, 1.0)

    def work_at(self, size: Size) -> float:
        """The duration of a size's work: measured, or else predicted, or else 0."""
        if (level := self.levels.get(size)) and level.trials:
            return self.work_ns(level)
        return self.works.at(size[0]) if len(size) == 1 and self.smallest.trials else 0.0

    def window_at(self, size: Size) -> float:
        if (level := self.levels.get(size)) and level.trials:
            return level.window_ns
        return self.windows.at(size[0]) if len(size) == 1 else 0.0

    @property
    def overhead_ns(self) -> float:
        """The part of a window that the size does not buy."""
        return self.windows.overhead_ns

    @property
    def idle_latency_ns(self) -> float:
        """The suspect's time with no work in flight, or failing that at the smallest size."""
        recent = (self.smallest.idle or self.smallest.trials)[-2 * RECENT :]
        return max(1.0, median_low([each.latency_ns for each in recent] or [0]))

    @property
    def clean_latency_ns(self) -> float:
        return max(1.0, median([each.latency_ns for each in self.tally.run] or [0]))

    def compared_controls(self, count: int) -> list[Judged]:
        """Up to `count` of the latest controls that had a bar."""
        return [each for each in self.controls[-2 * count :] if each.request.bar_ns][-count:]

    def subjects_near(self, window_ns: float, count: int) -> list[Judged]:
        """Of the latest `count` subjects, those whose window was of about this length."""
        latest = self.subjects[-count:]
        return [t for t in latest if window_ns / 2 <= t.request.window_ns <= 2 * window_ns]

    def since_last_subject(self, trials: list[Judged]) -> list[Judged]:
        last = self.subjects[-1].number if self.subjects else 0
        return [each for each in trials[last - len(self.trials) :] if each.number > last]

    def dice(self, purpose: str, *, per_trial: bool = True) -> Random:
        """A random generator, seeded by the first trial's duration so that simulations repeat."""
        first = self.trials[0].seen.span_ns if self.trials else 0
        return Random(f"{first} {len(self.trials) * per_trial} {purpose}")
