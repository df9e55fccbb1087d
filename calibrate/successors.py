"""Ready-made successors.

Each launches `size` units of work that no compiler can fold away, and returns a handle that
`Trial.during` knows.
"""

from __future__ import annotations

import os
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import cache
from importlib import import_module
from numbers import Integral
from typing import Any, Optional

from calibrate._model.errors import UsageError
from calibrate._runtimes import host

__all__ = ["on_cupy", "on_jax", "on_mlx", "on_opencl", "on_thread", "on_torch"]

_LARGEST = 2**27 - 1  # the narrowest counter behind these is a C int, of 16 steps a unit
_OWN_CUPY = "install the CuPy for your CUDA or ROCm, with its run-time compiler"


def on_thread(size: int, executor: Optional[Executor] = None) -> Future[bytes]:
    """Hash for a few microseconds a unit, without the GIL.

    Args:
        size: Units of work, from 1 to 2**27 - 1.
        executor: A thread or process pool. By default, one thread of calibrate's own.

    Returns:
        The work's future.

    Raises:
        UsageError: `size` is not an integer in that range.
    """
    return (executor or _own_thread()).submit(host.work, _units(size))


def on_opencl(size: int, queue: Any, *, wait_for: Any = None) -> Any:
    """Run one work item on a PyOpenCL queue, and flush the queue.

    Args:
        size: Units of work, from 1 to 2**27 - 1.
        queue: A `pyopencl.CommandQueue`.
        wait_for: A list of events that must end first, such as a gate's user event.

    Returns:
        The kernel's event.

    Raises:
        UsageError: `size` is not an integer in that range, or PyOpenCL is not installed.
    """
    return _runtime("opencl").launch(_units(size), queue, wait_for)


def on_jax(size: int, device: Any = None) -> Any:
    """Keep a JAX device busy.

    The work is one loop, compiled once. On a GPU, where such a loop would block the host, it is
    matrix products, compiled once for each power of eight, and their sum may fall short of `size`
    by an eighth.

    Args:
        size: Units of work, from 1 to 2**27 - 1.
        device: One of `jax.devices()`. By default, JAX's default device.

    Returns:
        An array that is ready when the work has ended.

    Raises:
        UsageError: `size` is not an integer in that range, or JAX is not installed.
    """
    return _runtime("jax").launch(_units(size), device)


def on_mlx(size: int, stream: Any = None) -> Any:
    """Keep an MLX stream busy with one sum, which takes almost no memory.

    Args:
        size: Units of work, from 1 to 2**27 - 1.
        stream: A stream of this thread. By default, the default device's.

    Returns:
        An array that is being evaluated.

    Raises:
        UsageError: `size` is not an integer in that range, or MLX is not installed.
    """
    return _runtime("mlx").launch(_units(size), stream)


def on_torch(size: int, stream: Any = None) -> Any:
    """Keep a PyTorch stream busy.

    The work is one spinning thread where the back end's `_sleep` works, and otherwise matrix
    products, which fill the device and take 128 MiB of it.

    Args:
        size: Units of work, from 1 to 2**27 - 1.
        stream: A stream of any accelerator. By default, the current one.

    Returns:
        An event recorded after the work.

    Raises:
        UsageError: `size` is not an integer in that range, PyTorch is not installed, or it has
            no accelerator.
    """
    return _runtime("torch").launch(_units(size), stream)


def on_cupy(size: int, stream: Any = None) -> Any:
    """Keep a CuPy stream busy with one spinning thread.

    Args:
        size: Units of work, from 1 to 2**27 - 1.
        stream: A stream of the current device. By default, the current one.

    Returns:
        An event recorded after the work.

    Raises:
        UsageError: `size` is not an integer in that range, or CuPy is not installed.
    """
    return _runtime("cupy").launch(_units(size), stream)


@cache
def _own_thread() -> Executor:
    return ThreadPoolExecutor(1, thread_name_prefix=host.SUCCESSOR_THREAD)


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
        source = _OWN_CUPY if extra == "cupy" else f"calibrate's extra `{extra}` installs it"
        raise UsageError(f"on_{extra} needs {error.name}: {source}.") from error
