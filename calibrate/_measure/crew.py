"""The threads on which `Trial.at_once` calls plain functions."""

from __future__ import annotations

import threading
from collections.abc import Callable
from queue import SimpleQueue

from calibrate._model.errors import UsageError
from calibrate._process.patches import unseen_by_loop_guards
from calibrate._support.times import S, clock

_Inbox = SimpleQueue["Callable[[], object] | None"]
_PATIENCE_NS = 1 * S  # for all the threads to end


class Crew:
    """One thread for each function, kept for the whole check, so that no run pays to start them.

    Unlike an executor's threads, each runs only its own jobs, and none keeps the process alive.
    """

    def __init__(self) -> None:
        self._members: dict[int, tuple[threading.Thread, _Inbox]] = {}

    @unseen_by_loop_guards()
    def hire(self, index: int) -> None:
        if index in self._members:
            return
        inbox = _Inbox()
        thread = threading.Thread(
            target=_serve, args=(inbox,), name=f"at_once-{index}", daemon=True
        )
        try:
            thread.start()
        except RuntimeError as error:
            raise UsageError(f"at_once could start only {len(self._members)} threads.") from error
        self._members[index] = thread, inbox

    def give(self, index: int, job: Callable[[], object]) -> None:
        self._members[index][1].put(job)

    def close(self) -> None:
        """Stops the threads. One that is stuck in a job is left to end when the job does."""
        for _, inbox in self._members.values():
            inbox.put(None)
        deadline = clock() + _PATIENCE_NS
        while self._members:
            _, (thread, _) = self._members.popitem()
            thread.join(max(0, deadline - clock()) / S)


def _serve(inbox: _Inbox) -> None:
    while job := inbox.get():
        job()
        del job  # or it would keep the trial's results alive until the next job
