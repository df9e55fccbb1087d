"""The workings behind a `Trial`: they enforce the loop's rules, and keep the measurement."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NoReturn, Protocol

from calibrate._check import rules, tokens
from calibrate._claims import CLAIMS
from calibrate._claims.reads.instrument import recorded
from calibrate._device.identity import Hardware
from calibrate._engine.claim import Claim, Dose
from calibrate._hangs.watchdog import Watchdog
from calibrate._measure.accounts.runqueue import RunQueue
from calibrate._measure.accounts.workers import Workers
from calibrate._measure.attempt import Attempt, Habits, Setting
from calibrate._measure.gate import Gate
from calibrate._model.errors import UsageError
from calibrate._model.limits import Limits
from calibrate._model.measurements import Launch, Measurement, Read
from calibrate._model.options import Options
from calibrate._model.request import Request
from calibrate._model.verdicts import Decision
from calibrate._process.alarm import Alarm
from calibrate._process.patches import require_real_threads_and_sleeps
from calibrate._process.stack import Place
from calibrate._runtimes import may_be_queued
from calibrate._runtimes.handle import Handle
from calibrate._support.times import S, clock


class RunningCheck(Protocol):
    """What a turn needs of the `Conductor`, which imports this module."""

    claim: Claim
    options: Options
    limits: Limits
    token_start: int
    time_left_ns: float
    is_recorded: bool
    has_given_seconds: bool
    first_measurement: str
    gate_alarm: Alarm
    sampler: Alarm
    workers: Workers
    habits: Habits
    watchdog: Watchdog

    @property
    def turn(self) -> object:
        """The turn in progress, if any."""

    def run_queue(self) -> RunQueue: ...

    def wrong_result(self, complaint: str) -> None: ...

    def note_error(self, error: BaseException) -> None: ...

    def give_up(self, decision: Decision) -> NoReturn: ...


class Turn:
    def __init__(self, check: RunningCheck, request: Request, number: int) -> None:
        self.check, self.request, self.number = check, request, number
        self.measurement: Measurement | None = None
        self.hardware: Callable[[], Hardware] = Hardware  # from the first handle that gives one
        self.gate: Gate | None = None
        self.is_reserved = False  # its one measurement has begun
        self.began = self._gate_closed_at = clock()

    def size(self) -> Any:
        __tracebackhide__ = True
        check = self.check
        if check.limits.in_seconds and check.claim.dose is not Dose.OPTIONAL:
            raise rules.seconds_unused(check.claim, "This check has no trial.size.")
        return check.options.shown(self.request.size)

    def seconds(self) -> float:
        __tracebackhide__ = True
        check = self.check
        if not check.limits.in_seconds:
            raise rules.no_seconds(gated=check.limits.gated)
        if self.number > 1 and not check.has_given_seconds:
            raise UsageError("The first trial did not use trial.seconds, so no later one can.")
        check.has_given_seconds = True
        (units,) = self.request.size
        return units if check.limits.unit_ns == S else units / 1000

    @property
    def has_work_in_flight(self) -> bool:
        return CLAIMS[self.check.claim.name].has_work_in_flight

    def attempt(self, method: str, *functions: object) -> Attempt:
        """Call directly from a method of `Trial`: the user's frame must be two above this one."""
        __tracebackhide__ = True
        setting = self.setting(method)
        for function in functions:
            if not callable(function):
                getattr(function, "close", bool)()  # avoids a coroutine's "never awaited" warning
                is_list = method == "at_once" and isinstance(function, (list, tuple))
                advice = "Unpack it with *." if is_list else "Leave the call itself to it."
                raise UsageError(
                    f"{method}() takes a function to call, and was given a"
                    f" {type(function).__name__}. {advice}"
                )
        return Attempt(setting, Place(sys._getframe(2)))

    def setting(self, method: str) -> Setting:
        __tracebackhide__ = True
        self._require(method)
        self._require_current()
        require_real_threads_and_sleeps()
        check = self.check
        if "at_once" in check.claim.measured_by:
            check.first_measurement = check.first_measurement or method
            rules.require_one_way(check.first_measurement, method, check.limits)
        return Setting(
            check.claim,
            check.limits,
            self.request,
            self.began,
            check.time_left_ns,
            self.gate,
            check.sampler,
            check.run_queue(),
            check.workers,
            check.habits,
            check.watchdog,
            reserve=self._reserve,
            meet=self._meet,
            deliver=self._deliver,
            note_error=check.note_error,
            give_up=check.give_up,
        )

    def record(self, flags: dict[str, Any], times: dict[str, Any]) -> None:
        __tracebackhide__ = True
        self._require("record")
        seen = recorded.measurement(flags, times, self.request.lead_ns)
        self._reserve()
        self.check.is_recorded = True
        if self.gate:
            self.gate.open()
            forced = recorded.gate_forced(seen, self._gate_closed_at, self.gate.forced_at)
            seen = replace(seen, gate_forced=forced)
        self._deliver(seen)

    def overlapped(self) -> bool:
        __tracebackhide__ = True
        if not self.has_work_in_flight:
            raise UsageError(f"overlapped is for a read or a launch, not for {self._claim_name}.")
        if not isinstance(seen := self.measurement, (Read, Launch)):
            raise UsageError("trial.overlapped is known only after the trial's measurement.")
        throughout = seen.pending_after
        if isinstance(seen, Read):
            throughout = seen.pending_before and (seen.pending_after or seen.reads > 0)
        return throughout and not (self.request.idle or seen.gate_forced)

    def verify(self, value: Any) -> None:
        __tracebackhide__ = True
        self._require_current()
        check, seen = self.check, self.measurement
        by_throughout = isinstance(seen, Read) and bool(seen.typical_ns)
        is_a_read = "throughout" in check.claim.measured_by
        if is_a_read and may_be_queued(value, was_waited_for=by_throughout):
            raise UsageError(
                "verify was given an array that is still on a device, or lazy. A read that is only"
                " queued returns at once even if its result waits for the successor. Copy the value"
                " to the host inside the measurement, as with .tolist(), and verify the copy."
            )
        # Many arrays are compared one at a time, since a copy of them all may not fit.
        is_many = by_throughout and type(value) is list and len(value) > 0
        are_arrays = is_many and getattr(value[0], "shape", None)
        for each in value if are_arrays else [value]:
            if complaint := tokens.complaint(each, check.token_start, self.number):
                source = "read" if check.claim.words.suspect == "read" else "call"
                check.wrong_result(f"The {source} {complaint}")

    def hold(self, release: Callable[[], object]) -> None:
        __tracebackhide__ = True
        self._require_current()
        request = self.request
        if not self.check.limits.gated:
            raise UsageError("hold() needs a gated check: pass gated=True.")
        if not callable(release):
            raise UsageError(f"hold() takes the function that opens the gate, not {release!r}.")
        if self.gate or self.is_reserved:
            release()
            raise UsageError("Call hold() once in each trial, before the launch.")
        self.gate, self._gate_closed_at = Gate(release, self.check.gate_alarm), clock()
        if request.hold_ns:
            # A probe does not tell us when its read begins, so one deadline must cover it all.
            unseen = (request.lead_ns + request.hold_ns) * self.check.is_recorded
            self.gate.open_after(request.launch_hold_ns + unseen)
        else:
            self.gate.open()

    def require_a_measurement(self) -> None:
        __tracebackhide__ = True
        if not self.measurement:
            raise UsageError(
                f"Trial {self.number} ended without a measurement. Use {self._measurements} exactly"
                " once, and await it if it is asynchronous."
            )

    @property
    def _claim_name(self) -> str:
        return rules.function_name(self.check.claim)

    @property
    def _measurements(self) -> str:
        return " or ".join(f"trial.{name}()" for name in self.check.claim.measured_by)

    def _require(self, method: str) -> None:
        __tracebackhide__ = True
        if method not in self.check.claim.measured_by:
            raise UsageError(
                f"{self._claim_name} is measured with {self._measurements}, not trial.{method}()."
            )

    def _require_current(self) -> None:
        __tracebackhide__ = True
        if self.check.turn is not self:
            raise UsageError(f"Trial {self.number} is over. Use the loop's current trial.")

    def _reserve(self) -> None:
        __tracebackhide__ = True
        self._require_current()
        if self.is_reserved:
            raise UsageError(f"A trial takes exactly one measurement, by {self._measurements}.")
        if self.check.limits.gated and not self.gate:
            raise UsageError("In a gated check, call trial.hold(release) before the launch.")
        self.is_reserved = True

    def _meet(self, handle: Handle) -> None:
        if self.hardware is Hardware:
            self.hardware = handle.hardware

    def _deliver(self, seen: Measurement) -> None:
        self.measurement = seen
