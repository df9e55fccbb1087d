"""Times two activities alone and together."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter_ns as clock
from typing import Any, NamedTuple

from calibrate._measure import stack
from calibrate._measure.attempt import Attempt
from calibrate._measure.call import Adapter, invoke, is_coroutine_function
from calibrate._measure.pauses import Pauses
from calibrate._model.observation import EVIDENCE
from calibrate._runtimes.host import work

Launch = Callable[[], Any]

_ROUNDS = 3


class _Run(NamedTuple):
    took_ns: int
    queued_ns: int  # by all the threads that we know of


class _Loss(NamedTuple):
    shorter_ns: int
    longer_ns: int
    lost_ns: int  # by the pair, beyond the longer one
    queued_ns: int = 0
    doubt_ns: int = 0  # how much the longer one varies


def together(attempt: Attempt, pair: tuple[Launch, Launch], adapt: Adapter) -> Pauses[None]:
    __tracebackhide__ = True
    if any(map(is_coroutine_function, pair)):
        yield from attempt.become_async()
    attempt.begin()
    timer, began = _Timer(attempt, adapt), clock()
    loss = yield from (_beside_a_busy_core if attempt.request.crowded else _rounds)(timer, pair)
    hidden = max(0, loss.shorter_ns - loss.lost_ns)
    attempt.deliver(
        read_ns=loss.lost_ns,
        pending_before=True,
        pending_after=True,
        remaining_ns=hidden,
        lead_ns=loss.longer_ns - hidden,
        launch_ns=began - attempt.setting.began,
        queued_ns=loss.queued_ns if attempt.queue.is_known else None,
        doubt_ns=loss.doubt_ns,
        window_ns=loss.shorter_ns,
    )


def _rounds(timer: _Timer, pair: tuple[Launch, Launch]) -> Pauses[_Loss]:
    """Noise only slows a run, so a loss is measured again and the quickest runs stand."""
    __tracebackhide__ = True
    setting = timer.attempt.setting
    firsts, boths, seconds = [], [], []
    for done in range(1, 1 + (_ROUNDS if setting.request.phase == EVIDENCE else 1)):
        firsts.append((yield from timer.run(pair[:1])))
        boths.append((yield from timer.run(pair, sampled=True)))  # between, since rates drift
        seconds.append((yield from timer.run(pair[1:])))
        both, (short, long) = min(boths), sorted((firsts, seconds), key=min)
        loss = _Loss(
            min(short).took_ns,
            min(long).took_ns,
            max(0, both.took_ns - min(long).took_ns),
            # Two threads on one core each wait for as long as the pair loses.
            max(0, both.queued_ns - min(short).queued_ns - min(long).queued_ns) // 2,
            max(long).took_ns - min(long).took_ns,
        )
        tolerated = loss.shorter_ns / setting.limits.margin
        is_plain = loss.lost_ns <= tolerated or (
            done > 1 and loss.lost_ns - loss.doubt_ns > tolerated
        )
        if is_plain and not setting.has_ranks:  # ranks must launch alike
            break
    return loss


def _beside_a_busy_core(timer: _Timer, pair: tuple[Launch, Launch]) -> Pauses[_Loss]:
    """What each loses to unrelated work, at the least."""
    __tracebackhide__ = True
    alone = (yield from timer.run(pair[:1])), (yield from timer.run(pair[1:]))
    with _busy_core():
        crowded = (yield from timer.run(pair[:1])), (yield from timer.run(pair[1:]))
    lost = min(after.took_ns - before.took_ns for before, after in zip(alone, crowded))
    return _Loss(min(alone).took_ns, max(alone).took_ns, max(0, lost))


class _Timer:
    def __init__(self, attempt: Attempt, adapt: Adapter) -> None:
        self.attempt, self._adapt = attempt, adapt
        self._queues = attempt.others_queues()

    def run(self, launches: Sequence[Launch], *, sampled: bool = False) -> Pauses[_Run]:
        __tracebackhide__ = True
        attempt, drains = self.attempt, []
        if sampled:
            attempt.sample_later(self._where)
        queued, began = self._queued(), clock()
        for launch in launches:
            handle = self._adapt((yield from invoke(attempt, launch)))
            attempt.setting.meet(handle)
            if handle.awaited:
                yield from attempt.become_async()
            drains.append(attempt.drain_of(handle))
        for drain in drains:
            yield from drain.to_the_end()
        took = clock() - began
        attempt.stop_sampling()
        return _Run(took, self._queued() - queued)

    def _queued(self) -> int:
        return sum(queue.total_ns() for queue in self._queues)

    def _where(self) -> stack.Lines:
        """In a launch that blocks, or else in the threads that do the work."""
        place = self.attempt.place
        running = place.running()
        is_launching = any(line.frame[1] == invoke.__name__ for line in running)
        return running if is_launching else stack.busy_threads(place.thread)


@contextmanager
def _busy_core() -> Iterator[None]:
    """A thread that takes a core, and hardly ever the GIL."""
    stop = threading.Event()

    def compute() -> None:
        while not stop.is_set():
            work(64)

    thread = threading.Thread(target=compute, name="calibrate-spinner", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
