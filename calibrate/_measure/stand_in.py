"""What is timed in place of a call: a control's sleep, or a planted fault."""

from __future__ import annotations

import ctypes
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from calibrate._measure.attempt import Attempt
from calibrate._measure.call import run_to_its_end
from calibrate._measure.crowding import start_computing
from calibrate._measure.pauses import TIMER_SLACK_NS, Pauses
from calibrate._model.limits import OVERDUE
from calibrate._model.measurements import Beats, Measurement
from calibrate._model.request import Request
from calibrate._model.units import MS, US
from calibrate._process.patches import unseen_by_loop_guards
from calibrate._runtimes.handle import in_background
from calibrate._support.clock import clock

_AROUND_A_FAULT_NS = 1 * MS  # so that it falls among the beats, as a real one does
_LONGEST_TURN_NS = 100 * US  # of a spin; in a longer one the thread was not running

Heartbeat = Callable[[Attempt, Request, Pauses[Any]], Pauses[tuple[Beats, Any]]]


def after_the_call(
    attempt: Attempt, measure: Callable[[Request], Pauses[Measurement]]
) -> Pauses[tuple[Measurement, ...]]:
    """Measures each stand-in that was planned for this turn."""
    __tracebackhide__ = True
    found = []
    for request in attempt.request.stand_ins:
        length = request.lead_ns + request.sleep_ns + request.planted_ns
        attempt.setting.watchdog.allow_until(clock() + OVERDUE * length)
        found.append((yield from measure(request)))
    return tuple(found)


def watched(attempt: Attempt, function: Callable[[], Any], watch: Heartbeat) -> Pauses[Any]:
    """Measures the call beside a heartbeat, and then its stand-ins. Gives the call's result."""
    __tracebackhide__ = True
    call = run_to_its_end(attempt, function)
    seen, result = yield from _with_stolen_time(attempt, watch(attempt, attempt.request, call))

    def measure(request: Request) -> Pauses[Beats]:
        sleep = _beside_a_heartbeat(request)
        return (yield from _with_stolen_time(attempt, watch(attempt, request, sleep)))[0]

    stand_ins = yield from after_the_call(attempt, measure)
    attempt.deliver(replace(seen, stand_ins=stand_ins))
    return result


def _with_stolen_time(
    attempt: Attempt, watching: Pauses[tuple[Beats, Any]]
) -> Pauses[tuple[Beats, Any]]:
    __tracebackhide__ = True
    stolen = attempt.setting.workers.stolen
    before = stolen.by_core()
    seen, result = yield from watching
    return replace(seen, stolen_ns=stolen.since(before)), result


def _beside_a_heartbeat(request: Request) -> Pauses[None]:
    """A sleep. Any planted fault is in its middle, and the briefest of holds at its end."""
    around = max(_AROUND_A_FAULT_NS, (request.sleep_ns - request.planted_ns) / 2)
    yield around / 1e9
    spin_for(request.planted_ns)
    yield around / 1e9
    # A call may harmlessly hold on through a brief sleep, which a host's late timers make long.
    if sys.platform != "win32" and not request.tolerance_ns:
        ctypes.PyDLL(None).usleep(1)


def crowd_if_asked(attempt: Attempt, request: Request) -> None:
    if request.crowded:
        attempt.while_timing.append(start_computing())


def spin_for(duration_ns: int) -> None:
    """Keeps the GIL, the loop and a core. As with real work, any stall adds to its length."""
    before = clock()
    while duration_ns > 0:
        now = clock()
        duration_ns, before = duration_ns - min(now - before, _LONGEST_TURN_NS), now


def in_place_of_a_timed_call(attempt: Attempt, request: Request) -> Pauses[None]:
    spin_for(request.planted_ns)
    yield from sleep(attempt, request.sleep_ns)


def sleep(attempt: Attempt, length_ns: int) -> Pauses[None]:
    """On a thread, since many calls wait for one to wake."""
    if length_ns < TIMER_SLACK_NS:
        return
    with unseen_by_loop_guards():
        sleeping = in_background(lambda: time.sleep(length_ns / 1e9))
    if attempt.event_loop and not attempt.cancellation:
        try:
            yield length_ns / 1e9
        except attempt.event_loop.cancelled as error:  # by a timeout around the measurement
            attempt.cancellation = error
    with unseen_by_loop_guards():
        sleeping.result()
