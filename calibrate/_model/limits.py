"""What the user allows a check, and where an earlier run found it could start."""

from __future__ import annotations

import math
from dataclasses import dataclass

from calibrate._model.request import Size
from calibrate._support.times import MS

OVERDUE = 2  # times max_window: a successor that runs longer has broken its plan
_LEAST_DWARFING = 4  # with only a margin of 2, a slightly longer delay would be slow again


@dataclass(frozen=True)
class Limits:
    smallest: Size
    largest: Size
    margin: float = 10
    trials: int = 20
    max_window_ns: float = 1e9
    time_limit_ns: float = 60e9
    max_trials: int = 300
    sized: bool = True  # false where a gate holds the work, or the work has no size
    gated: bool = False
    calibrate_only: bool = False
    in_seconds: bool = False  # the size is `Trial.seconds`...
    unit_ns: int = MS  # ...in milliseconds, or in whole seconds
    most_ns: int | None = None  # the top of `seconds`, if the user gave that range
    fans_out: bool = False  # one call starts several injected delays
    within_ns: float | None = None
    stretch: float = 1  # an injected delay may be this times max_window, to dwarf a fixed cost

    @property
    def dwarfing(self) -> float:
        """How many times as long as a delay a window must be, to leave it well behind."""
        return max(self.margin, _LEAST_DWARFING)

    @property
    def longest_ns(self) -> float:
        return self.stretch * self.max_window_ns

    @property
    def longest_dose_ns(self) -> float:
        """`longest_ns`, or the top of the user's range of delays if that is less."""
        return min(self.longest_ns, self.most_ns or math.inf)

    @property
    def has_long_delays(self) -> bool:
        """Whether the user has asked for a least delay, which the loop may then rely on."""
        return self.in_seconds and self.injected_ns(self.smallest) > MS

    def injected_ns(self, size: Size) -> int:
        return size[0] * self.unit_ns

    def within_or(self, default_ns: float) -> int:
        return max(1, round(self.within_ns or default_ns))


@dataclass(frozen=True)
class Fault:
    """Where a check was convicted."""

    size: Size
    window_ns: float
    position: float  # of the trial's lead, as in `Request.position`
    tries: int  # how many trials should be enough to show the fault again


@dataclass(frozen=True)
class Calibration:
    """The contents of a profile."""

    size: Size
    window_ns: float
    smallest_window_ns: float
    idle_read_ns: float
    read_latency_ns: float
    per_task_ns: float | None
    overhead_ns: float | None
    long_enough_ns: float | None = None  # a window that dwarfed the host's delays, if it had any
    fault: Fault | None = None  # the latest conviction, kept until a check passes
