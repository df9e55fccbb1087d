"""Ends a trial that has outlived the check's time limit.

A thread of ours waits for the deadline. It then interrupts the trial, and if that has no effect
ends the process. That thread needs the GIL, so faulthandler's timer stands behind it.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress
from time import perf_counter_ns as clock

from calibrate._measure import debuggers, last_resort, stack
from calibrate._measure.alarm import Alarm
from calibrate._measure.interrupts import Interrupted, Interrupter
from calibrate._model.units import S
from calibrate._model.verdicts import HUNG, Decision
from calibrate._support.text import duration

GRACE_NS = 3 * S
_SLACK_NS = S // 4
_INTERRUPTS, _APART_NS = 4, 1 * S
LATEST_NS = (
    2 * (GRACE_NS + _SLACK_NS) + _INTERRUPTS * _APART_NS
)  # past the deadline, the process has ended

_open: set[Watchdog] = set()


class Watchdog:
    def __init__(
        self,
        *,
        is_on: bool,
        error_for: Callable[[Decision], BaseException],
        release: Callable[[], object],
        die: Callable[[Decision], object],
        apart_ns: float = _APART_NS,
    ) -> None:
        """The functions are called on the watchdog's thread."""
        self.decision: Decision | None = None  # once it has fired
        self._is_on, self._error_for, self._release, self._die = is_on, error_for, release, die
        self._alarm, self._interrupter = Alarm(), Interrupter()
        self._apart_ns = apart_ns
        self._place: stack.Place | None = None  # of the loop, while the user's code runs
        self._measurement: stack.Place | None = None
        self._began = self._deadline = self._set_for = 0.0
        self._at_rest = threading.Event()

    def watch(self, place: stack.Place, allowed_ns: float) -> None:
        """The user's code at `place` runs next."""
        if self not in _open and self._is_on:
            self._is_on = not debuggers.is_traced()
            _open.add(self)
        if self._is_on:
            self._place, self._began, self._deadline = place, clock(), 0
            self._interrupter.aim()
            self.allow_until(self._began + allowed_ns)

    def allow_until(self, deadline: float) -> None:
        if not (self._is_on and self._place and deadline > self._deadline):
            return
        self._deadline = deadline
        # From one trial to the next the deadline hardly moves, and the timers need not either.
        if not 0 <= self._set_for - deadline <= 2 * _SLACK_NS:
            self._set_for = deadline + _SLACK_NS
            self._alarm.set(self._set_for + GRACE_NS - clock(), self._fire)
            last_resort.arm(self, self._set_for + 2 * GRACE_NS + _INTERRUPTS * self._apart_ns)

    def measure(self, place: stack.Place, deadline: float) -> None:
        """Inside a measurement, the interruption can be one that no `except Exception` stops."""
        if self._is_on:
            self._measurement = place
            self._interrupter.aim()
            self.allow_until(deadline)

    def measured(self) -> None:
        self._measurement = None

    def rest(self) -> None:
        """Our own code runs next, which has its own time limits."""
        self._place = None
        if self.decision:
            self._at_rest.set()
            self._interrupter.withdraw()

    def close(self) -> None:
        self._is_on, self._place = False, None
        self._at_rest.set()
        self._interrupter.close()
        self._alarm.close()
        last_resort.disarm(self)
        _open.discard(self)

    def _fire(self) -> None:
        loop = self._place
        places = [each for each in (self._measurement, loop) if each and loop]
        # A loop that was abandoned without being closed has no line, and is not stuck.
        found = ((each, lines) for each in places if (lines := each.running() or each.awaiting()))
        place, lines = next(found, (None, []))
        if place and debuggers.is_debugging(place.thread):
            self._is_on = False
        if not (place and self._is_on):
            self._set_for = 0
            last_resort.disarm(self)
            return
        self.decision = decision = self.decision or Decision(
            HUNG,
            f"The trial was still stuck after {duration(clock() - self._began)}, past the check's"
            " time limit.",
            notes=("If it is only slow, raise time_limit or pass watchdog=False.",),
            stack=stack.text(lines),
        )
        if self._place is not loop:  # it has only just come free
            return
        last_resort.guard_exit()
        self._release()
        for turn in range(_INTERRUPTS):
            if not turn and place.cancel and not place.running():
                with suppress(RuntimeError):  # its loop has closed
                    place.cancel()
            else:
                error = Interrupted() if self._measurement else self._error_for(decision)
                self._interrupter.interrupt(error, unless=self._at_rest.is_set)
            if self._at_rest.wait(self._apart_ns / S):
                return
        self._die(decision)


def close_all() -> None:
    """The test has ended."""
    for watchdog in list(_open):
        watchdog.close()
