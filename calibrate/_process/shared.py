"""A setting that the process has only one of, and that several checks may want at once."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Shared(Generic[T]):
    """Each owner wishes for a value, and `prevailing` picks the one to set.

    When the last wish is withdrawn, the original value is restored.
    """

    def __init__(
        self,
        read: Callable[[], T],
        write: Callable[[T], object],
        prevailing: Callable[[Iterable[Any]], T],
    ) -> None:
        self._read, self._write, self._prevailing = read, write, prevailing
        self._wishes: dict[object, T] = {}
        self._before: list[T] = []  # empty while the setting is not ours
        self._writing, self._is_stale = threading.Lock(), False
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def wish(self, owner: object, value: T) -> None:
        """Replaces the owner's earlier wish."""
        self._wishes[owner] = value
        self._update()

    def withdraw(self, owner: object) -> None:
        if self._wishes.pop(owner, None) is not None:
            self._update()

    def hold(self, value: T) -> Callable[[], None]:
        """Wishes for the value until the returned function is called."""
        self.wish(owner := object(), value)
        return partial(self.withdraw, owner)

    def _update(self) -> None:
        """Writes the prevailing value, or leaves that to a write already under way.

        It must not block: the garbage collector may close an abandoned check during that write.
        """
        self._is_stale = True
        while self._is_stale and self._writing.acquire(blocking=False):
            try:
                self._is_stale = False
                if wishes := list(self._wishes.values()):
                    self._before = self._before or [self._read()]
                    self._write(self._prevailing(wishes))
                elif self._before:
                    self._write(self._before.pop())
            finally:
                self._writing.release()

    def _reset(self) -> None:
        """Drops every wish in a forked child, which runs none of its parent's checks."""
        self._writing = threading.Lock()
        self._wishes.clear()
        self._update()
