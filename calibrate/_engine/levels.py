"""What the trials of one size say about its window."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from statistics import median, median_low

from calibrate._engine.claim import HIDDEN, MISSED, SEEN, Figures
from calibrate._engine.judge import Judged
from calibrate._model.units import MS

RECENT = 7  # an estimate is the median of this many trials, so that it follows a clock ramp
OUTVOTE_A_STALL = 3  # the fewest samples whose median one stall cannot move

_QUEUEING_SHARE = 0.5  # of a window; jitter alone seldom makes trials that much shorter
_LEAST_QUEUEING_NS = 1 * MS  # a lost turn on a core costs at least this
_QUEUEING_SAMPLES = 20
_DEVIATIONS_PER_MAD = 1.48  # for a normal distribution


@dataclass(eq=False)
class Level:
    trials: list[Judged] = field(default_factory=list)  # those that ran and timed the work
    idle: list[Judged] = field(default_factory=list)
    subjects: list[Judged] = field(default_factory=list)
    window_ns: float = 0.0  # on the fastest rank; 0 if the work was never seen running
    longest_ns: float = 0.0  # on the slowest
    is_measured: bool = False  # if not, the suspect hid every end, and the window is only a bound
    set_up_ns: float = 0.0
    spans: list[float] = field(default_factory=list)  # how long recent trials' work can have run
    queueing_ns: float = 0.0  # how much of the window is no work, but its waiting for a core
    _seen: list[Judged] = field(default_factory=list)

    def add(self, trial: Judged) -> None:
        self.trials.append(trial)
        if _end(trial) == SEEN:
            self._seen.append(trial)
        recent = self.trials[-RECENT:]
        self.set_up_ns = median(max(seen.set_up_ns for seen in each.by_rank) for each in recent)
        timed = [each for each in recent if _end(each) == SEEN] or recent
        self.spans = [max(rank.work_ns for rank in each.figures_by_rank) for each in timed]
        self._estimate_window(recent)
        self._estimate_queueing()

    @property
    def span_ns(self) -> float:
        return median_low(self.spans or [0.0])

    @property
    def jitter(self) -> float:
        """The standard deviation of the work's log duration, which a few stalls do not move."""
        logs = [math.log(max(1, span)) for span in self.spans]
        middle = median(logs)
        return _DEVIATIONS_PER_MAD * median(abs(each - middle) for each in logs)

    def _estimate_window(self, recent: list[Judged]) -> None:
        """A slow suspect may be a stall, so it can lower a measured window but never raise it."""
        hidden = [each for each in recent if _end(each) == HIDDEN]
        self.is_measured = bool(self._seen)
        if not (timed := self._seen[-RECENT:] or hidden):
            return
        windows = [_fastest(each).window_ns for each in timed]
        typical = median_low(windows)
        bounds = [self._bound(each) for each in recent if each not in timed and _end(each) != SEEN]
        self.window_ns = median_low(windows + [each for each in bounds if 0 < each < typical])
        slowest = median_low(max(r.window_ns for r in each.figures_by_rank) for each in timed)
        self.longest_ns = slowest * self.window_ns / max(1, typical)

    def _bound(self, trial: Judged) -> float:
        """The longest that the window can have been. A launch that stalls uses some of it up."""
        stalled = max(0, trial.seen.set_up_ns - self.set_up_ns)
        is_telling = trial.request.lead_ns or _end(trial) == HIDDEN
        return float(_fastest(trial).window_ns + stalled) if is_telling else 0.0

    def _estimate_queueing(self) -> None:
        """The work is in every trial, so it is at most what the shortest ones took."""
        trials = self.trials[-_QUEUEING_SAMPLES:]
        if len(trials) < RECENT or len(self._seen) < OUTVOTE_A_STALL:
            return
        # The work runs during its launch too.
        ends = [(each.seen.set_up_ns + _fastest(each).window_ns, _end(each)) for each in trials]
        typical = median_low([end for end, how in ends if how == SEEN] or [0])
        second_shortest = sorted(end for end, _ in ends)[1]  # the shortest may be jitter
        queueing = min(typical - second_shortest, self.window_ns)
        is_queueing = queueing > max(_QUEUEING_SHARE * self.window_ns, _LEAST_QUEUEING_NS)
        self.queueing_ns = queueing if is_queueing else 0.0


def _fastest(trial: Judged) -> Figures:
    if len(trial.figures_by_rank) == 1:
        return trial.figures
    return min(trial.figures_by_rank, key=lambda each: (each.end != MISSED, each.window_ns))


def _end(trial: Judged) -> str:
    return _fastest(trial).end
