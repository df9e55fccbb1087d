"""Real subjects that are given a delay. Each takes its seconds, and gives what is to be timed."""

from __future__ import annotations

import random
import threading
import time
from collections.abc import Callable
from functools import partial

Call = Callable[[], object]
Waiter = Callable[[threading.Event, float], object]


def polls(event: threading.Event, seconds: float, every: float = 0.005) -> None:
    end = time.monotonic() + seconds
    while not event.is_set() and time.monotonic() < end:
        if every:
            time.sleep(every)


def sleeps(event: threading.Event, seconds: float) -> None:
    time.sleep(seconds)


def at_times(waiter: Waiter) -> Waiter:
    """That waiter one time in three, and otherwise the event's own."""
    return lambda *given: random.choice([waiter, *[threading.Event.wait] * 2])(*given)


def stop(waiter: Waiter) -> Callable[[float], Call]:
    def start(seconds: float) -> Call:
        stopping = threading.Event()
        worker = threading.Thread(target=waiter, args=(stopping, seconds))
        worker.start()
        return lambda: (stopping.set(), worker.join())

    return start


def wait(waiter: Waiter, factor: float = 1) -> Callable[[float], Call]:
    return lambda seconds: partial(waiter, threading.Event(), factor * seconds)


def jobs(count: int, slots: int) -> Callable[[float], list[Call]]:
    semaphore = threading.Semaphore(slots)

    def job(seconds: float) -> None:
        with semaphore:
            time.sleep(seconds)

    return lambda seconds: [partial(job, seconds)] * count


# Claim: name: the subject, and whether the claim is true of it.
SUBJECTS = {
    "is_prompt": {
        "waits on an event": (stop(threading.Event.wait), True),
        "polls every 5 ms": (stop(polls), True),
        "sleeps": (stop(sleeps), False),
        "sleeps one time in three": (stop(at_times(sleeps)), False),
    },
    "times_out": {
        "Event.wait": (wait(threading.Event.wait), True),
        "polls every 5 ms": (wait(polls), True),
        "twice as long": (wait(sleeps, 2), False),
        "a thousandth": (wait(sleeps, 0.001), False),
    },
    "does_not_spin": {
        "Event.wait": (wait(threading.Event.wait), True),
        "polls every 5 ms": (wait(polls), True),
        "spins": (wait(partial(polls, every=0)), False),
        "spins one time in three": (wait(at_times(partial(polls, every=0))), False),
    },
    "at_once": {
        "six": (jobs(6, 6), True),
        "a hundred": (jobs(100, 100), True),
        "six on two": (jobs(6, 2), False),
        "six on five": (jobs(6, 5), False),
    },
}
