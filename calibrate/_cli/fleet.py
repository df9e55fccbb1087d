"""Runs pytest in fresh processes, the devices side by side. `warm` and `soak` share it."""

from __future__ import annotations

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from calibrate._cli import children
from calibrate._model.errors import CALIBRATION_FAILURE_STATUS, UsageError
from calibrate._reporting.stored import Results, read
from calibrate._support.files import BadFile
from calibrate._support.text import printable

_PLACEHOLDER = "{device}"
_DEFAULT_VARIABLE = "CUDA_VISIBLE_DEVICES"
_MOST_DEVICES = 4096
_LOG_BYTES, _LOG_LINES = 16_384, 30


@dataclass(frozen=True)
class Run:
    device: str | None
    title: str
    status: int  # 0, 75, or 1 for anything else
    ending: str
    results: Results
    log: str


def declare(parser: argparse.ArgumentParser, *, needs_devices: bool) -> None:
    parser.add_argument(
        "--devices", required=needs_devices, metavar="LIST", help="such as 0-7, or 0,2,4-5"
    )
    parser.add_argument(
        "--variable",
        metavar="NAME",
        help=f"the variable that selects a device (default: {_DEFAULT_VARIABLE}, unless"
        f" {_PLACEHOLDER} stands in the arguments)",
    )
    parser.add_argument(
        "--timeout", type=float, default=1800, metavar="SECONDS", help="for one run (default: 1800)"
    )
    parser.add_argument("pytest", nargs="*", metavar="PYTEST_ARGS", help="after --")


def parse_devices(text: str) -> list[str]:
    devices: list[str] = []
    for part in text.split(","):
        if span := re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})", part):
            first, last = int(span[1]), int(span[2])
            if not 0 <= last - first < _MOST_DEVICES:
                raise UsageError(f"--devices has a backward or endless range, {part!r}.")
            devices += map(str, range(first, last + 1))
        elif re.fullmatch(r"[0-9]+|[A-Za-z][\w:./-]*", part):
            devices.append(part)
        else:
            raise UsageError(f"--devices takes numbers, ranges or names, not {part!r}.")
    if len(set(devices)) < len(devices):
        raise UsageError(f"--devices names a device twice in {text!r}.")
    return devices


class Fleet:
    def __init__(self, arguments: argparse.Namespace, extra: Sequence[str] = ()) -> None:
        children.require_process_groups(arguments.command)
        if any(argument.startswith("--calibrate-json") for argument in arguments.pytest):
            raise UsageError("--calibrate-json is taken: every run would write the same file.")
        self._arguments, self._timeout = [*extra, *arguments.pytest], arguments.timeout
        placed = any(_PLACEHOLDER in argument for argument in arguments.pytest)
        self._variable = arguments.variable or (None if placed else _DEFAULT_VARIABLE)
        if not 0 < self._timeout < math.inf:
            raise UsageError(f"--timeout must be a positive number, not {self._timeout}.")
        if self._variable and not re.fullmatch(r"[A-Za-z_]\w*", self._variable):
            raise UsageError(f"--variable takes a variable's name, not {self._variable!r}.")
        if (placed or arguments.variable) and not arguments.devices:
            raise UsageError(f"{_PLACEHOLDER} and --variable need --devices.")
        self._guard = threading.Lock()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._stopped = False
        self.finished: list[Run] = []  # in the order they ended, without any that we interrupted

    def run(
        self,
        devices: Sequence[str | None],
        times: int,
        keep: Callable[[Run], None] = lambda _: None,
    ) -> None:
        """Run pytest `times` times per device. A device's runs take turns, to avoid contention."""
        from joblib import Parallel, delayed

        def on_device(device: str | None, announce: Callable[[Run], None]) -> None:
            for number in range(1, times + 1):
                parts = [f"device {device}"] * (device is not None) + [f"run {number}"] * (
                    times > 1
                )
                run = self._once(device, ", ".join(parts) or "run 1")
                with self._guard:
                    if self._stopped:
                        return
                    self.finished.append(run)
                    keep(run)
                announce(run)

        with _progress(len(devices) * times) as announce:
            try:
                # Threads around subprocesses: joblib's own workers are reused, and leak variables.
                parallel = Parallel(n_jobs=len(devices), backend="threading")
                parallel(delayed(on_device)(device, announce) for device in devices)
            finally:
                with self._guard:
                    self._stopped = True
                    for process in self._running:
                        children.stop(process)

    def _once(self, device: str | None, title: str) -> Run:
        environment, arguments = dict(os.environ), self._arguments
        if device is not None:
            arguments = [argument.replace(_PLACEHOLDER, device) for argument in arguments]
            environment |= {self._variable: device} if self._variable else {}
        with tempfile.TemporaryDirectory(prefix="calibrate-") as folder:
            log, file = Path(folder, "log"), Path(folder, "results.json")
            command = [sys.executable, "-m", "pytest", f"--calibrate-json={file}", *arguments]
            status, ending = self._execute(command, environment, log)
            results = Results([], {})
            with suppress(BadFile):
                results = read(file)
            if status == 0 and results.exit_status is None:
                status, ending = 1, "ended without results"
            return Run(device, title, status, ending, results, _tail(log))

    def _execute(
        self, command: list[str], environment: dict[str, str], log: Path
    ) -> tuple[int, str]:
        with self._guard, log.open("wb") as output:
            if self._stopped:
                raise KeyboardInterrupt
            process = children.start(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
            self._running.add(process)
        try:
            status = process.wait(self._timeout)
        except subprocess.TimeoutExpired:
            return 1, f"timed out after {self._timeout:g} s"
        finally:
            children.stop(process)
            with self._guard:
                self._running.discard(process)
        endings = {0: "ok", 5: "found no tests", CALIBRATION_FAILURE_STATUS: "calibration failure"}
        ending = endings.get(status, children.ending(status))
        return status if status in (0, CALIBRATION_FAILURE_STATUS) else 1, ending


def _tail(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _LOG_BYTES))
        lines = file.read().decode(errors="replace").splitlines()[-_LOG_LINES:]
    return "\n".join(f"    {printable(line)}" for line in lines)


@contextmanager
def _progress(total: int) -> Iterator[Callable[[Run], None]]:
    """Show progress: a bar on a terminal outside CI, and otherwise one line for each run."""
    if sys.stdout.isatty() and not os.environ.get("CI"):
        from rich.progress import MofNCompleteColumn, Progress

        with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), transient=True) as bar:
            task = bar.add_task("pytest runs", total=total)
            yield lambda _: bar.advance(task)
        return
    numbers, guard = iter(range(1, total + 1)), threading.Lock()

    def line(run: Run) -> None:
        with guard:
            print(f"[{next(numbers)}/{total}] {run.title}: {run.ending}")

    yield line
