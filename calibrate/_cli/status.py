"""Exit as the runs in some results files did together, where a launcher has lost their status."""

from __future__ import annotations

import argparse

from calibrate._cli.paths import read_results, user_path
from calibrate._model.errors import CALIBRATION_FAILURE_STATUS, worst_status
from calibrate._reporting.stored import Results
from calibrate._support.text import table

_NO_TESTS = 5  # pytest's status for a process whose share of the tests is empty


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results", nargs="+", type=user_path, metavar="RESULTS.json", help="one for each process"
    )


def run(arguments: argparse.Namespace) -> int:
    rows = []
    statuses: list[int] = []
    relayed: list[int] = []
    for path in arguments.results:
        results = read_results(path)
        status = results.exit_status
        (relayed if _ran_nothing(results) else statuses).append(1 if status is None else status)
        rows.append(("did not end" if status is None else status, len(results.checks), path))
    print(*table(("status", "checks", "file"), rows), sep="\n")
    worst = worst_status(statuses)
    if worst == CALIBRATION_FAILURE_STATUS:
        return worst
    # If a parent failed but no child's file shows a failure, some child failed and left no file.
    return 1 if 1 in relayed or not statuses else worst


def _ran_nothing(results: Results) -> bool:
    """Whether a process ran no tests, like a parent that starts others and exits 1 if any fails."""
    return results.exit_status in (1, _NO_TESTS) and not results.tests and not results.checks
