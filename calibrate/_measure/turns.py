"""Shows where each thread and task is while a pair takes turns."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from functools import partial

from calibrate._measure import event_loops
from calibrate._measure.attempt import Attempt
from calibrate._measure.call import invoke
from calibrate._process import stack

_MOST_PLACES = 8

_Places = Counter[tuple[str, str]]  # how many of each kind, "thread" or "task", have each stack


class Turns:
    def __init__(self, attempt: Attempt) -> None:
        self.text = ""
        self._attempt = attempt

    def look_after(self, delay_ns: int) -> None:
        """Call just before the launches. Threads and tasks that stay put are not shown."""
        loop, sampler = event_loops.current(), self._attempt.setting.sampler
        self._attempt.while_timing.append(sampler.clear)
        sampler.set(delay_ns, partial(self._look, loop, self._places(loop)))

    def _look(self, loop: event_loops.EventLoop | None, before: _Places) -> None:
        running = self._attempt.place.running()
        parts = []
        if any(line.frame[1] == invoke.__name__ for line in running):
            parts.append(f"The launch had not returned from:\n{stack.text(running)}")
        for (kind, text), count in list((self._places(loop) - before).items())[:_MOST_PLACES]:
            who = f"One {kind} was" if count == 1 else f"{count} {kind}s were"
            parts.append(f"{who} at:\n{text}")
        self.text = "\n".join(parts)

    def _places(self, loop: event_loops.EventLoop | None) -> _Places:
        place = self._attempt.place
        stacks = [("thread", lines) for lines in stack.users_threads(place.thread)]
        with suppress(RuntimeError):  # the loop made or ended a task while we listed them
            others = [each for each in loop.tasks() if each is not loop.coroutine] if loop else []
            stacks += [("task", stack.lines_awaited(each)) for each in others]
        own = ((kind, stack.users_own(lines)) for kind, lines in stacks)
        return Counter((kind, stack.text(lines)) for kind, lines in own if lines)
