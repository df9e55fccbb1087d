"""Shows where each thread and task is while activities take turns."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from functools import partial

from calibrate._measure import event_loops
from calibrate._measure.attempt import Attempt
from calibrate._measure.calling import invoke
from calibrate._process import stack

_MOST_PLACES = 8

Places = Counter[tuple[str, str]]  # how many of each kind, "thread" or "task", have each stack


class ActivityStacks:
    def __init__(self, attempt: Attempt) -> None:
        self.text = ""
        self._attempt = attempt

    def look_after(self, delay_ns: int) -> None:
        """Call just before the launches. Threads and tasks that stay put are not shown."""
        loop, sampler = event_loops.current(), self._attempt.setting.sampler
        self._attempt.while_timing.append(sampler.clear)
        sampler.set(delay_ns, partial(self._look, loop, places(self._attempt.place, loop)))

    def _look(self, loop: event_loops.EventLoop | None, before: Places) -> None:
        running = self._attempt.place.running()
        parts = [text_of(places(self._attempt.place, loop) - before)]
        if any(line.frame[1] == invoke.__name__ for line in running):
            parts.insert(0, f"The launch had not returned from:\n{stack.text(running)}")
        self.text = "\n".join(filter(None, parts))


def places(own: stack.Place, loop: event_loops.EventLoop | None) -> Places:
    """Counts the stacks of all the user's threads and tasks, except the one that measures."""
    stacks = [("thread", lines) for lines in stack.users_threads(own.thread)]
    if loop:
        with suppress(RuntimeError):  # the loop made or ended a task while we listed them
            waiting = (t for t in loop.tasks() if not getattr(t, "cr_running", False))
            stacks += [("task", stack.lines_awaited(t)) for t in waiting if t is not loop.coroutine]
        if not own.running():  # a task may be blocking the loop
            stacks.append(("task", stack.dispatched(stack.lines_of(own.thread))))
    users = ((kind, stack.users_own(lines)) for kind, lines in stacks)
    found = Counter((kind, tuple(line.without_frame() for line in lines)) for kind, lines in users)
    return Counter({(kind, stack.text(lines)): n for (kind, lines), n in found.items() if lines})


def text_of(found: Places) -> str:
    return "\n".join(
        f"{f'One {kind} was' if count == 1 else f'{count} {kind}s were'} at:\n{text}"
        for (kind, text), count in list(found.items())[:_MOST_PLACES]
    )
