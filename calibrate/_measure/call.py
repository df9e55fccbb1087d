"""Times a call that launches work, against that work."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from calibrate._measure.attempt import Attempt
from calibrate._measure.pauses import Pauses
from calibrate._measure.unopened import refuse_unopened
from calibrate._model.errors import UsageError
from calibrate._model.measurements import Launch
from calibrate._process.state import QUICK_TURNS_NS
from calibrate._runtimes.handle import Handle
from calibrate._support.clock import clock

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


def run_to_its_end(attempt: Attempt, function: Callable[[], Any]) -> Pauses[Any]:
    """The result of a call that is the work itself. Any awaitable that it returns is awaited."""
    __tracebackhide__ = True
    result = function()
    if inspect.isawaitable(result):
        result = yield from awaited(attempt, result)
    refuse_unopened(result)
    return result


def awaited(attempt: Attempt, awaitable: Awaitable[Any]) -> Pauses[Any]:
    __tracebackhide__ = True
    try:
        yield from attempt.become_async()
    except (UsageError, GeneratorExit) as error:
        if inspect.iscoroutine(awaitable):
            awaitable.close()
        elif isinstance(error, UsageError):
            raise UsageError(
                f"{error} Its function returned a {type(awaitable).__name__}, which can be awaited."
                " If that has already done its work, let the function return something else."
            ) from None
        raise
    return (yield awaitable)


def launch(attempt: Attempt, function: Callable[[], Any], adapt: Adapter) -> Pauses[Any]:
    __tracebackhide__ = True
    if is_coroutine_function(function):
        yield from attempt.become_async()
    request, gate = attempt.request, attempt.setting.gate
    attempt.begin()
    attempt.switch_every(QUICK_TURNS_NS)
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
    overslept = 0
    # A gate's proof sleeps to see the work still pending. A control sleeps to meet host stalls.
    if request.lead_ns:
        if gate:
            gate.open_after(request.lead_ns + request.hold_ns)
        due = clock() + request.lead_ns
        yield request.lead_ns / 1e9
        overslept = max(0, clock() - due)
    pending = not drain.is_done()
    forced = gate.forced(began, ended) if gate else ""
    if gate:
        gate.open()
    yield from drain.to_the_end()
    attempt.deliver(
        Launch(
            set_up_ns=began - attempt.setting.began,
            queued_ns=queued,
            call_ns=ended - began,
            remaining_ns=clock() - ended,
            pending_after=pending,
            overslept_ns=overslept,
            gate_forced=forced,
        )
    )
    return result
