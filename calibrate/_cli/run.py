"""Check a program in any language, which answers one JSON line a trial."""

from __future__ import annotations

import argparse
import json
import re
import shlex
import sys
from contextlib import closing, suppress
from functools import partial
from typing import Any

import calibrate
from calibrate._cli import children
from calibrate._cli.paths import Save, with_results
from calibrate._cli.probe import Probe
from calibrate._model.errors import CALIBRATION_FAILURE_STATUS, UsageError
from calibrate._model.options import Options, SizeRange
from calibrate._reporting.errors import VerdictError
from calibrate._support import runner
from calibrate._support.text import printable

_REQUIRED = ("read_ns", "pending_before", "pending_after", "remaining_ns")
_OPTIONAL = ("lead_ns", "launch_ns", "queued_ns")
_KEYWORDS = {
    "margin": float,
    "trials": int,
    "max_window": float,
    "time_limit": float,
    "max_trials": int,
}
_HUNG_WINDOWS = 10  # a trial that takes this many times max_window is not merely slow
_HUNG_SECONDS = 10


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--size",
        required=True,
        action="append",
        metavar="[KNOB=]SMALLEST:LARGEST",
        help="the sizes allowed; repeat it with names for several knobs",
    )
    parser.add_argument("--waits", action="store_true", help="claim that the read does wait")
    parser.add_argument("--json", metavar="FILE", help="write the report to FILE")
    parser.add_argument("--name", help="the check's name (default: the command)")
    parser.add_argument("--device", metavar="LABEL", help="a label for the device's profiles")
    parser.add_argument("--cache", metavar="DIR", help="the folder that profiles are written to")
    for name, kind in _KEYWORDS.items():
        default = getattr(Options, name)
        unit = "SECONDS" if name in ("max_window", "time_limit") else "N"
        flag = "--" + name.replace("_", "-")
        parser.add_argument(
            flag, type=kind, default=default, metavar=unit, help=f"default: {default}"
        )
    parser.add_argument(
        "program", nargs="+", metavar="PROGRAM", help="after --, with its arguments"
    )


def run(arguments: argparse.Namespace) -> int:
    children.require_process_groups("run")
    check = (calibrate.waits if arguments.waits else calibrate.does_not_wait)(
        arguments.name or shlex.join(arguments.program),
        size=_size(arguments.size),
        device=arguments.device,
        cache=arguments.cache,
        watchdog=False,  # `Probe.ask` has its own timeout, which shows the probe's log
        **{name: getattr(arguments, name) for name in _KEYWORDS},
    )
    return with_results(arguments.json, partial(_run_check, check, arguments))


def _run_check(check: calibrate.Check, arguments: argparse.Namespace, save: Save) -> int:
    saved: list[dict[str, Any]] = []

    def save_once(report: dict[str, Any], rank: int = 0) -> None:
        if not saved:
            saved.append(report)
            save(saved)

    # The first answer includes the program's start-up.
    patience = arguments.time_limit
    runner.savers.append(save_once)
    runner.terminals.append(runner.Terminal(2, False) if sys.stderr.isatty() else None)
    try:
        with closing(Probe(arguments.program)) as probe:
            with suppress(VerdictError):
                for trial in check:
                    _run_trial(probe, trial, patience)
                    patience = min(
                        patience, max(_HUNG_SECONDS, _HUNG_WINDOWS * arguments.max_window)
                    )
            print(check.report)
            probe.finish()
    finally:
        runner.terminals.pop()
        runner.savers.remove(save_once)
        save_once(check.report.to_dict())
    return {"pass": 0, "calibration-failure": CALIBRATION_FAILURE_STATUS}.get(
        check.report.verdict, 1
    )


def _run_trial(probe: Probe, trial: calibrate.Trial, seconds: float) -> None:
    question = {key: getattr(trial, key) for key in ("size", "idle", "lead_ns", "token")}
    answer = probe.ask(question, seconds)
    if missing := [key for key in _REQUIRED if key not in answer]:
        raise probe.error(f"gave an answer without {', '.join(missing)}")
    if "value" in answer and not _is_numeric(answer["value"]):
        found = printable(json.dumps(answer["value"]), 80)
        raise probe.error(
            f"gave a bad answer: value must be a number or a list of them, not {found}"
        )
    try:
        trial.record(**{key: answer[key] for key in _REQUIRED + _OPTIONAL if key in answer})
    except UsageError as error:
        raise probe.error(f"gave a bad answer: {str(error).rstrip('.')}") from error
    if "value" in answer:
        trial.verify(answer["value"])


def _is_numeric(value: object) -> bool:
    waiting = [value]
    while waiting:
        if isinstance(each := waiting.pop(), list):
            waiting += each
        elif type(each) not in (int, float):
            return False
    return True


def _size(texts: list[str]) -> SizeRange:
    ranges: dict[Any, tuple[int, int]] = {}
    for text in texts:
        found = re.fullmatch(r"(?:([^=]+)=)?([0-9]{1,30}):([0-9]{1,30})", text)
        if not found:
            raise UsageError(f"--size takes SMALLEST:LARGEST, such as 1:8192, not {text!r}.")
        ranges[found[1]] = int(found[2]), int(found[3])
    if len(ranges) < len(texts) or (None in ranges and len(texts) > 1):
        raise UsageError("With several --size options, give each its own name: tasks=1:8192.")
    return ranges.get(None, ranges)
