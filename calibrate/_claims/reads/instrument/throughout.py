"""Times many reads across one window, and reports the one that was held up longest."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any

from calibrate._claims.reads.instrument.flight import Flight, OneRead
from calibrate._measure.attempt import Attempt
from calibrate._measure.calling import awaited, is_coroutine_function, refuse_unopened
from calibrate._measure.pauses import TIMER_SLACK_NS, Pauses
from calibrate._model.measurements import may_have_polled
from calibrate._runtimes import recognise
from calibrate._runtimes.handle import Handle
from calibrate._runtimes.nesting import glance, is_plain
from calibrate._support.times import MS, clock

_BURST_NS = 200_000  # the longest that reads go on without a pause, to catch up after a late sleep
_LONGEST_UNTIMED_NS = 200 * MS  # the longest to keep reading in an idle or gated trial
_OVERRUN = 4  # times the reads planned, if the window outlasts the plan
# Cap on one trial's values. The caller may hold the last trial's too, and fresh memory slows reads.
_KEPT_BYTES = 50_000_000


def throughout(attempt: Attempt, handle: Handle, read: Callable[[], Any]) -> Pauses[list[Any]]:
    __tracebackhide__ = True
    if handle.awaited or is_coroutine_function(read):
        yield from attempt.become_async()
    flight, request = Flight(attempt, handle), attempt.request
    values: list[Any] = []
    reads: list[OneRead] = []
    most = _OVERRUN * request.reads
    yield from flight.lead()
    flight.before_read()
    awake_since = clock()
    while True:
        began = clock()
        value = read()
        ended = clock()
        if not is_plain(value):
            value, ended = yield from _finish(attempt, value, ended)
        values.append(value)
        reads.append(flight.after_read(began, ended))
        if len(values) == 1 or ended - began > TIMER_SLACK_NS:  # a large value takes time to make
            most = min(most, max(2, _KEPT_BYTES // max(1, _bytes_of(value))))
        is_brief = ended - began <= TIMER_SLACK_NS
        due = _next_due(attempt, flight.launched, reads, most)
        if due is None:
            break
        # Reads that follow without a pause would starve a successor that needs the same lock.
        if due - ended > TIMER_SLACK_NS or ended - awake_since > _BURST_NS or not is_brief:
            attempt.stop_sampling()
            yield max(1, due - clock() - TIMER_SLACK_NS) / 1e9
            if not (flight.before_read() or request.idle):
                break
            awake_since = clock()
    slowest = reads[-1] if _was_forced(attempt) else max(reads, key=_unexplained_ns)
    yield from flight.land(slowest, reads)
    return values


def _finish(attempt: Attempt, value: Any, returned: int) -> Pauses[tuple[Any, int]]:
    """Waits for any awaitable or handle that a read returned. Gives its result and end time."""
    __tracebackhide__ = True
    if inspect.isawaitable(value) and not recognise(value):
        value = yield from awaited(attempt, value)
        returned = clock()
    if not (handle := recognise(value)):
        refuse_unopened(value)
        return value, returned
    if handle.awaited:
        yield from attempt.become_async()
    yield from attempt.drain_of(handle).to_the_end()
    if handle.result and inspect.isawaitable(value := handle.result()):
        value = yield value
    return value, clock()


def _next_due(attempt: Attempt, launched: int, reads: list[OneRead], most: int) -> float | None:
    """When to read again. None once there have been enough."""
    request, first, last = attempt.request, reads[0], reads[-1]
    planned = min(request.reads, most)
    if request.reads < 2 or len(reads) >= most or _was_forced(attempt):
        return None
    if request.idle or request.hold_ns:  # nothing will end this window but ourselves
        is_over = len(reads) >= planned or last.ended > first.began + _LONGEST_UNTIMED_NS
        return None if is_over else 0
    if not last.pending_after:
        return None
    step = (max(launched + request.window_ns, last.ended) - first.began) / planned
    return min(first.began + len(reads) * step, last.ended + step)


def _was_forced(attempt: Attempt) -> bool:
    gate = attempt.setting.gate
    return bool(gate and gate.forced_at is not None)


def _unexplained_ns(read: OneRead) -> int:
    ended_with_the_work = read.pending_before and not read.pending_after
    if ended_with_the_work and may_have_polled(read.queued_ns, read.times_blocked):
        return read.took_ns
    return max(read.cpu_ns, read.took_ns - (read.queued_ns or 0) - read.work_queued_ns)


def _bytes_of(value: Any) -> int:
    """Roughly, and by a container's first items."""
    parts = [value] if is_plain(value) else glance(value)
    sizes = (getattr(each, "nbytes", None) for each in parts)
    return sum(n if type(n) is int else sys.getsizeof(each, 0) for n, each in zip(sizes, parts))
