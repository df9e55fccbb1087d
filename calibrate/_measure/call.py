"""Times a call that launches work, against that work."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Coroutine
from functools import partial
from time import perf_counter_ns as clock
from typing import Any

from calibrate._measure.attempt import Attempt
from calibrate._measure.pauses import Pauses
from calibrate._model.errors import UsageError
from calibrate._runtimes.handle import Handle

Adapter = Callable[[Any], Handle]


def is_coroutine_function(function: Callable[..., Any]) -> bool:
    while isinstance(function, partial):
        function = function.func
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def invoke(attempt: Attempt, function: Callable[[], Any]) -> Pauses[Any]:
    """The function's result, awaited if it is a coroutine. A task or a future is a handle."""
    __tracebackhide__ = True
    result = function()
    return (yield from awaited(attempt, result)) if inspect.iscoroutine(result) else result


def awaited(attempt: Attempt, coroutine: Coroutine[Any, Any, Any]) -> Pauses[Any]:
    __tracebackhide__ = True
    try:
        yield from attempt.become_async()
    except (UsageError, GeneratorExit):
        coroutine.close()
        raise
    return (yield coroutine)


def launch(attempt: Attempt, function: Callable[[], Any], adapt: Adapter) -> Pauses[Any]:
    __tracebackhide__ = True
    if is_coroutine_function(function):
        yield from attempt.become_async()
    request, gate = attempt.request, attempt.setting.gate
    attempt.begin()
    if gate and request.hold_ns:
        gate.open_after(request.hold_ns)
    attempt.sample_later()
    attempt.queue.mark()
    began = clock()
    result = yield from invoke(attempt, function)
    ended = clock()
    attempt.stop_sampling()
    queued = attempt.queue.within(ended - began)
    attempt.end_timing()

    handle = adapt(result)
    attempt.setting.meet(handle)
    if handle.awaited:
        yield from attempt.become_async()
    drain = attempt.drain_of(handle)
    if gate and request.lead_ns:  # to see that it is the gate that keeps the work pending
        gate.open_after(request.lead_ns + request.hold_ns)
        yield request.lead_ns / 1e9
    pending = not handle.done()
    forced = gate.forced(began, ended) if gate else ""
    if gate:
        gate.open()
    yield from drain.to_the_end()
    attempt.deliver(
        remaining_ns=clock() - ended,
        read_ns=ended - began,
        pending_before=pending or bool(forced) or not request.hold_ns,
        pending_after=pending,
        launch_ns=began - attempt.setting.began,
        queued_ns=queued,
        window_ns=request.hold_ns,
        gate_forced=forced,
    )
    return result
