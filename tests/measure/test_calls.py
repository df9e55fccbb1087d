"""`call` and `together` on real threads and event loops."""

import asyncio
import ctypes
import gc
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

import pytest
import trio
import uvloop

import calibrate

SIZE = (1, 1 << 20)
sleep_with_the_gil = ctypes.PyDLL(None).usleep


def nap(size):
    time.sleep(size / 1e6)


def hold(size):
    sleep_with_the_gil(size)


def trio_run(coroutine):
    async def main():
        return await coroutine

    return trio.run(main)


def report_of(claim, body, run=None, **keywords):
    check = claim("check", **{"size": SIZE, "cache": False} | keywords)

    async def main():
        for trial in check:
            await body(trial)

    with suppress(calibrate.OrderingViolation):
        if run:
            run(main())
        else:
            for trial in check:
                body(trial)
    assert "successor" not in str(check.report)
    return check.report


def gil(function, **keywords):
    return report_of(calibrate.releases_gil, lambda t: t.call(function, t.size), **keywords)


def loop(function, run=asyncio.run, **keywords):
    claim = calibrate.does_not_block_loop
    return report_of(claim, lambda t: t.call(function, t.size), run, **keywords)


def test_a_call_that_releases_the_gil():
    report = gil(nap)
    assert (report.verdict, report.share < 0.1) == ("pass", True)


def test_a_call_that_holds_the_gil_is_shown_by_its_line():
    report = gil(hold)
    assert (report.verdict, report.share > 0.5) == ("violation", True)
    assert "sleep_with_the_gil(size)" in str(report)


def test_pure_python_holds_the_gil():
    assert gil(lambda size: sum(n for n in range(size * 16))).verdict == "violation"


@pytest.mark.parametrize("size", [SIZE, None])
def test_a_fixed_stall_is_not_diluted(size):
    assert gil(lambda n: (hold(80_000), nap(n)), size=size).verdict == "violation"


def test_a_stall_on_the_first_call_alone_is_a_note_with_its_line():
    @cache
    def load():
        sleep_with_the_gil(80_000)

    async def load_on_the_loop(size):
        load()
        await asyncio.sleep(size / 1e6)

    for check in (lambda: gil(lambda size: (load(), nap(size))), lambda: loop(load_on_the_loop)):
        load.cache_clear()
        report = check()
        assert report.verdict == "pass"
        assert "first call alone" in str(report)
        assert "sleep_with_the_gil(80_000)" in str(report)


def test_an_error_leaves_nothing_behind():
    before = sys.getswitchinterval(), threading.active_count()
    for check in (gil, loop):
        with pytest.raises(ZeroDivisionError):
            check(lambda size: size / 0)
        assert (sys.getswitchinterval(), threading.active_count()) == before
        assert gc.isenabled()


def test_call_returns_the_result_in_every_trial():
    def body(trial):
        assert trial.call(lambda: (hold(trial.size), trial.token))[1] == trial.token

    assert report_of(calibrate.releases_gil, body).verdict == "violation"


@pytest.mark.parametrize(
    ("run", "sleep"),
    [(asyncio.run, asyncio.sleep), (uvloop.run, asyncio.sleep), (trio_run, trio.sleep)],
    ids=["asyncio", "uvloop", "trio"],
)
def test_each_event_loop(run, sleep):
    async def free(size):
        await sleep(size / 1e6)

    async def blocks_at_first(size):
        nap(size)
        await sleep(0)

    async def blocks_at_last(size):
        await sleep(size / 1e6)
        nap(size)

    assert loop(free, run).verdict == "pass"
    for blocks in (blocks_at_first, blocks_at_last):
        report = loop(blocks, run)
        assert report.verdict == "violation"
        assert f"in {blocks.__name__}" in str(report)


def test_a_thread_that_holds_the_gil_is_named():
    report = loop(lambda size: asyncio.to_thread(lambda: sum(range(size * 64))))
    assert report.verdict == "violation"
    assert "another thread held the GIL" in str(report)


def test_a_task_that_is_not_the_calls_is_not_blamed_on_it():
    async def blocks():
        while True:
            time.sleep(0.03)
            await asyncio.sleep(0)

    async def beside(coroutine):
        task = asyncio.create_task(blocks())
        await coroutine
        task.cancel()

    with pytest.raises(calibrate.CalibrationError, match="something else in this process"):
        loop(lambda size: asyncio.sleep(0.001), lambda main: asyncio.run(beside(main)), size=None)


@pytest.fixture
def pool():
    with ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.mark.parametrize(("share", "verdict"), [(0, "pass"), (0.9, "violation")])
def test_a_submit_that_blocks_for_a_share_of_its_job(pool, share, verdict):
    def submit(size):
        if share:
            nap(size * share)
        return pool.submit(nap, size * (1 - share))

    def body(trial):
        assert trial.call(submit, trial.size).done()

    report = report_of(calibrate.returns_early, body)
    assert report.verdict == verdict
    assert ("nap(size * share)" in str(report)) == bool(share)


@pytest.mark.parametrize(("blocks", "verdict"), [(False, "pass"), (True, "violation")])
def test_a_gated_launch(pool, blocks, verdict):
    def body(trial):
        gate = threading.Event()
        trial.hold(gate.set)
        trial.call(lambda: (blocks and gate.wait(), pool.submit(gate.wait))[1])

    assert report_of(calibrate.returns_early, body, size=None, gated=True).verdict == verdict


def test_a_launch_whose_handle_is_a_task_is_awaited():
    def body(trial):
        return trial.call(asyncio.create_task, asyncio.sleep(trial.size / 1e6))

    assert report_of(calibrate.returns_early, body, asyncio.run).verdict == "pass"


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
