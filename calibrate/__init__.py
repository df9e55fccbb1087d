"""Prove that reading a finished run's result does not wait for the run after it."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from calibrate import successors
    from calibrate._check.check import Check, does_not_wait, waits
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
    "does_not_wait",
    "successors",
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
    "does_not_wait": "_check.check",
    "waits": "_check.check",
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
