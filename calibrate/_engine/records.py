"""What passes in and out of the engine."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass
from enum import Enum
from typing import TypeVar

Size = tuple[int, ...]  # one value a knob

PASS = "pass"
VIOLATION = "violation"
WRONG_RESULT = "wrong-result"
CALIBRATION_FAILURE = "calibration-failure"
INCOMPLETE = "incomplete"
CALIBRATED = "calibrated"

DOES_NOT_WAIT = "does-not-wait"
WAITS = "waits"

BEFORE_READ = "before-read"
DURING_READ = "during-read"


@dataclass(frozen=True)
class Plan:
    """What the user asked for."""

    claim: str
    smallest: Size
    largest: Size
    margin: float = 10
    trials: int = 20
    max_window_ns: float = 1e9
    time_limit_ns: float = 60e9
    max_trials: int = 300
    gated: bool = False
    calibrate_only: bool = False


@dataclass(frozen=True, slots=True)
class Request:
    """One trial to run."""

    size: Size
    phase: str
    idle: bool = False
    lead_ns: int = 0
    hold_ns: int = 0  # the gate's deadline, from the start of the read; 0 opens it at once
    launch_hold_ns: int = 0  # its deadline until then, in case the launch blocks
    crowded: bool = False  # read beside a spinning thread
    stack_after_ns: int | None = None  # sample the reader's stack this far into the read


@dataclass(frozen=True, slots=True)
class Measurement:
    """What one rank saw in one trial."""

    read_ns: int
    pending_before: bool
    pending_after: bool
    remaining_ns: int
    lead_ns: int = 0
    launch_ns: int = 0
    gate_forced: str = ""  # BEFORE_READ or DURING_READ, if the watchdog opened the gate
    in_process: bool = False  # measured by `during`, which can also crowd and sample a read
    times_blocked: int = 0  # how often the reading thread gave up its core
    stack: str = ""
    stack_caught: bool = False  # if not, the sample missed the read and `stack` is its `with` line

    @property
    def span_ns(self) -> int:
        return self.launch_ns + self.lead_ns + self.read_ns + self.remaining_ns


class Standing(Enum):
    """What a trial says about the claim. Among ranks, the highest value prevails."""

    CLEAN = 0
    VOID = 1
    SUSPECT = 2


@dataclass(frozen=True, slots=True)
class Observation:
    """A trial, judged."""

    number: int
    request: Request
    by_rank: tuple[Measurement, ...]
    seen: Measurement  # the rank that decides the standing
    standing: Standing
    outcome: str
    window_ns: float  # the shortest among the ranks
    suspect_ranks: tuple[int, ...]

    @property
    def overlapped(self) -> bool:
        return all(seen.pending_before for seen in self.by_rank)


@dataclass(frozen=True)
class Calibration:
    """Where a run starts: the contents of a profile."""

    size: Size
    window_ns: float
    smallest_window_ns: float
    idle_read_ns: float
    read_latency_ns: float
    per_task_ns: float | None
    overhead_ns: float | None


@dataclass(frozen=True)
class Decision:
    verdict: str
    summary: str
    deciding: tuple[Observation, ...] = ()
    notes: tuple[str, ...] = ()
    cause: str | None = None
    value: float | None = None
    threshold: float | None = None
    unit: str | None = None
    advice: str | None = None


T = TypeVar("T")
Steps = Generator[Request, tuple[Measurement, ...], T]
