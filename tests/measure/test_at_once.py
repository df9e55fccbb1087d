"""`Trial.at_once`, on real threads and event loops."""

import asyncio
import contextvars
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import calibrate
from calibrate._claims.activities.instrument.at_once import first_wave
from calibrate._claims.activities.instrument.function_runs import Run
from calibrate._model.request import EVIDENCE, Request
from tests.measure.real_time import LOOPS, report_of, sleep_on_the_loop
from tests.model import assert_replays


def check(body, run=None):
    report = report_of(calibrate.runs_concurrently, body, run, size=None)
    assert_replays(report)
    return report


def test_results_come_in_order_from_every_trial_and_no_thread_is_left():
    def job(number, seconds):
        time.sleep(seconds * (1 + number % 3))
        return number, label.get()

    def body(trial):
        results = trial.at_once(*(partial(job, n, trial.seconds) for n in range(7)))
        assert results == [(n, "ours") for n in range(7)]

    label = contextvars.ContextVar("label")
    label.set("ours")
    assert str(check(body)).startswith("pass: All 7 run at once")
    assert not [each for each in threading.enumerate() if each.name.startswith("at_once")]


@pytest.mark.parametrize("workers", [2, 5])
def test_six_jobs_on_too_few_workers(workers):
    def request(seconds):
        return pool.submit(time.sleep, seconds).result() or "answer"

    def body(trial):
        assert trial.at_once(*[partial(request, trial.seconds)] * 6) == ["answer"] * 6

    with ThreadPoolExecutor(workers) as pool:
        report = check(body)
    assert report.verdict == "violation"
    assert f"about {workers} ran at a time" in str(report)
    assert "in request" in str(report)


@pytest.mark.parametrize(
    ("ends", "alone", "spread", "expected"),
    [
        pytest.param([12, 23, 35, 46], 22, 0, 1, id="a busy host inflated the time alone"),
        pytest.param([11, 12, 23, 24], 11, 0, 2, id="two at a time"),
        pytest.param([11, 33, 44], 33, 22, 2, id="of different lengths"),
        pytest.param([41, 42, 43, 44], 11, 0, 0, id="all advance by turns"),
    ],
)
def test_the_first_wave(ends, alone, spread, expected):
    request = Request((11,), EVIDENCE, own_ns=alone, spread_ns=spread, window_ns=14)
    assert first_wave(ends, request) == expected


@pytest.mark.parametrize("run", LOOPS)
def test_coroutine_functions_lambdas_and_plain_functions_mix(run):
    async def body(trial):
        seconds = trial.seconds
        jobs = (partial(sleep_on_the_loop, seconds), lambda: sleep_on_the_loop(seconds))
        assert await trial.at_once(*jobs, partial(time.sleep, seconds)) == [None] * 3

    assert check(body, run).verdict == "pass"


def test_coroutines_that_block_the_loop_show_the_line():
    async def blocks(seconds):
        time.sleep(seconds)

    report = check(lambda t: t.at_once(*[partial(blocks, t.seconds)] * 3), asyncio.run)
    assert "about 1 ran at a time" in str(report)
    assert "in blocks" in str(report)


@pytest.mark.parametrize("run", [None, *LOOPS])
def test_an_error_surfaces_unchanged_once_the_others_have_ended(run):
    error, ended = KeyError("own"), []

    def fail():
        raise error

    async def fail_in_a_task():
        fail()

    def finish(seconds):
        time.sleep(seconds + 0.02)
        ended.append(True)

    with pytest.raises(KeyError) as raised:
        check(lambda t: t.at_once(fail_in_a_task if run else fail, partial(finish, t.seconds)), run)
    assert (raised.value, ended) == (error, [True])


def test_of_two_that_end_together_the_one_started_first_is_taken_for_the_longest():
    run = Run(range(3))
    run.ends = {1: 100, 0: 200, 2: 205}  # two short jobs in turn, hidden behind a long one
    assert run.extremes == (1, 0)
    run.ends[2] = 300
    assert run.extremes == (1, 2)
