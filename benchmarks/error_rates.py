"""The error rates of every claim, through the whole engine, on modelled hosts that stall.

    python -m benchmarks.error_rates [RUNS [FIRST_SEED]]

RUNS is for each claim on each host, for correct code and again for a fault in one window of four.
The faults that depend on the dose get a fifth as many.
"""

from __future__ import annotations

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import product

from calibrate._support.text import table
from tests.hosts import STALLING
from tests.model import MS
from tests.subjects import SUBJECTS

# The share of windows that are faulty, and the shortest dose at which one is.
CODE = {
    "correct: convicted": (0, 0),
    "1 in 4: passed": (0.25, 0),
    "always from 400 ms: passed": (1, 400 * MS),
    "1 in 4 from 400 ms: passed": (0.25, 400 * MS),
}
_WITH_NO_DOSE = ("does_not_block_loop", "is_prompt, no delay")
_FEWER = 5


def verdicts(subject: str, host: str, code: str, seeds: range) -> Counter[str]:
    faulty, from_dose = CODE[code]
    if from_dose:
        seeds = seeds[: len(seeds) // _FEWER * (subject not in _WITH_NO_DOSE)]
    checks = (
        SUBJECTS[subject](STALLING[host](seed), seed, faulty, from_dose=from_dose)
        for seed in (f"{subject} {host} {each}" for each in seeds)
    )
    return Counter(each.check(replays=False).decision.verdict for each in checks)


def _cells(code: str, found: Counter[str]) -> list[str]:
    wrong, runs = found["pass" if CODE[code][0] else "violation"], sum(found.values())
    if not runs:
        return ["-", "-"]
    return [f"{wrong} of {runs} ({wrong / runs:.2%})", f"{found['calibration-failure'] / runs:.0%}"]


def main(runs: int = 500, first_seed: int = 0) -> None:
    cells = list(product(SUBJECTS, STALLING, CODE))
    seeds = [range(first_seed, first_seed + runs)] * len(cells)
    with ProcessPoolExecutor() as pool:
        found = dict(zip(cells, pool.map(verdicts, *zip(*cells), seeds)))

    def row(name: str) -> list[str]:
        totals = {code: Counter[str]() for code in CODE}
        for (subject, host, code), counts in found.items():
            if name in (subject, host, "all"):
                totals[code] += counts
        return [name, *(cell for code in CODE for cell in _cells(code, totals[code]))]

    header = ["", *(cell for code in CODE for cell in (code, "undecided"))]
    print(*table(header, map(row, (*SUBJECTS, *STALLING, "all"))), sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
