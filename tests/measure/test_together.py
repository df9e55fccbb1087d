"""`together` on real threads and event loops."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import calibrate
from tests.measure.real_time import nap, report_of


@pytest.mark.parametrize(("workers", "verdict"), [(2, "pass"), (1, "violation")])
def test_two_jobs_in_a_pool(workers, verdict):
    def body(trial):
        trial.together(*[lambda: pool.submit(nap, trial.size)] * 2)

    with ThreadPoolExecutor(workers) as pool:
        assert report_of(calibrate.runs_concurrently, body).verdict == verdict


def test_two_tasks():
    def body(trial):
        return trial.together(*[lambda: asyncio.create_task(asyncio.sleep(trial.size / 1e6))] * 2)

    assert report_of(calibrate.runs_concurrently, body, asyncio.run).verdict == "pass"


def test_a_cold_first_call_does_not_hide_that_two_take_turns():
    def body(trial):
        lock, set_up = threading.Lock(), [30_000]

        def request():
            with lock:
                nap(trial.size + (set_up.pop() if set_up else 0))

        trial.together(*[partial(pool.submit, request)] * 2)

    with ThreadPoolExecutor(2) as pool:
        assert report_of(calibrate.runs_concurrently, body).verdict == "violation"


def test_work_that_only_our_polling_advances_overlaps_with_nothing():
    class Transfer:
        def __init__(self, size):
            self.left = size

        def done(self):
            self.advance(min(self.left, 1000))
            return not self.left

        def wait(self):
            self.advance(self.left)

        def advance(self, microseconds):
            nap(microseconds)
            self.left -= microseconds

    def body(trial):
        trial.together(partial(Transfer, trial.size), partial(pool.submit, nap, trial.size))

    with ThreadPoolExecutor(1) as pool:
        assert report_of(calibrate.runs_concurrently, body).verdict == "violation"


def test_threads_that_take_turns_are_shown_apart():
    lock = threading.Lock()

    def request(size):
        with lock:  # where one waits
            nap(size)  # where the other works

    def body(trial):
        trial.together(*[partial(pool.submit, request, trial.size)] * 2)

    with ThreadPoolExecutor(2) as pool:
        _, *threads = str(report_of(calibrate.runs_concurrently, body)).split("One thread was at")
    assert sorted(("where one waits" in t, "the other works" in t) for t in threads) == [
        (False, True),
        (True, False),
    ]


def test_tasks_that_take_turns_are_shown_apart():
    async def request(lock, size):
        async with lock:  # where one waits
            await asyncio.sleep(size / 1e6)

    def body(trial):
        lock = asyncio.Lock()
        return trial.together(*[lambda: asyncio.create_task(request(lock, trial.size))] * 2)

    text = str(report_of(calibrate.runs_concurrently, body, asyncio.run))
    assert text.count("One task was at") == 2
    assert "where one waits" in text
