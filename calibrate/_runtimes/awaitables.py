"""Handles that need a running event loop: asyncio futures, and asyncio, trio and anyio events."""

from __future__ import annotations

import sys
from typing import Any

from calibrate._runtimes.handle import Handle

_LIBRARIES = ("asyncio", "trio", "anyio")


def recognise(successor: Any) -> Handle | None:
    asyncio = sys.modules.get("asyncio")
    if asyncio and asyncio.isfuture(successor):
        result = successor.result
        return Handle(
            successor.done,
            result,
            task=successor,
            awaited=True,
            result=result,
            cancelled=successor.cancelled,
        )
    events: Any = tuple(getattr(sys.modules.get(name), "Event", ()) for name in _LIBRARIES)
    if isinstance(successor, events):
        return Handle(successor.is_set, successor.wait, awaited=True)
    return None
