"""Raises an error in a thread that is stuck."""

from __future__ import annotations

import ctypes
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

# One that neither pytest-timeout nor a profiler uses. Windows cannot signal a thread.
_SIGNAL: int = getattr(signal, "SIGRTMAX", 0) - 3
if _SIGNAL < 0:
    _SIGNAL = getattr(signal, "SIGUSR2", 0)

_on_main_thread: set[Interrupter] = set()


class Interrupted(BaseException):
    """The check's time limit has passed, and this is where its trial was stuck."""


class Interrupter:
    """A signal breaks the main thread's waits. Another thread is reached only between bytecodes."""

    def __init__(self) -> None:
        self._thread = 0
        self._error: BaseException | None = None
        self._is_pending = False
        self._changing = threading.Lock()

    def aim(self) -> None:
        """At the calling thread."""
        before, self._thread = self._thread, threading.get_ident()
        if self._thread != before and _SIGNAL and self._is_main():
            if signal.getsignal(_SIGNAL) == signal.SIG_DFL:
                signal.signal(_SIGNAL, _raise)
            if signal.getsignal(_SIGNAL) is _raise:
                _on_main_thread.add(self)

    def interrupt(self, error: BaseException, unless: Callable[[], bool]) -> None:
        with self._changing:
            if unless():
                return
            if self in _on_main_thread and self._is_main():
                self._error = error
                signal.pthread_kill(self._thread, _SIGNAL)
            else:
                self._is_pending = True
                self._set_async(ctypes.py_object(Interrupted))

    def withdraw(self) -> None:
        """The thread has come free by itself, and must not be hit somewhere else."""
        with self._changing:
            self._error = None
            if self._is_pending:
                self._is_pending = False
                self._set_async(None)

    def close(self) -> None:
        self.withdraw()
        _on_main_thread.discard(self)
        if _SIGNAL and not _on_main_thread and signal.getsignal(_SIGNAL) is _raise:
            with suppress(ValueError):  # on another thread; the idle handler does no harm
                signal.signal(_SIGNAL, signal.SIG_DFL)

    def _is_main(self) -> bool:
        return self._thread == threading.main_thread().ident

    def _set_async(self, error: object) -> None:
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self._thread), error)


def _raise(number: int, frame: FrameType | None) -> None:
    __tracebackhide__ = True
    for interrupter in list(_on_main_thread):
        error, interrupter._error = interrupter._error, None
        if error:
            raise error
