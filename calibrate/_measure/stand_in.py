"""Runs the stand-ins, which are timed in place of a call: a sleep, or a planted fault."""

from __future__ import annotations

from collections.abc import Callable

from calibrate._measure.attempt import Attempt
from calibrate._measure.pauses import Pauses
from calibrate._model.limits import OVERDUE
from calibrate._model.measurements import Measurement
from calibrate._model.request import Request
from calibrate._support.times import US, clock

_LONGEST_TURN_NS = 100 * US  # a longer turn of the spin loop means that the thread was stalled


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


def spin_for(duration_ns: int) -> None:
    """Occupies the GIL, the event loop and a core. As with real work, a stall lengthens it."""
    before = clock()
    while duration_ns > 0:
        now = clock()
        duration_ns, before = duration_ns - min(now - before, _LONGEST_TURN_NS), now
