"""Correct code with the cores kept awake and without, in turns. It tells only while there is steal.

python -m benchmarks.steal [RUNS]
"""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path
from statistics import median, quantiles

from benchmarks import calls
from benchmarks.claims import calibrated
from benchmarks.tally import PASS, Result
from calibrate._support.text import duration, table

SUBJECTS = {
    "returns_early": calls.submit,
    "releases_gil": calls.nap,
    "does_not_block_loop": calls.sleeps,
    "runs_concurrently": calls.pair(calls.nap, calls.nap),
}


def stolen_ns() -> float:
    """From each core, on average, since the machine started."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return ticks * 1e9 / os.sysconf("SC_CLK_TCK") / os.cpu_count()


def main(runs: int = 20) -> None:
    results: dict[str, list[Result]] = {"on": [], "off": []}
    stolen = dict.fromkeys(results, 0.0)
    for claim, subject in [*SUBJECTS.items()] * runs:
        for switch, so_far in results.items():
            os.environ["CALIBRATE_KEEP_AWAKE"] = switch
            before, began = stolen_ns(), time.perf_counter_ns()
            verdict = calibrated(claim, subject)
            so_far.append(Result(claim, False, verdict, time.perf_counter_ns() - began))
            stolen[switch] += stolen_ns() - before
    rows = []
    for switch, checks in results.items():
        times = [each.took_ns for each in checks]
        passed = f"{sum(each.verdict == PASS for each in checks)} of {len(checks)}"
        took = map(duration, (median(times), quantiles(times, n=10)[-1]))
        rows.append([switch, f"{stolen[switch] / sum(times):.1%}", passed, *took])
    print(*table(("kept awake", "steal", "passed", "median", "nine in ten"), rows), sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
