"""Writes the results file: every check's report, every test's outcome, and the exit status."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from calibrate._support.growing import GrowingFile

FORMAT, VERSION = "calibrate-results", 1


class Writer:
    """Keeps a valid file at `path` while checks end. Its exit status is null until `finish`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = GrowingFile(path)
        self._file.extend(f'{{"format": "{FORMAT}", "format_version": {VERSION}, '.encode())
        self._file.extend(b'"checks": [')
        self._separator = b"\n"

    @property
    def scratch(self) -> Path:
        """A private folder that lasts until `finish`."""
        return self._file.scratch

    def add(self, checks: Iterable[Mapping[str, Any]]) -> None:
        for check in checks:
            self._file.extend(self._separator + json.dumps(check, allow_nan=False).encode())
            self._separator = b",\n"
        self._file.publish(self.path, _ending({}, None))

    def finish(self, tests: Mapping[str, str], exit_status: int | None) -> None:
        try:
            self._file.publish(self.path, _ending(tests, exit_status), durable=True)
        finally:
            self._file.close()


def _ending(tests: Mapping[str, str], exit_status: int | None) -> bytes:
    return (
        f'\n], "tests": {json.dumps(tests)}, "exit_status": {json.dumps(exit_status)}}}\n'.encode()
    )


def write(
    path: Path,
    checks: Iterable[Mapping[str, Any]],
    tests: Mapping[str, str],
    exit_status: int | None = None,
) -> None:
    writer = Writer(path)
    try:
        writer.add(checks)
    finally:
        writer.finish(tests, exit_status)
