"""Mutates the code that decides verdicts, and lists the mutants that the tests miss.

    python -m benchmarks.mutation [MODULE...]

Many survivors only change a cost or a message. So each is also run on random simulated devices,
and the command fails if it gets a worse verdict on any: that device belongs in the tests.
"""

from __future__ import annotations

import importlib.machinery
import json
import multiprocessing
import os
import random
import signal
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

# Loaded once here, and not in each forked child. calibrate itself must not be.
import hypothesis.strategies  # noqa: F401
import numpy  # noqa: F401
import pytest

from benchmarks.mutants import mutants

ENGINE = Path(__file__).parent.parent / "calibrate" / "_engine"
DECIDING = ("claims", "patterns", "rounds", "accusation", "limit", "sized", "gated")
DEVICES = 1600
TIME_LIMIT_SECONDS = 90

Case = tuple[str, dict[str, Any]]


def _random_case(seed: int) -> Case:
    draw = random.Random(seed)

    def between(low: float, high: float) -> float:
        return float(f"{low * (high / low) ** draw.random():.2g}")

    options = {
        "largest": round(between(30, 1e6)),
        "read": between(1e3, 1e7),
        "overhead": between(1e3, 1e7),
        "contention": between(1e5, 1e8),
        "late_start": between(1e5, 1e7),
        "late_flag": between(1e5, 1e7),
        "launch_share": between(0.2, 0.8),
        "read_per_task": between(10, 500),
        "faster_from": draw.randint(10, 40),
        "stalls": between(0.01, 0.1),
        "sleeps": False,
    }
    fields = {key: options[key] for key in draw.sample(sorted(options), draw.randint(1, 3))}
    if draw.random() < 0.4:
        fields["largest"] = options["largest"]
    reads = ({}, {}, {"waits": 1}, {"waits": 0.4}, {"waits": 1, "waits_for": 0.4})
    fields |= draw.choice((*reads, {"waits": 1, "waits_from": 0.4}))
    return draw.choice(("does-not-wait", "does-not-wait", "waits")), fields


def _merit(case: Case, seed: int) -> int:
    """2 for the right verdict, 1 for none, and 0 for the wrong one."""
    from tests.engine.harness import decide
    from tests.model import Device

    claim, fields = case
    device = Device(seed, **fields)
    holds = not device.waits
    if claim == "waits":
        holds = (device.waits, device.waits_for, device.waits_from, device.late_start) == (
            1,
            1,
            0,
            0,
        )
    try:
        verdict = decide(device, claim).decision.verdict
    except Exception:
        return 0
    return 1 if verdict == "calibration-failure" else 2 * ((verdict == "pass") == holds)


def _stable_cases() -> list[tuple[Case, int]]:
    """The devices on which luck does not decide, each with the unchanged engine's merit."""
    merits = [
        (case, {_merit(case, seed) for seed in range(6)})
        for case in map(_random_case, range(DEVICES))
    ]
    return [(case, min(found)) for case, found in merits if len(found) == 1]


def _try(cases: list[tuple[Case, int]], path: Path, source: str) -> None:
    """In a child of its own, which exits 0 if the mutant is killed."""
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    signal.alarm(TIME_LIMIT_SECONDS)
    loader = importlib.machinery.SourceFileLoader
    load = loader.get_code
    loader.get_code = lambda self, name: (
        compile(source, path, "exec") if Path(self.path) == path else load(self, name)
    )
    output = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(1, 2)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    flags = ["-x", "--tb=no", "-p", "no:cacheprovider", "-p", "calibrate._plugin.hooks"]
    if pytest.main([*flags, "tests/engine"]):
        os._exit(0)
    for case, merit in cases:
        if all(_merit(case, seed) < merit for seed in range(2)):
            print(f"    worse on {json.dumps(case)}", file=output, flush=True)
            os._exit(2)
    os._exit(1)


def _fate(cases: list[tuple[Case, int]], path: Path, source: str) -> str:
    child = multiprocessing.get_context("fork").Process(target=_try, args=(cases, path, source))
    child.start()
    child.join()
    return {0: "killed", 1: "survived"}.get(child.exitcode, "CHANGES A VERDICT")


def main(*modules: str) -> int:
    with multiprocessing.get_context("fork").Pool(1) as pool:
        fate = partial(_fate, pool.apply(_stable_cases))
    fates: Counter[str] = Counter()
    for module in modules or DECIDING:
        path = ENGINE / f"{module}.py"
        if fate(path, path.read_text()) != "survived":
            sys.exit("The tests must pass on the unchanged code.")
        for description, source in mutants(path.read_text()):
            fates[found := fate(path, source)] += 1
            if found != "killed":
                print(f"{found}: {path.name}:{description}", flush=True)
    print(dict(fates))
    return 1 if fates["CHANGES A VERDICT"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
