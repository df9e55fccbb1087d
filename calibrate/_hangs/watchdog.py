"""Ends a trial that has outlived the check's time limit.

A thread of ours waits for the deadline. It then interrupts the trial, and if that has no effect
ends the process. That thread needs the GIL, so a native exit timer is the fallback.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from contextlib import suppress

from calibrate._hangs import debuggers, exit_timer
from calibrate._hangs.exit_timer import exit_deadline
from calibrate._hangs.interrupts import Interrupted, Interrupter
from calibrate._model.verdicts import HUNG, Decision
from calibrate._process import stack
from calibrate._process.alarm import Alarm
from calibrate._process.patches import unseen_by_loop_guards
from calibrate._support.times import S, clock, duration

GRACE_NS = 3 * S
_STEP_NS = 1 * S
_SLACK_NS = S // 4
_INTERRUPTS, _APART_NS = 4, 1 * S
# By this long past the deadline, a process that is stuck has been ended.
LATEST_NS = 3 * GRACE_NS + 2 * _SLACK_NS + _INTERRUPTS * _APART_NS

_open: set[Watchdog] = set()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_open.clear)


class Watchdog:
    def __init__(
        self,
        *,
        is_on: bool,
        error_for: Callable[[Decision], BaseException],
        release: Callable[[], object],
        die: Callable[[Decision], object],
        has_left: Callable[[stack.Line, stack.Line], bool] = lambda head, now: False,
        apart_ns: float = _APART_NS,
    ) -> None:
        """The functions are called on the watchdog's thread.

        `has_left` tells whether a frame that took its trial at one line, and is now at another,
        has left the check's loop.
        """
        self.decision: Decision | None = None  # set when the watchdog fires
        self._is_on, self._error_for, self._release, self._die = is_on, error_for, release, die
        self._alarm, self._interrupter = Alarm(), Interrupter()
        self._has_left, self._apart_ns = has_left, apart_ns
        self._place: stack.Place | None = None  # of the loop, while the user's code runs
        self._measurement: stack.Place | None = None
        self._began = self._deadline = self._set_for = 0.0
        self._grace_left_ns: float | None = None  # None until the deadline has passed
        self._at_rest = threading.Event()
        self._setting_timers = threading.RLock()

    def watch(self, place: stack.Place, allowed_ns: float) -> None:
        """Gives the user's code at `place`, which runs next, `allowed_ns` to finish its trial."""
        if self not in _open and self._is_on:
            with unseen_by_loop_guards():
                self._is_on = not debuggers.is_traced()
            _open.add(self)
        if self._is_on:
            self._place, self._began, self._deadline = place, clock(), 0
            self._interrupter.aim()
            self.allow_until(self._began + allowed_ns)

    def allow_until(self, deadline: float) -> None:
        if not (self._is_on and self._place and deadline > self._deadline):
            return
        self._deadline, self._grace_left_ns = deadline, None
        # From one trial to the next the deadline hardly moves, and the timers need not either.
        if not 0 <= self._set_for - deadline <= 2 * _SLACK_NS:
            with unseen_by_loop_guards():
                self._wake_at(deadline + _SLACK_NS)

    def measure(self, place: stack.Place, deadline: float) -> None:
        """Notes a measurement's start. Inside one, we interrupt with a BaseException.

        No `except Exception` of the user's can swallow that.
        """
        if self._is_on:
            self._measurement = place
            self._interrupter.aim()
            self.allow_until(deadline)

    def measured(self) -> None:
        self._measurement = None

    def rest(self) -> None:
        """Stops watching until the next trial, since our own code has its own time limits."""
        self._place = None
        if self.decision:
            self._at_rest.set()
            self._interrupter.withdraw()

    def close(self) -> None:
        with self._setting_timers:
            self._is_on, self._place = False, None
            self._stand_down()
        self._at_rest.set()
        self._interrupter.close()
        self._alarm.close()
        _open.discard(self)

    def _wake_at(self, moment: float) -> None:
        with self._setting_timers:
            if self._is_on:
                self._set_for = moment
                self._alarm.set(moment - clock(), self._wake)
                exit_deadline.wish(self, moment + 2 * GRACE_NS + _INTERRUPTS * self._apart_ns)

    def _stand_down(self) -> None:
        with self._setting_timers:
            self._set_for = 0
            exit_deadline.withdraw(self)

    def _wake(self) -> None:
        """Counts down the grace period in steps, so that a suspension (Ctrl-Z) uses only one."""
        overdue, grace = clock() - self._deadline, self._grace_left_ns
        if overdue < 0:
            self._wake_at(self._deadline + _SLACK_NS)
            return
        if grace is None:  # if we woke late, the trial may have been stalled for as long
            grace = GRACE_NS + max(0, min(overdue - 2 * _SLACK_NS, self._deadline - self._began))
        self._grace_left_ns = grace - _STEP_NS
        if grace > 0:
            self._wake_at(clock() + min(grace, _STEP_NS))
        else:
            self._fire()

    def _stuck_at(self, loop: stack.Place) -> tuple[stack.Place, stack.Lines] | None:
        inside = self._measurement
        if inside and (lines := inside.running() or inside.awaiting()):
            return inside, lines
        # A loop that was abandoned without being closed has no line, and is not stuck.
        lines = loop.running() or loop.awaiting()
        return (loop, lines) if lines and not self._has_left(loop.line, lines[0]) else None

    def _fire(self) -> None:
        loop = self._place
        found = loop and self._stuck_at(loop)
        if found and debuggers.is_debugging(found[0].thread):
            self._is_on = False
        if not (found and self._is_on):
            with self._setting_timers:
                if self._grace_left_ns is not None or not self._is_on:  # else a trial has begun
                    self._stand_down()
                else:
                    self._wake_at(self._deadline + _SLACK_NS)
            return
        place, lines = found
        self.decision = decision = self.decision or Decision(
            HUNG,
            f"The trial was still stuck after {duration(clock() - self._began)}, past the check's"
            " time limit.",
            notes=("If it is only slow, raise time_limit or pass watchdog=False.",),
            stack=stack.text(lines),
        )
        if self._place is not loop:  # the trial has just come free
            return
        exit_timer.guard_exit()
        self._release()
        for turn in range(_INTERRUPTS):
            if not turn and place.cancel and not place.running():
                with suppress(RuntimeError):  # the event loop has closed
                    place.cancel()
            else:
                error = Interrupted() if self._measurement else self._error_for(decision)
                self._interrupter.interrupt(error, unless=self._at_rest.is_set)
            if self._at_rest.wait(self._apart_ns / S):
                return
            # An iterator that is still referred to does not tell us that its loop has ended.
            if loop and not (loop.running() or loop.awaiting() or place.running()):
                return
        self._die(decision)


def close_all() -> None:
    """Closes every open watchdog, at the end of a test."""
    for watchdog in list(_open):
        watchdog.close()
