"""A handle for work that has a wait but no query. A background thread waits, and sets a future."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress

from calibrate._device.identity import Hardware
from calibrate._model.errors import UsageError
from calibrate._process.patches import unseen_by_loop_guards
from calibrate._runtimes.handle import Handle, background_thread, settle

_HEAD_START = 0.0005  # seconds


def of_wait(wait: Callable[[], object], hardware: Callable[[], Hardware] = Hardware) -> Handle:
    if inspect.iscoroutinefunction(wait):
        raise UsageError(
            "A wait that must be awaited cannot run in a thread. Give done= too, or let the handle"
            " be a task that awaits it."
        )
    waiter = _Waiter(wait)
    return Handle(
        lambda: waiter.future.done(),
        lambda: waiter.future.result(),
        block=waiter.block,
        hardware=hardware,
        vouched=False,
        waiter=waiter,
    )


class _Waiter:
    def __init__(self, wait: Callable[[], object]) -> None:
        self._wait = wait
        self._future: futures.Future[object] = futures.Future()
        self._may_end = threading.Event()
        self._may_end.set()
        self.thread = background_thread(self._run)

    def _run(self) -> None:
        settle(self._future, self._wait)
        self._may_end.wait()

    def stay(self) -> Callable[[], None]:
        self._may_end.clear()
        return self._may_end.set

    @property
    def future(self) -> futures.Future[object]:
        """The wait's future. Its thread starts on first use, so never between two launches."""
        if self.thread.ident is None:
            with unseen_by_loop_guards():
                self.thread.start()
                # Give the thread a head start, so that finished work does not seem pending. A wait
                # that holds the GIL then shows here, and not in the read, which would be blamed.
                self.block(_HEAD_START)
        return self._future

    def block(self, seconds: float) -> None:
        with suppress(futures.TimeoutError):
            self.future.exception(seconds)
