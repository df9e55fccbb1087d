"""The claims about calls and activities beside their peers, quiet and beside four busy processes.

python -m benchmarks.claims [RUNS [CLAIM ...]]
"""

from __future__ import annotations

import asyncio
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import calibrate
from benchmarks import calls, delays
from benchmarks.peers import PEERS
from benchmarks.tally import FAIL, HEADER, PASS, Result, row
from calibrate._cli.soak import busy_processes
from calibrate._support.text import table

SUBJECTS = calls.SUBJECTS | delays.SUBJECTS


def injected(claim: str, subject: Any) -> str:
    is_many = claim == "at_once"
    check = getattr(calibrate, "runs_concurrently" if is_many else claim)("bench", cache=False)
    with suppress(calibrate.OrderingViolation, calibrate.CalibrationError):
        for trial in check:
            made = subject(trial.seconds)
            trial.at_once(*made) if is_many else trial.call(made)
    return str(check.report.verdict)


def calibrated(claim: str, subject: Any) -> str:
    if claim in delays.SUBJECTS:
        return injected(claim, subject)
    check = getattr(calibrate, claim)("bench", size=(1, 1 << 20), cache=False)

    async def on_a_loop() -> None:
        for trial in check:
            await trial.call(subject, trial.size)

    with suppress(calibrate.OrderingViolation, calibrate.CalibrationError):
        if claim == "does_not_block_loop":
            asyncio.run(on_a_loop())
        elif claim == "runs_concurrently":
            for trial in check:
                trial.together(*subject(trial.size))
        else:
            for trial in check:
                trial.call(subject, trial.size)
    return str(check.report.verdict)


def measure(claim: str, test: Callable[[Any], object], runs: int) -> list[Result]:
    results = []
    for name, (subject, is_true) in [*SUBJECTS[claim].items()] * runs:
        began = time.perf_counter_ns()
        found = test(subject)
        verdict = found if isinstance(found, str) else PASS if found else FAIL
        results.append(Result(name, not is_true, verdict, time.perf_counter_ns() - began))
    return results


def main(runs: int, claims: list[str]) -> None:
    for load in (0, 4):
        print(f"\nBusy processes: {load}")
        for claim in claims or SUBJECTS:
            with busy_processes(load):
                ours = measure(claim, partial(calibrated, claim), runs)
                peers = {name: measure(claim, peer, runs) for name, peer in PEERS[claim].items()}
            rows = [row(claim, ours)]
            rows += [row(f"  on {n}", [r for r in ours if r.subject == n]) for n in SUBJECTS[claim]]
            rows += [row(f"  by {name}", results) for name, results in peers.items()]
            print(*table(HEADER, rows), sep="\n", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5, sys.argv[2:])
