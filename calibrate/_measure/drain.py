"""Waits for a successor to end, but not for ever."""

from __future__ import annotations

import inspect
from collections.abc import Callable

from calibrate._measure.pauses import Pauses, poll
from calibrate._model.limits import Limits
from calibrate._model.verdicts import NS, Decision, failure
from calibrate._process.patches import unseen_by_loop_guards
from calibrate._runtimes.handle import Handle, in_background
from calibrate._support.times import MS, clock, duration

_AT_ONCE_NS = 50 * MS  # a wait that returns within this had nothing left to wait for
A_DAY_NS = 86_400e9  # longer timeouts overflow on some systems


class Undrained(Exception):
    """The successor's end could not be seen."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision.summary)
        self.decision = decision


class Drain:
    def __init__(
        self,
        handle: Handle,
        limits: Limits,
        overdue_ns: float,
        deadline: float,
        work: str,
        *,
        is_async: bool,
    ) -> None:
        self.done_ns = 0  # how long the first call of the handle's `done` took
        self.wait_ns = 0  # how long its final `wait` took
        self._handle, self._limits, self._is_async = handle, limits, is_async
        self._began, self._deadline, self._work = clock(), deadline, work
        self._overdue_ns = overdue_ns
        self.tried = False

    def is_done(self) -> bool:
        if self.done_ns:
            return bool(self._handle.done())
        began = clock()
        is_done = bool(self._handle.done())
        self.done_ns = max(1, clock() - began)
        return is_done

    def until(self, condition: Callable[[], object]) -> Pauses[None]:
        if not (yield from poll(condition, self._deadline)):
            self.tried = True
            raise self._never_ended()

    def ends_within(self, patience_ns: int) -> Pauses[bool]:
        yield from self._pause_until_done(min(clock() + patience_ns, self._deadline))
        return bool(self._handle.done())

    def hurry(self) -> None:
        """Waits only until the work is overdue: the test is failing, perhaps by its timeout."""
        self._deadline = min(self._deadline, clock() + self._overdue_ns)

    def to_the_end(self) -> Pauses[None]:
        """Waits for the successor, and raises its error if any. Does nothing the second time."""
        __tracebackhide__ = True
        if self.tried:
            return
        handle = self._handle
        deadline = self._deadline
        if self._may_test_flag():
            deadline = min(clock() + self._overdue_ns, (clock() + deadline) / 2)
        yield from self._pause_until_done(deadline)
        self.tried = True
        if not handle.done():
            if not self._may_test_flag():
                raise self._never_ended()
            yield from self._wait_in_spite_of_flag()
            return
        began = clock()
        result = handle.wait()
        # A blocking wait may return its handle, which may be awaitable but needs no awaiting.
        may_await = self._is_async or inspect.iscoroutine(result)
        if may_await and inspect.isawaitable(result) and handle.task is None:
            yield result
        self.wait_ns = clock() - began

    def _may_test_flag(self) -> bool:
        return not (self._handle.vouched or self._is_async)

    def _pause_until_done(self, deadline: float) -> Pauses[None]:
        if self.is_done():
            return
        handle = self._handle
        seconds = min(max(0.0, deadline - clock()), A_DAY_NS) / 1e9
        if handle.task is not None:
            import asyncio

            yield asyncio.wait([handle.task], timeout=seconds)
        elif handle.block and not self._is_async:
            with unseen_by_loop_guards():
                handle.block(seconds)
        else:
            yield from poll(handle.done, deadline, spin=handle.spins)

    def _wait_in_spite_of_flag(self) -> Pauses[None]:
        """Tests a long-overdue `done` against `wait`, on a thread since `wait` may hang."""
        asked = clock()
        waiting = in_background(self._handle.wait)
        yield from self.until(waiting.done)
        waiting.result()
        took = clock() - asked
        if took < _AT_ONCE_NS or not (yield from poll(self._handle.done, clock() + _AT_ONCE_NS)):
            raise Undrained(_stuck_flag(asked - self._began, took))

    def _never_ended(self) -> Undrained:
        waited = clock() - self._began
        decision = failure(
            "time-limit",
            f"The {self._work} was still pending at the time limit, after {duration(waited)}.",
            (waited, self._limits.time_limit_ns, NS),
            f"See that the {self._work} ends by itself, and that done and started tell the truth.",
        )
        return Undrained(decision)


def _stuck_flag(polled_ns: float, wait_ns: float) -> Decision:
    return failure(
        "bad-handle",
        f"The handle was pending for {duration(polled_ns)}, and its wait then returned after"
        f" {duration(wait_ns)}: the two disagree about the end of its work.",
        (polled_ns, wait_ns, NS),
        "Pass a done= that turns true by itself at the end, and a wait= that waits for the end.",
    )
