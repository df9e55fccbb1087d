"""Raises an error in a thread that is stuck."""

from __future__ import annotations

import ctypes
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

from calibrate._process.shared import Shared

# A signal that neither pytest-timeout nor a profiler uses. 0 on Windows, which has none.
_SIGNAL: int = getattr(signal, "SIGRTMAX", 0) - 3
if _SIGNAL < 0:
    _SIGNAL = getattr(signal, "SIGUSR2", 0)

_errors: dict[Interrupter, BaseException] = {}  # signalled to the main thread, but not yet raised


def _set_handler(handler: Any) -> None:
    # Only the main thread may set a handler. If ours is left behind, it does nothing.
    with suppress(ValueError):
        signal.signal(_SIGNAL, handler)


_handler: Shared[Any] = Shared(
    lambda: signal.getsignal(_SIGNAL), _set_handler, lambda same: next(iter(same))
)


class Interrupted(BaseException):
    """The check's time limit has passed, and this is where its trial was stuck."""


class Interrupter:
    """A signal breaks the main thread's waits. Another thread is reached only between bytecodes."""

    def __init__(self) -> None:
        self._thread = 0
        self._changing = threading.Lock()

    def aim(self) -> None:
        """Makes the calling thread the one to interrupt."""
        before, self._thread = self._thread, threading.get_ident()
        may_signal = self._thread != before and _SIGNAL and self._is_main()
        if may_signal and signal.getsignal(_SIGNAL) in (signal.SIG_DFL, _raise):
            _handler.wish(self, _raise)

    def interrupt(self, error: BaseException, unless: Callable[[], bool]) -> None:
        with self._changing:
            if unless():
                return
            if _SIGNAL and self._is_main() and signal.getsignal(_SIGNAL) is _raise:
                _errors[self] = error
                signal.pthread_kill(self._thread, _SIGNAL)
            else:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(self._thread), ctypes.py_object(Interrupted)
                )

    def withdraw(self) -> None:
        """Cancels a pending interrupt, so that a thread that came free is not hit elsewhere.

        A pending asynchronous exception is raised and swallowed here. Clearing it instead freezes,
        on Python 3.11, every thread with a trace function, as under coverage (coveragepy#1626).
        """
        with suppress(Interrupted), self._changing:
            _errors.pop(self, None)
            self._is_main()  # calling any Python function raises the pending exception

    def close(self) -> None:
        self.withdraw()
        _handler.withdraw(self)

    def _is_main(self) -> bool:
        return self._thread == threading.main_thread().ident


def _raise(number: int, frame: FrameType | None) -> None:
    __tracebackhide__ = True
    if _errors:
        raise _errors.popitem()[1]
