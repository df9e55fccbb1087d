"""The standard library's handles, and work for a host thread."""

from __future__ import annotations

import hashlib
import subprocess
import sys
import threading
from concurrent import futures
from contextlib import suppress
from typing import Any

from calibrate._model.errors import UsageError
from calibrate._runtimes.handle import Handle

_HASHES_PER_UNIT = 16


def recognise(successor: Any) -> Handle | None:
    if isinstance(successor, futures.Future):
        return of_future(successor)
    if isinstance(successor, threading.Thread):
        if successor.ident is None:
            raise UsageError("The successor's thread has not been started.")
        return Handle(lambda: not successor.is_alive(), successor.join, block=successor.join)
    if isinstance(successor, subprocess.Popen):
        return Handle(lambda: successor.poll() is not None, lambda: _reap(successor))
    asyncio = sys.modules.get("asyncio")
    if asyncio and asyncio.isfuture(successor):
        return Handle(successor.done, successor.result, task=successor)
    return None


def of_future(future: futures.Future[Any]) -> Handle:
    def block(seconds: float) -> None:
        with suppress(futures.TimeoutError, futures.CancelledError):
            future.exception(seconds)

    # `running` is no sign of the start: many futures are completed without ever setting it.
    return Handle(future.done, future.result, block=block)


def recognise_protocol(successor: Any) -> Handle | None:
    """Any object with `done`, a method or a property, and `wait`."""
    if not (hasattr(successor, "done") and callable(getattr(successor, "wait", None))):
        return None
    done = successor.done if callable(successor.done) else lambda: successor.done
    return Handle(done, successor.wait, vouched=False)


def _reap(process: subprocess.Popen[Any]) -> None:
    # Death by a signal is left alone: that is one way to open a gate.
    if process.wait() > 0:
        raise subprocess.CalledProcessError(process.returncode, process.args)


def work(size: int) -> bytes:
    """A chain of hashes, computed in one call that releases the GIL."""
    return hashlib.pbkdf2_hmac("sha256", b"calibrate", b"", size * _HASHES_PER_UNIT)
