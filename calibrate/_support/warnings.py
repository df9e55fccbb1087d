"""The warning for faults that cost time but cannot change a verdict."""

from __future__ import annotations

import warnings

from calibrate._support.text import printable


def warn(message: str) -> None:
    warnings.warn(f"calibrate: {printable(message)}", UserWarning, stacklevel=2)
