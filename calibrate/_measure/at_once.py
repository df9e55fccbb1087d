"""Times functions that do the work themselves: all at once, and the quickest and slowest alone.

Where all overlap, the last to end is the longest and the first the shortest. So two runs alone are
enough, however many functions there are.
"""

from __future__ import annotations

import inspect
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import Any

from calibrate._measure.attempt import Attempt
from calibrate._measure.call import is_coroutine_function
from calibrate._measure.crowding import start_computing
from calibrate._measure.drain import A_DAY_NS, Undrained
from calibrate._measure.pauses import Pauses
from calibrate._measure.stand_in import sleep_as_a_control
from calibrate._measure.turns import Turns
from calibrate._measure.unopened import refuse_unopened
from calibrate._model.errors import UsageError
from calibrate._model.limits import OVERDUE
from calibrate._model.measurements import Pair
from calibrate._model.request import BASELINE, BOTH, BOTH_REVERSED, CALIBRATION, COLD, FIRST, SECOND
from calibrate._model.verdicts import NS, Decision, failure
from calibrate._runtimes import is_on_device, recognise
from calibrate._runtimes.handle import Handle
from calibrate._support.clock import clock
from calibrate._support.text import duration

MOST_FUNCTIONS = 256  # if these take turns at 1 ms each, the size still has room to grow
_MOST_RIVALS_PER_CORE = 4
_ONE_CORE = 1.25  # CPU time, as a share of the time that passed

Function = Callable[[], Any]


def at_once(attempt: Attempt, functions: Sequence[Function]) -> Pauses[list[Any]]:
    __tracebackhide__ = True
    request, habits = attempt.request, attempt.setting.habits
    habits.in_tasks |= {n for n, each in enumerate(functions) if is_coroutine_function(each)}
    if habits.in_tasks:
        yield from attempt.become_async()
    attempt.begin()
    timer, turns, names = _Timer(attempt, functions), Turns(attempt), request.runs
    if request.crowded:
        others = yield from _rivals_for_a_core(attempt, timer)
        attempt.while_timing += [start_computing() for _ in range(others)]
    began, runs = clock(), dict.fromkeys((COLD, FIRST, SECOND, BOTH), _Run(()))
    if not habits.extremes or max(habits.extremes) >= len(functions):
        names = names if names[0] not in (FIRST, SECOND) else (COLD, *names)
    for name in names:
        if name in (FIRST, SECOND):
            runs[name] = yield from timer.alone(habits.extremes[name == SECOND])
            continue
        if request.witness_ns and name != COLD:
            turns.look_after(request.witness_ns)
        runs[BOTH if name == BOTH_REVERSED else name] = yield from timer.all()
    slept = yield from sleep_as_a_control(attempt)
    on_time = request.own_ns + request.tolerance_ns
    seen = Pair(
        set_up_ns=began - attempt.setting.began,
        queued_ns=runs[BOTH].queued_ns if attempt.queue.is_known else None,
        cold_ns=runs[COLD].took_ns,
        first_ns=runs[FIRST].took_ns,
        second_ns=runs[SECOND].took_ns,
        both_ns=runs[BOTH].took_ns,
        alone_queued_ns=max(runs[FIRST].queued_ns, runs[SECOND].queued_ns),
        functions=len(functions),
        on_time=sum(each <= on_time for each in runs[BOTH].ends.values()),
        stand_in_ns=slept,
    )
    attempt.end_timing()
    if timer.results is None:  # the caller is owed them, whatever the trial timed
        yield from timer.all()
    attempt.setting.workers.end()
    if request.phase == CALIBRATION:
        attempt.setting.workers.survey()
    attempt.deliver(replace(seen, stack=turns.text, stack_caught=bool(turns.text)))
    return timer.results or []


class _Run:
    """Each function notes its own end, so the time that it takes us to notice does not count."""

    def __init__(self, indexes: Sequence[int]) -> None:
        self.indexes, self.began, self.queued_ns = indexes, clock(), 0
        self.ends: dict[int, int] = {}  # from the start, in order
        self.results: dict[int, Any] = {}
        self.errors: list[BaseException] = []
        self.is_over = threading.Event()

    @property
    def took_ns(self) -> int:
        return max(self.ends.values(), default=0)

    def call(self, index: int, function: Function) -> None:
        __tracebackhide__ = True
        try:
            self.results[index] = function()
        except BaseException as error:
            self.errors.append(error)
        self._end(index)

    async def call_in_a_task(self, index: int, function: Function) -> None:
        __tracebackhide__ = True
        try:
            result = function()
            self.results[index] = await result if inspect.isawaitable(result) else result
        except Exception as error:
            self.errors.append(error)
        except BaseException as error:  # a cancellation, which its loop must see
            self.errors.append(error)
            self._end(index)
            raise
        self._end(index)

    def _end(self, index: int) -> None:
        self.ends[index] = clock() - self.began
        if len(self.ends) == len(self.indexes):
            self.is_over.set()


class _Timer:
    def __init__(self, attempt: Attempt, functions: Sequence[Function]) -> None:
        self.results: list[Any] | None = None
        self._attempt, self._functions, self._habits = attempt, functions, attempt.setting.habits
        self._alone: dict[int, _Run] = {}
        self._all_ns = 0
        for index in set(range(len(functions))) - self._habits.in_tasks:
            self._habits.crew.hire(index)
        self._queues = [attempt.queue, *attempt.setting.workers.queues()]

    def all(self) -> Pauses[_Run]:
        __tracebackhide__ = True
        run = yield from self._run(range(len(self._functions)))
        by_end = sorted(run.ends, key=run.ends.__getitem__)
        self._habits.extremes = by_end[0], by_end[-1]
        self._all_ns = run.took_ns
        self.results = [run.results[index] for index in run.indexes]
        return run

    def alone(self, index: int) -> Pauses[_Run]:
        """One function that was given many times needs only one run."""
        __tracebackhide__ = True
        key = id(self._functions[index])
        if key not in self._alone:
            self._alone[key] = yield from self._run([index])
        return self._alone[key]

    def _run(self, indexes: Sequence[int]) -> Pauses[_Run]:
        __tracebackhide__ = True
        attempt, in_tasks = self._attempt, self._habits.in_tasks
        queued = [queue.total_ns() for queue in self._queues]
        run, tasks = _Run(indexes), []
        drain = attempt.drain_of(Handle(run.is_over.is_set, bool, block=run.is_over.wait))
        run.began = clock()
        for index in indexes:
            function = self._functions[index]
            if index in in_tasks:
                tasks.append(partial(run.call_in_a_task, index, function))
            else:
                job = partial(copy_context().run, run.call, index, function)
                self._habits.crew.give(index, job)
        patience, is_in_time = self._patience_ns(run), True
        if tasks and attempt.event_loop:
            is_in_time = yield attempt.event_loop.run_all(tasks, patience / 1e9)
        has_ended = yield from drain.ends_within(run.began + patience - clock())
        if not (has_ended and is_in_time):
            raise Undrained(_never_ended(run, len(self._functions), patience))
        yield from drain.to_the_end()
        run.queued_ns = max(each.total_ns() - was for each, was in zip(self._queues, queued))

        # A lambda may only have made a coroutine. From now on it is called in a task.
        unawaited = {
            n for n, result in run.results.items() if inspect.iscoroutine(result)
        } - in_tasks
        for index in unawaited:
            run.results[index].close()
        if run.errors:
            raise run.errors[0]
        if unawaited:
            in_tasks |= unawaited
            yield from attempt.become_async()
            return (yield from self._run(indexes))
        for result in run.results.values():
            _refuse_unfinished(result)
        return run

    def _patience_ns(self, run: _Run) -> int:
        """The baseline has just run them all, so it soon knows if one cannot end alone."""
        attempt = self._attempt
        if attempt.request.phase == BASELINE and self._all_ns and len(run.indexes) == 1:
            return round(OVERDUE * max(attempt.setting.limits.max_window_ns, 2 * self._all_ns))
        return round(min(attempt.deadline() - run.began, A_DAY_NS))


def _rivals_for_a_core(attempt: Attempt, timer: _Timer) -> Pauses[int]:
    """How many busy threads are as much of a crowd to one function as the others are."""
    began = time.process_time_ns()
    run = yield from timer.all()
    cpu = time.process_time_ns() - began
    # They took turns on one core, as under the GIL, and no run queue shows that they lacked more.
    if attempt.queue.is_known and cpu < _ONE_CORE * run.took_ns:
        return 1
    busy = cpu // max(1, attempt.request.own_ns)
    return max(1, min(busy - 1, _MOST_RIVALS_PER_CORE * (os.cpu_count() or 1)))


def _never_ended(run: _Run, count: int, patience_ns: int) -> Decision:
    which = "A function" if len(run.indexes) == count else f"Function {run.indexes[0] + 1}, alone,"
    return failure(
        "time-limit",
        f"{which} was still running after {duration(patience_ns)}.",
        (clock() - run.began, patience_ns, NS),
        "See that each function ends by itself. at_once also runs them alone, so none may wait for"
        " another.",
    )


def _refuse_unfinished(result: Any) -> None:
    __tracebackhide__ = True
    refuse_unopened(result)
    handle = recognise(result)
    if handle and (handle.result or is_on_device(result)) and not handle.done():
        raise UsageError(
            f"A function of at_once returned a {type(result).__name__} whose work had not ended."
            " Let the function wait for it, or give two such launchers to trial.together."
        )
