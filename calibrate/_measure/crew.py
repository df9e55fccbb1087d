"""The threads on which `Trial.at_once` calls plain functions."""

from __future__ import annotations

import threading
from collections.abc import Callable
from queue import SimpleQueue

from calibrate._model.errors import UsageError
from calibrate._process.patches import unseen_by_loop_guards

_Inbox = SimpleQueue["Callable[[], object] | None"]


class Crew:
    """One thread for each function, kept for the whole check, so that no run pays to start them.

    Unlike an executor's, they never share out the jobs, and cannot keep the process from ending.
    """

    def __init__(self) -> None:
        self._members: dict[int, tuple[threading.Thread, _Inbox]] = {}
        self._busy: set[int] = set()

    @unseen_by_loop_guards()
    def hire(self, index: int) -> None:
        if index in self._members:
            return
        inbox = _Inbox()
        thread = threading.Thread(
            target=self._serve, args=(index, inbox), name=f"at_once-{index}", daemon=True
        )
        try:
            thread.start()
        except RuntimeError as error:
            raise UsageError(f"at_once could start only {len(self._members)} threads.") from error
        self._members[index] = thread, inbox

    def give(self, index: int, job: Callable[[], object]) -> None:
        self._members[index][1].put(job)

    def close(self) -> None:
        """A thread that is stuck in its job ends when that does."""
        for _, inbox in self._members.values():
            inbox.put(None)
        while self._members:
            index, (thread, _) = self._members.popitem()
            if index not in self._busy:
                thread.join(timeout=1)

    def _serve(self, index: int, inbox: _Inbox) -> None:
        while job := inbox.get():
            self._busy.add(index)
            job()
            self._busy.discard(index)
            del job  # it refers to the trial's results
