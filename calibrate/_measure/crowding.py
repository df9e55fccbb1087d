"""Two ways to learn whether a read only competes with the successor for the GIL."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable

if sys.platform == "linux":
    from resource import RUSAGE_THREAD, getrusage

    def times_blocked() -> int:
        """By this thread so far. A wait blocks about once, and each turn for the GIL once more."""
        return getrusage(RUSAGE_THREAD).ru_nvcsw

else:

    def times_blocked() -> int:
        return 0  # not counted by thread here, so the spinning thread decides alone


def start_spinning() -> Callable[[], None]:
    """Returns the function that stops it."""
    stop, spinning = threading.Event(), threading.Event()

    def spin() -> None:
        spinning.set()
        while not stop.is_set():
            pass

    thread = threading.Thread(target=spin, name="calibrate-spinner", daemon=True)
    thread.start()
    spinning.wait()

    def end() -> None:
        stop.set()
        thread.join()

    return end
