"""What the engine must be told about a claim. `calibrate._claims` has one file for each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Union

from calibrate._engine.constants import LONG, SHORTEST_WINDOW
from calibrate._model.limits import Limits
from calibrate._model.observation import Measurement, Request
from calibrate._model.verdicts import Decision

CLEAN, VOID, SLOW = "clean", "void", "slow"

Finding = Union[Request, Decision, None]  # a trial that must be run first, a failure, or all clear
Cause = Callable[[Any], Finding]  # takes the `Evidence`


class Yardstick(NamedTuple):
    """What things cost at one size when nothing waits."""

    margin: float
    sized: bool = True
    read_ns: float = 1.0
    usual_read_ns: float = 1.0  # the most that an undisturbed read takes
    drain_ns: float = 0.0
    overhead_ns: float = 0.0  # the part of the window that the size does not buy
    least_delay_ns: float = 0.0  # the delay at the smallest size
    window_ns: float = 0.0
    frequent_ns: float = 0.0  # a read at this size takes that long more than now and then
    contention_ns: float = 0.0  # a delay that has been seen not to follow the window


class Figures(NamedTuple):
    """One measurement, in a claim's terms."""

    standing: str
    outcome: str
    delay_ns: float
    tolerated_ns: float
    to_the_end: bool = False  # the delay filled the time there was, as a wait does
    queued_ns: float = 0.0  # as much of the delay as waiting for a core may excuse


@dataclass(frozen=True)
class Words:
    passed: str
    violated: str  # both may use {count}, {delay}, {window}, {share}, {rest} and {idle}
    slow: str  # as in "3 of 9 reads were slow"
    read: str = "read"
    work: str = "successor"
    question: str = "whether the read waits"
    stuck: str = ""  # introduces the stack, if "The read was stuck at" will not do


@dataclass(frozen=True, eq=False)
class Claim:
    name: str
    words: Words
    measured_by: tuple[str, ...]
    window: Callable[[Measurement, Yardstick], float]
    figures: Callable[[Measurement, Yardstick], Figures]
    shortest_window_ns: float = SHORTEST_WINDOW
    innocent_ns: float = LONG  # the longest delay that can be innocent
    proof_window_ns: float = 0  # if set, a pass ends with two clean reads in a window this long
    places_reads: bool = False  # the read has a lead, and can be made with nothing in flight
    reads_at_once: bool = False  # the claim also covers work that has not started
    needs_controls: bool = True  # false where a stall is no excuse, wherever it comes from
    before_pass: tuple[Cause, ...] = ()  # innocent causes to rule out
    before_violation: tuple[Cause, ...] = ()
    notes: Callable[[Any], list[str]] = lambda evidence: []  # what qualifies a pass
    gated: Claim | None = None  # the same claim, of work that a gate holds
    needs_size: bool = True
    fixed_margin: float | None = None

    def under(self, limits: Limits) -> Claim:
        return self.gated if limits.gated and self.gated else self
