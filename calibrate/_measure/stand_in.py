"""What a heartbeat watches in place of the call: a control's sleep, or a planted fault."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from calibrate._measure.attempt import Attempt
from calibrate._measure.call import run_to_its_end
from calibrate._measure.crowding import start_computing
from calibrate._measure.pauses import Pauses
from calibrate._support.clock import clock

_AROUND_A_FAULT_SECONDS = 0.001  # so that it falls among the beats, as a real one does


def watched(attempt: Attempt, function: Callable[[], Any]) -> Pauses[Any]:
    """The call, or what stands in for it."""
    __tracebackhide__ = True
    request = attempt.request
    if not request.idle:
        return (yield from run_to_its_end(attempt, function))
    if request.planted_ns:
        yield _AROUND_A_FAULT_SECONDS
        _hold_everything(attempt, request.planted_ns)
        yield _AROUND_A_FAULT_SECONDS
    else:
        yield request.lead_ns / 1e9
    return None


def crowd_if_asked(attempt: Attempt) -> None:
    if attempt.request.crowded:
        attempt.while_timing.append(start_computing())


def _hold_everything(attempt: Attempt, duration_ns: int) -> None:
    """Spins, keeping the GIL and the loop. Waits for a core are excused, so they do not count."""
    until = clock() - attempt.queue.total_ns() + duration_ns
    while clock() - attempt.queue.total_ns() < until:
        pass
