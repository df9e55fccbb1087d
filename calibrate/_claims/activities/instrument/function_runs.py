"""Runs some of `Trial.at_once`'s functions side by side, on threads and in tasks."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import partial
from typing import Any

from calibrate._measure.attempt import Attempt
from calibrate._measure.calling import refuse_unopened
from calibrate._measure.drain import A_DAY_NS, Undrained
from calibrate._measure.pauses import Pauses
from calibrate._model.errors import UsageError
from calibrate._model.limits import OVERDUE
from calibrate._model.request import BASELINE
from calibrate._model.verdicts import NS, Decision, failure
from calibrate._runtimes import may_be_queued, recognise
from calibrate._runtimes.handle import Handle
from calibrate._support.times import clock, duration

_TIE = 1 / 8  # ends count as a tie within this share of the shortest function's time

Function = Callable[[], Any]


class Run:
    """One run of some functions. Each notes its own end, so our lag in noticing is not timed."""

    def __init__(self, indexes: Sequence[int]) -> None:
        self.indexes, self.began = indexes, clock()
        self.queued_ns = self.stolen_ns = 0
        self.ends: dict[int, int] = {}  # by index: ns from the start, in order of ending
        self.results: dict[int, Any] = {}
        self.errors: list[BaseException] = []
        self.is_over = threading.Event()

    @property
    def took_ns(self) -> int:
        return max(self.ends.values(), default=0)

    @property
    def extremes(self) -> tuple[int, int]:
        """Indexes of the first and last to end. Of those tied for last, the first started wins."""
        first = min(self.ends, key=self.ends.__getitem__)
        tied = self.took_ns - _TIE * self.ends[first]
        return first, min(index for index, end in self.ends.items() if end >= tied)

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


class RunTimer:
    def __init__(self, attempt: Attempt, functions: Sequence[Function]) -> None:
        self.results: list[Any] | None = None
        self.launches = 0
        self._attempt, self._functions, self._habits = attempt, functions, attempt.setting.habits
        self._alone: dict[int, Run] = {}
        self._all_ns = 0
        for index in set(range(len(functions))) - self._habits.in_tasks:
            self._habits.crew.hire(index)
        self._queues = [attempt.queue, *attempt.setting.workers.queues()]

    def all(self) -> Pauses[Run]:
        __tracebackhide__ = True
        run = yield from self._run_fully(range(len(self._functions)))
        self._habits.extremes = run.extremes
        self._all_ns = run.took_ns
        self.results = [run.results[index] for index in run.indexes]
        return run

    def alone(self, index: int) -> Pauses[Run]:
        """Runs one function alone. A function that was given many times is run only once."""
        __tracebackhide__ = True
        key = id(self._functions[index])
        if key not in self._alone:
            self._alone[key] = yield from self._run_fully([index])
        return self._alone[key]

    def each(self, count: int) -> Pauses[list[Run]]:
        """Runs `count` functions alone, including both extremes. Gives the runs, quickest first."""
        __tracebackhide__ = True
        indexes = [*dict.fromkeys([*self._habits.extremes, *range(len(self._functions))])]
        runs = []
        for index in indexes[: max(2, count)]:
            runs.append((yield from self._run_fully([index])))
        return sorted(runs, key=lambda run: run.took_ns)

    def _run(self, indexes: Sequence[int]) -> Pauses[Run]:
        __tracebackhide__ = True
        attempt, in_tasks = self._attempt, self._habits.in_tasks
        stolen = attempt.setting.workers.stolen
        stolen_before, queued = stolen.by_core(), [queue.total_ns() for queue in self._queues]
        run, tasks = Run(indexes), []
        self.launches += len(indexes)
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
        run.stolen_ns = stolen.since(stolen_before)
        return run

    def _run_fully(self, indexes: Sequence[int]) -> Pauses[Run]:
        """Runs the functions. Any that only returns a coroutine is rerun, and kept, in a task."""
        __tracebackhide__ = True
        run = yield from self._run(indexes)
        made = {n for n, result in run.results.items() if inspect.iscoroutine(result)}
        for index in (unawaited := made - self._habits.in_tasks):
            run.results[index].close()
        if run.errors:
            raise run.errors[0]
        if unawaited:
            self._habits.in_tasks |= unawaited
            yield from self._attempt.become_async()
            return (yield from self._run_fully(indexes))
        for result in run.results.values():
            _refuse_unfinished(result)
        return run

    def _patience_ns(self, run: Run) -> int:
        """How long to wait for `run`. Less in the baseline, to find a function that hangs alone."""
        attempt = self._attempt
        if attempt.request.phase == BASELINE and self._all_ns and len(run.indexes) == 1:
            return round(OVERDUE * max(attempt.setting.limits.max_window_ns, 2 * self._all_ns))
        return round(min(attempt.deadline() - run.began, A_DAY_NS))


def _never_ended(run: Run, count: int, patience_ns: int) -> Decision:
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
    if handle and (handle.result or may_be_queued(result)) and not handle.done():
        raise UsageError(
            f"A function of at_once returned a {type(result).__name__} whose work had not ended."
            " Let the function wait for it, or give two such launchers to trial.together."
        )
