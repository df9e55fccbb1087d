"""What the library knows of the test run around it. The plugin fills it in."""

from __future__ import annotations

from collections.abc import Callable

stderr = 2  # under pytest, a descriptor that it does not capture
activators: list[Callable[[], None]] = []  # one for each pytest run in this process


def activate() -> None:
    for activator in activators:
        activator()
