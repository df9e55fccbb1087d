"""Ways to learn whether a suspect only competes with other threads, for the GIL or for a core."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable

from calibrate._process.patches import unseen_by_loop_guards
from calibrate._runtimes.host import work

if sys.platform == "linux":
    from resource import RUSAGE_THREAD, getrusage

    def switches() -> tuple[int, int]:
        """How often this thread has blocked, and how often it has lost or yielded its core."""
        usage = getrusage(RUSAGE_THREAD)
        return usage.ru_nvcsw, usage.ru_nivcsw

else:

    def switches() -> tuple[int, int]:
        return 0, 0  # not counted by thread here, so the spinning thread decides alone


def times_blocked() -> int:
    """By this thread. A wait counts about once, and so does each turn for the GIL."""
    return switches()[0]


def start_spinning() -> Callable[[], None]:
    """A thread that keeps the GIL busy. Returns the function that stops it."""
    return _start(bool)


def start_computing() -> Callable[[], None]:
    """The same for one that takes a core, and hardly ever the GIL."""
    return _start(lambda: work(64))


@unseen_by_loop_guards()
def _start(step: Callable[[], object]) -> Callable[[], None]:
    stop, running = threading.Event(), threading.Event()

    def run() -> None:
        running.set()
        while not stop.is_set():
            step()

    thread = threading.Thread(target=run, name="calibrate-spinner", daemon=True)
    thread.start()
    running.wait()

    def end() -> None:
        stop.set()
        thread.join()

    return end
