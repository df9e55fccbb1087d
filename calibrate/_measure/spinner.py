"""A busy thread that has nothing to do with the runtime."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def spinning_thread() -> Iterator[None]:
    stop, spinning = threading.Event(), threading.Event()

    def spin() -> None:
        spinning.set()
        while not stop.is_set():
            pass

    thread = threading.Thread(target=spin, name="calibrate-spinner", daemon=True)
    thread.start()
    try:
        spinning.wait()
        yield
    finally:
        stop.set()
        thread.join()
