"""Finds the line of the user's code at which a thread or a task is stuck."""

from __future__ import annotations

import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any, NamedTuple

from calibrate._process.patches import unseen_by_loop_guards

# Our frames that lie around a measured call. A stack is shown without them.
OURS = tuple(f"calibrate._{each}" for each in ("check", "claims", "hangs", "measure", "process"))
# A thread whose frames are all from these modules is a pool's worker with nothing to do.
_POOLS = ("calibrate._", "concurrent.", "threading", "asyncio.", "trio.", "anyio.")
_DISPATCHERS = ("asyncio.", "selectors", "uvloop", "trio.")  # their frames lead to every callback
_WAITS = ("threading", "queue", "selectors", "socket")


class Line(NamedTuple):
    """A frame's position. Keeping the frame would keep the user's loop and its lock alive."""

    frame: tuple[int, str]
    module: str
    file: str
    number: int

    @classmethod
    def of(cls, frame: FrameType) -> Line:
        code, module = frame.f_code, str(frame.f_globals.get("__name__"))
        return cls((id(frame), code.co_name), module, code.co_filename, frame.f_lineno or 0)

    def without_frame(self) -> Line:
        """This line without its frame's id, so that it is equal for all threads that are at it."""
        return self._replace(frame=(0, self.frame[1]))


Lines = list[Line]


class Place:
    """A frame of the user's code on the calling thread, which other threads may inspect."""

    def __init__(self, frame: FrameType) -> None:
        self.thread = threading.get_ident()
        self.coroutine: Any = None  # the outermost one of the frame's task
        self.cancel: Callable[[], object] | None = None  # cancels that task's await, on any thread
        self.line = Line.of(frame)

    def running(self) -> Lines:
        """The stack from this frame inwards. Empty unless its thread is executing the frame."""
        return self._from_frame(lines_of(self.thread))

    def awaiting(self) -> Lines:
        return self._from_frame(lines_awaited(self.coroutine))

    def _from_frame(self, lines: Lines) -> Lines:
        frames = [line.frame for line in lines]
        return lines[frames.index(self.line.frame) :] if self.line.frame in frames else []


def frames_of(thread: int) -> list[FrameType]:
    return _frames_to(sys._current_frames().get(thread))


def lines_of(thread: int) -> Lines:
    return list(map(Line.of, frames_of(thread)))


def lines_to(frame: FrameType) -> Lines:
    return list(map(Line.of, _frames_to(frame)))


def _frames_to(innermost: FrameType | None) -> list[FrameType]:
    """The stack that ends at `innermost`, outermost frame first."""
    return [frame for frame, _ in traceback.walk_stack(innermost)][::-1] if innermost else []


def is_dispatched(frame: FrameType) -> bool:
    """Whether a frame on an event loop's thread is neither the loop's own nor ours."""
    return not Line.of(frame).module.startswith((*_DISPATCHERS, "calibrate._"))


def dispatched(lines: Lines) -> Lines:
    """What follows the event loop's own frames: a callback, or a task."""
    dispatch = [n for n, line in enumerate(lines) if line.module.startswith(_DISPATCHERS)]
    return lines[max(dispatch, default=len(lines)) + 1 :]


def lines_awaited(coroutine: Any) -> Lines:
    lines = []
    while frame := getattr(coroutine, "cr_frame", None):
        lines.append(Line.of(frame))
        coroutine = coroutine.cr_await
    return lines


def users_threads(besides: int) -> list[Lines]:
    """The stack of each thread that is not one of ours."""
    ours = {each.ident for each in threading.enumerate() if each.name.startswith("calibrate-")}
    return [lines_of(each) for each in sys._current_frames() if each not in {besides, *ours}]


def users_own(lines: Lines) -> Lines:
    """The lines without our own, a pool's or an event loop's. Empty for an idle worker."""
    return [line for line in lines if not line.module.startswith(_POOLS)]


def is_waiting(lines: Lines) -> bool:
    return not lines or lines[-1].module in _WAITS


def busy_threads(besides: int) -> Lines:
    """The stacks of the other threads that are running the user's code, one after another."""
    busy = (lines for lines in users_threads(besides) if not is_waiting(lines))
    return [line for lines in busy for line in users_own(lines)]


@unseen_by_loop_guards()
def text(lines: Iterable[Line]) -> str:
    shown = (line for line in lines if not line.module.startswith(OURS))
    return "".join(traceback.format_list([(n.file, n.number, n.frame[1], None) for n in shown]))
