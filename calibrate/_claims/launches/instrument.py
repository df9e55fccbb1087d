"""Times a call that launches work, against that work."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from calibrate._measure.attempt import Attempt
from calibrate._measure.calling import invoke, is_coroutine_function
from calibrate._measure.pauses import Pauses
from calibrate._model.measurements import Launch
from calibrate._process.state import QUICK_TURNS_NS
from calibrate._runtimes import HandleFunction, adapter
from calibrate._support.times import clock


def time_a_launch(
    attempt: Attempt, function: Callable[[], Any], **of_the_handle: HandleFunction | None
) -> Pauses[Any]:
    __tracebackhide__ = True
    adapt = adapter(**of_the_handle)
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
