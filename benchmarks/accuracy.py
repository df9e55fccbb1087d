"""Verdicts and fitted figures on the tests' simulated devices, over many seeds.

python -m benchmarks.accuracy [SEEDS]
"""

from __future__ import annotations

import sys
from collections import Counter

from tests.engine.devices import DEVICES
from tests.engine.harness import decide, ending
from tests.model import MS, US, Device


def verdicts(claim: str, column: int, seeds: int) -> None:
    totals: Counter[str] = Counter()
    for name, (fields, *expected) in DEVICES.items():
        found = Counter(
            ending(decide(Device(seed, **fields), claim, replays=False)) for seed in range(seeds)
        )
        totals["as expected"] += found.pop(expected[column], 0)
        for other, count in found.items():
            print(f"  {name}: {count} {other}, not {expected[column]}")
            totals[f"unexpected {other if other in ('pass', 'violation') else 'failure'}"] += count
    print(f"{claim}, {len(DEVICES)} devices: {dict(totals)}")


def figures(per_task: float, seeds: int) -> None:
    fitted = 0
    for seed in range(seeds):
        report = Device(seed, per_task=per_task, stalls=0.002).report()
        errors = (report.per_task_ns / per_task, report.read_latency_ns / Device.read)
        fitted += all(0.75 <= error <= 1.25 for error in errors)
    print(f"{per_task:g} ns a task: within 25% in {fitted} of {seeds}")


def main(seeds: int = 200) -> None:
    for column, claim in enumerate(("does-not-wait", "waits")):
        verdicts(claim, column, seeds)
    for per_task in (1 * US, 2 * MS):
        figures(per_task, seeds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
