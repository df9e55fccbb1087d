"""calibrate beside the usual tests, on real runtimes, quiet and beside four busy processes.

python -m benchmarks.comparison [RUNS]
"""

from __future__ import annotations

import asyncio
import inspect
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import calibrate
from benchmarks.scenarios import LARGEST, SCENARIOS
from calibrate._cli.soak import busy_processes
from calibrate._runtimes import adapt
from calibrate._support.text import duration, table

PASS, FAIL, UNDECIDED = "pass", "violation", "calibration-failure"
Result = tuple[str, bool, str, int]  # runtime, whether the read waits, verdict, nanoseconds


@dataclass
class Subject:
    launch: Callable[[int], Any]
    read: Callable[[], Any]

    async def attempt(self, size: int, *, idle: bool = False) -> tuple[bool, bool, int]:
        """Whether the successor was pending before and after the read, and the read's time."""
        handle = adapt(self.launch(size), None, None, None)

        async def drain() -> None:
            await handle.task if handle.task else handle.wait()

        if idle:
            await drain()
        before, began = not handle.done(), time.perf_counter_ns()
        if inspect.iscoroutine(value := self.read()):
            await value
        took, after = time.perf_counter_ns() - began, not handle.done()
        if not idle:
            await drain()
        return before, after, took


async def fixed(subject: Subject) -> str:
    for _ in range(5):
        if (await subject.attempt(1024))[1]:
            return PASS
    return FAIL


async def ladder(subject: Subject) -> str:
    idle_ns, accused = (await subject.attempt(1, idle=True))[2], False
    for size in [1024] * 3 + [4096] * 3 + [8192] * 3:
        before, after, took = await subject.attempt(size)
        if after:
            return PASS
        accused = accused or (before and took >= 4 * idle_ns)
    return FAIL if accused else UNDECIDED


async def sleep_50ms(subject: Subject, attempts: int = 1) -> str:
    times = []
    for _ in range(10):
        began = time.perf_counter()
        await subject.attempt(1024, idle=True)
        times.append(time.perf_counter() - began)
    size = min(LARGEST, round(1024 * 0.05 / statistics.mean(sorted(times)[2:-2])))
    for _ in range(attempts):
        if (await subject.attempt(size))[1]:
            return PASS
    return FAIL


async def calibrated(subject: Subject) -> str:
    check = calibrate.does_not_wait("bench", size=(1, LARGEST), cache=False)
    with suppress(calibrate.OrderingViolation, calibrate.CalibrationError):
        for trial in check:
            successor = subject.launch(trial.size)
            if asyncio.isfuture(successor):
                async with trial.during(successor):
                    await subject.read()
            else:
                with trial.during(successor):
                    subject.read()
    return check.report.verdict


STRATEGIES = {
    "fixed": fixed,
    "ladder": ladder,
    "50 ms sleep": sleep_50ms,
    "with reruns": lambda subject: sleep_50ms(subject, attempts=3),
    "calibrate": calibrated,
}


async def measure(runs: int) -> dict[str, list[Result]]:
    results = defaultdict(list)
    for runtime, scenario in SCENARIOS.items():
        for waits in (False, True):
            with scenario(waits) as parts:
                subject = Subject(*parts)
                await subject.attempt(1)  # nobody pays for start-up or compilation
                for name, strategy in [*STRATEGIES.items()] * runs:
                    began = time.perf_counter_ns()
                    verdict = await strategy(subject)
                    results[name].append((runtime, waits, verdict, time.perf_counter_ns() - began))
    return results


def _row(name: str, results: list[Result]) -> list[str]:
    correct, broken = ([r for r in results if r[1] == waits] for waits in (False, True))
    return [
        name,
        f"{sum(r[2] == PASS for r in broken)} of {len(broken)}",
        f"{sum(r[2] == FAIL for r in correct)} of {len(correct)}",
        str(sum(r[2] == UNDECIDED for r in results)),
        *(duration(statistics.median(r[3] for r in part)) for part in (correct, broken)),
    ]


def main(runs: int = 5) -> None:
    header = ("", "wrong passes", "wrong failures", "undecided", "correct read", "waiting read")
    for load in (0, 4):
        with busy_processes(load):
            results = asyncio.run(measure(runs))
        rows = [_row(name, each) for name, each in results.items()]
        rows += [
            _row(f"  on {runtime}", [r for r in results["calibrate"] if r[0] == runtime])
            for runtime in SCENARIOS
        ]
        print(f"\nBusy processes: {load}", *table(header, rows), sep="\n", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
