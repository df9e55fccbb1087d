"""The numbers that a claim derives from one trial. The judge finds it clean, slow or void."""

from __future__ import annotations

from typing import NamedTuple

from calibrate._support.times import MS

# What a trial saw of the work's end. Only a seen end measures the window; the others bound it.
SEEN = "seen"
HIDDEN = "hidden"  # it ended while the suspect ran
MISSED = "missed"  # it had ended before the suspect began

TIME_SLICE_NS = 20 * MS  # how long the scheduler may give a core to something else
LONGEST_QUEUEING_NS = 200 * MS  # well past scheduler time slices and CPU quota periods


class Figures(NamedTuple):
    delay_ns: float
    latency_ns: float  # the suspect's typical time, its own cost included
    tolerance_ns: float = 0.0  # a longer delay is slow
    room_ns: float = 0.0  # the longest delay that a fault could have caused in this trial
    innocent_ns: float = LONGEST_QUEUEING_NS  # correct work may cause a delay this long
    excused_ns: float = 0.0  # the part of the delay that the kernel's accounts explain
    doubtful_ns: float = 0.0  # the part of that excuse which can void a trial, but not clear it
    to_the_end: bool = False  # the delay lasted as long as it could have, as a fault's does

    window_ns: float = 0.0
    work_ns: float = 0.0  # from the trial's start, the longest that its work can have run
    launch_ns: float = 0.0  # the launch's part of `work_ns`; the engine adds the trial's set-up
    end: str = ""  # SEEN, HIDDEN or MISSED; empty where the trial says nothing of its size

    # Outcomes, for the report.
    if_slow: str = "slow"
    if_no_room: str = "too-short"
    spoilt: str = ""  # if not empty, the trial tells nothing, whatever its delay

    @property
    def net_ns(self) -> float:
        return max(0.0, self.delay_ns - self.excused_ns)

    @property
    def share(self) -> float:
        """The net delay, as a share of the window."""
        return self.net_ns / max(1, self.window_ns)
