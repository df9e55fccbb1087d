"""The time that a thread has spent waiting for a core, where the kernel tells it."""

from __future__ import annotations

import ctypes
import os
import sys
import threading
from contextlib import suppress
from time import perf_counter_ns as clock

_LINE_BYTES = 96
_MOST_THREADS = 16  # each costs a few microseconds at every look

if sys.platform == "linux":
    # Unlike os.pread this keeps the GIL, which another thread might not give back for a while.
    _pread = ctypes.PyDLL(None).pread
    _pread.argtypes = (ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_long)


def other_threads() -> list[int]:
    """The native ids of this process's newest Python threads, but for our own."""
    theirs = (each for each in threading.enumerate() if not each.name.startswith("calibrate-"))
    found = [each.native_id for each in theirs if each.native_id]
    return [each for each in found if each != threading.get_native_id()][-_MOST_THREADS:]


class RunQueue:
    """Of the thread with this native id, or else of the one that makes it. Any thread may ask."""

    def __init__(self, thread: int | None = None) -> None:
        self._line = ctypes.create_string_buffer(_LINE_BYTES)
        self._file: int | None = None
        with suppress(OSError):
            folder = f"self/task/{thread}" if thread else "thread-self"
            self._file = os.open(f"/proc/{folder}/schedstat", os.O_RDONLY)
        self.is_known = self._fields()[-1] != b"0"  # a kernel that does not count gives zeros
        self._total = self._mark = self._marked_at = 0

    def total_ns(self) -> int:
        self._total = max(self._total, int(self._fields()[1]))  # a thread that has ended gives 0
        return self._total

    def mark(self) -> None:
        """Just before a timed span."""
        self._marked_at = clock()
        self._mark = self.total_ns()

    def within(self, span_ns: int) -> int | None:
        """Just after it: how much of the span was certainly spent in the queue."""
        queued = self.total_ns() - self._mark
        outside = clock() - self._marked_at - span_ns
        return max(0, queued - outside) if self.is_known else None

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            os.close(file)

    def _fields(self) -> list[bytes]:
        length = 0 if self._file is None else _pread(self._file, self._line, _LINE_BYTES, 0)
        return self._line.raw[:length].split() if length > 0 else [b"0"] * 3
