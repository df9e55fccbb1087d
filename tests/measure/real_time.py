"""Runs a check on real threads and event loops."""

import ctypes
import sys
import time
from contextlib import suppress

import trio

import calibrate

SIZE = (1, 1 << 20)

if sys.platform == "win32":

    def sleep_with_the_gil(microseconds):
        ctypes.PyDLL("kernel32").Sleep(microseconds // 1000)

else:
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
    assert claim is calibrate.waits or "successor" not in str(check.report)
    return check.report
