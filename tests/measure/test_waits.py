"""`waits` on real threads and event loops."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import calibrate
from tests.measure.real_time import nap, report_of

waits = partial(report_of, calibrate.waits)


def test_a_task_has_its_first_turn_before_the_read():
    async def body(trial):
        lock = asyncio.Lock()

        async def holds():
            async with lock:
                await asyncio.sleep(trial.size / 1e6)

        async with trial.during(asyncio.create_task(holds())), lock:
            pass

    assert waits(body, asyncio.run).verdict == "pass"


def test_a_read_that_only_sleeps_does_not_wait_and_is_not_called_stuck():
    def body(trial):
        with trial.during(pool.submit(nap, trial.size)):
            time.sleep(0.02)

    with ThreadPoolExecutor(1) as pool:
        report = waits(body)
    assert report.verdict == "violation"
    assert "stuck" not in str(report)
    assert "started=" not in str(report)


@pytest.mark.parametrize("says_when", [False, True])
def test_a_read_that_is_early_only_before_the_start_needs_started(says_when):
    def body(trial):
        lock, has_started = threading.Lock(), threading.Event()

        def work():
            time.sleep(0.003)
            with lock:
                has_started.set()
                nap(trial.size)

        started = (lambda successor: has_started.is_set()) if says_when else None
        with trial.during(pool.submit(work), started=started), lock:
            pass

    with ThreadPoolExecutor(1) as pool:
        report = waits(body)
    assert report.verdict == ("pass" if says_when else "violation")
    assert ("pass started=" in str(report)) != says_when
