"""Run three real checks on this host: a pass, a violation and a calibration failure."""

from __future__ import annotations

import argparse
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress

import calibrate
from calibrate._reporting.errors import VerdictError
from calibrate._runtimes.host import work

_SCENES = (
    ("pass", "A finished future's result, while the pool runs the next task", False, False),
    ("violation", "The same read, behind a lock that the next task holds", True, False),
    ("calibration-failure", "A launch that returns only when its task is done", False, True),
)


def declare(parser: argparse.ArgumentParser) -> None:
    """It takes no arguments."""


def run(arguments: argparse.Namespace) -> int:
    surprises = 0
    for number, (expected, name, read_locks, launch_blocks) in enumerate(_SCENES, 1):
        print(f"{number}. {name}\n")
        report = _check(name, read_locks=read_locks, launch_blocks=launch_blocks)
        lines = (line for line in str(report).splitlines() if not line.startswith("Check:"))
        print("\n".join(f"   {line}".rstrip() for line in lines), end="\n\n")
        if report.verdict != expected:
            surprises += 1
            print(f"   This should have ended in: {expected}\n")
    print("Not every check ended as it should." if surprises else "Each ended as it should.")
    return 1 if surprises else 0


def _check(name: str, *, read_locks: bool, launch_blocks: bool) -> calibrate.Report:
    lock = threading.Lock()

    def successor_task(size: int) -> None:
        with lock:
            work(size)

    check = calibrate.does_not_wait(name, size=(1, 1 << 20), cache=False, lock=False)
    with ThreadPoolExecutor(1) as pool, suppress(VerdictError):
        for trial in check:
            predecessor = pool.submit(int, trial.token)
            predecessor.result()
            successor = pool.submit(successor_task, trial.size)
            if launch_blocks:
                successor.result()
            with trial.during(successor):  # noqa: SIM117
                with lock if read_locks else nullcontext():
                    value = predecessor.result()
            trial.verify(value)
    return check.report
