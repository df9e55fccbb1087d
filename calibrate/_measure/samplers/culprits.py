"""Finds a timed call's guilty line. Make a witness just before the call, and ask it just after."""

from __future__ import annotations

import inspect
import sys
import threading
import time
from collections import Counter
from types import FrameType
from typing import Protocol

from calibrate._measure.accounts.runqueue import RunQueue
from calibrate._measure.attempt import Attempt
from calibrate._measure.calling import run_to_its_end
from calibrate._measure.pauses import run_async
from calibrate._measure.samplers.activities import Places, places, text_of
from calibrate._process import stack
from calibrate._support.times import clock

_SAMPLES = 8  # in the first half of the call


class Witness(Protocol):
    def __init__(self, attempt: Attempt) -> None: ...

    def account(self) -> str: ...


class Holdup:
    """The call's stack midway, and those of the threads and tasks that had moved on by its end."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._caller, self._others = attempt, "", Places()
        attempt.while_timing.append(attempt.setting.sampler.clear)
        attempt.setting.sampler.set(attempt.request.witness_ns, self._look)

    def _look(self) -> None:
        place = self._attempt.place
        lines = _in_the_call(place)
        self._others = places(place, self._attempt.event_loop)
        self._caller = stack.text(lines)

    def account(self) -> str:
        caller, attempt = self._caller, self._attempt
        moved_on = text_of(self._others - places(attempt.place, attempt.event_loop))
        return "\n".join(filter(None, (caller, caller and moved_on)))


class BusyLine:
    """The commonest stack of the thread that used the most CPU time."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._step_ns = attempt, attempt.request.witness_ns // _SAMPLES
        self._of_the_caller, self._on_the_loop = Counter[str](), _LoopSteps(self._step_ns)
        self._of_others: dict[int, Counter[str]] = {}
        self._ran_ns: dict[int, list[int]] = {}
        self._samples = 0
        self._cpu_ns = time.thread_time_ns(), time.process_time_ns()
        attempt.while_timing.append(attempt.setting.sampler.clear)
        attempt.setting.sampler.set(self._step_ns, self._sample)
        if attempt.event_loop and not sys.getprofile():
            attempt.while_timing.append(lambda: sys.setprofile(None))
            sys.setprofile(self._on_the_loop.note)

    def account(self) -> str:
        own, whole = time.thread_time_ns(), time.process_time_ns()
        self._attempt.end_timing()
        if 2 * (own - self._cpu_ns[0]) > whole - self._cpu_ns[1]:
            stacks = self._on_the_loop.stacks or self._of_the_caller
        else:
            stacks = self._of_the_busiest_thread()
        return max(stacks, key=stacks.__getitem__, default="")

    def _of_the_busiest_thread(self) -> Counter[str]:
        ran = {thread: times[-1] - times[0] for thread, times in dict(self._ran_ns).items()}
        if not ran:  # no kernel's accounts, so any thread that is not plainly waiting
            return sum(dict(self._of_others).values(), Counter())
        busiest = max(ran, key=ran.__getitem__)
        is_busy = 2 * ran[busiest] > self._step_ns  # else the spinner is a native thread
        return self._of_others.get(busiest, Counter()) if is_busy else Counter()

    def _sample(self) -> None:
        place = self._attempt.place
        if lines := _in_the_call(place):
            self._of_the_caller[stack.text(lines)] += 1
        for thread in threading.enumerate():
            if thread.ident in (place.thread, threading.get_ident()) or not thread.ident:
                continue
            if (ran := RunQueue.time_run_by(thread)) is not None:
                self._ran_ns.setdefault(thread.ident, []).append(ran)
            lines = stack.lines_of(thread.ident)
            if (own := stack.users_own(lines)) and (ran is not None or not stack.is_waiting(lines)):
                self._of_others.setdefault(thread.ident, Counter())[stack.text(own)] += 1
        self._samples += 1
        if self._samples < _SAMPLES:
            self._attempt.setting.sampler.set(self._step_ns, self._sample)


class _LoopSteps:
    """Samples an event loop's tasks and callbacks from a profiler hook.

    A sampling thread gets the GIL only when the loop polls, so it never sees them run.
    """

    def __init__(self, step_ns: int) -> None:
        self._step_ns, self._tasks, self._callbacks = step_ns, Counter[str](), Counter[str]()
        self._due = {True: 0, False: 0}  # the next look at a task, and at a callback
        self._task_steps = 0

    @property
    def stacks(self) -> Counter[str]:
        """The stacks seen. Tasks are preferred, since a loop also runs callbacks of its own."""
        found = self._tasks if self._task_steps >= _SAMPLES else self._callbacks
        # A busy host leaves time for few samples, and a stack seen only once may be chance.
        return Counter({text: looks for text, looks in found.items() if looks > 1})

    def note(self, frame: FrameType, event: str, argument: object) -> None:
        """The profiler hook. When nested coroutines yield, it sees the innermost return first."""
        is_task = bool(frame.f_code.co_flags & inspect.CO_COROUTINE)
        if event != "return" or not stack.is_dispatched(frame):
            return
        self._task_steps += is_task
        if clock() >= self._due[is_task]:
            found = self._tasks if is_task else self._callbacks
            found[stack.text(stack.dispatched(stack.lines_to(frame)))] += 1
            self._due[is_task] = clock() + self._step_ns


def _in_the_call(place: stack.Place) -> stack.Lines:
    """The stack of the timed call. Empty if the call has not begun, or has ended."""
    lines = place.running() or place.awaiting()
    ours = [line.frame[1] for line in lines if line.module.startswith("calibrate._")]
    return lines if ours and ours[-1] in (run_to_its_end.__name__, run_async.__name__) else []
