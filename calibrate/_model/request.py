"""One trial, as it is planned: what to run, and the terms by which it will be judged."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

Size = tuple[int, ...]  # one value a knob

WARM_UP, BASELINE, CALIBRATION = "warm-up", "baseline", "calibration"
EVIDENCE, CONTROL, DIAGNOSIS = "evidence", "control", "diagnosis"

# The runs of a pair's trial. Of two that run together, one is drained before the other.
COLD, FIRST, SECOND, BOTH, BOTH_REVERSED = "cold", "first", "second", "both", "both-reversed"


class Request(NamedTuple):
    size: Size
    phase: str

    # What to run.
    idle: bool = False  # read once the work has ended, or watch a sleep in place of the call
    patience_ns: int = 0  # in an idle trial, read all the same if the work lasts this long
    lead_ns: int = 0  # a sleep: before a read or a timed call, after a launch, or as that stand-in
    sleep_ns: int = 0  # a control's, after a timed call or after functions that ran at once
    position: float = 0.0  # of the lead: 0 to 1 across the sized part, and negative before that
    reads: int = 1  # how many to make, if the measurement repeats its read
    runs: tuple[str, ...] = ()  # of a pair, in order
    hold_ns: int = 0  # the gate's deadline, from the start of the read; 0 opens it at once
    launch_hold_ns: int = 0  # its deadline until then, in case the launch blocks
    crowded: bool = False  # measure beside an unrelated busy thread
    planted_ns: int = 0  # commit a fault this long, to see that the instrument reports it
    stack_after_ns: int = 0  # sample the stack if the suspect lasts this long
    witness_ns: int = 0  # the same, by means that would spoil the trial as evidence

    # The terms. All come from earlier trials.
    window_ns: int = 0  # the window that is expected
    at_limit: bool = False  # a longer one was wanted, and the limits allow none
    tolerance_ns: int = 0  # a longer delay is slow; 0 where nothing is known yet to judge by
    end_tolerance_ns: int = 0  # a lower one, if any, for a suspect that ends with the work
    own_ns: int = 0  # what the suspect costs by itself, which is no delay
    own_queued_ns: int = 0  # and how long it waits for a core by itself
    spread_ns: int = 0  # of functions that run at once, the longest alone less the shortest
    drain_ns: int = 0  # what a drain costs when the work has already ended
    lag_ns: int = 0  # with no more than this left of the work, the suspect ended with it
    overrun_ns: int = 0  # a longer delay did more than wait for the work's end
    stall_ns: int = 0  # controls have stalled for this long, so a read that seems to is void

    # The bet, if a coin chose between this trial and its counterpart.
    chance: float = 0.0  # that the coin would choose the subject
    bar_ns: int = 0  # a delay that reaches this is held...
    needs_end: bool = False  # ...but the subject's only if it also filled the time there was

    def tolerance(self, *, to_the_end: bool) -> int:
        return (to_the_end and self.end_tolerance_ns) or self.tolerance_ns

    @classmethod
    def decode(cls, data: Mapping[str, Any]) -> Request:
        """From JSON, which has made lists of the tuples."""
        tuples = {key: tuple(data[key]) for key in ("size", "runs") if key in data}
        fields: dict[str, Any] = {**data, **tuples}
        return cls(**fields)
