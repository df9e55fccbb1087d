"""The steps that every measurement shares: set-up, waiting for the work to end, and clean-up."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, NoReturn, TypeVar

from calibrate._engine.claim import Claim
from calibrate._engine.judge import SLOW, standing_of
from calibrate._hangs.watchdog import Watchdog
from calibrate._measure import event_loops, pauses
from calibrate._measure.accounts.runqueue import RunQueue, other_threads
from calibrate._measure.accounts.waiters import WaiterQueue
from calibrate._measure.accounts.workers import Workers
from calibrate._measure.crew import Crew
from calibrate._measure.drain import Drain, Undrained
from calibrate._measure.event_loops import Undoing
from calibrate._measure.gate import Gate
from calibrate._measure.pauses import AWAIT_ME, Pauses
from calibrate._model.errors import UsageError
from calibrate._model.limits import OVERDUE, Limits
from calibrate._model.measurements import Measurement
from calibrate._model.request import CALIBRATION, Request
from calibrate._model.verdicts import Decision
from calibrate._process import stack, state
from calibrate._process.alarm import Alarm
from calibrate._process.patches import unseen_by_loop_guards
from calibrate._runtimes.handle import Handle, Waiter
from calibrate._support.times import MS, clock

T = TypeVar("T")

_WORTH_SAMPLING_NS = 1 * MS  # in a briefer read, waking the sampler would be a large part of it


@dataclass
class Habits:
    """What a check's earlier trials have shown of the user's functions, for the later ones."""

    is_awaited: bool = False  # the timed call is awaited, even if it is no coroutine function
    in_tasks: set[int] = field(default_factory=set)  # indexes of `at_once`'s awaited functions
    extremes: tuple[int, ...] = ()  # indexes of the first and last to end in the latest joint run
    crew: Crew = field(default_factory=Crew)  # the threads for `at_once`'s plain functions


class Setting(NamedTuple):
    """What a measurement needs from its trial and its check."""

    claim: Claim
    limits: Limits
    request: Request
    began: int
    time_left_ns: float  # when the trial began
    gate: Gate | None
    sampler: Alarm
    queue: RunQueue
    workers: Workers
    habits: Habits
    watchdog: Watchdog
    reserve: Callable[[], None]  # raises unless this is the trial's one measurement
    meet: Callable[[Handle], None]
    deliver: Callable[[Measurement], None]
    note_error: Callable[[BaseException], None]
    give_up: Callable[[Decision], NoReturn]

    def is_slow(self, seen: Measurement) -> bool:
        """Whether the judge would find it slow. Only then is a costly excuse worth measuring."""
        return standing_of(self.claim.figures(seen, self.request, self.limits))[0] == SLOW


class Attempt:
    def __init__(self, setting: Setting, place: stack.Place) -> None:
        self.setting, self.request, self.place = setting, setting.request, place
        self.event_loop: event_loops.EventLoop | None = None
        self.queue = setting.queue
        self.while_timing: Undoing = []
        self.lines: stack.Lines = []  # where a sample found the suspect stuck
        self.deferred_error: BaseException | None = None  # raised once the measurement has ended
        self._until_drained: Undoing = []
        self._drains: list[Drain] = []
        self._unvouched: list[Drain] = []
        self._has_waiter = self._sampling = False

    def run(self, procedure: Pauses[Any]) -> Any:
        __tracebackhide__ = True
        return pauses.run(self.guard(procedure))

    def guard(self, procedure: Pauses[T]) -> Pauses[T]:
        __tracebackhide__ = True
        try:
            result = yield from procedure
            if self.deferred_error is not None and self.setting.watchdog.decision:
                raise self.deferred_error
        except BaseException as error:
            yield from self.abandon(error)
            raise
        if self.deferred_error is not None:
            raise self.deferred_error
        return result

    def become_async(self) -> Pauses[None]:
        __tracebackhide__ = True
        if self.event_loop:
            return
        if not (loop := event_loops.current()):
            raise UsageError("This measurement must be awaited, in a task of asyncio or trio.")
        if not loop.keeps_real_time():
            raise UsageError(
                "This event loop's clock is frozen or simulated, as by freezegun or trio's"
                " MockClock, and a check needs its timers to keep real time. Run it without that,"
                " or with freezegun's real_asyncio=True."
            )
        yield AWAIT_ME
        self.event_loop = loop = event_loops.current()
        if loop:
            self.place.coroutine = loop.coroutine
            self.place.cancel = loop.canceller(self._until_drained)

    def begin(self) -> None:
        """Starts the measurement. The work may already be running, so this must be quick."""
        __tracebackhide__ = True
        self.setting.reserve()
        self.setting.watchdog.measure(self.place, self.deadline())
        self._until_drained.append(self.setting.watchdog.measured)
        # A garbage collection inside the read would look like a wait.
        self.while_timing.append(state.pause_the_collector())

    def switch_every(self, interval_ns: float) -> None:
        """Sets how long a thread may keep the GIL from another, until timing ends."""
        self.while_timing.append(state.switch_every(interval_ns))

    def end_timing(self) -> None:
        self.stop_sampling()
        with unseen_by_loop_guards():
            _undo(self.while_timing)

    def others_queues(self) -> list[RunQueue]:
        """The run queues of the user's other threads. They are closed when timing ends."""
        queues = [RunQueue((os.getpid(), each)) for each in other_threads()]
        self.while_timing += [queue.close for queue in queues]
        return queues

    def queue_of(self, waiter: Waiter) -> WaiterQueue:
        """Call before the waiter starts. The queue is closed when the measurement ends."""
        queue = WaiterQueue(waiter)
        self._until_drained.append(queue.close)
        return queue

    def look_for_workers(self) -> None:
        """Call after timing, so that the next trial knows whose run queues to read."""
        self.setting.workers.end()
        if self.request.phase == CALIBRATION:
            self.setting.workers.survey()

    def drain_of(self, handle: Handle) -> Drain:
        deadline, setting = self.deadline(), self.setting
        setting.watchdog.allow_until(deadline)
        work, is_async = setting.claim.words.work, bool(self.event_loop)
        drain = Drain(handle, setting.limits, self._overdue_ns, deadline, work, is_async=is_async)
        self._drains = [*(each for each in self._drains if not each.tried), drain]
        if not handle.vouched:
            self._unvouched.append(drain)
            self._has_waiter |= bool(handle.waiter)
        return drain

    def sample_later(self) -> None:
        """Samples the stack if the suspect is still running after `stack_after_ns`."""
        if self.request.stack_after_ns >= _WORTH_SAMPLING_NS:
            self._sampling = True
            self.setting.sampler.set(self.request.stack_after_ns, self._sample)

    def _sample(self) -> None:
        lines = self.place.running() or self.place.awaiting()
        if self._sampling:  # a sampler that wakes late would catch the drain, not the read
            self.lines = lines

    def stop_sampling(self) -> None:
        if self._sampling:
            self._sampling = False
            self.setting.sampler.clear()

    def deliver(self, seen: Measurement) -> None:
        __tracebackhide__ = True
        self.end_timing()
        _undo(self._until_drained)
        wants_stack = self.lines or self.request.stack_after_ns or self.request.witness_ns
        if wants_stack and not seen.stack:
            # The measurement's own line stands if the read is too brief to sample.
            text = stack.text(self.lines or [self.place.line])
            seen = replace(seen, stack=text, stack_caught=bool(self.lines))
        if drains := self._unvouched:
            done, wait = max(each.done_ns for each in drains), max(each.wait_ns for each in drains)
            seen = replace(seen, done_ns=done, wait_ns=wait, has_waiter=self._has_waiter)
        self.setting.deliver(seen)

    def abandon(self, error: BaseException) -> Pauses[None]:
        """Leave nothing held or running, and let `error` be the one that surfaces."""
        __tracebackhide__ = True
        setting = self.setting
        self.end_timing()
        with suppress(Exception):
            if setting.gate:
                setting.gate.open()
        failure = error.decision if isinstance(error, Undrained) else setting.watchdog.decision
        # A coroutine that is being closed may not await.
        may_wait = not (failure or (isinstance(error, GeneratorExit) and self.event_loop))
        try:
            for drain in self._drains * may_wait:
                drain.hurry()
                yield from drain.to_the_end()
        except BaseException as second:
            if isinstance(second, (KeyboardInterrupt, SystemExit, GeneratorExit)):
                raise
        finally:
            _undo(self._until_drained)
        if failure and not isinstance(error, GeneratorExit):
            setting.give_up(failure)
        setting.note_error(error)

    def deadline(self) -> float:
        # Work that keeps to its plan is drained even if the check's time runs out meanwhile.
        setting = self.setting
        return max(setting.began + setting.time_left_ns, clock() + self._overdue_ns)

    @property
    def _overdue_ns(self) -> float:
        return OVERDUE * max(self.setting.limits.max_window_ns, self.request.window_ns)


def _undo(steps: Undoing) -> None:
    while steps:
        steps.pop()()
