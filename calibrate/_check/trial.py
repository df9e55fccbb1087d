"""One turn of a check's loop."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from time import perf_counter_ns as clock
from typing import TYPE_CHECKING, Any

import numpy as np

from calibrate._check import tokens
from calibrate._device.identity import Hardware
from calibrate._engine.records import BEFORE_READ, DURING_READ, Measurement, Request
from calibrate._measure.during import During, Setting
from calibrate._measure.gate import Gate
from calibrate._model.errors import UsageError
from calibrate._runtimes import HandleFunction, adapt

if TYPE_CHECKING:
    from calibrate._check.loop import Loop


class Trial:
    """Launch a successor of `size`, then measure the read once, with `during` or `record`."""

    size: Any
    """The size to launch: an integer, or a dict of them where the check's `size` is a dict."""
    token: int
    """Unique in the check, and small enough for float32 to hold."""
    idle: bool
    """Whether the read is to be made with nothing in flight."""
    lead_ns: int
    """How long to sleep between the launch and the read."""

    def __init__(self, loop: Loop, request: Request, number: int) -> None:
        self.size = loop.options.shown(request.size)
        self.token = tokens.token_of(loop.token_start, number)
        self.idle, self.lead_ns = request.idle, request.lead_ns
        self._loop, self._request, self._number = loop, request, number
        self._measurement: Measurement | None = None
        self._hardware: Callable[[], Hardware] = Hardware
        self._gate: Gate | None = None
        self._claimed = False
        self._began = clock()

    def __repr__(self) -> str:
        return f"<Trial {self._number}: size={self.size}, token={self.token}, idle={self.idle}>"

    def during(
        self,
        handle: Any,
        *,
        done: HandleFunction | None = None,
        wait: HandleFunction | None = None,
        started: HandleFunction | None = None,
    ) -> During:
        """Time the body of a `with` or `async with` against the successor, then drain it.

        The functions take the handle. Known handles need none.
        """
        __tracebackhide__ = True
        loop = self._loop
        successor = adapt(handle, done, wait, started)
        self._hardware = successor.hardware
        setting = Setting(
            loop.plan,
            self._request,
            self._began,
            loop.time_left_ns - (clock() - self._began),
            self._gate,
            claim=self._claim,
            deliver=self._deliver,
            interrupt=loop.note_error,
            give_up=loop.give_up,
        )
        return During(successor, setting)

    def record(
        self,
        *,
        read_ns: float,
        pending_before: bool,
        pending_after: bool,
        remaining_ns: float,
        lead_ns: float = 0,
        launch_ns: float = 0,
    ) -> None:
        """Take the figures of a probe that launched, read and drained by itself."""
        __tracebackhide__ = True
        seen = Measurement(
            _time("read_ns", read_ns),
            _flag("pending_before", pending_before),
            _flag("pending_after", pending_after),
            _time("remaining_ns", remaining_ns),
            _time("lead_ns", lead_ns),
            _time("launch_ns", launch_ns),
        )
        self._claim()
        if self._gate:
            self._gate.open()
            if self._gate.forced_at is not None:
                seen = replace(seen, gate_forced=DURING_READ if pending_before else BEFORE_READ)
        self._deliver(seen)

    def verify(self, value: Any) -> None:
        """Require `value`, or every element of it, to be this trial's token."""
        __tracebackhide__ = True
        self._require_current()
        if complaint := tokens.complaint(value, self._loop.token_start, self._number):
            self._loop.wrong_result(complaint)

    def hold(self, release: Callable[[], object]) -> None:
        """In a gated check, before the launch: give the function that opens the gate."""
        __tracebackhide__ = True
        self._require_current()
        if not self._loop.plan.gated:
            raise UsageError("hold() needs a gated check: pass gated=True.")
        if not callable(release):
            raise UsageError(f"hold() takes the function that opens the gate, not {release!r}.")
        if self._gate or self._claimed:
            release()
            raise UsageError("Call hold() once in each trial, before the launch.")
        self._gate = Gate(release, self._loop.alarm)
        if self._request.hold_ns:
            self._gate.open_after(self._request.launch_hold_ns)
        else:
            self._gate.open()

    def _require_current(self) -> None:
        __tracebackhide__ = True
        if self._loop.trial is not self:
            raise UsageError(f"Trial {self._number} is over. Use the loop's current trial.")

    def _claim(self) -> None:
        __tracebackhide__ = True
        self._require_current()
        if self._claimed:
            raise UsageError("A trial takes exactly one measurement, by during() or record().")
        if self._loop.plan.gated and not self._gate:
            raise UsageError("In a gated check, call trial.hold(release) before the launch.")
        self._claimed = True

    def _deliver(self, seen: Measurement) -> None:
        self._measurement = seen


def _time(name: str, value: Any) -> int:
    __tracebackhide__ = True
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not 0 <= value < 2**63:
        raise UsageError(f"{name} must be a finite time that is not negative, not {value!r}.")
    return round(float(value))


def _flag(name: str, value: Any) -> bool:
    __tracebackhide__ = True
    if not isinstance(value, int | np.bool_ | np.integer) or value not in (0, 1):
        raise UsageError(f"{name} must be true or false, not {value!r}.")
    return bool(value)
