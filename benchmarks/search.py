"""The search over two knobs, beside random search and scaling all knobs together.

python -m benchmarks.search [SEEDS]
"""

from __future__ import annotations

import random
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from statistics import median
from typing import Any

import calibrate
from calibrate._support.text import table
from calibrate._support.times import duration
from tests.model import KNOBS, US, Device, shapes

BUDGET = 25
WINDOW_NS = 2000 * US
HOPELESS_NS = 2e9

Setting = dict[str, int]
Answer = Callable[..., dict[str, Any]]
Tried = list[dict[str, Any]]

_pool = ThreadPoolExecutor(1)


def real_thread_pool(size: Setting, idle: bool = False, lead_ns: int = 0) -> dict[str, Any]:
    """Tasks on a real pool, and a read that computes for 10 us."""
    clock = time.perf_counter_ns
    start = clock()
    tasks = [calibrate.successors.on_thread(size["work"], _pool) for _ in range(size["tasks"])]
    if idle:
        tasks[-1].result()
    launched = clock()
    if lead_ns:
        time.sleep(lead_ns / 1e9)
    before, began = not tasks[-1].done(), clock()
    while clock() < began + 10 * US:
        pass
    ended, after = clock(), not tasks[-1].done()
    with suppress(TimeoutError):  # the blind strategies can ask for minutes of work
        tasks[-1].result(HOPELESS_NS / 1e9)
    drained = clock()
    for task in tasks:
        task.cancel()
    _pool.submit(int).result()
    return {
        "launch_ns": launched - start,
        "lead_ns": began - launched,
        "read_ns": ended - began,
        "remaining_ns": drained - ended,
        "pending_before": before,
        "pending_after": after,
    }


def _span(seen: dict[str, Any]) -> int:
    return sum(seen[key] for key in ("launch_ns", "lead_ns", "read_ns", "remaining_ns"))


def _reaches(seen: dict[str, Any]) -> bool:
    window = _span(seen) - seen["launch_ns"]
    return seen["pending_after"] and window >= WINDOW_NS and _span(seen) < 1e9


def _until_reached(answers: Iterator[dict[str, Any]]) -> Tried:
    tried = []
    for seen in islice(answers, BUDGET):
        tried.append(seen)
        if _reaches(seen):
            break
    return tried


def at_random(answer: Answer, seed: int) -> Iterator[dict[str, Any]]:
    draw = random.Random(seed).random
    while True:
        yield answer({knob: round(high ** draw()) for knob, (_, high) in KNOBS.items()})


def all_together(answer: Answer, seed: int) -> Iterator[dict[str, Any]]:
    for step in range(14):
        yield answer({knob: min(high, 2**step) for knob, (_, high) in KNOBS.items()})


def gaussian_process(answer: Answer, seed: int) -> Iterator[dict[str, Any]]:
    """The smallest setting is a check's baseline, and no part of its search."""
    with suppress(calibrate.CalibrationError):
        for trial in calibrate.does_not_wait("search", size=KNOBS, cache=False):
            trial.record(**(seen := answer(trial.size, trial.idle, trial.lead_ns)))
            if max(trial.size.values()) > 1:
                yield seen


def main(seeds: int = 40) -> None:
    rows = []
    for name, shape in [*shapes().items(), ("thread pool (real)", None)]:
        for strategy in (gaussian_process, at_random, all_together):
            answers = (
                Device(seed, shape=shape, stalls=0.002).answer if shape else real_thread_pool
                for seed in range(seeds)
            )
            runs = [_until_reached(strategy(each, seed)) for seed, each in enumerate(answers)]
            rows.append(
                (
                    name,
                    strategy.__name__.replace("_", " "),
                    f"{sum(_reaches(tried[-1]) for tried in runs)} of {seeds}",
                    f"{median(map(len, runs)):g}",
                    duration(max(_span(seen) for tried in runs for seen in tried)),
                )
            )
    print(*table(("workload", "strategy", "reached", "trials", "longest"), rows), sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
