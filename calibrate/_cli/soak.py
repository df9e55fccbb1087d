"""Repeat tests in independent processes, and count each test's verdicts."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from calibrate._cli import children, fleet
from calibrate._cli.interval import exact_interval
from calibrate._cli.paths import Save, with_results
from calibrate._model.errors import CALIBRATION_FAILURE_STATUS, UsageError, worst_status
from calibrate._model.verdicts import CALIBRATION_FAILURE, HUNG, VIOLATION, WRONG_RESULT
from calibrate._reporting.stored import Results
from calibrate._support.text import table

# A busy loop that ends with its parent, even one that was killed outright.
_BUSY = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(100_000))"
_WORST_FIRST = (HUNG, WRONG_RESULT, VIOLATION, CALIBRATION_FAILURE)


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-n", type=int, default=24, metavar="RUNS", help="on each device (default: 24)"
    )
    parser.add_argument(
        "--load", type=int, default=0, metavar="N", help="busy processes to run beside them"
    )
    parser.add_argument("--json", metavar="FILE", help="write every run's reports to FILE")
    fleet.declare(parser, needs_devices=False)


def run(arguments: argparse.Namespace) -> int:
    if arguments.n < 1 or arguments.load < 0:
        raise UsageError("-n must be at least 1, and --load at least 0.")
    devices: list[str | None] = [None]
    if arguments.devices is not None:
        devices = [*fleet.parse_devices(arguments.devices)]
    runner = fleet.Fleet(arguments)

    def soak(save: Save) -> int:
        def keep(run: fleet.Run) -> None:
            save(check.report() for check in run.results.checks)

        try:
            with busy_processes(arguments.load):
                runner.run(devices, arguments.n, keep)
        finally:
            # Also when interrupted, since these runs may have taken hours.
            if runner.finished:
                _print_counts(runner.finished)
        return worst_status(run.status for run in runner.finished)

    return with_results(arguments.json, soak)


def _print_counts(runs: list[fleet.Run]) -> None:
    if failed := next((run for run in sorted(runs, key=lambda r: r.status) if run.status), None):
        print(f"\n{failed.title}: {failed.ending}. Its log ends:\n{failed.log}")
    rows = []
    by_run = [_verdicts(run.results) for run in runs]
    for test in sorted({test for verdicts in by_run for test in verdicts}):
        for verdict, count in Counter(each.get(test, "no-result") for each in by_run).most_common():
            low, high = exact_interval(count, len(runs))
            rows.append((verdict, f"{count} of {len(runs)}", f"{low:.1%} to {high:.1%}", test))
    print("", *table(("verdict", "runs", "95% interval", "test"), rows), sep="\n")


def _verdicts(results: Results) -> dict[str, str]:
    """Each test's worst verdict. A passing test counts as a pass, even with a negative control."""
    found = {(check.test, check.verdict) for check in results.checks}
    if results.exit_status == CALIBRATION_FAILURE_STATUS:  # so any other verdict was expected
        found = {(test, verdict) for test, verdict in found if verdict == CALIBRATION_FAILURE}
    # A run that was killed has its checks, but no outcomes.
    outcomes = {test: "no-result" for test, _ in found if test} | results.tests
    return {
        test: "pass"
        if outcome == "passed"
        else next((verdict for verdict in _WORST_FIRST if (test, verdict) in found), outcome)
        for test, outcome in outcomes.items()
    }


@contextmanager
def busy_processes(count: int) -> Iterator[None]:
    with ExitStack() as cleanup:
        for _ in range(count):
            cleanup.callback(children.stop, children.start([sys.executable, "-S", "-c", _BUSY]))
        yield
