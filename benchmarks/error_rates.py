"""Both error rates of every claim, through the whole engine, on modelled hosts that stall.

    python -m benchmarks.error_rates [RUNS [FIRST_SEED]]

RUNS is for each claim on each host: of correct code, and again of a fault in one window of four.
"""

from __future__ import annotations

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import product

from calibrate._support.text import table
from tests.hosts import STALLING
from tests.subjects import SUBJECTS

_HEADER = ("", "correct: convicted", "undecided", "one in four: passed", "undecided")


def verdicts(subject: str, host: str, faulty: float, seeds: range) -> Counter[str]:
    checks = (
        SUBJECTS[subject](STALLING[host](seed), seed, faulty).check(replays=False)
        for seed in (f"{subject} {host} {each}" for each in seeds)
    )
    return Counter(each.decision.verdict for each in checks)


def _row(name: str, correct: Counter[str], faulty: Counter[str]) -> list[str]:
    def cells(found: Counter[str], wrong: str) -> list[str]:
        runs = sum(found.values())
        undecided = found["calibration-failure"] / runs
        return [f"{found[wrong]} of {runs} ({found[wrong] / runs:.2%})", f"{undecided:.0%}"]

    return [name, *cells(correct, "violation"), *cells(faulty, "pass")]


def main(runs: int = 500, first_seed: int = 0) -> None:
    cells = list(product(SUBJECTS, STALLING, (0, 0.25)))
    seeds = [range(first_seed, first_seed + runs)] * len(cells)
    with ProcessPoolExecutor() as pool:
        found = dict(zip(cells, pool.map(verdicts, *zip(*cells), seeds)))

    def total(name: str, faulty: float) -> Counter[str]:
        chosen = (cell for cell in cells if cell[2] == faulty and name in (*cell[:2], "all"))
        return sum(map(found.get, chosen), Counter())

    rows = [_row(name, total(name, 0), total(name, 0.25)) for name in (*SUBJECTS, *STALLING, "all")]
    print(*table(_HEADER, rows), sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
