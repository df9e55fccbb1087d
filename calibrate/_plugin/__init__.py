"""The pytest plugin.

Every pytest run loads `hooks`. The rest loads only when something asks for it, so a run without
a check pays nothing for each test. This module is what the library knows of the run around it.
"""

from __future__ import annotations

from collections.abc import Callable

stderr = 2  # under pytest, a descriptor that it does not capture
activators: list[Callable[[], None]] = []  # one for each pytest run in this process


def activate() -> None:
    for activator in activators:
        activator()
