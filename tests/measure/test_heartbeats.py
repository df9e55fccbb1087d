"""`call` beside a heartbeat, on real threads and event loops."""

import asyncio
import gc
import sys
import threading
import time
from contextlib import asynccontextmanager, contextmanager
from functools import cache, partial

import pytest
import trio

import calibrate
from calibrate._claims.heartbeats import heartbeat
from calibrate._measure.accounts import runqueue
from tests.measure.real_time import (
    RUNNERS,
    SIZE,
    hold,
    nap,
    report_of,
    sleep_with_the_gil,
    trio_run,
)

LOOPS = {
    name: (run, trio.sleep if run is trio_run else asyncio.sleep) for name, run in RUNNERS.items()
}
on_each_loop = pytest.mark.parametrize(("run", "sleep"), LOOPS.values(), ids=LOOPS)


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


@on_each_loop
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


@on_each_loop
def test_short_steps_are_not_one_long_block(run, sleep):
    async def steps(size):
        for _ in range(6):
            nap(5500)
            await sleep(0)

    assert loop(steps, run, size=None).verdict == "pass"


@on_each_loop
def test_a_call_that_blocks_all_the_time_in_pieces(run, sleep):
    async def pieces(size):
        for _ in range(4):
            await sleep(0)
            nap(size / 4)

    assert loop(pieces, run).verdict == "violation"


def test_whatever_can_be_awaited_is():
    class Request:
        def __init__(self, size):
            self.size = size

        def __await__(self):
            nap(self.size)
            yield

    assert loop(Request).verdict == "violation"


def rows(size):
    yield hold(size)


async def rows_on_a_loop(size):
    yield hold(size)


@pytest.mark.parametrize("check", [gil, loop])
@pytest.mark.parametrize(
    ("function", "what"),
    [
        (rows, "generator"),
        (rows_on_a_loop, "generator"),
        (contextmanager(rows), "context manager"),
        (asynccontextmanager(rows_on_a_loop), "context manager"),
    ],
)
def test_a_result_whose_body_has_not_run_is_refused(check, function, what):
    with pytest.raises(calibrate.UsageError, match=f"a {what} whose body has not run"):
        check(function)


def test_a_pass_has_seen_a_planted_fault():
    for report in (gil(nap), loop(lambda size: asyncio.sleep(size / 1e6))):
        assert "planted-seen" in {each.outcome for each in report.observations}


def test_a_heartbeat_that_misses_the_planted_fault_gives_no_pass(monkeypatch):
    monkeypatch.setattr(heartbeat.Gaps, "beat", lambda self, only_slept=False: False)
    with pytest.raises(calibrate.CalibrationError) as caught:
        gil(hold)
    assert caught.value.report.cause == "instrument-blind"


@pytest.fixture
def no_run_queue(monkeypatch):
    monkeypatch.setattr(runqueue, "_pread", lambda *arguments: -1, raising=False)


def test_without_the_run_queue_a_block_of_25_ms_is_convicted(no_run_queue):
    async def blocks(size):
        await asyncio.sleep(0.002)
        nap(25_000)

    assert loop(blocks, size=None).verdict == "violation"


def test_a_timer_that_ticks_coarsely_accuses_nothing(no_run_queue, monkeypatch):
    sleep, tick = time.sleep, 0.0156

    def until_the_next_tick(seconds):
        sleep(seconds + -(time.perf_counter() + seconds) % tick)

    monkeypatch.setattr(time, "sleep", until_the_next_tick)
    for check in (partial(gil, nap), partial(loop, partial(asyncio.to_thread, nap))):
        assert check(size=None).verdict == "pass"
    assert gil(lambda size: hold(40_000), size=None).verdict == "violation"


def test_within_tolerates_a_hold_and_pure_python_can_still_plant_a_longer_one():
    assert gil(lambda size: hold(20_000), size=None, within=0.3).verdict == "pass"
