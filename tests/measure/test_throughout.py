"""`throughout` and `overlapped`, on real threads and event loops."""

import asyncio
import gc
import json
import threading
import time
import weakref
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
import trio

import calibrate
from calibrate._measure.accounts import runqueue
from calibrate.successors import on_thread
from tests.measure.real_time import NARROW


def new_check(**keywords):
    return calibrate.does_not_wait(
        "check", **{"size": (1, 1 << 20), "cache": False} | NARROW | keywords
    )


def test_every_value_is_returned_and_the_report_stays_small():
    check, counts = new_check(), []
    for trial in check:
        successor = on_thread(trial.size)
        values = trial.throughout(successor, int, trial.token)
        assert successor.done()
        trial.verify(values)
        counts.append(len(values))
    assert 1 <= min(counts) < 10 < max(counts) <= 256
    assert len(json.dumps(check.report.to_dict())) < 1000 * len(counts) + 3000


@pytest.mark.parametrize("wrap", [lambda array: array, lambda array: {"result": [array]}])
def test_large_values_are_read_fewer_times(wrap):
    counts = []
    for trial in new_check(trials=3):
        values = trial.throughout(on_thread(trial.size), lambda: wrap(np.empty(16_000_000, "u1")))
        counts.append(len(values))
    assert 2 <= max(counts) <= 6


def test_no_value_is_kept_for_the_collector():
    kept = []
    gc.disable()
    try:
        for trial in new_check(trials=3):
            values = trial.throughout(on_thread(trial.size), np.full, 4, trial.token)
            trial.verify(values)
            kept += map(weakref.ref, values)
        del values
        assert not [each for each in kept if each() is not None]
    finally:
        gc.enable()


def test_a_future_is_waited_for_and_gives_its_result():
    with pytest.raises(calibrate.OrderingViolation), ThreadPoolExecutor(1) as pool:
        for trial in new_check():
            successor = on_thread(trial.size, pool)
            trial.verify(trial.throughout(successor, pool.submit, int, trial.token))


def test_one_wrong_value_among_many_is_found():
    with pytest.raises(calibrate.WrongResult, match="element 5"):
        for trial in new_check():
            values = iter([trial.token] * 5 + [0] * 999)
            trial.verify(trial.throughout(on_thread(trial.size), next, values))


def test_an_error_in_a_read_drains_the_successor():
    successor = Future()
    threading.Timer(0.05, successor.set_result, [None]).start()
    with pytest.raises(ZeroDivisionError):
        for trial in new_check():
            trial.throughout(successor, divmod, 1, 0)
    assert successor.done()


@pytest.mark.parametrize("waits", [False, True])
def test_behind_a_gate(waits):
    check = new_check(size=None, gated=True)
    with ThreadPoolExecutor(1) as pool, suppress(calibrate.OrderingViolation):
        for trial in check:
            gate = threading.Event()
            trial.hold(gate.set)
            trial.throughout(pool.submit(gate.wait), gate.wait if waits else int)
    assert check.report.verdict == ("violation" if waits else "pass")


def test_under_asyncio():
    async def main():
        for trial in new_check():
            task = asyncio.create_task(asyncio.sleep(trial.size / 1e6))
            trial.verify(await trial.throughout(task, asyncio.sleep, 0, trial.token))

    asyncio.run(main())


@pytest.mark.parametrize("repeats", [False, True])
def test_under_trio(repeats):
    async def run(size, ended):
        await trio.sleep(size / 1e6)
        ended.set()

    async def main():
        async with trio.open_nursery() as nursery:
            for trial in check:
                nursery.start_soon(run, trial.size, ended := trio.Event())
                if repeats:
                    await trial.throughout(ended, trio.sleep, 0)
                else:
                    async with trial.during(ended):
                        await trio.sleep(0)

    check = new_check()
    trio.run(main)
    assert check.report.verdict == "pass"


def test_an_awaitable_that_is_no_coroutine_is_awaited():
    class Request:
        def __init__(self, task):
            self.task = task

        def __await__(self):
            return asyncio.shield(self.task).__await__()

    async def main():
        for trial in new_check():
            successor = asyncio.create_task(asyncio.sleep(trial.size / 1e6))
            await trial.throughout(successor, Request, successor)

    with pytest.raises(calibrate.OrderingViolation):
        asyncio.run(main())


def test_without_the_run_queue(monkeypatch):
    monkeypatch.setattr(runqueue, "_pread", lambda *arguments: -1, raising=False)
    check = new_check()
    for trial in check:
        trial.throughout(on_thread(trial.size), int)
    assert "queued_ns" not in json.dumps(check.report.to_dict())


@pytest.mark.parametrize(("before", "inside"), [(False, False), (False, True), (True, False)])
def test_overlapped_needs_the_successor_in_flight_for_the_whole_body(before, inside):
    for trial in new_check():
        successor = Future()
        if before:
            successor.set_result(None)
        elif not inside:
            threading.Timer(0.5, successor.set_result, [None]).start()
        with trial.during(successor):
            if inside:
                successor.set_result(None)
        assert trial.overlapped is not (before or inside)
        break


def test_a_slow_read_recorded_behind_a_gate_passes():
    for trial in new_check(size=None, gated=True, trials=4):
        gate = threading.Event()
        trial.hold(gate.set)
        before, began = not gate.is_set(), time.perf_counter_ns()
        time.sleep(0.04)
        took, after = time.perf_counter_ns() - began, not gate.is_set()
        trial.record(read_ns=took, pending_before=before, pending_after=after, remaining_ns=0)


def test_a_value_still_on_a_device_is_refused_unless_it_was_waited_for():
    full = pytest.importorskip("jax.numpy").full
    meta = pytest.importorskip("torch").empty(1, device="meta")

    def in_a_block(trial):
        with trial.during(on_thread(trial.size)):
            return full(4, trial.token)

    def beside_one_that_is_known(trial):
        return trial.throughout(on_thread(trial.size), lambda: [full(4, trial.token), meta])

    for trial in new_check(trials=2):
        trial.verify(trial.throughout(on_thread(trial.size), full, 4, trial.token))
    for measure in (in_a_block, beside_one_that_is_known):
        with pytest.raises(calibrate.UsageError, match="still on a device"):
            for trial in new_check(trials=2):
                trial.verify(measure(trial))
