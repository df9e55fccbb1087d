"""Times one read, the body of a `with`, against a successor."""

from __future__ import annotations

import sys
from types import FrameType, TracebackType

from calibrate._claims.reads.instrument.flight import Flight
from calibrate._measure import pauses
from calibrate._measure.attempt import Attempt, Setting
from calibrate._measure.pauses import Pauses
from calibrate._model.errors import UsageError
from calibrate._process.stack import Place
from calibrate._runtimes.handle import Handle
from calibrate._support.times import clock


class During:
    """What `Trial.during` returns: a context manager, for `with` or `async with`."""

    def __init__(self, handle: Handle, setting: Setting) -> None:
        self._handle, self._setting = handle, setting

    # Each clock reading is the statement next to the body, so that it times little else.
    def __enter__(self) -> None:
        __tracebackhide__ = True
        if self._handle.awaited:
            raise UsageError("Work on an event loop needs `async with trial.during(...)`.")
        pauses.run(self._enter(sys._getframe(1), is_async=False))
        self._began = clock()

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        ended = clock()
        __tracebackhide__ = True
        pauses.run(self._exit(ended, error))

    async def __aenter__(self) -> None:
        __tracebackhide__ = True
        await pauses.run_async(self._enter(sys._getframe(1), is_async=True))
        self._began = clock()

    async def __aexit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        ended = clock()
        __tracebackhide__ = True
        if isinstance(error, GeneratorExit):  # its loop may be gone
            pauses.run(self._exit(ended, error))
        else:
            await pauses.run_async(self._exit(ended, error))

    def _enter(self, with_frame: FrameType, *, is_async: bool) -> Pauses[None]:
        self._attempt = Attempt(self._setting, Place(with_frame))
        self._flight = Flight(self._attempt, self._handle)
        return self._attempt.guard(self._lead(is_async=is_async))

    def _lead(self, *, is_async: bool) -> Pauses[None]:
        __tracebackhide__ = True
        if is_async:
            yield from self._attempt.become_async()
        yield from self._flight.lead()
        self._flight.before_read()

    def _exit(self, ended: int, error: BaseException | None) -> Pauses[None]:
        if error is not None:
            return self._attempt.abandon(error)
        return self._attempt.guard(self._land(ended))

    def _land(self, ended: int) -> Pauses[None]:
        __tracebackhide__ = True
        yield from self._flight.land(self._flight.after_read(self._began, ended))
