"""Times two activities, alone and together, in the runs that the request lists."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from calibrate._measure.attempt import Attempt
from calibrate._measure.calling import Adapter, invoke, is_coroutine_function
from calibrate._measure.crowding import start_computing
from calibrate._measure.pauses import Pauses
from calibrate._measure.samplers.activities import ActivityStacks
from calibrate._model.errors import UsageError
from calibrate._model.measurements import Pair
from calibrate._model.request import BOTH, BOTH_REVERSED, COLD, FIRST, SECOND
from calibrate._runtimes.handle import Handle
from calibrate._support.times import clock

Launcher = Callable[[], Any]


class _Run(NamedTuple):
    took_ns: int = 0
    queued_ns: int = 0  # by all the threads that we know of
    stolen_ns: int = 0


def together(attempt: Attempt, pair: tuple[Launcher, Launcher], adapt: Adapter) -> Pauses[None]:
    __tracebackhide__ = True
    if any(map(is_coroutine_function, pair)):
        yield from attempt.become_async()
    attempt.begin()
    request, timer, stacks = attempt.request, _Timer(attempt, adapt), ActivityStacks(attempt)
    if request.crowded:
        attempt.while_timing.append(start_computing())
    began, runs = clock(), dict.fromkeys((COLD, FIRST, SECOND, BOTH), _Run())
    for name in request.runs:
        launchers = {FIRST: pair[:1], SECOND: pair[1:]}.get(name, pair)
        if request.witness_ns and name != COLD:
            stacks.look_after(request.witness_ns)
        is_reversed = name == BOTH_REVERSED
        runs[BOTH if is_reversed else name] = yield from timer.run(launchers, is_reversed)
    seen = Pair(
        set_up_ns=began - attempt.setting.began,
        queued_ns=runs[BOTH].queued_ns if attempt.queue.is_known else None,
        stolen_ns=max(runs[FIRST], runs[SECOND], runs[BOTH]).stolen_ns,  # of the longest run
        cold_ns=runs[COLD].took_ns,
        first_ns=runs[FIRST].took_ns,
        second_ns=runs[SECOND].took_ns,
        both_ns=runs[BOTH].took_ns,
        launches=timer.launches,
        alone_queued_ns=runs[FIRST].queued_ns + runs[SECOND].queued_ns,
    )
    attempt.look_for_workers()
    attempt.deliver(replace(seen, stack=stacks.text, stack_caught=bool(stacks.text)))


class _Timer:
    def __init__(self, attempt: Attempt, adapt: Adapter) -> None:
        self.launches = 0
        self._attempt, self._adapt = attempt, adapt
        self._queues = [attempt.queue, *attempt.setting.workers.queues()]

    def run(self, launchers: Sequence[Launcher], drains_last_first: bool) -> Pauses[_Run]:
        __tracebackhide__ = True
        attempt, drains, waiters = self._attempt, [], []
        self.launches += len(launchers)
        stolen = attempt.setting.workers.stolen
        stolen_before, queued, began = stolen.by_core(), self._queued(), clock()
        for launch in launchers:
            handle = self._handle_of((yield from invoke(attempt, launch)))
            attempt.setting.meet(handle)
            if handle.awaited:
                yield from attempt.become_async()
            drains.append(attempt.drain_of(handle))
            if handle.waiter:
                waiters.append(attempt.queue_of(handle.waiter))
        for drain in drains[::-1] if drains_last_first else drains:
            yield from drain.to_the_end()
        took, queued = clock() - began, self._queued() - queued
        queued += sum(each.total_ns() for each in waiters)
        return _Run(took, queued, stolen.since(stolen_before))

    def _handle_of(self, result: Any) -> Handle:
        __tracebackhide__ = True
        try:
            return self._adapt(result)
        except UsageError as error:
            advice = "For functions that do the work themselves, use trial.at_once."
            raise UsageError(f"{error}\n{advice}") from None

    def _queued(self) -> int:
        return sum(queue.total_ns() for queue in self._queues)
