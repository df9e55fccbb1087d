"""Futures, threads and a user's own handles, and work for a host thread."""

from __future__ import annotations

import hashlib
import inspect
import threading
from concurrent import futures
from contextlib import suppress
from typing import Any

from calibrate._model.errors import UsageError
from calibrate._runtimes.handle import Handle

SUCCESSOR_THREAD = "calibrate-successor"

_HASHES_PER_UNIT = 16


def recognise(successor: Any) -> Handle | None:
    if isinstance(successor, futures.Future):
        return of_future(successor)
    if isinstance(successor, threading.Thread):
        if successor.ident is None:
            raise UsageError("The handle is a thread that has not been started.")
        return Handle(lambda: not successor.is_alive(), successor.join, block=successor.join)
    if isinstance(successor, threading.Event):
        return of_event(successor)
    return None


def of_future(future: futures.Future[Any]) -> Handle:
    def block(seconds: float) -> None:
        with suppress(futures.TimeoutError, futures.CancelledError):
            future.exception(seconds)

    # `running` cannot serve as `started`: many futures are completed without ever setting it.
    result, cancelled = future.result, future.cancelled
    return Handle(future.done, result, block=block, result=result, cancelled=cancelled)


def of_event(event: Any) -> Handle:
    # An event has no error to raise, and its own wait would hang if it had been cleared again.
    return Handle(event.is_set, lambda: None, block=event.wait)


def can_be_waited_for(successor: Any) -> bool:
    return callable(getattr(successor, "wait", None)) and not isinstance(successor, type)


def follows_protocol(successor: Any) -> bool:
    """Whether `successor` has a `wait` method, and `done` as a method or a property."""
    return can_be_waited_for(successor) and hasattr(successor, "done")


def of_protocol(successor: Any) -> Handle:
    done = successor.done if callable(successor.done) else lambda: successor.done
    awaited = inspect.iscoroutinefunction(successor.wait)
    return Handle(done, successor.wait, vouched=False, awaited=awaited)


def work(size: int) -> bytes:
    """A chain of hashes, computed in one call that releases the GIL."""
    return hashlib.pbkdf2_hmac("sha256", b"calibrate", b"", size * _HASHES_PER_UNIT)
