"""Ready-made successors.

Each launches `size` units of work that no compiler can fold away and that leaves room for the
read, and returns a handle that `Trial.during` knows.
"""

from __future__ import annotations

import os
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import cache
from importlib import import_module
from numbers import Integral
from typing import Any

from calibrate._model.errors import UsageError
from calibrate._runtimes import host

__all__ = ["on_cupy", "on_jax", "on_opencl", "on_thread", "on_torch"]

_LARGEST = 2**27 - 1  # the narrowest counter behind these is a C int, of 16 steps a unit


def on_thread(size: int, executor: Executor | None = None) -> Future[bytes]:
    """Hash for a few microseconds a unit, without the GIL, on `executor` or a thread of ours."""
    return (executor or _own_thread()).submit(host.work, _units(size))


def on_opencl(size: int, queue: Any, *, wait_for: Any = None) -> Any:
    """Run one work item on a PyOpenCL queue, after the events `wait_for`. Returns its event."""
    return _runtime("opencl").launch(_units(size), queue, wait_for)


def on_jax(size: int, device: Any = None) -> Any:
    """Run a loop on a JAX device, or the default one. Returns its result."""
    return _runtime("jax").launch(_units(size), device)


def on_torch(size: int, stream: Any = None) -> Any:
    """Keep a PyTorch stream busy, or the current one. Returns an event recorded after the work."""
    return _runtime("torch").launch(_units(size), stream)


def on_cupy(size: int, stream: Any = None) -> Any:
    """Keep a CuPy stream busy, or the current one. Returns an event recorded after the work."""
    return _runtime("cupy").launch(_units(size), stream)


@cache
def _own_thread() -> Executor:
    return ThreadPoolExecutor(1, thread_name_prefix="calibrate-successor")


if hasattr(os, "register_at_fork"):  # the thread does not exist in a forked child
    os.register_at_fork(after_in_child=_own_thread.cache_clear)


def _units(size: Any) -> int:
    if not isinstance(size, Integral) or not 1 <= int(size) <= _LARGEST:
        raise UsageError(f"A successor's size is an integer from 1 to {_LARGEST}, not {size!r}.")
    return int(size)


def _runtime(extra: str) -> Any:
    try:
        return import_module(f"calibrate._runtimes.{extra}")
    except ModuleNotFoundError as error:
        raise UsageError(
            f"on_{extra} needs {error.name}, which calibrate's extra `{extra}` installs."
        ) from error
