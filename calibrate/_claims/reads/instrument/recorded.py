"""The figures that a probe gives to `Trial.record`, validated."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np

from calibrate._model.errors import UsageError
from calibrate._model.measurements import BEFORE_READ, DURING_READ, Read


def measurement(flags: dict[str, Any], times: dict[str, Any], asked_lead_ns: int) -> Read:
    __tracebackhide__ = True
    figures: dict[str, Any] = {name: _time(name, value) for name, value in times.items()}
    figures |= {name: _flag(name, value) for name, value in flags.items()}
    overslept = max(0, figures["lead_ns"] - asked_lead_ns)
    return Read(set_up_ns=figures.pop("launch_ns"), overslept_ns=overslept, **figures)


def gate_forced(seen: Read, held_at: int, forced_at: int | None) -> str:
    """Whether the gate's deadline fell before the read, during it, or neither (empty)."""
    # The probe's own drain, and not its read, may be what waited for the deadline.
    if forced_at is None:
        return ""
    if not seen.pending_before:
        return BEFORE_READ
    until_forced = forced_at - held_at - seen.set_up_ns - seen.lead_ns
    return DURING_READ if 2 * seen.read_ns >= until_forced or not seen.pending_after else ""


def _time(name: str, value: Any) -> int:
    __tracebackhide__ = True
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not 0 <= value < 2**63:
        raise UsageError(f"{name} must be a finite time that is not negative, not {value!r}.")
    return round(float(value))


def _flag(name: str, value: Any) -> bool:
    __tracebackhide__ = True
    if not isinstance(value, (int, np.bool_, np.integer)) or value not in (0, 1):
        raise UsageError(f"{name} must be true or false, not {value!r}.")
    return bool(value)
