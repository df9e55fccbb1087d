"""Recognises a successor's handle. A runtime's module loads only when its handle is met."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from functools import lru_cache, partial
from importlib import import_module
from typing import Any

from calibrate._model.errors import UsageError
from calibrate._runtimes import host, nesting, waiter
from calibrate._runtimes.handle import Handle, all_of

HandleFunction = Callable[[Any], object]

# Maps the package that defines a handle's class, or one of its bases, to our module for it.
_HOMES = {
    "_asyncio": "awaitables",
    "anyio": "awaitables",
    "asyncio": "awaitables",
    "concurrent": "host",
    "cupy": "cupy",
    "distributed": "dask",
    "jax": "jax",
    "jaxlib": "jax",
    "mlx": "mlx",
    "mpi4py": "mpi",
    "multiprocessing": "processes",
    "pyopencl": "opencl",
    "subprocess": "processes",
    "threading": "host",
    "trio": "awaitables",
    "wgpu": "wgpu",
}
# The (module, class) of each array type whose operations return before the result exists.
_DEVICE_ARRAYS = (
    ("cupy", "ndarray"),
    ("dask.array", "Array"),
    ("jax", "Array"),
    ("mlx.core", "array"),
    ("pyopencl.array", "Array"),
)


def adapter(**given: HandleFunction | None) -> Callable[[Any], Handle]:
    """`adapt` with a user's `done`, `wait` and `started`, which are checked before any launch."""
    __tracebackhide__ = True
    for name, function in given.items():
        if function is not None and not callable(function):
            raise UsageError(
                f"Here {name}= must be a function that takes the handle, not {function!r}. To pass"
                f" it to your own function, use functools.partial(function, {name}=...)."
            )
    return partial(adapt, **given)


def adapt(
    successor: Any,
    done: HandleFunction | None = None,
    wait: HandleFunction | None = None,
    started: HandleFunction | None = None,
) -> Handle:
    """A `Handle` for `successor`. The user's functions, where given, replace the runtime's."""
    parts, strangers = _sort(successor)
    if done:
        # The user's `done` may disagree with the runtime's, so keep only `wait` and where it runs.
        known = all_of([] if strangers else parts)
        # An event that a loop has yet to set would be awaited for ever.
        is_event = known.awaited and known.vouched and known.task is None
        finish = (lambda: None) if is_event else known.wait
        handle = Handle(partial(done, successor), finish, vouched=False)
        handle = handle._replace(hardware=known.hardware, processes=known.processes)
    elif wait and (strangers or not parts):
        handle, wait = waiter.of_wait(partial(wait, successor), all_of(parts).hardware), None
    elif unknown := [each for each in strangers if not host.can_be_waited_for(each)]:
        raise UsageError(_unknown(unknown[0]))
    elif parts or strangers:
        handle = all_of([*parts, *(waiter.of_wait(each.wait) for each in strangers)])
    else:
        raise UsageError(_unknown(successor))
    if wait:
        awaited = handle.awaited or inspect.iscoroutinefunction(wait)
        handle = handle._replace(wait=partial(wait, successor), awaited=awaited)
    if started:
        handle = handle._replace(started=partial(started, successor))
    return handle


def recognise(value: Any) -> Handle | None:
    """A handle if `value` is of a known type, or a container with one among its first items."""
    if nesting.is_plain(value):
        return None
    try:
        if handle := _of_known_type(value):
            return handle
        if not any(map(_of_known_type, nesting.glance(value))):
            return None
        parts = list(filter(None, map(_of_known_type, nesting.leaves(value))))
    except UsageError:  # unusable as a handle, such as an unstarted thread: treat it as a value
        return None
    return all_of(parts) if parts else None


def may_be_queued(value: Any, *, was_waited_for: bool = False) -> bool:
    """Whether `value`, or one of a container's first items, is an array that may not be computed.

    With `was_waited_for`, arrays that `recognise` accepts count as computed.
    """
    if nesting.is_plain(value):
        return False
    arrays = filter(_is_device_array, nesting.glance(value))
    return any(not (was_waited_for and _of_known_type(each)) for each in arrays)


def _is_device_array(value: Any) -> bool:
    if isinstance(value, _loaded("torch", "Tensor")):
        return bool(value.device.type != "cpu")
    return isinstance(value, tuple(_loaded(*each) for each in _DEVICE_ARRAYS))


def _loaded(framework: str, name: str) -> Any:
    return getattr(sys.modules.get(framework), name, ())


@lru_cache(maxsize=1024)
def _recognisers(kind: type) -> list[Callable[[Any], Handle | None]]:
    packages = [str(base.__module__).partition(".")[0] for base in kind.__mro__]
    # By prefix, since PyTorch's back ends, such as torch_npu, define events of their own.
    torch = "torch" if sys.modules.get("torch") else None
    homes = [torch if name.startswith("torch") else _HOMES.get(name) for name in packages]
    if hasattr(kind, "_asyncio_future_blocking"):  # asyncio's own mark of a future
        homes.append("awaitables")
    return [import_module(f"{__name__}.{home}").recognise for home in dict.fromkeys(homes) if home]


def _of_known_type(value: Any) -> Handle | None:
    kind: type = type(value)
    for recogniser in _recognisers(kind):
        if handle := recogniser(value):
            return handle
    return None


def _sort(successor: Any) -> tuple[list[Handle], list[Any]]:
    """The handles in `successor`, and whatever in it is neither a handle nor data."""
    if handle := _of_known_type(successor):
        return [handle], []
    parts, strangers = [], []
    # A user's own handle may also be a named tuple or a pytree.
    for item in nesting.leaves(successor, is_whole=host.can_be_waited_for):
        if handle := _of_known_type(item):
            parts.append(handle)
        elif host.follows_protocol(item):
            parts.append(host.of_protocol(item))
        elif host.can_be_waited_for(item) or not _is_data(item):
            strangers.append(item)
    return parts, strangers


def _is_data(value: Any) -> bool:
    return nesting.is_data(value) or isinstance(value, _loaded("jax", "Array"))


def _unknown(value: Any) -> str:
    if value is None:
        return "The handle is None. What launches the work must return one: a future, say."
    if inspect.iscoroutine(value):
        return (
            f"The handle is the coroutine {value.__qualname__}(), which nothing is running."
            " Pass a task that runs it, or an event that it sets when it ends."
        )
    if isinstance(value, _loaded("jax", "Array")):
        return "The handle is a JAX array that is traced, donated or deleted. Pass a live one."
    kind = type(value)
    name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
    return (
        f"calibrate cannot tell when a handle of type {name} has finished. Give the measurement"
        " a function that waits for it, wait=lambda h: ..., and if the runtime has a query, one"
        " that asks: done=lambda h: ..."
    )
