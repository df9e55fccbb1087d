"""Finds how far a crowded host has stretched a call, where no run queue that we read tells it.

The kernel forgets a thread's wait for a core when the thread ends, and we cannot know which server
a call waits for. So we count the CPU time that the call cost anywhere, and then compute for a
moment ourselves, to see how long computing takes on this host just now.
"""

from __future__ import annotations

import os
import sys
import time
from collections import Counter, deque
from contextlib import suppress
from statistics import median
from typing import NamedTuple

from calibrate._process.patches import unseen_by_loop_guards
from calibrate._runtimes.host import work
from calibrate._support.times import MS, S, clock

_PROBE_NS = 30 * MS  # of CPU time: several of the scheduler's time slices
_LONGEST_PROBE_NS = 200 * MS
_STEP = 2048  # units of work, or several milliseconds, between two turns for the GIL
_PROBES = 5  # the latest are pooled, since each core is crowded by a different number of threads
_CROWDED = 0.2  # with less crowding than this, other processes are not worth reading
_BUSIER = 4  # a process works for the call if it is this many times as busy in calls as in probes


class _Reading(NamedTuple):
    at: int
    by_process: dict[int, int]  # the CPU time of each other process
    children: set[int]  # which of them are ours
    reaped_ns: int  # the CPU time of all our children that have ended


class Stretch(NamedTuple):
    children_cpu_ns: int  # what our children spent on the call
    servers_cpu_ns: int  # what other processes spent, which only seem to serve the call
    crowding: float


class _Usage:
    """What each process has used in one kind of span, over the whole check."""

    def __init__(self) -> None:
        self._used: Counter[int] = Counter()
        self._watched: Counter[int] = Counter()

    def add(self, before: _Reading, after: _Reading) -> None:
        for process in before.by_process.keys() & after.by_process.keys():
            self._used[process] += after.by_process[process] - before.by_process[process]
            self._watched[process] += after.at - before.at

    def share(self, process: int) -> float:
        return self._used[process] / max(1, self._watched[process])


class Processes:
    """The other processes on this host, as one check has seen them."""

    def __init__(self) -> None:
        self._probes: deque[float] = deque(maxlen=_PROBES)
        self._crowding = 0.0
        self._in_calls, self._in_probes = _Usage(), _Usage()
        self._before: _Reading | None = None

    def mark(self) -> None:
        """Call just before a timed call. It takes no time until a probe has found crowding."""
        self._before = _read() if self._crowding > _CROWDED else None

    def crowding(self) -> float:
        """The wait for a core, for each unit of CPU time. It takes 30 ms of CPU time to find."""
        self._probes.append(_probe())
        self._crowding = max(self._probes[-1], median(self._probes))  # a busy spell may have begun
        return self._crowding

    def stretch(self) -> Stretch:
        """Call just after a call that seems slow."""
        after, crowding = _read(), self.crowding()
        self._in_probes.add(after, _read())
        children, servers = self._spent(self._before, after) if self._before else (0, 0)
        return Stretch(children, servers, crowding)

    def _spent(self, before: _Reading, after: _Reading) -> tuple[int, int]:
        """The CPU time that our children spent on the call, and that other processes seem to."""
        self._in_calls.add(before, after)
        was, now = before.by_process, after.by_process
        serving = {each: now[each] - was[each] for each in now.keys() & was if self._serves(each)}
        standing = sum(serving.pop(each, 0) for each in before.children)
        started = sum(now[each] for each in after.children - before.children)
        # A child that ended may have run before the call too.
        earlier = sum(was[each] for each in before.children - after.children)
        ended = max(0, after.reaped_ns - before.reaped_ns - earlier)
        return standing + started + ended, sum(serving.values())

    def _serves(self, process: int) -> bool:
        return self._in_calls.share(process) > _BUSIER * self._in_probes.share(process)


def _probe() -> float:
    """The crowding. The work releases the GIL, so that only a lack of cores holds it up."""
    began, cpu_began = clock(), time.thread_time_ns()
    took = cpu = 0
    while cpu < _PROBE_NS and took < _LONGEST_PROBE_NS:
        work(_STEP)
        took, cpu = clock() - began, time.thread_time_ns() - cpu_began
    return max(0, took - cpu) / max(MS, cpu)


@unseen_by_loop_guards()
def _read() -> _Reading:
    times = os.times()
    reaped = round((times.children_user + times.children_system) * S)
    by_process = _cpu_by_process()
    return _Reading(clock(), by_process, set(filter(_is_our_child, by_process)), reaped)


if sys.platform == "linux":

    def _cpu_by_process() -> dict[int, int]:
        found = {}
        with suppress(OSError):
            for process in {int(each) for each in os.listdir("/proc") if each.isdigit()}:
                with suppress(OSError):  # it has ended
                    # The clock's id, as clock_getcpuclockid(3) gives it.
                    found[process] = time.clock_gettime_ns(~process << 3 | 2)
        found.pop(os.getpid(), None)
        return found

    def _is_our_child(process: int) -> bool:
        try:  # this neither waits for it nor reaps it
            os.waitid(os.P_PID, process, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except OSError:
            return False
        return True

else:

    def _cpu_by_process() -> dict[int, int]:
        return {}  # only the children that have ended are seen

    def _is_our_child(process: int) -> bool:
        return False
