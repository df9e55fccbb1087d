"""The clock, and its unit. Times are nanoseconds, except in the keywords that users write."""

from __future__ import annotations

import time
from collections.abc import Callable
from importlib.util import module_from_spec

US, MS, S = 1_000, 1_000_000, 1_000_000_000

# A second copy of the `time` module, which freezegun and mocks know nothing of.
assert time.__spec__
assert time.__spec__.loader
_unpatched = module_from_spec(time.__spec__)
time.__spec__.loader.exec_module(_unpatched)

clock: Callable[[], int] = _unpatched.perf_counter_ns


def duration(ns: float | None) -> str:
    if ns is None:
        return "-"
    for unit, scale in (("ns", 1), ("us", US), ("ms", MS)):
        if abs(ns) < 999.5 * scale:
            return f"{ns / scale:.3g} {unit}"
    return f"{ns / S:.3g} s"
