"""One trial's gate: opened exactly once, by the trial or at its deadline."""

from __future__ import annotations

import threading
from collections.abc import Callable

from calibrate._model.measurements import BEFORE_READ, DURING_READ
from calibrate._process.alarm import Alarm
from calibrate._support.times import clock


class Gate:
    def __init__(self, release: Callable[[], object], alarm: Alarm) -> None:
        self.forced_at: int | None = None  # when the deadline opened it, if it did
        self._release = release
        self._alarm = alarm
        self._opening = threading.Lock()
        self._is_open = False
        self._error: BaseException | None = None

    def open_after(self, deadline_ns: float) -> None:
        if not self._is_open:
            self._alarm.set(deadline_ns, self._force)

    def open(self) -> None:
        """Opens the gate, and raises any error from `release`, even one on the alarm's thread."""
        self._alarm.clear()
        with self._opening:
            self._release_once()
        error, self._error = self._error, None
        if error:
            raise error

    def forced(self, began: int, ended: int) -> str:
        """Whether the deadline opened the gate before this read or during it. Empty if never."""
        if self.forced_at is None:
            return ""
        return DURING_READ if began <= self.forced_at <= ended else BEFORE_READ

    def _force(self) -> None:
        with self._opening:
            if not self._is_open:
                self.forced_at = clock()
                self._release_once()

    def _release_once(self) -> None:
        if not self._is_open:
            self._is_open = True
            try:
                self._release()
            except BaseException as error:
                self._error = error
