"""Waits for a successor to end, but not for ever."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from time import perf_counter_ns as clock

from calibrate._engine import failures
from calibrate._engine.records import Decision, Plan
from calibrate._engine.thresholds import MS, WATCHDOG
from calibrate._measure.pauses import Pauses, poll
from calibrate._runtimes.handle import Handle, in_background

_AT_ONCE_NS = 50 * MS  # a wait that returns within this had nothing left to wait for
_A_DAY_NS = 86_400e9  # longer timeouts overflow on some systems


class Undrained(Exception):
    """The successor's end could not be seen."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision.summary)
        self.decision = decision


class Drain:
    def __init__(self, handle: Handle, plan: Plan, time_left_ns: float, *, is_async: bool) -> None:
        self.wait_ns = 0  # what the final `wait` cost
        self._handle, self._plan, self._is_async = handle, plan, is_async
        self._began = clock()
        self._longest_ns = WATCHDOG * plan.max_window_ns
        # A successor within its plan is drained even if the check's time runs out meanwhile.
        self._deadline = self._began + max(time_left_ns, self._longest_ns)
        self._tried = False

    def until(self, condition: Callable[[], object]) -> Pauses[None]:
        if not (yield from poll(condition, self._deadline)):
            self._tried = True
            raise self._never_ended()

    def to_the_end(self) -> Pauses[None]:
        """Raises the successor's own error. Does nothing the second time."""
        __tracebackhide__ = True
        if self._tried:
            return
        handle = self._handle
        yield from self._pause_until_done()
        self._tried = True
        if not handle.done():
            if not self._may_test_flag():
                raise self._never_ended()
            yield from self._wait_in_spite_of_flag()
            return
        began = clock()
        if inspect.isawaitable(result := handle.wait()) and handle.task is None:
            yield result
        self.wait_ns = clock() - began

    def _may_test_flag(self) -> bool:
        return not (self._handle.vouched or self._is_async)

    def _pause_until_done(self) -> Pauses[None]:
        handle, deadline = self._handle, self._deadline
        if self._may_test_flag():
            deadline = min(clock() + self._longest_ns, (clock() + deadline) / 2)
        seconds = min(max(0.0, deadline - clock()), _A_DAY_NS) / 1e9
        if handle.task is not None and not handle.done():
            import asyncio

            yield asyncio.wait([handle.task], timeout=seconds)
        elif handle.block and not self._is_async:
            handle.block(seconds)
        else:
            yield from poll(handle.done, deadline, spin=handle.spins)

    def _wait_in_spite_of_flag(self) -> Pauses[None]:
        """Long overdue, so see whether `wait` agrees. On a thread, since it may never return."""
        asked = clock()
        waiting = in_background(self._handle.wait)
        yield from self.until(waiting.done)
        waiting.result()
        took = clock() - asked
        if took < _AT_ONCE_NS or not (yield from poll(self._handle.done, clock() + _AT_ONCE_NS)):
            raise Undrained(failures.stuck_flag(asked - self._began, took))

    def _never_ended(self) -> Undrained:
        return Undrained(failures.never_ended(clock() - self._began, self._plan.time_limit_ns))
