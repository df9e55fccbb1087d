"""Runs a check on real threads and event loops."""

import asyncio
import sys
import time
from contextlib import suppress

import pytest
import trio

import calibrate
from tests.measure.gil import sleep_with_the_gil

SIZE = (1, 1 << 20)
NARROW = {"max_window": 0.4}  # where the range is not what is tested


def nap(size):
    time.sleep(size / 1e6)


def hold(size):
    sleep_with_the_gil(size)


def trio_run(coroutine):
    async def main():
        return await coroutine

    return trio.run(main)


RUNNERS = {"asyncio": asyncio.run, "trio": trio_run}
if sys.platform != "win32":
    import uvloop

    RUNNERS["uvloop"] = uvloop.run
LOOPS = [pytest.param(run, id=name) for name, run in RUNNERS.items()]


async def sleep_on_the_loop(seconds):
    await (trio.sleep if trio.lowlevel.in_trio_task() else asyncio.sleep)(seconds)


def report_of(claim, body, run=None, **keywords):
    check = claim("check", **{"size": SIZE, "cache": False} | NARROW | keywords)

    async def main():
        for trial in check:
            await body(trial)

    with suppress(calibrate.OrderingViolation):
        if run:
            run(main())
        else:
            for trial in check:
                body(trial)
    assert claim in (calibrate.waits, calibrate.does_not_wait) or "successor" not in str(
        check.report
    )
    return check.report
