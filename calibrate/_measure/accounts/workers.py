"""How long the threads and processes that may be doing a check's work wait for a core.

A read often needs a brief lock, or the GIL, whose holder has lost its core. The work does not
advance then either, so that time says nothing of whether the read waits for the work.
"""

from __future__ import annotations

import os
import sys
import threading
from contextlib import suppress

from calibrate._measure.accounts.processes import Processes
from calibrate._measure.accounts.runqueue import RunQueue, StolenTime, other_threads, own_threads
from calibrate._process.patches import unseen_by_loop_guards
from calibrate._runtimes.handle import Handle
from calibrate._support.times import clock

_MOST_KNOWN, _MOST_NATIVE = 64, 32  # each is an open file
_MOST_WATCHED = 8  # each costs a few microseconds at every read

_Task = tuple[int, int]  # a process's id and a thread's


class _Worker:
    def __init__(self, task: _Task, active_at: int) -> None:
        self.queue = RunQueue(task)
        self.active_at, self.has_ended = active_at, False
        self.seen_at = self.began_at = self.queued_before_ns = 0
        self.ran_ns, self.queued_ns = self.queue.times() or (0, 0)

    def look(self) -> tuple[int, int]:
        """How long the thread has run, and has queued, since the last look."""
        if not (times := self.queue.times()):
            self.has_ended = True
            return 0, 0
        ran, queued = times[0] - self.ran_ns, times[1] - self.queued_ns
        (self.ran_ns, self.queued_ns), self.seen_at = times, clock()
        if ran:
            self.active_at = self.seen_at
        return ran, queued


class Workers:
    """The threads that may be doing one check's work. The most recently active are watched."""

    def __init__(self) -> None:
        self._known: dict[_Task, _Worker] = {}
        self._watched: list[_Worker] = []
        self.stolen, self.processes = StolenTime(), Processes()

    @unseen_by_loop_guards()
    def survey(self) -> None:
        """Finds all threads, even native ones and pools' processes. Too slow while timing."""
        pools, ours = sys.modules.get("multiprocessing"), own_threads()
        children = [each.pid for each in pools.active_children()] if pools else []
        self._add_python_threads()
        self._add([(each, each) for each in children])
        # A library may keep a thread for each core, most of them idle.
        natives = [task for each in (os.getpid(), *children) for task in _threads_of(each)]
        self._add(
            [task for task in natives if task[1] not in ours][-_MOST_NATIVE:], is_likely=False
        )

    def queues(self) -> list[RunQueue]:
        """The run queues of all known workers, including any new Python thread."""
        self._add_python_threads()
        return [each.queue for each in self._others()]

    def begin(self, handle: Handle) -> None:
        """Picks the workers to watch. Call just after the launch, which may have started one."""
        self._add_python_threads()
        self._add([(each, each) for each in handle.processes])
        self._watched = sorted(self._others(), key=lambda each: each.active_at)[-_MOST_WATCHED:]
        for each in self._watched:
            each.look()
            each.began_at, each.queued_before_ns = each.seen_at, each.queued_ns

    def mark(self) -> None:
        """Call just before a read, and `queued_within` just after it."""
        for each in self._watched:
            each.look()

    def queued_within(self, span_ns: int) -> int:
        """The longest that a watched worker waited for a core during the read.

        The kernel counts a wait when it ends, so each is capped in case it began before the read.
        """
        looks = (each.look() for each in self._watched)
        return max([0, *(min(queued, span_ns - ran) for ran, queued in looks)])

    def has_one_ended(self) -> bool:
        """Whether a watched worker was found to have ended. Its last waits are then unknown."""
        return any(each.has_ended for each in self._watched)

    def end(self) -> float:
        """Stops watching. Returns the largest share of the time that any worker was queued."""
        for task, worker in list(self._known.items()):
            worker.look()
            if worker.has_ended:
                self._known.pop(task).queue.close()
        shares = [
            (each.queued_ns - each.queued_before_ns) / max(1, each.seen_at - each.began_at)
            for each in self._watched
        ]
        self._watched = []
        return min(1.0, max(shares, default=0.0))

    def close(self) -> None:
        self.stolen.close()
        while self._known:
            self._known.popitem()[1].queue.close()

    def _others(self) -> list[_Worker]:
        """Every worker but the calling thread, which may change during a check."""
        caller = threading.get_native_id()
        return [worker for task, worker in self._known.items() if task[1] != caller]

    def _add_python_threads(self) -> None:
        self._add([(os.getpid(), each) for each in other_threads()])

    def _add(self, tasks: list[_Task], *, is_likely: bool = True) -> None:
        """Without `is_likely`, a task comes last for watching until it is seen to run."""
        for task in tasks:
            if task not in self._known and len(self._known) < _MOST_KNOWN:
                self._known[task] = _Worker(task, clock() * is_likely)


def _threads_of(process: int) -> list[_Task]:
    with suppress(OSError):
        return [(process, int(each)) for each in os.listdir(f"/proc/{process}/task")]
    return []
