"""Recognises a successor's handle. A runtime's module loads only when its framework has."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

from calibrate._model.errors import UsageError
from calibrate._runtimes import host
from calibrate._runtimes.handle import Handle, all_of

HandleFunction = Callable[[Any], object]

# The framework's module, and ours. JAX is last, since it also takes any container of its arrays.
_FRAMEWORKS = {
    "pyopencl": "opencl",
    "torch": "torch",
    "cupy": "cupy",
    "mpi4py.MPI": "mpi",
    "jax": "jax",
}


def adapt(
    successor: Any,
    done: HandleFunction | None,
    wait: HandleFunction | None,
    started: HandleFunction | None,
) -> Handle:
    given = {"done": done, "wait": wait, "started": started}
    for name, function in given.items():
        if function is not None and not callable(function):
            raise UsageError(f"{name}= must be a function that takes the handle, not {function!r}.")
    handle = _recognise(successor)
    if done:
        # The user's idea of the end may differ from the runtime's, so only the device carries over.
        known = handle or Handle(done=bool, wait=lambda: None)
        handle = Handle(
            partial(done, successor), known.wait, hardware=known.hardware, vouched=False
        )
    if handle is None:
        raise UsageError(
            f"calibrate cannot tell when a {type(successor).__qualname__} has finished. Pass"
            " functions that take the handle:\n"
            "    trial.during(handle, done=lambda h: h.query(), wait=lambda h: h.synchronize())"
        )
    if wait:
        handle = replace(handle, wait=partial(wait, successor))
    if started:
        handle = replace(handle, started=partial(started, successor))
    return handle


def _recognise(successor: Any) -> Handle | None:
    if handle := host.recognise(successor):
        return handle
    for framework, ours in _FRAMEWORKS.items():
        if sys.modules.get(framework):
            module = import_module(f"calibrate._runtimes.{ours}")
            known: Handle | None = module.recognise(successor)
            if known:
                return known
    if isinstance(successor, list | tuple) and successor:
        parts = [part for part in map(_recognise, successor) if part and part.task is None]
        return all_of(parts) if len(parts) == len(successor) else None
    return host.recognise_protocol(successor)
