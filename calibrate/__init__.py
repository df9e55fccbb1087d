"""Prove claims about timing without a sleep and a threshold.

Each claim is a function here, and a method of pytest's `overlap` fixture. It gives a `Check`: a
loop of `Trial`s that sizes the work to the device, and ends in a `Report`.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from calibrate import successors
    from calibrate._check.check import Check
    from calibrate._check.functions import (
        does_not_block_loop,
        does_not_spin,
        does_not_wait,
        is_prompt,
        releases_gil,
        returns_early,
        runs_concurrently,
        times_out,
        waits,
    )
    from calibrate._check.overlap import Overlap
    from calibrate._check.trial import Trial
    from calibrate._model.errors import UsageError
    from calibrate._reporting.errors import CalibrationError, OrderingViolation, WrongResult
    from calibrate._reporting.report import Report

__version__ = "0.2.0"

__all__ = [
    "CalibrationError",
    "Check",
    "OrderingViolation",
    "Overlap",
    "Report",
    "Trial",
    "UsageError",
    "WrongResult",
    "does_not_block_loop",
    "does_not_spin",
    "does_not_wait",
    "is_prompt",
    "releases_gil",
    "returns_early",
    "runs_concurrently",
    "successors",
    "times_out",
    "waits",
]

# Every pytest run imports this package, so each name loads on first use.
_HOMES = {
    "CalibrationError": "_reporting.errors",
    "OrderingViolation": "_reporting.errors",
    "UsageError": "_model.errors",
    "WrongResult": "_reporting.errors",
    "Check": "_check.check",
    "Overlap": "_check.overlap",
    "Report": "_reporting.report",
    "Trial": "_check.trial",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "successors":
            return import_module("calibrate.successors")
        if name in __all__:
            return getattr(import_module(f"calibrate.{_HOMES.get(name, '_check.functions')}"), name)
        raise AttributeError(f"module 'calibrate' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
