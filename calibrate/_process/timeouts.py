"""Pauses the test's timeout during a wait that is not its doing, such as for the device's lock."""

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
        if hasattr(signal, "setitimer"):  # the timer behind SIGALRM, which most timeouts use
            left, interval = signal.setitimer(signal.ITIMER_REAL, 0)
            if left:
                resume.callback(signal.setitimer, signal.ITIMER_REAL, left, interval)
        yield
