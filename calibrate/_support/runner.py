"""What the library knows of the test run around it. The plugin fills it in.

Each list has an entry for each run in this process. Runs nest, as under pytester, and a check
belongs to the innermost.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple


class Terminal(NamedTuple):
    """Where a long check shows its progress."""

    file: int
    is_mid_line: bool  # as after a test's name


stderr = 2  # under pytest, a descriptor that it does not capture
activators: list[Callable[[], None]] = []
followers: list[Callable[[Any], None]] = []
savers: list[Callable[[dict[str, Any], int], None]] = []
terminals: list[Terminal | None] = []
timeout_pausers: list[Callable[[], AbstractContextManager[None]]] = []


def activate() -> None:
    for activator in activators[-1:]:
        activator()


def announce(check: object) -> None:
    """Tell the test run that a `Check` has been made, with the fixture or without."""
    activate()
    for follower in followers[-1:]:
        follower(check)


def check_ended(report: dict[str, Any], rank: int = 0) -> None:
    """Save a check's report at once, so that it survives whatever the rest of its test does."""
    for saver in savers[-1:]:
        saver(report, rank)
