"""Tells a thread that a person has paused from one that is stuck."""

from __future__ import annotations

import sys

from calibrate._device.environment import has_tracer
from calibrate._process import stack

_IN_THE_STACK = ("bdb", "pdb", "ipdb", "pudb")


def is_traced() -> bool:
    """Whether gdb or the like, or an editor's debugger, is attached and can pause any thread."""
    # debugpy and PyCharm are built on pydevd. Jupyter imports it, and starts it only on request.
    started = getattr(sys.modules.get("pydevd"), "get_global_debugger", bool)
    return has_tracer() or bool(started())


def is_debugging(thread: int) -> bool:
    """Whether `is_traced`, or pdb is at its prompt in any thread or has a breakpoint here."""
    lines = [line for each in sys._current_frames() for line in stack.lines_of(each)]
    at_prompt = any(line.module.partition(".")[0] in _IN_THE_STACK for line in lines)
    tracers = (getattr(frame.f_trace, "__self__", None) for frame in stack.frames_of(thread))
    debugger = getattr(sys.modules.get("bdb"), "Bdb", ())
    return at_prompt or any(isinstance(each, debugger) for each in tracers) or is_traced()
