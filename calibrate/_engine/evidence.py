"""The trials so far, each judged as it comes in and filed where the planner will look for it."""

from __future__ import annotations

from random import Random
from statistics import median, median_low
from typing import Any, Protocol, TypeVar

from calibrate._engine.claim import HIDDEN, SLOW, Claim
from calibrate._engine.judge import Judged, Tally, judge
from calibrate._engine.levels import OUTVOTE_A_STALL, RECENT, Level
from calibrate._model.limits import Limits
from calibrate._model.measurements import Measurement
from calibrate._model.request import CONTROL, DIAGNOSIS, EVIDENCE, WARM_UP, Request, Size
from calibrate._model.units import MS
from calibrate._model.verdicts import Decision

LONGEST_QUEUEING_NS = 200 * MS  # well past scheduler time slices and CPU quota periods
_CLEARLY_LONGER = 1.25  # than the smallest size's window, in spite of jitter
_SURELY_INJECTED_NS = MS / 2  # of the shortest delay; not all, so that a longer one is tried too


class Ledger(Protocol):
    """A claim's running count of something, so that it need not go through the trials again."""

    def add(self, trial: Judged) -> None: ...


L = TypeVar("L", bound=Ledger)


class Evidence:
    def __init__(self, claim: Claim, limits: Limits) -> None:
        self.claim, self.limits = claim, limits
        self.tally = Tally(limits.trials)
        self.interruption: Decision | None = None  # how a trial ended the check, if one did
        self.size = limits.smallest  # the one in use
        self.smallest = Level()
        self.levels: dict[Size, Level] = {limits.smallest: self.smallest}
        self.trials: list[Judged] = []
        self.subjects: list[Judged] = []
        self.controls: list[Judged] = []
        self.diagnoses: list[Judged] = []
        self.slow: list[Judged] = []
        self.held: list[Judged] = []  # the subjects that won a bet
        self.overhead_ns = 0.0  # the part of a window that the size does not buy
        self.idle_latency_ns = 1.0  # what the suspect takes with the least work there is, or none
        self._ledgers: dict[type[Ledger], Any] = {}

    def add(self, request: Request, by_rank: tuple[Measurement, ...], elapsed_ns: float) -> None:
        if not self.trials:
            self.claim = self.claim.as_measured(by_rank[0])
        trial = judge(self.claim, len(self.trials) + 1, request, by_rank, elapsed_ns)
        self.trials.append(trial)
        self.tally.add(trial)
        for ledger in self._ledgers.values():
            ledger.add(trial)
        if request.phase == DIAGNOSIS:
            self.diagnoses.append(trial)
        elif request.phase != WARM_UP:
            self._file(trial)

    def _file(self, trial: Judged) -> None:
        request = trial.request
        level = self.levels.get(request.size) or self.levels.setdefault(request.size, Level())
        if trial.figures.end:
            level.add(trial)
            self.overhead_ns = self._overhead()
        if request.idle and not (trial.overran or trial.is_held):
            level.idle.append(trial)
        if level is self.smallest:
            recent = (level.idle or level.trials)[-2 * RECENT :]
            self.idle_latency_ns = max(1.0, median_low([t.latency_ns for t in recent] or [0]))
        if request.phase == CONTROL:
            self.controls.append(trial)
            return
        self.size = request.size
        if request.phase == EVIDENCE:
            self.subjects.append(trial)
            level.add_subject(trial)
        if trial.standing == SLOW:
            self.slow.append(trial)
        if trial.is_held:
            self.held.append(trial)

    @property
    def level(self) -> Level:
        return self.levels[self.size]

    @property
    def is_mostly_overhead(self) -> bool:
        """Whether the size in use has bought less than half of its window."""
        return self.level.window_ns < 2 * self.overhead_ns

    def span_ns(self, level: Level) -> float:
        """How long the work runs, its launch included. The smallest size's launch is set-up."""
        return max(level.span_ns - self.smallest.set_up_ns, level.window_ns, 1.0)

    def _overhead(self) -> float:
        smallest = self.smallest
        fixed = smallest.window_ns
        # Load that arrives after the baseline shows only in the latest trials. A hidden end is no
        # sign of it.
        latest = smallest.trials[-OUTVOTE_A_STALL:]
        if len(latest) == OUTVOTE_A_STALL and self.limits.smallest != self.limits.largest:
            fixed = max(fixed, min(t.figures.window_ns * (t.figures.end != HIDDEN) for t in latest))
        queueing = max(
            (v.queueing_ns for v in self.levels.values() if v.window_ns < LONGEST_QUEUEING_NS),
            default=0.0,
        )
        return max(fixed - self._bought_by_the_smallest_size(), queueing)

    def _bought_by_the_smallest_size(self) -> float:
        (least, *other_knobs), window = self.limits.smallest, self.smallest.window_ns
        slopes = [
            (level.window_ns - window) / (size[0] - least)
            for size, level in self.levels.items()
            if level.window_ns > _CLEARLY_LONGER * window and not other_knobs and size[0] > least
        ]
        return min(slopes, default=_SURELY_INJECTED_NS * self.limits.in_seconds) * least

    @property
    def clean_latency_ns(self) -> float:
        return max(1.0, median([each.latency_ns for each in self.tally.run] or [0]))

    def ledger(self, kind: type[L]) -> L:
        """This check's own, which has been given every trial."""
        if kind not in self._ledgers:
            self._ledgers[kind] = kind()
            for trial in self.trials:
                self._ledgers[kind].add(trial)
        ledger: L = self._ledgers[kind]
        return ledger

    def since_last_subject(self, trials: list[Judged]) -> list[Judged]:
        last = self.subjects[-1].number if self.subjects else 0
        return [each for each in trials[last - len(self.trials) :] if each.number > last]

    def dice(self, purpose: str) -> Random:
        """Fresh for each trial. The nanoseconds of the first seed it, so a model repeats itself."""
        first = self.trials[0].seen.span_ns if self.trials else 0
        return Random(f"{first} {len(self.trials)} {purpose}")
