"""Times a read against a successor, and always drains the successor."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from time import perf_counter_ns as clock
from types import FrameType, TracebackType
from typing import NoReturn

from calibrate._engine.records import (
    BEFORE_READ,
    DURING_READ,
    WAITS,
    Decision,
    Measurement,
    Plan,
    Request,
)
from calibrate._measure import pauses
from calibrate._measure.alarm import Alarm
from calibrate._measure.drain import Drain, Undrained
from calibrate._measure.gate import Gate
from calibrate._measure.gil import spinning_thread, times_blocked
from calibrate._measure.pauses import TIMER_SLACK_NS, Pauses
from calibrate._measure.stack import StackSampler
from calibrate._model.errors import UsageError
from calibrate._runtimes.handle import Handle


@dataclass(frozen=True)
class Setting:
    """The trial that a measurement belongs to."""

    plan: Plan
    request: Request
    began: int
    time_left_ns: float
    gate: Gate | None
    claim: Callable[[], None]  # raises unless this is the trial's one measurement
    deliver: Callable[[Measurement], None]
    interrupt: Callable[[BaseException], None]
    give_up: Callable[[Decision], NoReturn]


class During:
    def __init__(self, handle: Handle, setting: Setting) -> None:
        self._handle, self._setting = handle, setting
        self._attendants = ExitStack()
        self._sampler: StackSampler | None = None
        self._launched = self._began = self._blocked = 0
        self._pending_before = False

    # Each clock reading is the statement next to the body, so that it times little else.
    def __enter__(self) -> None:
        __tracebackhide__ = True
        if self._handle.task is not None:
            raise UsageError("An asyncio successor needs `async with trial.during(...)`.")
        self._prepare(sys._getframe(1), is_async=False)
        try:
            pauses.run(self._before())
        except BaseException as error:
            pauses.run(self._abandon(error))
            raise
        self._began = clock()

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        ended = clock()
        __tracebackhide__ = True
        if error is not None:
            pauses.run(self._abandon(error))
            return
        try:
            pauses.run(self._after(ended))
        except BaseException as late:
            pauses.run(self._abandon(late))
            raise

    async def __aenter__(self) -> None:
        __tracebackhide__ = True
        self._prepare(sys._getframe(1), is_async=True)
        try:
            await pauses.run_async(self._before())
        except BaseException as error:
            await pauses.run_async(self._abandon(error))
            raise
        self._began = clock()

    async def __aexit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        ended = clock()
        __tracebackhide__ = True
        if error is not None:
            await pauses.run_async(self._abandon(error))
            return
        try:
            await pauses.run_async(self._after(ended))
        except BaseException as late:
            await pauses.run_async(self._abandon(late))
            raise

    def _prepare(self, with_frame: FrameType, *, is_async: bool) -> None:
        setting = self._setting
        self._is_async = is_async
        self._drain = Drain(self._handle, setting.plan, setting.time_left_ns, is_async=is_async)
        if setting.request.stack_after_ns is not None:
            task = sys.modules["asyncio"].current_task() if is_async else None
            self._sampler = StackSampler(with_frame, task)

    def _before(self) -> Pauses[None]:
        __tracebackhide__ = True
        handle, request, gate = self._handle, self._setting.request, self._setting.gate
        self._setting.claim()
        if gc.isenabled():  # a collection inside the read would pass for a wait
            gc.disable()
            self._attendants.callback(gc.enable)
        if request.idle:
            self._launched = clock()
            yield from self._drain.to_the_end()
            if request.crowded:
                self._attendants.enter_context(spinning_thread())
            return

        if started := handle.started:
            yield from self._drain.until(lambda: started() or handle.done())
        self._launched = clock()
        if gate and request.hold_ns:
            gate.open_after(request.lead_ns + request.launch_hold_ns)
        yield from self._lead(request.lead_ns)
        if gate and request.hold_ns:
            gate.open_after(request.hold_ns)
        if self._sampler and request.stack_after_ns is not None:
            alarm = Alarm()
            self._attendants.callback(alarm.close)
            alarm.set(request.stack_after_ns, self._sampler.sample)
        self._blocked = times_blocked()
        self._pending_before = not handle.done()

    def _lead(self, lead_ns: int) -> Pauses[None]:
        if self._is_async:
            # A task starts only when its creator yields. A synchronize gets no such help.
            if self._setting.plan.claim != WAITS or lead_ns:
                yield lead_ns / 1e9
        elif lead_ns > TIMER_SLACK_NS or (lead_ns and not self._handle.spins):
            yield max(1, lead_ns - TIMER_SLACK_NS) / 1e9
        else:  # no sleep is this short, and this successor runs without our giving way
            while clock() < self._launched + lead_ns:
                pass

    def _after(self, ended: int) -> Pauses[None]:
        __tracebackhide__ = True
        setting, idle = self._setting, self._setting.request.idle
        pending_after = not idle and not self._handle.done()
        blocked = 0 if idle else times_blocked() - self._blocked
        self._attendants.close()
        forced = ""
        if setting.gate:
            setting.gate.open()
            if (forced_at := setting.gate.forced_at) is not None:
                forced = DURING_READ if self._began <= forced_at <= ended else BEFORE_READ
        yield from self._drain.to_the_end()
        drained = clock()
        setting.deliver(
            Measurement(
                read_ns=ended - self._began,
                pending_before=self._pending_before,
                pending_after=pending_after,
                remaining_ns=self._drain.wait_ns if idle else drained - ended,
                lead_ns=0 if idle else self._began - self._launched,
                launch_ns=self._launched - setting.began,
                gate_forced=forced,
                in_process=True,
                times_blocked=blocked,
                stack=self._sampler.text() if self._sampler else "",
                stack_caught=bool(self._sampler and self._sampler.caught),
            )
        )

    def _abandon(self, error: BaseException) -> Pauses[None]:
        """Leave nothing held or running, and let `error` be the one that surfaces."""
        __tracebackhide__ = True
        self._attendants.close()
        if isinstance(error, Undrained):
            self._setting.give_up(error.decision)
        self._setting.interrupt(error)
        with suppress(Exception):
            if self._setting.gate:
                self._setting.gate.open()
        if isinstance(error, GeneratorExit) and self._is_async:
            return  # a coroutine that is being closed may not await
        try:
            yield from self._drain.to_the_end()
        except BaseException as second:
            if isinstance(second, KeyboardInterrupt | SystemExit | GeneratorExit):
                raise
