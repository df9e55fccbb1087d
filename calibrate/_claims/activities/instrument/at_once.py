"""Times functions that do the work themselves: all at once, and the quickest and slowest alone.

Where all overlap, the last to end is the longest and the first the shortest. So two runs alone are
enough, however many functions there are.
"""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from calibrate._claims.activities.instrument.function_runs import Function, Run, RunTimer
from calibrate._measure.attempt import Attempt
from calibrate._measure.calling import is_coroutine_function
from calibrate._measure.crowding import start_computing
from calibrate._measure.pauses import Pauses
from calibrate._measure.samplers.activities import ActivityStacks
from calibrate._model.measurements import Pair
from calibrate._model.request import BOTH, BOTH_REVERSED, COLD, EACH, FIRST, SECOND, Request
from calibrate._support.times import clock

MOST_FUNCTIONS = 256  # if these take turns at 1 ms each, the size still has room to grow
_MOST_RIVALS_PER_CORE = 4
_ONE_CORE = 1.25  # less CPU time than this, per unit of elapsed time, means one core was in use


def at_once(attempt: Attempt, functions: Sequence[Function]) -> Pauses[list[Any]]:
    __tracebackhide__ = True
    request, habits = attempt.request, attempt.setting.habits
    habits.in_tasks |= {n for n, each in enumerate(functions) if is_coroutine_function(each)}
    if habits.in_tasks:
        yield from attempt.become_async()
    attempt.begin()
    timer, stacks, names = RunTimer(attempt, functions), ActivityStacks(attempt), request.runs
    if request.crowded:
        others = yield from _rivals_for_a_core(attempt, timer)
        attempt.while_timing += [start_computing() for _ in range(others)]
    began, runs = clock(), dict.fromkeys((COLD, FIRST, SECOND, BOTH), Run(()))
    if not habits.extremes or max(habits.extremes) >= len(functions):
        names = names if names[0] not in (FIRST, SECOND) else (COLD, *names)
    between: list[Run] = []
    for name in names:
        if name == EACH:
            runs[FIRST], *between, runs[SECOND] = yield from timer.each(request.reads)
            continue
        if name in (FIRST, SECOND):
            runs[name] = yield from timer.alone(habits.extremes[name == SECOND])
            continue
        if request.witness_ns and name != COLD:
            stacks.look_after(request.witness_ns)
        runs[BOTH if name == BOTH_REVERSED else name] = yield from timer.all()
    seen = Pair(
        set_up_ns=began - attempt.setting.began,
        queued_ns=runs[BOTH].queued_ns if attempt.queue.is_known else None,
        stolen_ns=max(runs[FIRST], runs[SECOND], runs[BOTH], key=lambda run: run.took_ns).stolen_ns,
        cold_ns=runs[COLD].took_ns,
        first_ns=runs[FIRST].took_ns,
        second_ns=runs[SECOND].took_ns,
        both_ns=runs[BOTH].took_ns,
        alone_queued_ns=max(runs[FIRST].queued_ns, runs[SECOND].queued_ns),
        functions=len(functions),
        on_time=first_wave([*runs[BOTH].ends.values()], request),
        others_ns=sum(each.took_ns for each in between),
    )
    attempt.end_timing()
    if timer.results is None:  # the caller needs every result, even if this trial ran only some
        yield from timer.all()
    attempt.look_for_workers()
    seen = replace(seen, launches=timer.launches)
    attempt.deliver(replace(seen, stack=stacks.text, stack_caught=bool(stacks.text)))
    return timer.results or []


def first_wave(ends_ns: Sequence[int], request: Request) -> int:
    """How many functions ended on time. The first end caps a time alone that the host inflated."""
    due = min(request.own_ns, min(ends_ns, default=0) + request.spread_ns)
    return sum(each <= due + request.window_ns / 2 for each in ends_ns)


def _rivals_for_a_core(attempt: Attempt, timer: RunTimer) -> Pauses[int]:
    """How many busy threads would compete with one function as much as the other functions do."""
    began = time.process_time_ns()
    run = yield from timer.all()
    cpu = time.process_time_ns() - began
    # The functions shared one core, as under the GIL, and no run queue shows a lack of cores.
    if attempt.queue.is_known and cpu < _ONE_CORE * run.took_ns:
        return 1
    busy = cpu // max(1, attempt.request.own_ns)
    return max(1, min(busy - 1, _MOST_RIVALS_PER_CORE * (os.cpu_count() or 1)))
