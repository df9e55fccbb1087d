"""Parses the command line, and turns errors into exit statuses."""

from __future__ import annotations

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence

import calibrate
from calibrate._cli import CommandError, children, demo, profiles, report, run, soak, status, warm
from calibrate._model.errors import UsageError
from calibrate._support.text import printable

_COMMANDS = {
    "demo": demo,
    "profiles": profiles,
    "run": run,
    "warm": warm,
    "soak": soak,
    "report": report,
    "status": status,
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="calibrate",
        description="Prove claims about timing, such as that code does not wait, block or hold"
        " the GIL, without a sleep and a threshold.",
        epilog="Exit status: 0 pass, 1 failure, 2 bad usage, 75 only calibration failures.",
    )
    version = calibrate.__version__
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        about = (module.__doc__ or "").splitlines()[0:1]
        module.declare(commands.add_parser(name, help="".join(about), description="".join(about)))
    parsed = parser.parse_args(arguments)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        with children.signals_as_exits():
            return int(_COMMANDS[parsed.command].run(parsed))
    except (UsageError, CommandError) as error:
        lines = map(printable, str(error).split("\n"))
        print("calibrate:", "\n".join(lines), file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # `calibrate profiles | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
