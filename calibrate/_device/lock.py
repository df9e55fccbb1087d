"""Checks on one device take turns, through a lock on this node."""

from __future__ import annotations

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from weakref import WeakSet

from filelock import FileLock, Timeout

from calibrate._process import timeouts
from calibrate._support.text import warn
from calibrate._support.times import clock

_POLL_SECONDS = 0.01
_held: dict[str, ExitStack] = {}
_locks: WeakSet[FileLock] = WeakSet()


def _folder() -> Path:
    # Not TMPDIR, which job schedulers and test runners make private to each job.
    shared = "/tmp" if os.access("/tmp", os.W_OK) else tempfile.gettempdir()
    folder = Path(shared, "calibrate-locks")
    with suppress(FileExistsError):
        folder.mkdir()
        folder.chmod(0o777)  # not sticky: a sticky folder refuses a second user's open
    return folder


@contextmanager
def turn_on(unit: str, seconds: float) -> Iterator[None]:
    """Hold the device's lock. If that fails, warn and go on, since verdicts do not need it."""
    with ExitStack() as turn:
        # Lock once per process, or nested and interleaved checks would wait for each other.
        if seconds > 0 and _held.setdefault(unit, turn) is turn:
            turn.callback(_held.pop, unit)
            if lock := _acquire(unit, seconds):
                turn.callback(lock.release)
        yield


def release_all() -> None:
    """Release every lock, since an abandoned loop keeps its lock until it is garbage-collected."""
    for turn in list(_held.values()):
        turn.close()


def _acquire(unit: str, seconds: float) -> FileLock | None:
    try:
        lock = FileLock(_folder() / f"{unit}.lock", mode=0o666, thread_local=False)
        _locks.add(lock)
        if _take(lock) or _wait_for(lock, seconds):
            return lock
    except (OSError, NotImplementedError) as error:
        warn(f"cannot lock the device ({error}), so other checks may run beside this one.")
    else:
        warn(f"another check held {lock.lock_file} for {seconds:g} s, so this one runs beside it.")
    return None


def _take(lock: FileLock) -> bool:
    with suppress(Timeout):
        lock.acquire(timeout=0)
    return lock.is_locked


def _wait_for(lock: FileLock, seconds: float) -> bool:
    """Poll for the lock, timed by our own clock, since a test may have frozen filelock's."""
    deadline = clock() + seconds * 1e9
    with timeouts.paused():
        while not _take(lock) and clock() < deadline:
            time.sleep(_POLL_SECONDS)
    return lock.is_locked


def _disown_locks() -> None:
    """Close a forked child's copies of the locks, or it could prolong or release its parent's."""
    for lock in _locks:
        if (descriptor := lock._context.lock_file_fd) is not None:
            lock._context.lock_file_fd = None
            os.close(descriptor)


# filelock does this itself from 3.30, which needs a later Python.
if sys.version_info < (3, 10) and hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_locks)
