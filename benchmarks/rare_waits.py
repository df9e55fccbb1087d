"""How often `throughout` catches a read that seldom waits, on real threads.

    python -m benchmarks.rare_waits [RUNS]

The successor sleeps, so that eight checks can run side by side.
"""

from __future__ import annotations

import itertools
import random
import sys
import threading
import time
from collections import Counter
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress

import calibrate

FAULTS = {
    "one read in fifty": lambda index, is_late: random.random() < 0.02,
    "in the last tenth": lambda index, is_late: is_late,
    "the first read": lambda index, is_late: index == 0,
}


def job(size: int, late: threading.Event) -> None:
    time.sleep(size * 0.9e-6)
    late.set()
    time.sleep(size * 0.1e-6)


def ending(fault: str) -> str:
    def read(successor: Future[None], reads: itertools.count[int], late: threading.Event) -> None:
        if FAULTS[fault](next(reads), late.is_set()):
            successor.result()

    random.seed()
    check = calibrate.does_not_wait("rare", size=(1, 1 << 22), cache=False, lock=False)
    verdicts = (calibrate.OrderingViolation, calibrate.CalibrationError)
    with ThreadPoolExecutor(1) as pool, suppress(*verdicts):
        for trial in check:
            successor = pool.submit(job, trial.size, late := threading.Event())
            trial.throughout(successor, read, successor, itertools.count(), late)
    return check.report.cause or check.report.verdict


def main(runs: int = 100) -> None:
    with ProcessPoolExecutor(8) as pool:
        for fault in FAULTS:
            print(f"{fault}: {dict(Counter(pool.map(ending, [fault] * runs)))}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
