"""wgpu's promises."""

from __future__ import annotations

from typing import Any

import wgpu

from calibrate._device import cards
from calibrate._device.identity import Hardware
from calibrate._runtimes.handle import Handle
from calibrate._runtimes.host import of_event


def recognise(successor: Any) -> Handle | None:
    if not isinstance(successor, wgpu.GPUPromise):
        return None
    # `sync_wait` runs the promise's handler, which is not safe beside the user's own wait. So no
    # thread of ours calls it, and we watch the event that it would wait for.
    return of_event(successor._thread_event)._replace(
        wait=successor.sync_wait, result=successor.sync_wait, hardware=_hardware
    )


def _hardware() -> Hardware:
    """Describe only wgpu itself, since a promise does not say which adapter it is on."""
    return Hardware({"name": "wgpu", "version": wgpu.__version__}, cards.by_index("wgpu", 0))
