"""What calibrate itself costs.

python -m benchmarks.costs [NAME ...]
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import pytest

import calibrate
from calibrate._reporting import results
from calibrate._runtimes.host import work
from calibrate._support.times import duration
from tests.model import Device


def timed(function: Callable[[], object]) -> int:
    began = time.perf_counter_ns()
    function()
    return time.perf_counter_ns() - began


def empty_check(cache: Path | bool, **keywords: Any) -> calibrate.Report:
    check = calibrate.does_not_wait("empty", size=(1, 1 << 20), cache=cache, **keywords)
    for trial in check:
        with trial.during(calibrate.successors.on_thread(trial.size)):
            pass
    return check.report


def empty_body(folder: Path) -> str:
    reads = [each.read_ns for _ in range(5) for each in empty_check(False).observations]
    return duration(median(reads))


def profile_saving(folder: Path) -> str:
    def check(cache: Path | bool) -> tuple[int, int]:
        began = time.perf_counter_ns()
        trials = len(empty_check(cache).observations)
        return trials, time.perf_counter_ns() - began

    pairs = [(*check(folder), *check(False)) for _ in range(10)]
    warm, warm_ns, cold, cold_ns = map(median, zip(*pairs))
    return f"{warm:g} trials in {duration(warm_ns)}; without one {cold:g} in {duration(cold_ns)}"


def narrow_range(folder: Path) -> str:
    return duration(median(timed(partial(empty_check, False, max_window=0.1)) for _ in range(10)))


def core_speed(folder: Path) -> str:
    """A window must outlast the bar on the quickest core, and is paid for on the slowest."""
    times = sorted(timed(partial(work, 8000)) for _ in range(400))
    return f"the same work takes from {duration(times[20])} to {duration(times[-21])}"


def median_and_tail(measure: Callable[[], int]) -> str:
    """Of many runs, since the coin alone makes a conviction's time vary by a fifth."""
    times = sorted(measure() for _ in range(10))
    return f"{duration(median(times))}, and nine in ten within {duration(times[-2])}"


def violation(claim: Callable[..., calibrate.Check], body: Callable[..., object]) -> str:
    def check() -> None:
        with pytest.raises(calibrate.OrderingViolation):
            for trial in claim("broken", size=(1, 1 << 21), cache=False):
                body(trial, partial(pool.submit, time.sleep, trial.size / 1e6))

    with ThreadPoolExecutor(1) as pool:
        return median_and_tail(partial(timed, check))


def read_that_waits(folder: Path) -> str:
    def body(trial: calibrate.Trial, launch: Callable[[], Future[None]]) -> None:
        successor = launch()
        trial.throughout(successor, successor.result)

    return violation(calibrate.does_not_wait, body)


def pair_that_takes_turns(folder: Path) -> str:
    return violation(
        calibrate.runs_concurrently, lambda trial, launch: trial.together(launch, launch)
    )


def time_to_convict_a_pair(latency: float, set_up: float = 0) -> int:
    """The latency overlaps, and what the size adds takes turns. So does a trial's first use."""
    lock = threading.Lock()

    def request(size: int, first_use: list[float]) -> None:
        time.sleep(latency)
        with lock:
            time.sleep(size / 1e6 + (first_use.pop() if first_use else 0))

    def check() -> None:
        # Behind a long latency, an unlucky coin can outlast the default time_limit.
        trials = calibrate.runs_concurrently(
            "broken", size=(1, 1 << 21), cache=False, time_limit=600
        )
        with pytest.raises(calibrate.OrderingViolation):
            for trial in trials:
                launch = partial(pool.submit, request, trial.size, [set_up])
                trial.together(launch, launch)

    with ThreadPoolExecutor(2) as pool:
        return timed(check)


def pair_with_a_set_up(folder: Path) -> str:
    return median_and_tail(lambda: time_to_convict_a_pair(latency=0.002, set_up=0.01))


def pair_behind_a_latency(folder: Path) -> str:
    times = {ms: [time_to_convict_a_pair(ms / 1e3) for _ in range(3)] for ms in (2, 30, 250)}
    return ", ".join(f"{duration(median(each))} behind {ms} ms" for ms, each in times.items())


def peak_memory(script: str, folder: Path) -> str:
    script += "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    peak_kib = int(subprocess.check_output([sys.executable, "-c", script], cwd=folder).split()[-1])
    return f"{peak_kib * 1024 / 1e6:.0f} MB"


def reads_of_16_mb(folder: Path) -> str:
    script = """if True:
    import calibrate, numpy
    for trial in calibrate.does_not_wait("large", size=(1, 1 << 20), cache=False):
        result = numpy.full(4_000_000, trial.token, numpy.float32)
        values = trial.throughout(calibrate.successors.on_thread(trial.size), result.copy)
        trial.verify(values)"""
    return peak_memory(script, folder)


def watchdog(folder: Path) -> str:
    """On a modelled device, where nothing else varies."""

    def modelled(is_on: bool) -> int:
        check = calibrate.does_not_wait("watched", size=(1, 1 << 20), cache=False, watchdog=is_on)
        return timed(lambda: Device().feed(check))

    return duration(median(modelled(True) - modelled(False) for _ in range(200)))


def unused_plugin(folder: Path) -> str:
    (folder / "test_plain.py").write_text("def test(): pass")
    # The control names a plugin too, because `-p` makes pytest scan every installed package.
    (folder / "empty_plugin.py").touch()
    environment = {key: value for key, value in os.environ.items() if "CALIBRATE" not in key}
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"

    def run(plugin: str) -> int:
        command = [sys.executable, "-m", "pytest", "-q", "-p", plugin]
        return timed(lambda: subprocess.check_output(command, cwd=folder, env=environment))

    return duration(
        median(run("calibrate._plugin.hooks") - run("empty_plugin") for _ in range(100))
    )


def many_profiles(folder: Path) -> str:
    def check() -> float:
        return median(timed(lambda: Device().report(cache=folder)) for _ in range(200))

    alone = check()
    (path,) = folder.glob("*/*.json")
    for number in range(9999):
        path.with_name(f"other-{number:012}.json").write_bytes(path.read_bytes())
    return f"{duration(check())} among 10,000, {duration(alone)} alone"


def large_page(folder: Path) -> str:
    kinds = ({}, {"waits": 1}, {"stalls": 0.08}, {"launch_share": 1})
    checks = [Device(n, **kinds[n % 4]).report(name=f"check {n}").to_dict() for n in range(1000)]
    results.write(folder / "results.json", checks, {})
    script = "from calibrate._cli.main import main; main(['report', 'results.json'])"
    began = time.perf_counter_ns()
    memory = peak_memory(script, folder)
    return f"{duration(time.perf_counter_ns() - began)}, {memory}"


def demo(folder: Path) -> str:
    command = [sys.executable, "-m", "calibrate", "demo"]
    return duration(median(timed(lambda: subprocess.check_output(command)) for _ in range(5)))


COSTS = (
    *(empty_body, profile_saving, narrow_range, watchdog, core_speed, read_that_waits),
    *(pair_that_takes_turns, pair_with_a_set_up, pair_behind_a_latency, reads_of_16_mb),
    *(unused_plugin, many_profiles, large_page, demo),
)

if __name__ == "__main__":
    for cost in [each for each in COSTS if each.__name__ in sys.argv] or COSTS:
        with tempfile.TemporaryDirectory() as scratch:
            print(f"{cost.__name__.replace('_', ' '):24}{cost(Path(scratch))}", flush=True)
