"""The time that a thread has spent waiting for a core, where the kernel tells it."""

from __future__ import annotations

import ctypes
import os
import sys
from contextlib import suppress
from time import perf_counter_ns as clock

_LINE_BYTES = 96

if sys.platform == "linux":
    # Unlike os.pread this keeps the GIL, which another thread might not give back for a while.
    _pread = ctypes.PyDLL(None).pread
    _pread.argtypes = (ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_long)


class RunQueue:
    """Of the thread that makes it. Any one thread may then ask."""

    def __init__(self) -> None:
        self._line = ctypes.create_string_buffer(_LINE_BYTES)
        self._file: int | None = None
        with suppress(OSError):
            self._file = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
        self.is_known = self._fields()[-1] != b"0"  # a kernel that does not count gives zeros
        self._mark = self._marked_at = 0

    def total_ns(self) -> int:
        return int(self._fields()[1])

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
