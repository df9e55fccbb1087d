"""Refuses a result that shows that the measured function has not done its work yet."""

from __future__ import annotations

import contextlib
import inspect

from calibrate._model.errors import UsageError

_MANAGERS = (contextlib.AbstractContextManager, contextlib.AbstractAsyncContextManager)


def refuse_unopened(result: object) -> None:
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
