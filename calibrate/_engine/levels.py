"""What the trials of one size say about its window."""

from __future__ import annotations

from collections.abc import Iterable
from statistics import median, median_low
from typing import NamedTuple

from calibrate._engine.figures import HIDDEN, MISSED, SEEN
from calibrate._engine.judge import Judged

RECENT = 7  # an estimate is the median of this many trials, so that it follows a clock ramp
OUTVOTE_A_STALL = 3  # the fewest samples whose median one stall cannot move


class _Timing(NamedTuple):
    """What one trial says of the work."""

    end: str  # on the fastest rank...
    window_ns: float  # ...and its window there
    set_up_ns: float  # on the slowest rank
    work_ns: float
    has_lead: bool

    @classmethod
    def of(cls, trial: Judged) -> _Timing:
        ranks = trial.figures_by_rank
        fastest = min(ranks, key=lambda each: (each.end != MISSED, each.window_ns))
        return cls(
            fastest.end,
            fastest.window_ns,
            max([each.launch_ns for each in ranks]),
            max([each.work_ns for each in ranks]),
            bool(trial.request.lead_ns),
        )


class Level:
    def __init__(self, foreseen_ns: float = 0.0) -> None:
        self.foreseen_ns = foreseen_ns  # its work's duration as other sizes predict; 0 if unknown
        self.trials: list[Judged] = []  # those that ran and timed the work
        self.idle: list[Judged] = []
        self.subjects: list[Judged] = []
        self.windows: list[float] = []  # of recent trials, on the fastest rank...
        self.window_ns = 0.0  # ...and their median; 0 if the work was never seen running
        self.is_measured = False  # if not, the suspect hid every end, and the window is a bound
        self.set_up_ns = 0.0
        self.spans: list[float] = []  # how long recent trials' work can have run...
        self.span_ns = 0.0  # ...and their median
        self._timings: list[_Timing] = []
        self._seen: list[_Timing] = []

    def add(self, trial: Judged) -> None:
        self.trials.append(trial)
        self._timings.append(timing := _Timing.of(trial))
        if timing.end == SEEN:
            self._seen.append(timing)
        recent = self._timings[-RECENT:]
        self.set_up_ns = median([each.set_up_ns for each in recent])
        # A trial that did not see the work end may have stalled, so it can only lower the estimate.
        self.is_measured = bool(self._seen)
        timed = self._seen[-RECENT:] or [each for each in recent if each.end == HIDDEN]
        bounds = [each for each in recent if each.end != (timed or recent)[0].end]
        self.spans = _lowered([t.work_ns for t in timed or recent], [t.work_ns for t in bounds])
        self.span_ns = median_low(self.spans)
        if timed:
            self.windows = _lowered([t.window_ns for t in timed], list(map(self._bound, bounds)))
            self.window_ns = median_low(self.windows)

    def _bound(self, timing: _Timing) -> float:
        """The longest that the window can have been. A launch that stalls uses some of it up."""
        stalled = max(0, timing.set_up_ns - self.set_up_ns)
        return timing.window_ns + stalled if timing.has_lead or timing.end == HIDDEN else 0.0


def reached_twice(samples: Iterable[float]) -> float:
    """The second longest, since the longest may be a stall. 0 if there are not two."""
    return sorted([0.0, 0.0, *samples])[-2]


def _lowered(samples: list[float], bounds: list[float]) -> list[float]:
    typical = median_low(samples)
    return samples + [each for each in bounds if 0 < each < typical]
