"""What calibrate itself costs.

python -m benchmarks.costs
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import calibrate
from calibrate._reporting import results
from calibrate._support.text import duration
from tests.model import Device


def timed(function: Callable[[], object]) -> int:
    began = time.perf_counter_ns()
    function()
    return time.perf_counter_ns() - began


def empty_check(cache: Path | bool, *, watchdog: bool = True) -> calibrate.Report:
    check = calibrate.does_not_wait("empty", size=(1, 1 << 20), cache=cache, watchdog=watchdog)
    for trial in check:
        with trial.during(calibrate.successors.on_thread(trial.size)):
            pass
    return check.report


def empty_body(folder: Path) -> str:
    reads = [each.read_ns for _ in range(50) for each in empty_check(False).observations]
    return duration(median(reads))


def trials_with_a_profile(folder: Path) -> str:
    cold = [len(empty_check(False).observations) for _ in range(50)]
    warm = [len(empty_check(folder).observations) for _ in range(101)][1:]
    within = sum(count <= 26 for count in warm)
    return f"median {median(warm):g}, {within} of 100 within 26; without one {median(cold):g}"


def watchdog(folder: Path) -> str:
    """On a modelled device, where nothing else varies, and as a share of a real pass."""

    def modelled(is_on: bool) -> int:
        check = calibrate.does_not_wait("watched", size=(1, 1 << 20), cache=False, watchdog=is_on)
        return timed(lambda: Device().feed(check))

    added = median(modelled(True) - modelled(False) for _ in range(200))
    pairs = [
        [timed(partial(empty_check, False, watchdog=is_on)) for is_on in (True, False)]
        for _ in range(100)
    ]
    watched, unwatched = map(median, zip(*pairs))
    return f"{duration(added)}; real passes {duration(watched)}, and {duration(unwatched)} without"


def gated_pass(folder: Path) -> str:
    def check() -> None:
        for trial in calibrate.does_not_wait("gated", gated=True, cache=folder):
            gate = threading.Event()
            trial.hold(gate.set)
            with trial.during(pool.submit(gate.wait)):
                pass

    with ThreadPoolExecutor(1) as pool:
        return duration(median(timed(check) for _ in range(100)))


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
    script = (
        "import re; from calibrate._cli.main import main; main(['report', 'results.json']);"
        r"print(re.search(r'VmHWM:\s*(\d+)', open('/proc/self/status').read())[1])"
    )
    began = time.perf_counter_ns()
    peak_kib = int(subprocess.check_output([sys.executable, "-c", script], cwd=folder).split()[-1])
    return f"{duration(time.perf_counter_ns() - began)}, {peak_kib * 1024 / 1e6:.0f} MB"


def demo(folder: Path) -> str:
    command = [sys.executable, "-m", "calibrate", "demo"]
    return duration(median(timed(lambda: subprocess.check_output(command)) for _ in range(5)))


if __name__ == "__main__":
    for cost in (
        empty_body,
        trials_with_a_profile,
        watchdog,
        gated_pass,
        unused_plugin,
        many_profiles,
        large_page,
        demo,
    ):
        with tempfile.TemporaryDirectory() as scratch:
            print(f"{cost.__name__.replace('_', ' '):24}{cost(Path(scratch))}", flush=True)
