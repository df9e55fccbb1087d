"""Keeps a wait that is not the test's doing out of the test's own timeout."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from calibrate._support import runner


@contextmanager
def paused() -> Iterator[None]:
    with ExitStack() as resume:
        for pause in runner.timeout_pausers[-1:]:
            resume.enter_context(pause())
        if hasattr(signal, "setitimer"):  # behind SIGALRM, which most timeouts use
            left, interval = signal.setitimer(signal.ITIMER_REAL, 0)
            if left:
                resume.callback(signal.setitimer, signal.ITIMER_REAL, left, interval)
        yield
