"""Times a call that was given `Trial.seconds`, whether it returns or raises."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from calibrate._measure import pauses
from calibrate._measure.accounts.runqueue import RunQueue
from calibrate._measure.attempt import Attempt
from calibrate._measure.calling import is_coroutine_function, run_to_its_end
from calibrate._measure.pauses import TIMER_SLACK_NS, Pauses
from calibrate._measure.samplers.culprits import Holdup, Witness
from calibrate._measure.stand_in import after_the_call, spin_for
from calibrate._model.errors import UsageError
from calibrate._model.measurements import TimedCall
from calibrate._model.request import Request
from calibrate._process.patches import unseen_by_loop_guards
from calibrate._process.state import QUICK_TURNS_NS
from calibrate._runtimes.handle import in_background
from calibrate._support.times import clock

T = TypeVar("T")

_FATAL = (KeyboardInterrupt, GeneratorExit, UsageError)


class _Ending(NamedTuple):
    result: Any = None
    error: BaseException | None = None


def time_a_call(
    attempt: Attempt,
    function: Callable[[], Any],
    witness_kind: type[Witness] = Holdup,
    *,
    is_bounded: bool = False,
) -> Pauses[Any]:
    __tracebackhide__ = True
    request, setting = attempt.request, attempt.setting
    if is_coroutine_function(function) or setting.habits.is_awaited:
        yield from attempt.become_async()
    attempt.begin()
    attempt.switch_every(QUICK_TURNS_NS)
    others, led_from = setting.workers.queues(), clock()
    yield from _lead(attempt)
    witness = witness_kind(attempt) if request.witness_ns else None
    setting.workers.processes.mark()
    led = clock() - led_from
    seen, ending = yield from _timed(attempt, others, _call(attempt, function))
    stack = witness.account() if witness else ""
    # Under a bound, a fixed cost can be a fault. So find how much of a slow call is the host's.
    if is_bounded and request.own_ns and setting.is_slow(seen):  # a witness has no own cost
        seen = replace(seen, **setting.workers.processes.stretch()._asdict())
    setting.habits.is_awaited = bool(attempt.event_loop)

    def measure(asked: Request) -> Pauses[TimedCall]:
        yield from _sleep(attempt, asked.lead_ns)
        sleep = _stand_in(attempt, asked)
        return (yield from _timed(attempt, others, sleep))[0]

    stand_ins = yield from after_the_call(attempt, measure)
    attempt.look_for_workers()
    seen = replace(seen, set_up_ns=led_from - setting.began, lead_ns=led, stand_ins=stand_ins)
    results = len(ending.result) if type(ending.result) in (list, tuple) else 0
    attempt.deliver(replace(seen, stack=stack, stack_caught=bool(stack), results=results))
    if attempt.deferred_error is None:  # the call has failed, but its measurement has not
        attempt.deferred_error = ending.error
    return ending.result


def _timed(
    attempt: Attempt, others: list[RunQueue], call: Pauses[T]
) -> Pauses[tuple[TimedCall, T]]:
    __tracebackhide__ = True
    stolen = attempt.setting.workers.stolen
    stolen_before, queued_before = stolen.by_core(), [queue.total_ns() for queue in others]
    attempt.queue.mark()
    cpu, began = time.process_time_ns(), clock()
    result = yield from call
    took, cpu = clock() - began, time.process_time_ns() - cpu
    queued = attempt.queue.within(took)
    others_queued = [queue.total_ns() - was for queue, was in zip(others, queued_before)]
    longest = min(took, max(others_queued, default=0))
    seen = TimedCall(queued_ns=queued, call_ns=took, cpu_ns=cpu, others_queued_ns=longest)
    return replace(seen, stolen_ns=stolen.since(stolen_before)), result


def _lead(attempt: Attempt) -> Pauses[None]:
    lead = attempt.request.lead_ns
    if lead and attempt.event_loop:
        yield from attempt.event_loop.first_turn()
    if lead > TIMER_SLACK_NS:
        yield lead / 1e9


def _call(attempt: Attempt, function: Callable[[], Any]) -> Pauses[_Ending]:
    """Gives the call's result or error. That includes a cancellation: async timeouts raise one."""
    __tracebackhide__ = True
    try:
        return _Ending((yield from run_to_its_end(attempt, function)))
    except _FATAL:
        raise
    except BaseException as error:
        if attempt.setting.watchdog.decision:
            raise
        return _Ending(error=pauses.as_raised(error))


def _stand_in(attempt: Attempt, request: Request) -> Pauses[None]:
    spin_for(request.planted_ns)
    yield from _sleep(attempt, request.sleep_ns)


def _sleep(attempt: Attempt, length_ns: int) -> Pauses[None]:
    """Sleeps on another thread and waits for it, as many real calls wait for a thread to wake."""
    if length_ns < TIMER_SLACK_NS:
        return
    with unseen_by_loop_guards():
        sleeping = in_background(lambda: time.sleep(length_ns / 1e9))
    if attempt.event_loop and attempt.deferred_error is None:
        try:
            yield length_ns / 1e9
        except attempt.event_loop.cancelled as error:  # by a timeout around the measurement
            attempt.deferred_error = error
    with unseen_by_loop_guards():
        sleeping.result()
