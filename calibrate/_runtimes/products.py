"""Matrix products as a successor, for devices that offer nothing better.

A unit is one row times a square matrix: 34 million operations, or about a microsecond on an
accelerator. Thousands of rows go in one launch, so the device falls behind the host.
"""

from __future__ import annotations

SIDE = 4096


def powers_of_two(total: int) -> list[int]:
    """Split `total` into powers of two, largest first, so that back ends compile few shapes."""
    return [1 << bit for bit in reversed(range(total.bit_length())) if total >> bit & 1]


def few_powers_of_eight(total: int) -> list[int]:
    """At most 14 powers of eight that sum to within an eighth of `total`, for slow compilers.

    Each is at least 64: fewer rows are no quicker, since fetching the matrix takes the time.
    """
    largest = 8 ** max(2, (total.bit_length() - 1) // 3)
    whole, rest = divmod(max(total, 64), largest)
    return [largest] * whole + [largest // 8] * (rest * 8 // largest if largest > 64 else 0)
