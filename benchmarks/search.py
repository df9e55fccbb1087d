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
from statistics import median
from typing import Any

import calibrate
from calibrate._support.text import duration, table
from tests.model import KNOBS, US, Device, shapes

BUDGET = 25
MARGIN = 200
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
    return seen["pending_after"] and _span(seen) - seen["launch_ns"] >= MARGIN * 10 * US


def _until_reached(answer: Answer, settings: Iterator[Setting]) -> tuple[Tried, Tried]:
    tried = []
    for setting in settings:
        tried.append(answer(setting))
        if _reaches(tried[-1]) and _span(tried[-1]) < 1e9:
            return tried, tried[-1:]
    return tried, []


def at_random(answer: Answer, seed: int) -> tuple[Tried, Tried]:
    """Each strategy gives the trials it took, and those at the setting that it settled on."""
    draw = random.Random(seed).random
    settings = ({k: round(high ** draw()) for k, (_, high) in KNOBS.items()} for _ in range(BUDGET))
    return _until_reached(answer, settings)


def all_together(answer: Answer, seed: int) -> tuple[Tried, Tried]:
    settings = ({k: min(high, 2**step) for k, (_, high) in KNOBS.items()} for step in range(14))
    return _until_reached(answer, settings)


def gaussian_process(answer: Answer, seed: int) -> tuple[Tried, Tried]:
    check = calibrate.does_not_wait("search", size=KNOBS, margin=MARGIN, cache=False)
    with suppress(calibrate.CalibrationError):
        for trial in check:
            trial.record(**answer(trial.size, trial.idle, trial.lead_ns))
    report = check.report
    tried = [vars(each) for each in report.observations if each.phase == "calibration"]
    reached = report.verdict == "pass" and report.margin >= MARGIN and len(tried) <= BUDGET
    return tried, [
        vars(each) for each in report.observations if reached and each.size == report.size
    ]


def main(seeds: int = 40) -> None:
    rows = []
    for name, shape in [*shapes().items(), ("thread pool (real)", None)]:
        for strategy in (gaussian_process, at_random, all_together):
            runs = [
                strategy(
                    Device(seed, shape=shape, stalls=0.002).answer if shape else real_thread_pool,
                    seed,
                )
                for seed in range(seeds)
            ]
            costs = [median(map(_span, settled)) for _, settled in runs if settled]
            rows.append(
                (
                    name,
                    strategy.__name__.replace("_", " "),
                    f"{len(costs)} of {seeds}",
                    f"{median(len(tried) for tried, _ in runs):g}",
                    duration(median(costs) if costs else None),
                    duration(max(_span(seen) for tried, _ in runs for seen in tried)),
                )
            )
    print(*table(("workload", "strategy", "reached", "trials", "cost", "longest"), rows), sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
