"""What the trials of one size say about its window."""

from __future__ import annotations

import math
from statistics import median, median_low
from typing import NamedTuple

from calibrate._engine.claim import HIDDEN, MISSED, SEEN, SLOW, VOID
from calibrate._engine.judge import Judged
from calibrate._model.units import MS

RECENT = 7  # an estimate is the median of this many trials, so that it follows a clock ramp
OUTVOTE_A_STALL = 3  # the fewest samples whose median one stall cannot move

_QUEUEING_SHARE = 0.5  # of a window; jitter alone seldom makes trials that much shorter
_LEAST_QUEUEING_NS = 1 * MS  # a lost turn on a core costs at least this
_ONE_TURN_NS = 4 * MS  # on a core; work that fits in one waits only for its start
_QUEUEING_SAMPLES = 20
_SWING_SAMPLES = 24
_DEVIATIONS_PER_MAD = 1.48  # for a normal distribution


class _Timing(NamedTuple):
    """What one trial says of the work."""

    end: str  # on the fastest rank...
    window_ns: float  # ...and its window there
    longest_ns: float  # on the slowest
    set_up_ns: float
    work_ns: float
    has_lead: bool

    @classmethod
    def of(cls, trial: Judged) -> _Timing:
        ranks = trial.figures_by_rank
        fastest = min(ranks, key=lambda each: (each.end != MISSED, each.window_ns))
        return cls(
            fastest.end,
            fastest.window_ns,
            max([each.window_ns for each in ranks]),
            max([each.set_up_ns for each in trial.by_rank]),
            max([each.work_ns for each in ranks]),
            bool(trial.request.lead_ns),
        )


class Level:
    def __init__(self) -> None:
        self.trials: list[Judged] = []  # those that ran and timed the work
        self.idle: list[Judged] = []
        self.subjects: list[Judged] = []
        self.tried = self.void = 0  # of the subjects that no coin chose
        self.slow_in_vain = 0  # subjects that were slow, and won no bet
        self.window_ns = 0.0  # on the fastest rank; 0 if the work was never seen running
        self.longest_ns = 0.0  # on the slowest
        self.is_measured = False  # if not, the suspect hid every end, and the window is a bound
        self.set_up_ns = 0.0
        self.spans: list[float] = []  # how long recent trials' work can have run...
        self.span_ns = 0.0  # ...and their median
        self.queueing_ns = 0.0  # how much of the window is no work, but its waiting for a core
        self._timings: list[_Timing] = []
        self._seen: list[_Timing] = []

    def add(self, trial: Judged) -> None:
        self.trials.append(trial)
        self._timings.append(timing := _Timing.of(trial))
        if timing.end == SEEN:
            self._seen.append(timing)
        recent = self._timings[-RECENT:]
        self.set_up_ns = median([each.set_up_ns for each in recent])
        self.spans = [t.work_ns for t in recent if t.end == SEEN] or [t.work_ns for t in recent]
        self.span_ns = median_low(self.spans)
        self._estimate_window(recent)
        self._estimate_queueing()

    def add_subject(self, trial: Judged) -> None:
        self.subjects.append(trial)
        self.slow_in_vain += trial.standing == SLOW and not trial.is_held
        if not trial.request.chance:
            self.tried += 1
            self.void += trial.standing == VOID

    @property
    def jitter(self) -> float:
        """The standard deviation of the work's log duration, which a few stalls do not move."""
        logs = [math.log(span or 1) for span in self.spans]
        middle = median(logs)
        return _DEVIATIONS_PER_MAD * median([abs(each - middle) for each in logs])

    @property
    def swings(self) -> list[float]:
        """How far the work's log duration moved from each of the latest trials to the next."""
        # A suspect that hid the work's end may have outlasted it, so the two kinds do not compare.
        latest = self._timings[-_SWING_SAMPLES:]
        timed = self._seen if len(self._seen) > 1 else [t for t in latest if t.end != SEEN]
        logs = [math.log(each.work_ns or 1) for each in timed[-_SWING_SAMPLES:]]
        return [abs(after - before) for before, after in zip(logs, logs[1:])]

    def _estimate_window(self, recent: list[_Timing]) -> None:
        """A slow suspect may be a stall, so it can lower a measured window but never raise it."""
        self.is_measured = bool(self._seen)
        if not (timed := self._seen[-RECENT:] or [t for t in recent if t.end == HIDDEN]):
            return
        windows = [each.window_ns for each in timed]
        typical = self.window_ns = median_low(windows)
        if bounds := [self._bound(each) for each in recent if each.end not in (SEEN, timed[0].end)]:
            self.window_ns = median_low(windows + [each for each in bounds if 0 < each < typical])
        slowest = median_low([each.longest_ns for each in timed])
        self.longest_ns = slowest * self.window_ns / max(1, typical)

    def _bound(self, timing: _Timing) -> float:
        """The longest that the window can have been. A launch that stalls uses some of it up."""
        stalled = max(0, timing.set_up_ns - self.set_up_ns)
        return timing.window_ns + stalled if timing.has_lead or timing.end == HIDDEN else 0.0

    def _estimate_queueing(self) -> None:
        """The work is in every trial, so it is at most what the shortest ones took."""
        timings = self._timings[-_QUEUEING_SAMPLES:]
        if self.window_ns <= _LEAST_QUEUEING_NS:
            self.queueing_ns = 0.0
            return
        if len(timings) < RECENT or len(self._seen) < OUTVOTE_A_STALL:
            return
        # The work runs during its launch too.
        typical = median_low([t.set_up_ns + t.window_ns for t in timings if t.end == SEEN] or [0])
        second_shortest = sorted([t.set_up_ns + t.window_ns for t in timings])[1]  # not jitter
        queueing = min(typical - second_shortest, self.window_ns)
        is_queueing = queueing > max(_QUEUEING_SHARE * self.window_ns, _LEAST_QUEUEING_NS)
        # Longer work loses its core in proportion to its size, which is no overhead.
        self.queueing_ns = queueing if is_queueing and second_shortest < _ONE_TURN_NS else 0.0
