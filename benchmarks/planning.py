"""What the planner spends on each claim's modelled subject, with a profile and without.

python -m benchmarks.planning [SEEDS]
"""

from __future__ import annotations

import sys
import time
from statistics import median

from calibrate._engine.evidence import Evidence
from calibrate._engine.fit import calibration
from calibrate._support.text import duration, table
from tests.engine.harness import decide
from tests.hosts import Host
from tests.model import Device
from tests.subjects import SUBJECTS

_HEADER = ("", "trials before evidence", "warm", "time to a pass", "warm", "trials to a violation")


def before_evidence(evidence: Evidence) -> int:
    return evidence.subjects[0].number - 1


def row(name: str, seeds: int) -> list[str]:
    def check(seed: int, faulty: float = 0, **limits: object) -> Evidence:
        subject = SUBJECTS[name](Host(seed), seed, faulty, contention=0)
        return subject.check(replays=False, **limits).evidence

    cold = [check(seed) for seed in range(seeds)]
    warm = [check(seeds + seed, profile=calibration(each)) for seed, each in enumerate(cold)]
    return [
        name,
        *(f"{median(map(before_evidence, runs)):g}" for runs in (cold, warm)),
        *(duration(median(each.trials[-1].elapsed_ns for each in runs)) for runs in (cold, warm)),
        f"{median(len(check(seed, faulty=1).trials) for seed in range(seeds)):g}",
    ]


def cpu_per_trial(trials: int) -> str:
    began = time.process_time_ns()
    limits = {"trials": trials, "max_trials": 10 * trials, "replays": False}
    run = sum(len(decide(Device(seed), **limits).evidence.trials) for seed in range(4000 // trials))
    return duration((time.process_time_ns() - began) / run)


def main(seeds: int = 100) -> None:
    print(*table(_HEADER, [row(name, seeds) for name in SUBJECTS]), sep="\n")
    for trials in (20, 200, 2000):
        print(f"CPU time a trial, with trials={trials}: {cpu_per_trial(trials)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
