"""One trial, as it is planned: what to run, and the terms by which it will be judged."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

Size = tuple[int, ...]  # one value for each knob

WARM_UP, BASELINE, CALIBRATION = "warm-up", "baseline", "calibration"
EVIDENCE, CONTROL, DIAGNOSIS = "evidence", "control", "diagnosis"

# The runs of a pair's trial. Of two that run together, one is drained before the other.
COLD, FIRST, SECOND, BOTH, BOTH_REVERSED = "cold", "first", "second", "both", "both-reversed"
EACH = "each"  # of many functions, one after another


class Request(NamedTuple):
    size: Size
    phase: str

    # What to run.
    idle: bool = False  # read once the work has ended
    patience_ns: int = 0  # in an idle trial, read anyway once the work has lasted this long
    lead_ns: int = 0  # a sleep: before a read or a timed call, or after a launch
    position: float = 0.0  # of the lead: 0 to 1 across the sized part, and negative before that
    reads: int = 1  # how many reads to make, if they are repeated, or functions to run for EACH
    runs: tuple[str, ...] = ()  # of a pair, in order
    hold_ns: int = 0  # the gate's deadline, from the start of the read; 0 opens it at once
    launch_hold_ns: int = 0  # the gate's deadline before the read, in case the launch blocks
    crowded: bool = False  # measure beside an unrelated busy thread
    stack_after_ns: int = 0  # sample the stack if the suspect lasts this long
    witness_ns: int = 0  # like `stack_after_ns`, by means that spoil the trial as evidence

    # A stand-in runs none of the user's code, so it takes no turn of the loop but follows a call.
    sleep_ns: int = 0  # it sleeps...
    planted_ns: int = 0  # ...or commits a fault this long, or both
    stand_ins: tuple[Any, ...] = ()  # the requests of the stand-ins that follow this trial

    # The terms. All come from earlier trials.
    window_ns: int = 0  # the window that is expected
    overhead_ns: int = 0  # the part of it that the dose does not buy
    at_top: bool = False  # of the range
    is_short: bool = False  # too short to count towards a pass
    tolerance_ns: int = 0  # the least tolerance in any window; 0 if there is nothing to judge by
    own_ns: int = 0  # what the suspect costs by itself, which is no delay
    own_queued_ns: int = 0  # and how long it waits for a core by itself
    spread_ns: int = 0  # of functions that run at once, the longest alone less the shortest
    drain_ns: int = 0  # what a drain costs when the work has already ended
    lag_ns: int = 0  # the suspect ended with the work, if at most this much work was left

    # The bet, if a coin chose between this trial and its counterpart.
    chance: float = 0.0  # the probability that the coin would choose the subject
    both_ways: bool = False  # the trial changes the stake even if it is not held
    bar_ns: int = 0  # a delay that reaches this is held

    @property
    def is_stand_in(self) -> bool:
        return bool(self.sleep_ns or self.planted_ns)

    def encode(self) -> dict[str, Any]:
        return self._asdict() | {"stand_ins": [each.encode() for each in self.stand_ins]}

    @classmethod
    def decode(cls, data: Mapping[str, Any]) -> Request:
        """From JSON, which has made lists of the tuples."""
        tuples = {key: tuple(data[key]) for key in ("size", "runs") if key in data}
        stand_ins = tuple(map(cls.decode, data.get("stand_ins", ())))
        fields: dict[str, Any] = {**data, **tuples, "stand_ins": stand_ins}
        return cls(**fields)
