"""What a claim supplies to the engine. `calibrate._claims` has one subclass for each."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Union

from calibrate._model.limits import Calibration, Limits
from calibrate._model.request import Request, Size
from calibrate._model.verdicts import Decision

if TYPE_CHECKING:
    from calibrate._engine.evidence import Evidence
    from calibrate._engine.judge import Judged

CLEAN, VOID, SLOW = "clean", "void", "slow"
STALLED = "stalled"  # the outcome of a trial that is void because the host held it up

# What a trial saw of the work's end. Only a seen end measures the window; the others bound it.
SEEN = "seen"
HIDDEN = "hidden"  # it ended while the suspect ran
MISSED = "missed"  # it had ended before the suspect began

ROOM = 1.25  # times the tolerance: a trial is clean only where a fault had this long to show in

Finding = Union[Request, Decision, None]  # a trial that must be run first, a failure, or all clear


class Figures(NamedTuple):
    """One measurement, in a claim's terms."""

    standing: str
    outcome: str
    delay_ns: float
    latency_ns: float  # the suspect's typical time, its own cost included
    window_ns: float = 0.0
    end: str = ""  # SEEN, HIDDEN or MISSED; empty where the trial says nothing of its size
    work_ns: float = 0.0  # from the trial's start, the longest that its work can have run
    excused_ns: float = 0.0  # of the delay, by the kernel's accounts
    to_the_end: bool = False  # the delay filled the time there was, as a fault's does

    @property
    def net_ns(self) -> float:
        return max(0.0, self.delay_ns - self.excused_ns)


class Aim(NamedTuple):
    """What the planner wants of the next subject."""

    window_ns: float
    at_limit: bool
    slowest: Judged | None  # of the latest slow trials
    is_bet: bool


@dataclass(frozen=True)
class Words:
    passed: str
    violated: str  # both may use {count}, {delay}, {window}, {share}, {rest}, {idle} and `terms`
    slow: str  # as in "3 of 9 reads were slow"
    question: str  # as in "This says nothing about whether the read waits"
    control: str  # as in "20 controls (reads with nothing in flight)"
    stack: str  # introduces the stack of a violation
    suspect: str  # a noun for what is timed
    work: str  # and for what makes the window
    delay: str = "delay"  # a noun for the delay, which also heads its column
    window_is_injected: bool = False  # if so, a table shows the call's time in its place


class Claim(ABC):
    name: str
    words: Words
    measured_by: tuple[str, ...]  # methods of `Trial`
    innocent_ns: float  # the longest delay that correct work may cause by itself
    is_placed = False  # whether the suspect begins at a chosen point of the window

    def __init__(self, limits: Limits) -> None:
        self.limits = limits

    def as_measured(self, first: Any) -> Claim:
        """The claim to go on with, once the first trial has shown how the loop measures."""
        return self

    # Judging.

    @abstractmethod
    def figures(self, seen: Any, request: Request) -> Figures:
        """From one measurement and its request alone, so that no later trial can change them."""

    # Its trials.

    @abstractmethod
    def pilot(self, evidence: Evidence, size: Size, phase: str, window_ns: float) -> Request:
        """A trial that measures the window of `size`, which is expected to be `window_ns`."""

    @abstractmethod
    def subject(self, evidence: Evidence, aim: Aim) -> Request:
        """A trial that may count for the claim or against it."""

    @abstractmethod
    def control(self, evidence: Evidence, subject: Request) -> Request:
        """The same without the suspect, exposed to the host for at least as long."""

    def idle_baseline(self, evidence: Evidence, profile: Calibration | None) -> Request | None:
        """A trial that the baseline still needs, besides those of the smallest size."""
        return None

    def second_look(self, evidence: Evidence) -> Request | None:
        """A trial that may explain the slow ones, before the planner acts on them."""
        return None

    def preparation(self, evidence: Evidence, subject: Request) -> Request | None:
        """A trial that must come before this subject."""
        return None

    # Its window.

    @abstractmethod
    def least_window(self, evidence: Evidence) -> float:
        """The shortest in which a clean trial means something."""

    def proof_window(self, evidence: Evidence) -> float:
        """A few trials of a pass must have one this long."""
        return 0.0

    def window_for(self, evidence: Evidence, wanted_ns: float) -> float:
        """The window that the next subject gets. Unless a gate makes it, the size does."""
        return evidence.level.window_ns

    def suspects(self, evidence: Evidence) -> Sequence[Judged]:
        """The slow trials that the planner should heed."""
        return evidence.slow

    # Its doubts.

    def broken(self, evidence: Evidence) -> Finding:
        """A reason why no verdict can come of this experiment."""
        return None

    def doubt_pass(self, evidence: Evidence) -> Finding:
        """What else could have made the trials clean."""
        return None

    def doubt_violation(self, evidence: Evidence) -> Finding:
        """What else could have held the subjects and not their controls."""
        return None

    def why_void(self, evidence: Evidence) -> Finding:
        """Why the trials tell nothing, if the claim knows better than the engine."""
        return None

    def why_slow(self, evidence: Evidence) -> Finding:
        """The same, for trials that stay slow and cannot convict."""
        return None

    # Its report.

    def witness(self, evidence: Evidence) -> Request | None:
        """A trial that would only add to a violation's message."""
        return None

    def terms(self, trials: Sequence[Judged]) -> dict[str, object]:
        """More figures for its `words`, from the trials that decided."""
        return {}

    def pass_notes(self, evidence: Evidence) -> list[str]:
        return []

    def violation_notes(self, evidence: Evidence) -> list[str]:
        return []

    def reported_latency(self, evidence: Evidence) -> float:
        """What `Report.read_latency_ns` gives for a pass."""
        return evidence.clean_latency_ns
