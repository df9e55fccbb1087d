"""What the library knows of the test run around it. The plugin fills it in."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

stderr = 2  # under pytest, a descriptor that it does not capture
activators: list[Callable[[], None]] = []  # one for each pytest run in this process
followers: list[Callable[[Any], None]] = []
savers: list[Callable[[dict[str, Any]], None]] = []


def activate() -> None:
    for activator in activators:
        activator()


def announce(check: object) -> None:
    """A `Check` has been made, with the fixture or without."""
    activate()
    for follower in followers:
        follower(check)


def before_dying(report: dict[str, Any]) -> None:
    """The watchdog is about to end the process. Called on its thread, with the stuck check."""
    for saver in savers:
        saver(report)
