"""The turns of the loop, and the time, that each claim's modelled subject takes.

python -m benchmarks.planning [SEEDS]
"""

from __future__ import annotations

import sys
import time
from statistics import median

from calibrate._engine.experiment import Experiment
from calibrate._engine.fit import calibration
from calibrate._support.text import table
from calibrate._support.times import duration
from tests.engine.harness import decide
from tests.hosts import Host
from tests.model import Device
from tests.subjects import SUBJECTS

_HEADER = ("", "a pass", "with a profile", "a violation", "with a profile")


def cost(checks: list[Experiment]) -> str:
    turns = median(each.evidence.turns for each in checks)
    return f"{turns:g} in {duration(median(t.evidence.trials[-1].elapsed_ns for t in checks))}"


def row(name: str, seeds: int) -> list[str]:
    def check(seed: int, faulty: float = 0, **limits: object) -> Experiment:
        return SUBJECTS[name](Host(seed), seed, faulty, contention=0).check(replays=False, **limits)

    def cold_and_warm(faulty: float) -> list[str]:
        cold = [check(seed, faulty) for seed in range(seeds)]
        profiles = (calibration(each.claim, each.evidence) for each in cold)
        warm = [check(seeds + seed, faulty, profile=each) for seed, each in enumerate(profiles)]
        return [cost(cold), cost(warm)]

    return [name, *cold_and_warm(faulty=0), *cold_and_warm(faulty=1)]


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
