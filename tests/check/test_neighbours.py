"""Checks beside tools that patch the standard library, or that limit a test's time."""

import asyncio
import subprocess
import sys
import time
from concurrent.futures import Future
from functools import partial
from unittest import mock

import pytest
import trio
import trio.testing
from blockbuster import blockbuster_ctx
from freezegun import freeze_time

import calibrate
from calibrate.successors import on_thread
from tests.measure.real_time import SIZE, nap, report_of


async def beside_the_loop(trial):
    await trial.call(asyncio.sleep, trial.size / 1e6)


def test_green_threads_are_refused_by_name():
    script = """if True:
        from gevent import monkey; monkey.patch_all()
        import calibrate
        next(iter(calibrate.releases_gil("green", cache=False)))"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "UsageError: Threads have been patched by gevent" in ended.stderr


def test_a_mocked_sleep_is_refused():
    with mock.patch("time.sleep"), pytest.raises(calibrate.UsageError, match=r"time\.sleep"):
        report_of(calibrate.releases_gil, lambda trial: trial.call(int))


def test_a_frozen_clock_is_not_the_one_that_times_a_check():
    with freeze_time("2024-01-01"), pytest.raises(calibrate.OrderingViolation):
        for trial in calibrate.does_not_wait("check", size=SIZE, cache=False):
            trial.throughout(successor := on_thread(trial.size), successor.result)


def test_trios_mock_clock_is_refused():
    def on_a_mock_clock(coroutine):
        trio.run(lambda: coroutine, clock=trio.testing.MockClock())

    with pytest.raises(calibrate.UsageError, match="clock"):
        report_of(calibrate.does_not_block_loop, beside_the_loop, on_a_mock_clock)


def test_an_event_loop_must_keep_real_time():
    check = partial(report_of, calibrate.does_not_block_loop, beside_the_loop)
    with freeze_time("2024-01-01"), pytest.raises(calibrate.UsageError, match="clock"):
        check(asyncio.run)
    with freeze_time("2024-01-01", real_asyncio=True):
        assert check(asyncio.run).verdict == "pass"


def sleeper(trial):
    return asyncio.ensure_future(asyncio.sleep(trial.size / 1e6))


async def read_beside_a_thread(trial):
    trial.throughout(on_thread(trial.size), int)


async def read_that_waits(trial):
    async with trial.during(task := sleeper(trial)):
        await task


async def call_that_blocks(trial):
    until = time.perf_counter() + 0.03
    await trial.call(lambda: all(iter(lambda: time.perf_counter() < until, False)))


@pytest.mark.parametrize(
    ("claim", "body", "verdict"),
    [
        ("does_not_wait", read_beside_a_thread, "pass"),
        ("does_not_wait", read_that_waits, "violation"),
        ("returns_early", lambda trial: trial.call(sleeper, trial), "pass"),
        ("releases_gil", lambda trial: trial.call(asyncio.to_thread, nap, trial.size), "pass"),
        ("does_not_block_loop", beside_the_loop, "pass"),
        ("does_not_block_loop", call_that_blocks, "violation"),
        ("runs_concurrently", lambda trial: trial.together(*[partial(sleeper, trial)] * 2), "pass"),
        (
            "runs_concurrently",
            lambda t: t.at_once(*[partial(asyncio.sleep, t.size / 1e6)] * 2),
            "pass",
        ),
        ("is_prompt", lambda trial: trial.call(asyncio.sleep, trial.seconds), "violation"),
    ],
)
def test_blockbuster_does_not_trip_on_our_own_calls(claim, body, verdict, tmp_path):
    async def main():
        label, size = str(tmp_path), None if claim == "is_prompt" else SIZE
        for trial in getattr(calibrate, claim)("check", size=size, device=label, lock=5):
            await body(trial)

    with blockbuster_ctx():
        try:
            asyncio.run(main())
        except calibrate.OrderingViolation:
            assert verdict == "violation"
        else:
            assert verdict == "pass"


def test_blockbuster_still_sees_the_measured_call():
    async def body(trial):
        await trial.call(time.sleep, 0.001)

    with blockbuster_ctx(), pytest.raises(Exception, match=r"Blocking call to time\.sleep"):
        report_of(calibrate.does_not_block_loop, body, asyncio.run)


def test_a_failing_test_is_not_held_until_the_checks_time_limit():
    class Stuck(Future):
        def exception(self, timeout):
            waits.append(timeout)

    waits = []
    with pytest.raises(pytest.fail.Exception, match="Timeout"):
        for trial in calibrate.does_not_wait("check", size=SIZE, max_window=0.5, cache=False):
            with trial.during(Stuck()):
                pytest.fail("Timeout")
    assert 0 < len(waits) == sum(each <= 1 for each in waits)


@pytest.mark.parametrize(
    ("claim", "measure"),
    [
        (calibrate.releases_gil, lambda trial, function: trial.call(function)),
        (calibrate.returns_early, lambda trial, function: trial.call(function)),
        (calibrate.does_not_wait, lambda trial, function: trial.throughout(on_thread(1), function)),
        (calibrate.runs_concurrently, lambda trial, function: trial.together(function, function)),
    ],
)
def test_stop_iteration_surfaces_unchanged(claim, measure):
    def generator():
        yield next(iter([]))

    with pytest.raises(StopIteration):
        report_of(claim, partial(measure, function=iter([]).__next__))
    with pytest.raises(RuntimeError, match="generator raised StopIteration"):
        report_of(claim, partial(measure, function=generator().__next__))
