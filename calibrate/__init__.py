"""Prove that reading a finished run's result does not wait for the run after it."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from calibrate import successors
    from calibrate._check import Check, does_not_wait, waits
    from calibrate._errors import CalibrationError, OrderingViolation, UsageError, WrongResult
    from calibrate._plugin.fixture import Overlap
    from calibrate._report import Report
    from calibrate._trial import Trial

__all__ = [
    "CalibrationError",
    "Check",
    "OrderingViolation",
    "Overlap",
    "Report",
    "Trial",
    "UsageError",
    "WrongResult",
    "does_not_wait",
    "successors",
    "waits",
]

# Every pytest run imports this package, so each name loads on first use.
_HOMES = {
    "CalibrationError": "_errors",
    "OrderingViolation": "_errors",
    "UsageError": "_errors",
    "WrongResult": "_errors",
    "Check": "_check",
    "Overlap": "_plugin.fixture",
    "Report": "_report",
    "Trial": "_trial",
    "does_not_wait": "_check",
    "waits": "_check",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "successors":
            return import_module("calibrate.successors")
        if name in _HOMES:
            return getattr(import_module(f"calibrate.{_HOMES[name]}"), name)
        raise AttributeError(f"module 'calibrate' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
