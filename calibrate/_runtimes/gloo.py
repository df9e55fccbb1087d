"""gloo's isend and irecv, which read as pending until something waits for them.

So a background thread waits. But the user's own wait() would then wait for a second message, until
the group's timeout. A `Work` instance cannot be patched, so its class's `wait` is wrapped: for the
requests in `_taken`, and no others, it waits for our thread instead.
"""

from __future__ import annotations

from concurrent import futures
from datetime import timedelta
from functools import cache, wraps
from typing import Any
from weakref import WeakKeyDictionary

from torch.distributed import Work

from calibrate._runtimes.handle import Handle, in_background
from calibrate._runtimes.host import of_future

_taken: WeakKeyDictionary[Any, futures.Future[object]] = WeakKeyDictionary()


def of_request(work: Any) -> Handle:
    if work not in _taken:
        wait = _share_waits()
        # A request that reads as complete has been waited for, and a second wait would block.
        _taken[work] = in_background(lambda: work.is_completed() or wait(work))
    return of_future(_taken[work])


@cache
def _share_waits() -> Any:
    """Wrap `Work.wait`, once, and return PyTorch's original."""
    original = Work.wait

    @wraps(original)
    def wait(work: Any, timeout: Any = timedelta(0)) -> Any:
        if work not in _taken:
            return original(work, timeout)
        seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
        if not futures.wait([_taken[work]], seconds or None).done:
            raise RuntimeError(f"Timed out after {seconds:g} s waiting for a gloo request.")
        return _taken[work].result()

    Work.wait = wait
    return original
