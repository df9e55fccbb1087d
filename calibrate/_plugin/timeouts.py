"""Pauses pytest-timeout's timer thread. Its other method, SIGALRM, needs no help from here."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from calibrate._support.times import clock

_LEAST_SECONDS = 0.001


class TimerThread:
    def __init__(self) -> None:
        self._running: tuple[pytest.Item, Any, int] | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> None:
        self._running = (item, settings, clock()) if settings.method == "thread" else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_timeout_cancel_timer(self) -> None:
        self._running = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        if not self._running:
            yield
            return
        item, settings, began = self._running
        left = max(_LEAST_SECONDS, settings.timeout - (clock() - began) / 1e9)
        item.config.hook.pytest_timeout_cancel_timer(item=item)
        try:
            yield
        finally:
            rest = settings._replace(timeout=left)
            item.config.hook.pytest_timeout_set_timer(item=item, settings=rest)
