"""A timer that ends the process without the GIL, and that Ctrl-Z does not set off.

A plain timer, such as faulthandler's, fires the moment that a suspended process resumes, before
any Python can cancel it. A fuse first burns for a few seconds more, in which Python can cut it.

That takes several native calls in a row, with no Python between them. glibc makes such calls when
a thread ends: the destructor of each thread-specific key, in the keys' order, with the key's
value. So a fuse is a thread that sets one key for each step, and ends. Deleting a key skips its
step.
"""

from __future__ import annotations

import ctypes
import faulthandler
import os
import signal
import sys
import threading
import time
from ctypes import byref, c_long, c_uint, c_ulong, c_void_p
from typing import Any

from calibrate._support import runner

BURN_SECONDS = 3

_ThreadFunction = ctypes.CFUNCTYPE(c_void_p, c_void_p)
_TimerSetting = c_long * 4  # itimerspec: an interval and the time left, in seconds and nanoseconds


def is_available() -> bool:
    return sys.platform == "linux" and hasattr(_libc, "gnu_get_libc_version")


if sys.platform == "linux":
    _libc = ctypes.CDLL(None)
    _libc.fdopen.restype = c_void_p
    _SHOW_STACKS = signal.SIGRTMAX - 4


class Fuse:
    """Unlit until `light`. Raises OSError if the system has no file, key or thread to spare."""

    def __init__(self) -> None:
        self._keys: list[int] = []
        self._thread, self._is_lit = c_ulong(), False
        self._timer = _libc.timerfd_create(time.CLOCK_MONOTONIC, os.O_CLOEXEC)
        self._stream = c_void_p(_libc.fdopen(self._timer, b"r"))
        if not self._stream:
            raise OSError("cannot make a timer")
        try:
            self._start(
                (_libc.getc_unlocked, self._stream.value),  # blocks until the timer expires
                *[(_libc.sleep, 1)] * BURN_SECONDS,
                (_libc["raise"], _SHOW_STACKS),
                (_libc._exit, 1),
            )
        except BaseException:
            self.cut()
            raise
        faulthandler.register(_SHOW_STACKS, runner.stderr, all_threads=True)

    def light(self, after_ns: float) -> bool:
        """Sets when the fuse begins to burn. False if it is already burning, and must be cut."""
        was_lit, self._is_lit = self._is_lit, True
        return self._set_timer(after_ns) or not was_lit

    def cut(self) -> None:
        self._delete_keys()
        if self._thread:
            self._set_timer(0)
            _libc.pthread_join(self._thread, None)
        self.forget()

    def forget(self) -> None:
        """Frees the fuse. Safe in a forked child, which has no fuse thread and shares the timer."""
        self._delete_keys()
        faulthandler.unregister(_SHOW_STACKS)
        _libc.fclose(self._stream)

    def _start(self, *steps: tuple[Any, int | None]) -> None:
        for function, _ in steps:
            if _libc.pthread_key_create(byref(key := c_uint()), function):
                raise OSError("no thread-specific key is left")
            self._keys.append(key.value)
        if (keys := list(self._keys)) != sorted(keys):  # another thread freed one meanwhile
            raise OSError("the steps would run out of order")
        is_ready = threading.Event()

        def prepare(_: object) -> None:
            # A signal would end a step's wait early.
            signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - {_SHOW_STACKS})
            for key, (_, argument) in zip(keys, steps):
                _libc.pthread_setspecific(key, c_void_p(argument))
            is_ready.set()

        self._prepare = _ThreadFunction(prepare)  # it must outlive the thread
        if _libc.pthread_create(byref(self._thread), None, self._prepare, None):
            self._thread = c_ulong()
            raise OSError("cannot start a thread")
        is_ready.wait()

    def _set_timer(self, after_ns: float) -> bool:
        """Sets the timer, and returns whether its previous setting still had time left."""
        seconds, nanoseconds = divmod(max(1, round(after_ns)), 1_000_000_000)
        before = _TimerSetting()
        _libc.timerfd_settime(self._timer, 0, _TimerSetting(0, 0, seconds, nanoseconds), before)
        return any(before)

    def _delete_keys(self) -> None:
        while self._keys:
            _libc.pthread_key_delete(self._keys.pop())  # last first, so `_exit` is cancelled first
