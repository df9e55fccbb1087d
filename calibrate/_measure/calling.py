"""Calls a function of the user's, and awaits its result where necessary."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from calibrate._measure.attempt import Attempt
from calibrate._measure.pauses import Pauses
from calibrate._model.errors import UsageError
from calibrate._runtimes.handle import Handle

Adapter = Callable[[Any], Handle]

_MANAGERS = (contextlib.AbstractContextManager, contextlib.AbstractAsyncContextManager)


def is_coroutine_function(function: Callable[..., Any]) -> bool:
    while isinstance(function, partial):
        function = function.func
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def invoke(attempt: Attempt, function: Callable[[], Any]) -> Pauses[Any]:
    """The function's result. A coroutine is awaited, but a task or future is left as a handle."""
    __tracebackhide__ = True
    result = function()
    return (yield from awaited(attempt, result)) if inspect.iscoroutine(result) else result


def run_to_its_end(attempt: Attempt, function: Callable[[], Any]) -> Pauses[Any]:
    """The result of a call that is the work itself. Any awaitable that it returns is awaited."""
    __tracebackhide__ = True
    result = function()
    if inspect.isawaitable(result):
        result = yield from awaited(attempt, result)
    refuse_unopened(result)
    return result


def awaited(attempt: Attempt, awaitable: Awaitable[Any]) -> Pauses[Any]:
    __tracebackhide__ = True
    try:
        yield from attempt.become_async()
    except (UsageError, GeneratorExit) as error:
        if inspect.iscoroutine(awaitable):
            awaitable.close()
        elif isinstance(error, UsageError):
            raise UsageError(
                f"The function returned a {type(awaitable).__name__}, which can be awaited. If that"
                " has already done its work, let the function return something else. If not:"
                f" {error}"
            ) from None
        raise
    return (yield awaitable)


def refuse_unopened(result: object) -> None:
    """Refuses a result that shows that the function has not done its work yet."""
    __tracebackhide__ = True
    if _has_not_begun(result):
        what, how = "generator", "iterates it"
    # `contextlib.contextmanager` keeps its generator in `gen`.
    elif isinstance(result, _MANAGERS) and _has_not_begun(inspect.getattr_static(result, "gen", 0)):
        what, how = "context manager", "enters it"
    else:
        return
    raise UsageError(
        f"The measured function returned a {what} whose body has not run, so there was nothing to"
        f" time. Measure a function that {how}."
    )


def _has_not_begun(value: object) -> bool:
    if inspect.isgenerator(value):
        return inspect.getgeneratorstate(value) == inspect.GEN_CREATED
    if inspect.isasyncgen(value) and value.ag_frame:
        return value.ag_frame.f_lineno == value.ag_code.co_firstlineno
    return False
