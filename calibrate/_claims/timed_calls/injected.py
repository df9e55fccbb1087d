"""What the claims about one call that is given `Trial.seconds` share."""

from __future__ import annotations

from calibrate._claims.shared.witness import witness
from calibrate._engine.figures import Figures
from calibrate._model.measurements import TimedCall
from calibrate._model.request import Request
from calibrate._support.times import MS

# Caps a control's sleep. A longer one would add only stalls that outlast the bar by more than this.
LONGEST_SLEEP_NS = 500 * MS
_WAKING_NS = 5 * MS  # of CPU time, for the threads that any call may have to wake
_AT_MOST = 1.5  # times the estimate: a call may have run on a more crowded core

WITNESS = witness(lambda held: held.seen.call_ns / 2)


def queued_ns(seen: TimedCall) -> int:
    """The caller's wait for a core, plus that of a thread that it may have been waiting for."""
    return (seen.queued_ns or 0) + seen.others_queued_ns


def with_its_excuse(figures: Figures, seen: TimedCall, request: Request) -> Figures:
    """Takes off the time for which the call's fixed cost waited for a core.

    What computes for longer, such as a spin or a busy thread, queues throughout the call whether
    or not that delays it. Excusing all of that would hide a fault that grows with the dose.
    """
    fixed = request.own_ns + _WAKING_NS
    counted = queued_ns(seen) * min(1, fixed / max(1, seen.cpu_ns))
    ours = seen.cpu_ns + seen.children_cpu_ns
    known = min(figures.delay_ns, max(counted, min(fixed, ours) * seen.crowding))
    # A neighbour can be mistaken for a server, so its time is in doubt.
    at_most = _AT_MOST * min(fixed, ours + seen.servers_cpu_ns) * seen.crowding
    excused = min(figures.delay_ns, max(known, at_most))
    return figures._replace(excused_ns=excused, doubtful_ns=excused - known)


def of_a_sleep(seen: TimedCall, request: Request) -> Figures:
    """The figures of a control's sleep, whose delay is how late it ended."""
    # Nothing is excused, since the kernel forgets the queueing of a call's threads as they end.
    late = max(0, seen.call_ns - request.sleep_ns - request.planted_ns)
    return Figures(late, late)
