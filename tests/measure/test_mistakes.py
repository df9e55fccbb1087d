"""Loops that a newcomer writes, and that can show nothing. Each is told what to write instead."""

import asyncio
import functools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import calibrate
from tests.measure.real_time import LOOPS, report_of, sleep_on_the_loop
from tests.model import assert_replays


def failure_of(claim, body, run=None):
    with pytest.raises(calibrate.CalibrationError) as raised:
        report_of(claim, body, run, size=None, max_window=1)
    assert_replays(raised.value.report)
    return raised.value.report


@pytest.mark.parametrize("ends_by_itself", [True, False])
@pytest.mark.parametrize("claim", [calibrate.does_not_wait, calibrate.waits])
def test_a_read_that_stops_its_successor(claim, ends_by_itself):
    def body(trial):
        stopped, seconds = threading.Event(), trial.seconds
        worker = threading.Thread(target=stopped.wait, args=[seconds if ends_by_itself else None])
        worker.start()
        with trial.during(worker):
            stopped.set()
            worker.join()

    report = failure_of(claim, body)
    assert (report.cause, "is_prompt" in str(report)) == ("ended-by-read", True)


def test_a_read_that_cancels_its_successor():
    async def body(trial):
        async with trial.during(task := asyncio.create_task(asyncio.sleep(trial.seconds + 1))):
            task.cancel()

    assert failure_of(calibrate.does_not_wait, body, asyncio.run).cause == "ended-by-read"


@pytest.mark.parametrize("method", ["together", "at_once"])
def test_a_subject_that_caches(method):
    fetch = functools.cache(time.sleep)

    def body(trial):
        job = functools.partial(fetch, trial.seconds)
        job = functools.partial(pool.submit, job) if method == "together" else job
        getattr(trial, method)(job, job)

    with ThreadPoolExecutor(2) as pool:
        report = failure_of(calibrate.runs_concurrently, body)
    assert report.cause == "size-has-no-effect"
    assert "cache" in str(report)
    assert "compiler" not in str(report)


@pytest.mark.parametrize("run", [None, *LOOPS])
def test_functions_that_wait_for_each_other(run):
    def body(trial):
        arrived = []

        def has_company():
            return not len(arrived) % 2 or is_over.is_set()

        def meet(seconds):
            arrived.append(seconds)
            while not has_company():
                time.sleep(0.001)

        async def meet_in_a_task(seconds):
            arrived.append(seconds)
            while not has_company():
                await sleep_on_the_loop(0.001)

        job = functools.partial(meet_in_a_task if run else meet, trial.seconds)
        return trial.at_once(job, job)

    is_over = threading.Event()
    try:
        report = failure_of(calibrate.runs_concurrently, body, run)
    finally:
        is_over.set()
    assert "none may wait for another" in str(report)
