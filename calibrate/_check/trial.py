"""One turn of a check's loop."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any, Optional, Union, overload

from calibrate._check import recorded, rules, tokens
from calibrate._check.running import RunningCheck
from calibrate._check.typed import AnyRead, P, T, Values
from calibrate._claims import CLAIMS
from calibrate._device.identity import Hardware
from calibrate._engine.claim import Dose
from calibrate._measure import blocking, call, culprits, gil, pauses
from calibrate._measure.at_once import MOST_FUNCTIONS, at_once
from calibrate._measure.attempt import Attempt, Setting
from calibrate._measure.during import During
from calibrate._measure.gate import Gate
from calibrate._measure.throughout import throughout
from calibrate._measure.timed_call import timed_call
from calibrate._measure.together import together
from calibrate._model.errors import UsageError
from calibrate._model.measurements import Launch, Measurement, Read
from calibrate._model.request import Request
from calibrate._model.units import S
from calibrate._process.patches import require_real_threads_and_sleeps
from calibrate._process.stack import Place
from calibrate._runtimes import HandleFunction, adapter, may_be_queued
from calibrate._runtimes.handle import Handle
from calibrate._support.clock import clock

# The instruments of `call`: beside a heartbeat, or alone with a witness that finds the guilty line.
_HEARTBEATS = {"gil": gil.watch_the_gil, "loop": blocking.watch_the_loop}
_WITNESSES: dict[str, type[culprits.Witness]] = {
    "stopwatch": culprits.Holdup,
    "cpu-clock": culprits.BusyLine,
}


def _take_ours(keywords: dict[str, Any], *names: str) -> dict[str, Optional[HandleFunction]]:
    """Removes the keywords that are about the handle, and so leaves the function's own."""
    return {name: keywords.pop(name, None) for name in names}


class Trial:
    """One turn of a check's loop: set up work of `size` or `seconds`, and take one measurement.

    | Claim               | Measurement                        |
    | `does_not_wait`     | `throughout`, `during` or `record` |
    | `waits`             | `during` or `record`               |
    | `runs_concurrently` | `call`, `at_once` or `together`    |
    | Every other         | `call`                             |

    Any other measurement, a second one, or none raises `UsageError`. An exception inside a
    measurement, Ctrl-C included, drains the work and surfaces unchanged. Otherwise the work's own
    exception surfaces there. The garbage collector is paused while anything is timed.

    Attributes:
        token: Unique in the check, and small enough for float32 to hold. See `verify`.
        idle: Whether the read is to be made with nothing in flight. Only `record` leaves it to you.
        lead_ns: How long to sleep between the launch and the read. The same.
    """

    token: int
    idle: bool
    lead_ns: int

    def __init__(self, check: RunningCheck, request: Request, number: int) -> None:
        self._size = check.options.shown(request.size)
        self.token = tokens.token_of(check.token_start, number)
        self.idle, self.lead_ns = request.idle, request.lead_ns
        self._check, self._request, self._number = check, request, number
        self._measurement: Measurement | None = None
        self._hardware: Callable[[], Hardware] = Hardware
        self._gate: Gate | None = None
        self._reserved = False
        self._began = self._held = clock()

    def __repr__(self) -> str:
        return f"<Trial {self._number}: size={self._size}, token={self.token}, idle={self.idle}>"

    @property
    def size(self) -> Any:
        """The size to launch: an integer, or a dict of them where the check's `size` is a dict."""
        __tracebackhide__ = True
        check = self._check
        if check.limits.in_seconds and check.claim.dose is not Dose.OPTIONAL:
            raise rules.seconds_unused(check.claim, "This check has no trial.size.")
        return self._size

    @size.setter
    def size(self, size: Any) -> None:
        self._size = size

    @property
    def seconds(self) -> float:
        """The delay to inject, in any check that has no size and no gate.

        It keeps to the check's `seconds`, and is an integer if both of those are. Without them it
        is whole milliseconds from 1 ms up to `max_window`. Where that is not set either, it may
        reach 8 s to dwarf a fixed cost.
        """
        __tracebackhide__ = True
        check = self._check
        if not check.limits.in_seconds:
            raise rules.no_seconds(gated=check.limits.gated)
        if self._number > 1 and not check.has_given_seconds:
            raise UsageError("The first trial did not use trial.seconds, so no later one can.")
        check.has_given_seconds = True
        (units,) = self._request.size
        return units if check.limits.unit_ns == S else units / 1000

    # No type can join a function's keywords with ours. Beside one of ours they are not checked.
    @overload
    def throughout(
        self, handle: Any, read: AnyRead[T], /, *args: Any, done: HandleFunction, **keywords: Any
    ) -> Values[T]: ...

    @overload
    def throughout(
        self, handle: Any, read: AnyRead[T], /, *args: Any, wait: HandleFunction, **keywords: Any
    ) -> Values[T]: ...

    @overload
    def throughout(
        self, handle: Any, read: AnyRead[T], /, *args: Any, started: HandleFunction, **keywords: Any
    ) -> Values[T]: ...

    @overload
    def throughout(
        self,
        handle: Any,
        read: Callable[P, Union[Awaitable[T], Future[T]]],
        /,
        *args: P.args,
        **keywords: P.kwargs,
    ) -> Values[T]: ...

    @overload
    def throughout(
        self, handle: Any, read: Callable[P, T], /, *args: P.args, **keywords: P.kwargs
    ) -> Values[T]: ...

    def throughout(self, handle: Any, read: AnyRead[Any], /, *args: Any, **keywords: Any) -> Any:
        """Call `read(*args, **keywords)` again and again while the successor runs, then drain that.

            trial.verify(trial.throughout(runtime.launch(trial.size), predecessor.read))

        Returns the values read, as a list; large ones are read fewer times. A read that returns a
        known handle, such as an array of JAX or MLX, has not ended until that has; a future gives
        its result. Await this if `read` is a coroutine function, or if `handle` belongs to an
        event loop.

        `handle` and the keywords `done`, `wait` and `started` are as for `during`, which is also
        the way for a read that must be made exactly once, such as a collective.
        """
        __tracebackhide__ = True
        attempt = self._attempt("throughout", read)
        successor = adapter(**_take_ours(keywords, "done", "wait", "started"))(handle)
        return attempt.run(throughout(attempt, successor, partial(read, *args, **keywords)))

    def during(
        self,
        handle: Any,
        *,
        done: Optional[HandleFunction] = None,
        wait: Optional[HandleFunction] = None,
        started: Optional[HandleFunction] = None,
    ) -> During:
        """Time the body of a `with` or `async with` against the successor, then drain that.

            with trial.during(runtime.launch(trial.size)):
                value = predecessor.read()

        The read must reach the host inside the block: one that is only queued proves nothing.

        Args:
            handle: The successor: a future, event, request or array, or a container of them.
            done: Whether the successor has ended, for a handle that calibrate does not know.
            wait: Waits for its end, and raises its error. For such a handle it is enough alone,
                and is then called from another thread.
            started: Whether it has begun. The read is put off until then.

        Each of the three functions is called with `handle`.
        """
        __tracebackhide__ = True
        successor = adapter(done=done, wait=wait, started=started)(handle)
        return During(successor, self._setting("during"))

    @overload
    def call(
        self,
        function: Callable[..., object],
        /,
        *args: Any,
        wait: Callable[[Any], Coroutine[Any, Any, object]],
        **keywords: Any,
    ) -> Awaitable[Any]: ...

    @overload
    def call(
        self, function: Callable[..., T], /, *args: Any, done: HandleFunction, **keywords: Any
    ) -> T: ...

    @overload
    def call(
        self, function: Callable[..., T], /, *args: Any, wait: HandleFunction, **keywords: Any
    ) -> T: ...

    @overload
    def call(self, function: Callable[P, T], /, *args: P.args, **keywords: P.kwargs) -> T: ...

    @overload  # no checker can match the arguments of a function such as an executor's `submit`
    def call(  # type: ignore[overload-cannot-match]
        self, function: Callable[..., T], work: Callable[..., Any], /, *args: Any, **keywords: Any
    ) -> T: ...

    def call(self, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
        """Measure `function(*args, **keywords)`, and return its result.

            trial.call(lock.acquire, timeout=trial.seconds)

        Under `returns_early` the result is the handle of the work, which is then drained. Only
        there are the keywords `done` and `wait` our own, as for `during`. Under
        `runs_concurrently` the call starts several delays of `seconds`, and waits for them all.

        Await this for a coroutine function, for a handle that belongs to an event loop, and always
        under `does_not_block_loop`. Under `is_prompt`, `times_out`, `does_not_spin` and
        `runs_concurrently`, a call that raises is still measured, and its error surfaces unchanged.
        """
        __tracebackhide__ = True
        attempt, instrument = self._attempt("call", function), self._check.claim.instrument
        ours = _take_ours(keywords, "done", "wait") if instrument == "launch" else {}
        bound = partial(function, *args, **keywords)
        if instrument == "launch":
            return attempt.run(call.launch(attempt, bound, adapter(**ours)))
        if instrument in _WITNESSES:
            return pauses.run(timed_call(attempt, bound, _WITNESSES[instrument]))
        return attempt.run(_HEARTBEATS[instrument](attempt, bound))

    @overload
    def at_once(self, *functions: Callable[[], Awaitable[T]]) -> Values[T]: ...

    @overload
    def at_once(self, *functions: Callable[[], T]) -> Values[T]: ...

    def at_once(self, *functions: Callable[[], Any]) -> Any:
        """Run 2 to 256 functions that do the work themselves, and return their results as a list.

            trial.at_once(*[partial(fetch, delay=trial.seconds)] * 6)

        Each runs in a thread, or in a task if it is a coroutine function; then await this. They
        may be called several times, and alone too, so none may wait for another. The trial is
        clean when all take less than the longest alone plus half the shortest.
        """
        __tracebackhide__ = True
        attempt = self._attempt("at_once", *functions)
        if not 2 <= len(functions) <= MOST_FUNCTIONS:
            raise UsageError(
                f"at_once() takes 2 to {MOST_FUNCTIONS} functions, and was given {len(functions)}."
            )
        return attempt.run(at_once(attempt, functions))

    def together(
        self,
        first: Callable[[], Any],
        second: Callable[[], Any],
        *,
        done: Optional[HandleFunction] = None,
        wait: Optional[HandleFunction] = None,
    ) -> Any:
        """Time two activities alone and together. Each function launches one and gives its handle.

            trial.together(lambda: compute(trial.size), lambda: transfer(trial.size))

        Each is called several times, and its work drained. `done` and `wait` are as for `during`,
        and serve both handles. Await this if either is a coroutine function, or if its handle
        belongs to an event loop. For functions that do the work themselves, see `at_once`.
        """
        __tracebackhide__ = True
        attempt = self._attempt("together", first, second)
        return attempt.run(together(attempt, (first, second), adapter(done=done, wait=wait)))

    def record(
        self,
        *,
        read_ns: float,
        pending_before: bool,
        pending_after: bool,
        remaining_ns: float,
        lead_ns: float = 0,
        launch_ns: float = 0,
        queued_ns: Optional[float] = None,
    ) -> None:
        """Take the figures of a probe that launched, slept `self.lead_ns`, read and drained.

        Where `self.idle` is true, the probe must drain before it reads.

        Args:
            read_ns: How long the read took.
            pending_before: Whether the successor was pending just before the read.
            pending_after: The same, just after it.
            remaining_ns: From the end of the read to the end of the drain.
            lead_ns: From the launch's return to the read.
            launch_ns: How long the launch took.
            queued_ns: How much of the read was spent waiting for a core, if the probe knows.
        """
        __tracebackhide__ = True
        self._require("record")
        seen = recorded.measurement(
            {"pending_before": pending_before, "pending_after": pending_after},
            {"read_ns": read_ns, "remaining_ns": remaining_ns, "lead_ns": lead_ns}
            | {"launch_ns": launch_ns}
            | ({} if queued_ns is None else {"queued_ns": queued_ns}),
            self._request.lead_ns,
        )
        self._reserve()
        self._check.is_recorded = True
        if self._gate:
            self._gate.open()
            forced = recorded.gate_forced(seen, self._held, self._gate.forced_at)
            seen = replace(seen, gate_forced=forced)
        self._deliver(seen)

    @property
    def overlapped(self) -> bool:
        """After the measurement: whether the work was pending before and after the whole read.

            with trial.during(successor):
                block = allocator.allocate()
            if trial.overlapped:
                assert block is not held_by_successor

        Such an assertion is not vacuous, since `does_not_wait` passes only on such trials. After
        `throughout` it tells whether any read was so, and under `returns_early` whether the work
        outlived the call.
        """
        __tracebackhide__ = True
        if not CLAIMS[self._check.claim.name].has_work_in_flight:
            raise UsageError(f"overlapped is for a read or a launch, not for {self._claim_name}.")
        if not isinstance(seen := self._measurement, (Read, Launch)):
            raise UsageError("trial.overlapped is known only after the trial's measurement.")
        throughout = seen.pending_after
        if isinstance(seen, Read):
            throughout = seen.pending_before and (seen.pending_after or seen.reads > 0)
        return throughout and not (self.idle or seen.gate_forced)

    def verify(self, value: Any) -> None:
        """Require `value`, or every element of it, to be this trial's token.

        Raises:
            WrongResult: It is not. An earlier trial's token is reported as stale.
            UsageError: Under `does_not_wait`, it is still on a device, and was not waited for.
        """
        __tracebackhide__ = True
        self._require_current()
        check = self._check
        if "throughout" in check.claim.measured_by:
            self._refuse_if_queued(value)
        # Many arrays are compared one at a time, since a copy of them all may not fit.
        arrays = self._is_repeated(value) and all(getattr(each, "shape", ()) for each in value[:1])
        for each in value if arrays and value else [value]:
            if complaint := tokens.complaint(each, check.token_start, self._number):
                source = "read" if check.claim.words.suspect == "read" else "call"
                check.wrong_result(f"The {source} {complaint}")

    def hold(self, release: Callable[[], object]) -> None:
        """In a gated check, before the launch: give the function that opens the gate.

        It is called exactly once, perhaps from another thread, whatever happens to the trial.
        """
        __tracebackhide__ = True
        self._require_current()
        request = self._request
        if not self._check.limits.gated:
            raise UsageError("hold() needs a gated check: pass gated=True.")
        if not callable(release):
            raise UsageError(f"hold() takes the function that opens the gate, not {release!r}.")
        if self._gate or self._reserved:
            release()
            raise UsageError("Call hold() once in each trial, before the launch.")
        self._gate, self._held = Gate(release, self._check.gate_alarm), clock()
        if request.hold_ns:
            unseen = (request.lead_ns + request.hold_ns) * self._check.is_recorded
            self._gate.open_after(request.launch_hold_ns + unseen)
        else:
            self._gate.open()

    @property
    def _claim_name(self) -> str:
        return rules.function_name(self._check.claim)

    @property
    def _measurements(self) -> str:
        return " or ".join(f"trial.{name}()" for name in self._check.claim.measured_by)

    def _is_repeated(self, value: Any) -> bool:
        seen = self._measurement
        return isinstance(seen, Read) and bool(seen.typical_ns) and type(value) is list

    def _refuse_if_queued(self, value: Any) -> None:
        __tracebackhide__ = True
        seen = self._measurement
        if may_be_queued(value, was_waited_for=isinstance(seen, Read) and bool(seen.typical_ns)):
            raise UsageError(
                "verify was given an array that is still on a device, or lazy. A read that is only"
                " queued returns at once even if its result waits for the successor. Copy the value"
                " to the host inside the measurement, as with .tolist(), and verify the copy."
            )

    def _attempt(self, method: str, *functions: object) -> Attempt:
        __tracebackhide__ = True
        setting = self._setting(method)
        for function in functions:
            if not callable(function):
                getattr(function, "close", bool)()  # a coroutine, which would warn as well
                is_list = method == "at_once" and isinstance(function, (list, tuple))
                advice = "Unpack it with *." if is_list else "Leave the call itself to it."
                raise UsageError(
                    f"{method}() takes a function to call, and was given a"
                    f" {type(function).__name__}. {advice}"
                )
        return Attempt(setting, Place(sys._getframe(2)))

    def _setting(self, method: str) -> Setting:
        __tracebackhide__ = True
        self._require(method)
        self._require_current()
        require_real_threads_and_sleeps()
        check = self._check
        if "at_once" in check.claim.measured_by:
            check.first_measurement = check.first_measurement or method
            rules.require_one_way(check.first_measurement, method, check.limits)
        return Setting(
            check.claim,
            check.limits,
            self._request,
            self._began,
            check.time_left_ns,
            self._gate,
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

    def _require(self, method: str) -> None:
        __tracebackhide__ = True
        if method not in self._check.claim.measured_by:
            raise UsageError(
                f"{self._claim_name} is measured with {self._measurements}, not trial.{method}()."
            )

    def _require_current(self) -> None:
        __tracebackhide__ = True
        if self._check.trial is not self:
            raise UsageError(f"Trial {self._number} is over. Use the loop's current trial.")

    def _reserve(self) -> None:
        __tracebackhide__ = True
        self._require_current()
        if self._reserved:
            raise UsageError(f"A trial takes exactly one measurement, by {self._measurements}.")
        if self._check.limits.gated and not self._gate:
            raise UsageError("In a gated check, call trial.hold(release) before the launch.")
        self._reserved = True

    def _unmeasured(self) -> UsageError:
        return UsageError(
            f"Trial {self._number} ended without a measurement. Use {self._measurements} exactly"
            " once, and await it if it is asynchronous."
        )

    def _meet(self, handle: Handle) -> None:
        if self._hardware is Hardware:
            self._hardware = handle.hardware

    def _deliver(self, seen: Measurement) -> None:
        self._measurement = seen
