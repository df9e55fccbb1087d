"""One trial: what was asked for, and what was seen."""

from __future__ import annotations

from dataclasses import dataclass

Size = tuple[int, ...]  # one value a knob

WARM_UP, BASELINE, CALIBRATION = "warm-up", "baseline", "calibration"
EVIDENCE, CONTROL, DIAGNOSIS = "evidence", "control", "diagnosis"

BEFORE_READ, DURING_READ = "before-read", "during-read"


@dataclass(frozen=True)
class Request:
    """One trial to run."""

    size: Size
    phase: str
    idle: bool = False
    lead_ns: int = 0
    position: float = 0.0  # of the lead: 0 is the earliest that the window allows, 1 the latest
    reads: int = 1  # how many to make, if the measurement repeats its read...
    window_ns: int = 0  # ...and the window that is expected, to space them by
    at_limit: bool = False  # a longer window was wanted, and the limits allow none
    hold_ns: int = 0  # the gate's deadline, from the start of the read; 0 opens it at once
    launch_hold_ns: int = 0  # its deadline until then, in case the launch blocks
    crowded: bool = False  # measure beside an unrelated busy thread
    stack_after_ns: int = 0  # sample the stack if the read lasts this long
    witness_ns: int = 0  # the same, by means that would spoil the trial as evidence


@dataclass(frozen=True)
class Measurement:
    """What one rank saw in one trial.

    Every measurement has a read's shape: a window, and one stretch of it that is under suspicion.
    Of repeated reads that is the slowest. For a call it is the call, or the heartbeat's longest
    gap; for a pair, the part of the shorter activity that was not hidden.
    """

    read_ns: int
    pending_before: bool
    pending_after: bool
    remaining_ns: int
    lead_ns: int = 0
    launch_ns: int = 0
    queued_ns: int | None = None  # of `read_ns`, spent waiting for a core; None where not known
    doubt_ns: int = 0  # how much more of it may be the host's doing
    reads: int = 0  # how many overlapped the successor, if they were repeated
    typical_ns: int = 0  # their median
    overslept_ns: int = 0  # how late the sleep before the first read ended
    window_ns: int = 0  # where it is known outright, as a gate's deadline or a call's length is
    gate_forced: str = ""  # BEFORE_READ or DURING_READ, if the deadline opened the gate
    in_process: bool = False  # we timed it ourselves, and so can also crowd it
    times_blocked: int = 0  # how often the reading thread gave up its core
    stack: str = ""
    stack_caught: bool = False  # if not, `stack` is only the line that took the measurement
    remark: str = ""  # for the report, if this trial is among those that decide

    @property
    def span_ns(self) -> int:
        return self.launch_ns + self.lead_ns + self.read_ns + self.remaining_ns


@dataclass(frozen=True, eq=False)
class Observation:
    number: int
    request: Request
    by_rank: tuple[Measurement, ...]
    elapsed_ns: float  # the check's time when this trial ended

    @property
    def overlapped(self) -> bool:
        return all(seen.pending_before for seen in self.by_rank)

    @property
    def read_ns(self) -> int:
        """On the slowest rank."""
        return max(seen.typical_ns or seen.read_ns for seen in self.by_rank)


History = tuple[Observation, ...]
