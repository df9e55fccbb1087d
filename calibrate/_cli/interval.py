"""The exact (Clopper-Pearson) 95% confidence interval of a proportion."""

from __future__ import annotations

import math

_TAIL = 0.025


def exact_interval(count: int, total: int) -> tuple[float, float]:
    return _lower(count, total), 1 - _lower(total - count, total)


def _lower(count: int, total: int) -> float:
    """The rate at which `count` or more would turn up only `_TAIL` of the time."""
    if not count:
        return 0.0
    low, high = 0.0, 1.0
    for _ in range(40):
        rate = (low + high) / 2
        chance = sum(_binomial(k, total, rate) for k in range(count, total + 1))
        low, high = (rate, high) if chance < _TAIL else (low, rate)
    return low


def _binomial(count: int, total: int, rate: float) -> float:
    ways = math.lgamma(total + 1) - math.lgamma(count + 1) - math.lgamma(total - count + 1)
    return math.exp(ways + count * math.log(rate) + (total - count) * math.log1p(-rate))
