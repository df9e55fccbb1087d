"""Checks on one device take turns, through a lock on this node."""

from __future__ import annotations

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from calibrate._warnings import warn

_POLL_SECONDS = 0.02
_held: set[str] = set()
_guard = threading.Lock()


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
    """Hold the device. A lock that cannot be had costs a warning, since verdicts do not need it."""
    with _guard:
        # Nested and interleaved checks in one process would wait for themselves.
        needed = seconds > 0 and unit not in _held
        if needed:
            _held.add(unit)
    if not needed:
        yield
        return
    lock = None
    try:
        lock = _acquire(unit, seconds)
        yield
    finally:
        _held.discard(unit)
        if lock:
            lock.release()


def _acquire(unit: str, seconds: float) -> FileLock | None:
    try:
        lock = FileLock(_folder() / f"{unit}.lock", mode=0o666, thread_local=False)
        lock.acquire(timeout=seconds, poll_interval=_POLL_SECONDS)
    except Timeout as error:
        warn(f"another check held {error.lock_file} for {seconds:g} s, so this one runs beside it.")
    except (OSError, NotImplementedError) as error:
        warn(f"cannot lock the device ({error}), so other checks may run beside this one.")
    else:
        return lock
    return None
