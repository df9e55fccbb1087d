"""What the claims about one call that is given `Trial.seconds` share."""

from __future__ import annotations

from calibrate._claims.shared.witness import witness
from calibrate._engine.figures import Figures
from calibrate._model.measurements import TimedCall
from calibrate._model.request import Request
from calibrate._support.times import MS

# Caps a control's sleep. A longer one would add only stalls that outlast the bar by more than this.
LONGEST_SLEEP_NS = 500 * MS

WITNESS = witness(lambda held: held.seen.call_ns / 2)


def queued_ns(seen: TimedCall) -> int:
    """The caller's wait for a core, plus that of a thread that it may have been waiting for."""
    return (seen.queued_ns or 0) + seen.others_queued_ns


def of_a_sleep(seen: TimedCall, request: Request) -> Figures:
    """The figures of a control's sleep, whose delay is how late it ended."""
    # Nothing is excused, since the kernel forgets the queueing of a call's threads as they end.
    late = max(0, seen.call_ns - request.sleep_ns - request.planted_ns)
    return Figures(late, late)
