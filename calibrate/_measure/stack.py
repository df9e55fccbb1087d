"""Catches the Python stack at which a read is stuck."""

from __future__ import annotations

import sys
import threading
import traceback
from types import FrameType
from typing import Any


class StackSampler:
    def __init__(self, with_frame: FrameType, task: Any) -> None:
        self.caught = False
        self._frame, self._task = with_frame, task
        self._thread = threading.get_ident()
        # Stands if the read is too brief to sample, or holds the GIL throughout.
        self._lines = [(with_frame, with_frame.f_lineno)]

    def sample(self) -> None:
        """Called from another thread, in the middle of the read."""
        running = list(traceback.walk_stack(sys._current_frames()[self._thread]))[::-1]
        for lines in (running, self._suspended()):
            frames = [frame for frame, _ in lines]
            if self._frame in frames:
                lines = lines[frames.index(self._frame) :]
                # Waking late, the sampler finds the reader already draining the successor.
                if not any(_is_ours(frame) for frame, _ in lines[1:2]):
                    self._lines, self.caught = lines, True
                return

    def _suspended(self) -> list[tuple[FrameType, int]]:
        lines, awaited = [], self._task and self._task.get_coro()
        while frame := getattr(awaited, "cr_frame", None):
            lines.append((frame, frame.f_lineno))
            awaited = awaited.cr_await
        return lines

    def text(self) -> str:
        return "".join(traceback.StackSummary.extract(iter(self._lines)).format())


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("calibrate._measure")
