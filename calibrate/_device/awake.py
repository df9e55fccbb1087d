"""Keeps the cores of a small virtual machine awake while a check runs.

A hypervisor lends a sleeping core to other guests, and a thread that wakes there can be many
milliseconds late. No run queue shows that, so nothing can excuse it. A core that spins is kept.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from functools import cache

from calibrate._device import processor, spinners
from calibrate._process.patches import unseen_by_loop_guards
from calibrate._process.shared import Shared
from calibrate._support.clock import clock

_MOST_CORES = 8  # to spin on more would cost too much, and a larger machine seldom shares them
_LEASE_SECONDS = 10  # so that nothing spins for long beside a breakpoint, or an abandoned loop
_RENEWAL_NS = 1_000_000_000
_STEAL_COLUMN = 8  # of /proc/stat


class Awake:
    """One check's wish to have the cores awake."""

    def __init__(self, *, is_allowed: bool) -> None:
        self._is_wanted = is_allowed and _would_help()
        self._renewed_at: int | None = None

    def renew(self) -> None:
        """Before each trial."""
        if not self._is_wanted:
            return
        if self._renewed_at is not None and clock() < self._renewed_at + _RENEWAL_NS:
            return
        with unseen_by_loop_guards():
            if self._renewed_at is not None or _cores_can_sleep():
                self._renewed_at = clock()
                _orders.wish(self, spinners.SPIN)

    @unseen_by_loop_guards()
    def close(self) -> None:
        _orders.withdraw(self)


def added_load() -> int:
    """The most that our spinners can have added to the machine's load."""
    return processor.assigned_cores() if _helper.pipe else 0


@cache
def _would_help() -> bool:
    """Only where the hypervisor has taken time, and where spinning uses up no CPU quota."""
    totals = processor.read_text("/proc/stat").partition("\n")[0].split()
    is_shared = len(totals) > _STEAL_COLUMN and totals[_STEAL_COLUMN] != "0"
    is_cheap = processor.assigned_cores() <= _MOST_CORES and not processor.has_quota()
    # In a frozen or an embedding program, `sys.executable` would start that program again.
    is_python = os.path.basename(sys.executable or "").startswith("python")
    return sys.platform == "linux" and is_shared and is_cheap and is_python


def _cores_can_sleep() -> bool:
    """Not while threads queue for them. Spinners would then only take other sessions' turns."""
    runnable = processor.read_text("/proc/loadavg").partition("/")[0].split()[-1:]
    return int(*runnable) <= (os.cpu_count() or 1)


class _Helper:
    """A process, since threads would add to our CPU time, and could stall while holding a lock."""

    def __init__(self) -> None:
        self.pipe: tuple[int, ...] = ()  # we keep its other end too, so no write raises SIGPIPE
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.let_go)

    def send(self, order: bytes) -> None:
        """A check is right without the helper, so nothing that refuses it may fail the test."""
        if order == spinners.SPIN and not self.pipe:
            with suppress(Exception):
                self._start()
        if self.pipe:
            with suppress(OSError):
                os.write(self.pipe[1], order)

    def let_go(self) -> None:
        """The helper ends once no process has its pipe."""
        ends, self.pipe = self.pipe, ()
        for end in ends:
            os.close(end)

    def _start(self) -> None:
        """Through a shell that ends at once, so that the test has no child that it did not make."""
        self.pipe = os.pipe()
        os.set_blocking(self.pipe[1], False)
        python = [sys.executable, "-I", "-S", spinners.__file__, str(_LEASE_SECONDS)]
        shell = os.posix_spawn(
            "/bin/sh",
            ["sh", "-c", '"$@" >/dev/null 2>&1 &', "sh", *python],
            os.environ,
            file_actions=[(os.POSIX_SPAWN_DUP2, self.pipe[0], spinners.ORDERS)],
        )
        os.waitpid(shell, 0)


_helper = _Helper()
_orders = Shared(lambda: spinners.REST, _helper.send, max)
