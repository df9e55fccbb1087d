"""Raises an error in a thread that is stuck."""

from __future__ import annotations

import ctypes
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

from calibrate._process import state

_errors: dict[Interrupter, BaseException] = {}  # that are on their way to the main thread


class Interrupted(BaseException):
    """The check's time limit has passed, and this is where its trial was stuck."""


class Interrupter:
    """A signal breaks the main thread's waits. Another thread is reached only between bytecodes."""

    def __init__(self) -> None:
        self._thread = 0
        self._changing = threading.Lock()

    def aim(self) -> None:
        """At the calling thread."""
        before, self._thread = self._thread, threading.get_ident()
        may_signal = self._thread != before and state.INTERRUPT and self._is_main()
        if may_signal and signal.getsignal(state.INTERRUPT) in (signal.SIG_DFL, _raise):
            state.interrupt_handler.wish(self, _raise)

    def interrupt(self, error: BaseException, unless: Callable[[], bool]) -> None:
        with self._changing:
            if unless():
                return
            if state.INTERRUPT and self._is_main() and signal.getsignal(state.INTERRUPT) is _raise:
                _errors[self] = error
                signal.pthread_kill(self._thread, state.INTERRUPT)
            else:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(self._thread), ctypes.py_object(Interrupted)
                )

    def withdraw(self) -> None:
        """The thread has come free by itself, and must not be hit somewhere else.

        An error that has been set is let in here. Python 3.11 can take one back, but that freezes
        every thread that has a trace function, as under coverage (coveragepy#1626).
        """
        with suppress(Interrupted), self._changing:
            _errors.pop(self, None)
            self._is_main()  # any call of a Python function lets it in

    def close(self) -> None:
        self.withdraw()
        state.interrupt_handler.withdraw(self)

    def _is_main(self) -> bool:
        return self._thread == threading.main_thread().ident


def _raise(number: int, frame: FrameType | None) -> None:
    __tracebackhide__ = True
    if _errors:
        raise _errors.popitem()[1]
