"""The clock that everything is timed by."""

from __future__ import annotations

import time
from collections.abc import Callable
from importlib.util import module_from_spec

# A second copy of the `time` module, which freezegun and mocks know nothing of.
assert time.__spec__
assert time.__spec__.loader
_unpatched = module_from_spec(time.__spec__)
time.__spec__.loader.exec_module(_unpatched)

clock: Callable[[], int] = _unpatched.perf_counter_ns
