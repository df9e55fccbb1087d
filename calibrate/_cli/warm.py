"""Calibrate ahead of the tests, in one fresh process a device."""

from __future__ import annotations

import argparse
import re

from calibrate._cli import fleet
from calibrate._model.errors import UsageError, worst_status
from calibrate._support.text import table


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--shard", default="1/1", metavar="i/N", help="take the i-th of N shares of the devices"
    )
    fleet.declare(parser, needs_devices=True)


def shard(devices: list[str], text: str) -> list[str]:
    found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"--shard takes i/N with 1 <= i <= N, such as 1/2, not {text!r}.")
    return devices[int(found[1]) - 1 :: int(found[2])]


def run(arguments: argparse.Namespace) -> int:
    devices = shard(fleet.parse_devices(arguments.devices), arguments.shard)
    runner = fleet.Fleet(arguments, ["--calibrate-only"])
    if not devices:
        print(f"Shard {arguments.shard} has no devices.")
        return 0
    runner.run(devices, 1)
    runs = sorted(runner.finished, key=lambda run: devices.index(str(run.device)))
    for run in runs:
        if run.status:
            print(f"\n{run.title}: {run.ending}. Its log ends:\n{run.log}")
    rows = [(run.device, _calibrated(run), run.ending) for run in runs]
    print("", *table(("device", "calibrated", "result"), rows), sep="\n")
    return worst_status(run.status for run in runs)


def _calibrated(run: fleet.Run) -> int:
    return sum(check.verdict == "calibrated" for check in run.results.checks)
