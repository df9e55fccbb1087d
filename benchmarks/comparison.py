"""calibrate beside the usual tests, on real runtimes, quiet and beside four busy processes.

python -m benchmarks.comparison [RUNS [LOAD...]]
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
from benchmarks.tally import FAIL, HEADER, PASS, UNDECIDED, Result, row
from calibrate._cli.soak import busy_processes
from calibrate._runtimes import adapt
from calibrate._support.text import table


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


async def calibrated(subject: Subject, *, repeats: bool = False) -> str:
    check = calibrate.does_not_wait("bench", size=(1, LARGEST), cache=False)
    with suppress(calibrate.OrderingViolation, calibrate.CalibrationError):
        for trial in check:
            successor = subject.launch(trial.size)
            if repeats:
                values = trial.throughout(successor, subject.read)
                await values if inspect.isawaitable(values) else None
            elif asyncio.isfuture(successor):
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
    "during": calibrated,
    "throughout": lambda subject: calibrated(subject, repeats=True),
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
                    took = time.perf_counter_ns() - began
                    results[name].append(Result(runtime, waits, verdict, took))
    return results


def main(runs: int = 5, *loads: int) -> None:
    for load in loads or (0, 4):
        with busy_processes(load):
            results = asyncio.run(measure(runs))
        rows = []
        for name, each in results.items():
            rows.append(row(name, each))
            for runtime in SCENARIOS if name in ("during", "throughout") else ():
                rows.append(row(f"  on {runtime}", [r for r in each if r.subject == runtime]))
        print(f"\nBusy processes: {load}", *table(HEADER, rows), sep="\n", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
