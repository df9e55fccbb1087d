"""The time that a thread has spent waiting for a core, where the kernel tells it."""

from __future__ import annotations

import ctypes
import os
import re
import sys
import threading
from contextlib import closing, suppress

from calibrate._process.patches import unseen_by_loop_guards
from calibrate._runtimes.host import SUCCESSOR_THREAD
from calibrate._support.times import MS, clock

_TICK_NS = 10 * MS
_LINE_BYTES = 96
_CORE_BYTES = 160  # room for one core's line of /proc/stat
_MOST_THREADS = 16  # reading each thread's times costs a few microseconds

if sys.platform == "linux":
    # Unlike os.pread this keeps the GIL, which another thread might not give back for a while.
    _pread = ctypes.PyDLL(None).pread
    _pread.argtypes = (ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_long)


def own_threads() -> set[int | None]:
    """The native ids of this thread and our helper threads, but not of ready-made successors."""
    helpers = (each for each in threading.enumerate() if each.name.startswith("calibrate-"))
    found = {each.native_id for each in helpers if not each.name.startswith(SUCCESSOR_THREAD)}
    return found | {threading.get_native_id()}


def other_threads() -> list[int]:
    """The native ids of the newest among this process's other Python threads."""
    ours, found = own_threads(), (each.native_id for each in threading.enumerate())
    return [each for each in found if each and each not in ours][-_MOST_THREADS:]


class RunQueue:
    """One thread's time spent waiting for a core. Any thread may read it.

    `task` is the thread's process id and native id. The default is the calling thread.
    """

    def __init__(self, task: tuple[int, int] | None = None) -> None:
        self._line = ctypes.create_string_buffer(_LINE_BYTES)
        self._file: int | None = None
        with suppress(OSError):
            folder = "{}/task/{}".format(*task) if task else "thread-self"
            self._file = os.open(f"/proc/{folder}/schedstat", os.O_RDONLY)
        self.is_known = self.times() is not None
        self._total = self._mark = self._marked_at = 0

    @classmethod
    def time_run_by(cls, thread: threading.Thread) -> int | None:
        with closing(cls((os.getpid(), thread.native_id or 0))) as queue:
            times = queue.times()
        return times and times[0]

    def times(self) -> tuple[int, int] | None:
        """The thread's time running and queued. None if it has ended or the kernel won't say."""
        length = 0 if self._file is None else _pread(self._file, self._line, _LINE_BYTES, 0)
        if length <= 0:
            return None
        ran, queued, turns = self._line.raw[:length].split()
        return None if turns == b"0" else (int(ran), int(queued))  # a kernel may give only zeros

    def total_ns(self) -> int:
        if times := self.times():
            self._total = times[1]
        return self._total

    def mark(self) -> None:
        """Call just before a timed span, and `within` just after it."""
        self._marked_at = clock()
        self._mark = self.total_ns()

    def within(self, span_ns: int) -> int | None:
        """How much of the span that has just ended was certainly spent waiting for a core."""
        queued = self.total_ns() - self._mark
        outside = clock() - self._marked_at - span_ns
        return max(0, queued - outside) if self.is_known else None

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            os.close(file)


class StolenTime:
    """How long a hypervisor has kept each core from this machine, in steps of 10 ms."""

    def __init__(self) -> None:
        self._text = ctypes.create_string_buffer(_CORE_BYTES * (1 + (os.cpu_count() or 1)))
        self._file: int | None = None

    def by_core(self) -> list[int]:
        if self._file is None and sys.platform == "linux":
            with suppress(OSError), unseen_by_loop_guards():
                self._file = os.open("/proc/stat", os.O_RDONLY)
        length = 0 if self._file is None else _pread(self._file, self._text, len(self._text), 0)
        ticks = re.findall(rb"^cpu\d+(?: \d+){7} (\d+) ", self._text.raw[: max(0, length)], re.M)
        return [int(each) * _TICK_NS for each in ticks]

    def since(self, before: list[int]) -> int:
        """The most time stolen from any one core since `by_core` returned `before`."""
        return max((now - was for now, was in zip(self.by_core(), before)), default=0)

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            os.close(file)


def times_blocked() -> int:
    """How often this thread has blocked: about once for each wait or turn for the GIL."""
    return switches()[0]


if sys.platform == "linux":
    from resource import RUSAGE_THREAD, getrusage

    def switches() -> tuple[int, int]:
        """How often this thread has blocked, and how often it has lost or yielded its core."""
        usage = getrusage(RUSAGE_THREAD)
        return usage.ru_nvcsw, usage.ru_nivcsw

else:

    def switches() -> tuple[int, int]:
        return 0, 0  # no counts by thread here, so only trials beside a busy thread show contention
