"""Make one offline page from the results of any number of runs, shards or ranks."""

from __future__ import annotations

import argparse
import os

from calibrate._cli.paths import output_file, read_results, user_path, writing
from calibrate._model.errors import UsageError
from calibrate._model.verdicts import INCOMPLETE
from calibrate._reporting.page.document import page
from calibrate._reporting.stored import StoredCheck
from calibrate._support.files import write_atomically
from calibrate._support.text import printable


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results",
        nargs="+",
        type=user_path,
        metavar="RESULTS.json",
        help="from --calibrate-json or --json",
    )
    parser.add_argument("-o", "--output", default="report.html", help="default: report.html")


def run(arguments: argparse.Namespace) -> int:
    output = output_file("--output", arguments.output)
    if os.path.realpath(output) in map(os.path.realpath, arguments.results):
        raise UsageError(f"The page would overwrite the results in {output}.")
    checks: dict[str, StoredCheck] = {}
    for path in arguments.results:
        for check in read_results(path).checks:
            # A job's ranks write one check under one id, though some may not have seen it end.
            if check.id not in checks or checks[check.id].verdict == INCOMPLETE:
                checks[check.id] = check
    with writing(output):
        write_atomically(output, page(checks.values()))
    print(printable(f"Checks in {output}: {len(checks)}"))
    return 0
