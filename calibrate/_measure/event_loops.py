"""What a measurement needs from the event loop that it runs on: asyncio's, uvloop's or trio's."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, Union

Undoing = list[Callable[[], object]]  # called later, the last first


class Asyncio:
    def __init__(self, task: Any) -> None:
        self._loop = task.get_loop()
        self.coroutine = task.get_coro()
        self.cancel = partial(self._loop.call_soon_threadsafe, task.cancel)
        self.sleep: Callable[[float], Awaitable[None]] = sys.modules["asyncio"].sleep

    def beat(self, beat: Callable[[], float], until: Undoing) -> None:
        """Call `beat` soon, and then again after the seconds that it returns."""

        def again() -> None:
            timers[0] = self._loop.call_later(beat(), again)

        timers = [self._loop.call_soon(again)]
        until.append(lambda: timers[0].cancel())

    def canceller(self, until: Undoing) -> Callable[[], object]:
        """A function with which any thread can cancel what the task is awaiting."""
        return self.cancel


class Trio:
    def __init__(self, task: Any) -> None:
        self._trio = sys.modules["trio"]
        self.coroutine = task.coro
        self.cancel = None  # only a scope can be cancelled
        self.sleep: Callable[[float], Awaitable[None]] = self._trio.sleep

    def beat(self, beat: Callable[[], float], until: Undoing) -> None:
        scope = self._trio.CancelScope()

        async def beating() -> None:
            with scope:
                while not scope.cancel_called:
                    await self.sleep(beat())

        # A nursery would wrap the measured call's own errors in a group.
        self._trio.lowlevel.spawn_system_task(beating)
        until.append(scope.cancel)

    def canceller(self, until: Undoing) -> Callable[[], object]:
        scope = self._trio.CancelScope().__enter__()
        until.append(partial(scope.__exit__, None, None, None))
        token = self._trio.lowlevel.current_trio_token()
        return lambda: token.run_sync_soon(scope.cancel)


EventLoop = Union[Asyncio, Trio]


def current() -> EventLoop | None:
    """None outside a task."""
    trio, asyncio = sys.modules.get("trio"), sys.modules.get("asyncio")
    with suppress(RuntimeError):
        if trio:
            return Trio(trio.lowlevel.current_task())
    with suppress(RuntimeError):
        if asyncio and (task := asyncio.current_task()):
            return Asyncio(task)
    return None
