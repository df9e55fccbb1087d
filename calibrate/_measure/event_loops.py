"""What a measurement needs from the event loop that it runs on: asyncio's, uvloop's or trio's."""

from __future__ import annotations

import sys
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Union

from calibrate._process.patches import is_patched
from calibrate._support.times import MS, clock

_LONGER_THAN_A_TICK_NS = 50 * MS  # on Windows a loop's clock moves every 15.6 ms

Undoing = list[Callable[[], object]]  # clean-up steps, to be called in reverse order
_Task = Callable[[], Awaitable[None]]


def _advances(now: Callable[[], float]) -> bool:
    before, deadline = now(), clock() + _LONGER_THAN_A_TICK_NS
    while now() == before and clock() < deadline:
        pass
    return now() != before


class Asyncio:
    def __init__(self, task: Any) -> None:
        self._loop = task.get_loop()
        self.coroutine = task.get_coro()
        self.cancel = partial(self._loop.call_soon_threadsafe, task.cancel)
        self.sleep: Callable[[float], Awaitable[None]] = sys.modules["asyncio"].sleep
        self.cancelled: type[BaseException] = sys.modules["asyncio"].CancelledError
        self.call_soon: Callable[[Callable[[], object]], object] = self._loop.call_soon_threadsafe

    def keeps_real_time(self) -> bool:
        return not is_patched(time.monotonic) or _advances(self._loop.time)

    def first_turn(self) -> Iterator[float]:
        """The pauses after which a task that has just been made has run its first step."""
        yield 0.0

    def after_each_step(self, callback: Callable[[], object], until: Undoing) -> None:
        """Does nothing: asyncio runs a `call_soon` callback before the task's next step."""

    async def run_all(self, functions: Sequence[_Task], seconds: float) -> bool:
        """Runs each function in a task. False if any outlasted `seconds` and was cancelled."""
        tasks = [self._loop.create_task(function()) for function in functions]
        try:
            return not (await sys.modules["asyncio"].wait(tasks, timeout=seconds))[1]
        finally:
            for task in tasks:
                task.cancel()

    def tasks(self) -> list[Any]:
        """The outermost coroutine of each task. Safe to call from any thread."""
        return [task.get_coro() for task in sys.modules["asyncio"].all_tasks(self._loop)]

    def canceller(self, until: Undoing) -> Callable[[], object]:
        """A function with which any thread can cancel what the task is awaiting."""
        return self.cancel


class Trio:
    def __init__(self, task: Any) -> None:
        self._trio = sys.modules["trio"]
        self.coroutine = task.coro
        self.cancel = None  # only a scope can be cancelled
        self.sleep: Callable[[float], Awaitable[None]] = self._trio.sleep
        self.cancelled: type[BaseException] = self._trio.Cancelled
        token = self._trio.lowlevel.current_trio_token()
        self.call_soon: Callable[[Callable[[], object]], object] = token.run_sync_soon
        self._root = self._trio.lowlevel.current_root_task()

    def keeps_real_time(self) -> bool:
        if hasattr(self._trio.lowlevel.current_clock(), "autojump_threshold"):  # its MockClock
            return False
        return not is_patched(time.perf_counter) or _advances(self._trio.current_time)

    def first_turn(self) -> Iterator[float]:
        """Trio shuffles each round of tasks, so it takes two to be sure a new task has run."""
        yield from (0.0, 0.0)

    def after_each_step(self, callback: Callable[[], object], until: Undoing) -> None:
        """Needed because trio shuffles: a task may take two steps before a `call_soon` runs."""

        class Instrument:
            def after_task_step(self, task: object) -> None:
                callback()

        instrument = Instrument()
        self._trio.lowlevel.add_instrument(instrument)
        until.append(partial(self._trio.lowlevel.remove_instrument, instrument))

    async def run_all(self, functions: Sequence[_Task], seconds: float) -> bool:
        async with self._trio.open_nursery() as nursery:
            nursery.cancel_scope.deadline = self._trio.current_time() + seconds
            for function in functions:
                nursery.start_soon(function)
        return not nursery.cancel_scope.cancelled_caught

    def tasks(self) -> list[Any]:
        found = [self._root]
        for task in found:
            found += [child for nursery in task.child_nurseries for child in nursery.child_tasks]
        return [task.coro for task in found]

    def canceller(self, until: Undoing) -> Callable[[], object]:
        scope = self._trio.CancelScope().__enter__()
        until.append(partial(scope.__exit__, None, None, None))
        return lambda: self.call_soon(scope.cancel)


EventLoop = Union[Asyncio, Trio]


def current() -> EventLoop | None:
    """The calling task's event loop, or None outside a task."""
    trio, asyncio = sys.modules.get("trio"), sys.modules.get("asyncio")
    with suppress(RuntimeError):
        if trio:
            return Trio(trio.lowlevel.current_task())
    with suppress(RuntimeError):
        if asyncio and (task := asyncio.current_task()):
            return Asyncio(task)
    return None
