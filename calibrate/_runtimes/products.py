"""Matrix products as a successor, for devices that offer nothing better.

A unit is one row times a square matrix: 34 million operations, or about a microsecond on an
accelerator. Thousands of rows go in one launch, so the device falls behind the host.
"""

from __future__ import annotations

SIDE = 4096


def powers_of_two(total: int) -> list[int]:
    """They sum to `total`, largest first. Back ends compile once a shape, so shapes are few."""
    return [1 << bit for bit in reversed(range(total.bit_length())) if total >> bit & 1]
