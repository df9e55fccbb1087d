"""Make one offline page from the results of any number of runs, shards or ranks."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from calibrate._cli import CommandError, writing
from calibrate._model.errors import UsageError
from calibrate._reporting import results
from calibrate._reporting.page.document import Entry, entry_for, page
from calibrate._support.files import BadFile, write_atomically
from calibrate._support.text import printable


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results",
        nargs="+",
        type=Path,
        metavar="RESULTS.json",
        help="from --calibrate-json or --json",
    )
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("report.html"), help="default: report.html"
    )


def run(arguments: argparse.Namespace) -> int:
    output = arguments.output
    if os.path.realpath(output) in map(os.path.realpath, arguments.results):
        raise UsageError(f"The page would overwrite the results in {output}.")
    entries: dict[str, Entry] = {}
    for path in arguments.results:
        try:
            checks = results.read(path).checks
        except BadFile as error:
            raise CommandError(f"cannot use {path}: {error}.") from error
        for number, check in enumerate(checks, 1):
            try:
                # Every rank of a job writes the same report, under the same id.
                if check["id"] not in entries:
                    entries[check["id"]] = entry_for(check)
            except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
                raise CommandError(
                    f"cannot use {path}: its check {number} is malformed ({error!r})."
                ) from error
    with writing(output):
        write_atomically(output, page(list(entries.values())))
    print(printable(f"Checks in {output}: {len(entries)}"))
    return 0
