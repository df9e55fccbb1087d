"""The results file: every check's report, and every test's outcome."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calibrate._support.files import BadFile, read_document, write_document

FORMAT, VERSION = "calibrate-results", 1
_LARGEST_BYTES = 1 << 30


@dataclass(frozen=True)
class Results:
    checks: list[dict[str, Any]]
    tests: dict[str, str]


def write(path: Path, checks: list[dict[str, Any]], tests: dict[str, str]) -> None:
    document = {"format": FORMAT, "format_version": VERSION, "tests": tests, "checks": checks}
    write_document(path, document, indent=None)


def read(path: Path) -> Results:
    try:
        document = read_document(path, FORMAT, VERSION, _LARGEST_BYTES)
    except FileNotFoundError:
        raise BadFile("there is no such file") from None
    checks, tests = document.get("checks"), document.get("tests")
    if not isinstance(checks, list) or not all(isinstance(check, dict) for check in checks):
        raise BadFile("its checks are not a list of reports")
    if not isinstance(tests, dict):
        raise BadFile("its tests are not an object")
    return Results(checks, tests)
