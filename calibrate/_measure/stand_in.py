"""What is timed in place of a call: a control's sleep, or a planted fault."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from calibrate._measure.attempt import Attempt
from calibrate._measure.call import run_to_its_end
from calibrate._measure.crowding import start_computing
from calibrate._measure.pauses import Pauses
from calibrate._model.units import MS, US
from calibrate._process.patches import unseen_by_loop_guards
from calibrate._runtimes.handle import in_background
from calibrate._support.clock import clock

_AROUND_A_FAULT_NS = 1 * MS  # so that it falls among the beats, as a real one does
_LONGEST_TURN_NS = 100 * US  # of a spin; in a longer one the thread was not running


def watched(attempt: Attempt, function: Callable[[], Any]) -> Pauses[Any]:
    """The call, or what stands in for it."""
    __tracebackhide__ = True
    request = attempt.request
    if not request.idle:
        return (yield from run_to_its_end(attempt, function))
    if request.planted_ns:
        around = max(_AROUND_A_FAULT_NS, (request.lead_ns - request.planted_ns) / 2)
        yield around / 1e9
        spin_for(request.planted_ns)
        yield around / 1e9
    else:
        yield request.lead_ns / 1e9
    return None


def crowd_if_asked(attempt: Attempt) -> None:
    if attempt.request.crowded:
        attempt.while_timing.append(start_computing())


def spin_for(duration_ns: int) -> None:
    """Keeps the GIL, the loop and a core. As with real work, any stall adds to its length."""
    before = clock()
    while duration_ns > 0:
        now = clock()
        duration_ns, before = duration_ns - min(now - before, _LONGEST_TURN_NS), now


def sleep_as_a_control(attempt: Attempt) -> Pauses[int]:
    """How long the request's sleep took. On a thread, since many calls wait for one to wake."""
    if not (sleep_ns := attempt.request.sleep_ns):
        return 0
    began = clock()
    with unseen_by_loop_guards():
        sleeping = in_background(lambda: time.sleep(sleep_ns / 1e9))
    if attempt.event_loop:
        try:
            yield sleep_ns / 1e9
        except attempt.event_loop.cancelled as error:  # by a timeout around the measurement
            attempt.cancellation = error
    with unseen_by_loop_guards():
        sleeping.result()
    return clock() - began
