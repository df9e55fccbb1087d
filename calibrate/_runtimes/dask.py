"""The futures of dask.distributed."""

from __future__ import annotations

from typing import Any

import distributed

from calibrate._runtimes.handle import Handle


def recognise(successor: Any) -> Handle | None:
    # A user's own package may also be called `distributed`.
    if not hasattr(distributed, "Future") or not isinstance(successor, distributed.Future):
        return None
    return Handle(
        successor.done,
        # `result` would fetch the value from its worker, so call it only to raise an error.
        lambda: None if successor.status == "finished" else successor.result(),
        awaited=successor.client.asynchronous,
        result=successor.result,
    )
