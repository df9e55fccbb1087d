"""Waiting, written once for plain code and for coroutines.

A procedure that waits is a generator. It yields seconds to sleep, or something to await, and one
of the two drivers, `run` or `run_async`, does so. The generator is then sent the result or error.
"""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Generator
from typing import Any, TypeVar, Union

from calibrate._measure import event_loops
from calibrate._model.errors import UsageError
from calibrate._process.patches import unseen_by_loop_guards
from calibrate._process.stack import OURS, Line
from calibrate._support.times import clock

T = TypeVar("T")
AWAIT_ME = None  # yielded by a procedure that can go on only as a coroutine
Pauses = Generator[Union[float, Awaitable[Any], None], Any, T]

TIMER_SLACK_NS = 55_000  # Linux ends every sleep about this late
_SPIN_NS = 200_000  # spin this long first: a sleep's slack would distort so short a wait
_NAP_SHARE = 0.02  # each sleep is this share of the time waited so far, which bounds the error
_LONGEST_NAP_NS = 1_000_000


def poll(condition: Callable[[], object], deadline: float, *, spin: bool = False) -> Pauses[bool]:
    """Whether `condition` came true before the clock reached `deadline`."""
    began = clock()
    while not condition():
        now = clock()
        if now >= deadline:
            return False
        if not spin or now - began > _SPIN_NS:
            yield min((now - began) * _NAP_SHARE, _LONGEST_NAP_NS) / 1e9
    return True


def run(pauses: Pauses[Any]) -> Any:
    """The procedure's result, or a coroutine that gives it, if the procedure asks to be awaited."""
    __tracebackhide__ = True
    try:
        pause = next(pauses)
        while pause is not AWAIT_ME:
            try:
                if not isinstance(pause, float):
                    getattr(pause, "close", bool)()
                    raise UsageError(
                        "This handle's wait must be awaited: use `async with trial.during(...)`,"
                        " or give wait= as a coroutine function and await the measurement."
                    )
                with unseen_by_loop_guards():
                    time.sleep(pause)
            except BaseException as error:
                pause = pauses.throw(error)
            else:
                pause = next(pauses)
    except StopIteration as finished:
        return finished.value
    except RuntimeError as error:
        if (stop := as_raised(error)) is error:
            raise
    else:
        return run_async(pauses)
    raise stop


def as_raised(error: BaseException) -> BaseException:
    """Recovers a StopIteration that Python made a RuntimeError as it left a generator of ours."""
    cause = error.__cause__
    is_turned = isinstance(error, RuntimeError) and isinstance(cause, StopIteration)
    if not (is_turned and cause and cause.__traceback__):
        return error
    is_ours = Line.of(cause.__traceback__.tb_frame).module.startswith(OURS)
    return cause if is_ours else error


async def run_async(pauses: Pauses[T]) -> T:
    __tracebackhide__ = True
    loop = event_loops.current()
    if loop is None:
        raise UsageError("A measurement can be awaited only in a task of asyncio or trio.")
    try:
        pause = next(pauses)
        while True:
            try:
                awaitable = loop.sleep(pause) if isinstance(pause, float) else pause
                result = None if awaitable is None else await awaitable
            except BaseException as error:
                pause = pauses.throw(error)
            else:
                pause = pauses.send(result)
    except StopIteration as finished:
        value: T = finished.value
        return value
