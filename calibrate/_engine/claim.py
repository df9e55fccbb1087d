"""What a claim supplies to the engine. `calibrate._claims` has the table of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple, Union

from calibrate._engine.evidence import Evidence
from calibrate._engine.figures import Figures
from calibrate._engine.judge import Judged
from calibrate._model.limits import Limits
from calibrate._model.request import Request
from calibrate._model.verdicts import Decision

Finding = Union[Request, Decision, None]  # a trial that must be run first, a failure, or all clear


class Dose(Enum):
    """Which kinds of dose a claim accepts."""

    SIZE_OR_SECONDS = auto()
    OPTIONAL = auto()  # either of those, or none
    SECONDS = auto()


class FixedCost(Enum):
    """What becomes of a delay that does not grow with the dose."""

    DWARFED = auto()  # the window grows until the delay is tolerated, within max_window
    TOLERATED = auto()  # like DWARFED, but an injected delay may grow past the default max_window
    A_FAULT = auto()  # never dwarfed; so keep `Figures.innocent_ns` at the tolerance, to convict it


class When(Enum):
    ALWAYS = auto()
    BEFORE_A_PASS = auto()
    BEFORE_A_VIOLATION = auto()
    TRIALS_STAY_VOID = auto()
    TRIALS_STAY_SLOW = auto()


class Doubt(NamedTuple):
    """Another explanation of the trials, which must be ruled out."""

    when: When
    ask: Callable[[Claim, Evidence], Finding]


class Aim(NamedTuple):
    """Why the planner wants a trial, so that the claim can place it well in its window."""

    slow: Judged | None = None  # the slow trial that it follows up
    is_bet: bool = False
    is_rung: bool = False  # it may be the only trial at its dose
    position: float | None = None  # where an earlier run found a fault


@dataclass(frozen=True)
class Words:
    passed: str
    violated: str  # a template, like `passed`; its fields are in `summaries._fill`, and `terms`
    slow: str  # as in "3 of 9 reads were slow"
    question: str  # as in "This says nothing about whether the read waits"
    control: str  # as in "20 controls (reads with nothing in flight)"
    stack: str  # introduces the stack of a violation
    suspect: str  # a noun for what is timed
    work: str  # a noun for the work that makes the window
    delay: str = "delay"  # heads the delay's column; use another noun where a delay is injected
    window_is_injected: bool = False  # if so, a table shows the call's time, not the window


@dataclass(frozen=True)
class Claim:
    name: str
    words: Words
    measured_by: tuple[str, ...]  # methods of `Trial`

    # A trial's figures, from its measurement and request alone, so later trials cannot change them.
    # It is called for controls and stand-ins too.
    figures: Callable[[Any, Request, Limits], Figures]
    # Adds what to run, and the terms, to a request that has its size, phase and window. It may
    # give another trial instead, which must come first. A request whose `tolerance_ns` is left at 0
    # is never judged. Any other is judged by the tolerance in its `Figures`.
    trial: Callable[[Evidence, Request, Aim], Request]
    # A subject's controls: trials that lack the suspect, but are exposed to the host for as long.
    controls: Callable[[Evidence, Request], list[Request]]
    # The shortest window in which a clean trial means something.
    least_window: Callable[[Evidence], float]

    doubts: tuple[Doubt, ...] = ()  # none is required; add one for each way to be misled
    dose: Dose = Dose.SIZE_OR_SECONDS
    fixed_cost: FixedCost = FixedCost.DWARFED
    # What `Trial.call` measures with. It takes an `Attempt` and the function, and gives `Pauses`.
    instrument: Callable[..., Any] | None = None
    delays_per_trial: int = 1  # roughly how many injected delays a trial may wait out in turn
    takes_within: bool = False
    within_replaces_margin: bool = False  # if so, `within` saves growing a window to dwarf a cost
    margin: float | None = None  # set where the user may not choose the margin

    # For its report: more figures for `words` from the deciding trials, and notes on a verdict.
    terms: Callable[[Sequence[Judged]], dict[str, object]] = lambda trials: {}
    notes: Callable[[Claim, Evidence, str], list[str]] = lambda claim, evidence, verdict: []
    words_in_seconds: Words | None = None  # replaces `words` where the dose is `trial.seconds`

    # Variants of the claim, chosen by the limits or by the first measurement.
    when_gated: Claim | None = None
    when_bounded: Claim | None = None  # by `within`...
    when_undosed: Claim | None = None  # ...and with no delay to inject
    when_fanned_out: Claim | None = None
    as_measured: Callable[[Any], Claim | None] = lambda first: None

    @property
    def has_work_in_flight(self) -> bool:
        """Whether work runs on behind the suspect, which is what a gate would hold."""
        return self.when_gated is not None

    def doubt(self, when: When, evidence: Evidence) -> Finding:
        """The finding of the first unsettled doubt of this kind, or None if all are settled."""
        findings = (each.ask(self, evidence) for each in self.doubts if each.when is when)
        return next(filter(None, findings), None)
