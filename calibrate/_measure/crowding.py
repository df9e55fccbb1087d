"""Unrelated busy threads. A suspect that is as slow beside them only lacks the GIL or a core."""

from __future__ import annotations

import threading
from collections.abc import Callable

from calibrate._process.patches import unseen_by_loop_guards
from calibrate._runtimes.host import work


def start_spinning() -> Callable[[], None]:
    """Starts a thread that keeps the GIL busy. Returns the function that stops it."""
    return _start(bool)


def start_computing() -> Callable[[], None]:
    """Starts a thread that keeps a core busy, but rarely the GIL. Returns its stop function."""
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
