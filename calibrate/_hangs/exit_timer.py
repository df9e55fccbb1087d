"""Prints every thread's stack and exits with status 1, even if native code holds the GIL.

The timer is a `fuse.Fuse` where the system allows one, and otherwise faulthandler's.
"""

from __future__ import annotations

import faulthandler
import math
import os
import threading
from contextlib import suppress
from functools import lru_cache

from calibrate._hangs import fuse
from calibrate._process.shared import Shared
from calibrate._support import runner
from calibrate._support.times import S, clock

_SHORTEST_NS, _LONGEST_NS = 1 * S, 86_400 * 365 * S
_EXIT_SECONDS = 10

_fuse: fuse.Fuse | None = None
_faulthandlers_deadline = math.inf


def _move_to(deadline: float) -> None:
    """Sets the timer for `deadline`, or cancels it if that is infinite."""
    global _faulthandlers_deadline
    _cancel_faulthandler()
    _faulthandlers_deadline = math.inf
    if deadline == math.inf:
        _cut_the_fuse()
    elif not (fuse.is_available() and _light_a_fuse(deadline)):
        _faulthandlers_deadline = deadline
        restart_faulthandler()


def restart_faulthandler() -> None:
    """Sets faulthandler's timer again. Anyone can cancel it, as pytest does if a subtest fails."""
    if _faulthandlers_deadline < math.inf:
        seconds = _time_until(_faulthandlers_deadline) / S
        faulthandler.dump_traceback_later(seconds, file=runner.stderr, exit=True)


@lru_cache(maxsize=1)
def guard_exit() -> None:
    """Limits how long Python's exit waits for threads: after a hang, one may be stuck for good."""
    # Unlike atexit's functions, those registered here run before the threads are joined.
    with suppress(AttributeError, RuntimeError):
        threading._register_atexit(  # type: ignore[attr-defined]
            faulthandler.dump_traceback_later, _EXIT_SECONDS, file=2, exit=True
        )


def _light_a_fuse(deadline: float) -> bool:
    global _fuse
    burns_at = deadline - fuse.BURN_SECONDS * S
    if _fuse and _fuse.light(_time_until(burns_at)):
        return True
    _cut_the_fuse()
    with suppress(OSError):
        _fuse = fuse.Fuse()
        return _fuse.light(_time_until(burns_at))
    return False


def _cut_the_fuse() -> None:
    global _fuse
    cut, _fuse = _fuse, None
    if cut:
        cut.cut()


def _time_until(deadline: float) -> float:
    return min(max(_SHORTEST_NS, deadline - clock()), _LONGEST_NS)


def _cancel_faulthandler() -> None:
    if _faulthandlers_deadline < math.inf:
        faulthandler.cancel_dump_traceback_later()


def _forget() -> None:
    global _fuse, _faulthandlers_deadline
    if _fuse:
        _fuse.forget()
    _fuse, _faulthandlers_deadline = None, math.inf


# A child would inherit the lock of faulthandler's timer without its thread, and hang as it exits.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_cancel_faulthandler, after_in_parent=restart_faulthandler, after_in_child=_forget
    )

# Each watchdog asks for a deadline, and the earliest applies.
exit_deadline: Shared[float] = Shared(lambda: math.inf, _move_to, min)
