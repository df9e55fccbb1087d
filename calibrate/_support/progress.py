"""A line on the terminal that shows how far a long check has come."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress

from calibrate._support import runner

_QUIET_NS = 3e9  # a quicker check shows nothing
_STEP_NS = 0.5e9


class Progress:
    """The progress line. Use it only between trials, since a write to a terminal can block."""

    def __init__(self) -> None:
        self._terminal: runner.Terminal | None = None  # once something is shown there
        self._due_ns, self._width = _QUIET_NS, 0

    def show(self, elapsed_ns: float, line: Callable[[], str]) -> None:
        if elapsed_ns < self._due_ns or not (terminal := [None, *runner.terminals][-1]):
            return
        self._due_ns = elapsed_ns + _STEP_NS
        with suppress(OSError):
            # A line that wraps could not be written over. A terminal may not know its width.
            text = line()[: (os.get_terminal_size(terminal.file).columns or 80) - 1]
            start = "\n" if terminal.is_mid_line and not self._terminal else "\r"
            os.write(terminal.file, f"{start}{text.ljust(self._width)}".encode())
            self._terminal, self._width = terminal, max(self._width, len(text))

    def close(self) -> None:
        if self._terminal is not None:
            with suppress(OSError):
                os.write(self._terminal.file, f"\r{' ' * self._width}\r".encode())
        self._terminal = None
