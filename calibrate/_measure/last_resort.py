"""Ends the process when no Python can run, because native code holds the GIL for ever.

faulthandler's timer needs no GIL. It prints every thread's stack, and exits with status 1.
"""

from __future__ import annotations

import faulthandler
import os
import threading
from contextlib import suppress
from functools import lru_cache
from time import perf_counter_ns as clock

from calibrate._model.units import S
from calibrate._support import runner

_SLACK_NS = 1 * S  # setting the timer starts a thread, so it is not moved for less
_LONGEST_SECONDS = 86_400 * 365
_EXIT_SECONDS = 10

_deadlines: dict[object, float] = {}  # there is one timer, and there may be several checks


def arm(owner: object, deadline: float) -> None:
    if deadline > _deadlines.get(owner, 0):
        _deadlines[owner] = deadline + _SLACK_NS
        _set_timer()


def disarm(owner: object) -> None:
    if _deadlines.pop(owner, None):
        faulthandler.cancel_dump_traceback_later()
        _set_timer()


@lru_cache(maxsize=1)
def guard_exit() -> None:
    """After a hang a worker may be stuck for good, and Python joins its threads before it exits."""
    # Unlike atexit's functions, these run before the join.
    with suppress(AttributeError, RuntimeError):
        threading._register_atexit(  # type: ignore[attr-defined]
            faulthandler.dump_traceback_later, _EXIT_SECONDS, file=2, exit=True
        )


def _set_timer() -> None:
    if deadlines := list(_deadlines.values()):
        seconds = min(max(_SLACK_NS, min(deadlines) - clock()) / S, _LONGEST_SECONDS)
        faulthandler.dump_traceback_later(seconds, file=runner.stderr, exit=True)


def _pause_timer() -> None:
    if _deadlines:
        faulthandler.cancel_dump_traceback_later()


# A child inherits the timer's lock without its thread, and would wait for that as it exits.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_pause_timer, after_in_parent=_set_timer, after_in_child=_deadlines.clear
    )
