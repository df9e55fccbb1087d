"""Chooses the next size along one knob."""

from __future__ import annotations

import math
from typing import Protocol

from calibrate._engine import thresholds as t
from calibrate._engine.ledger import Ledger
from calibrate._engine.records import Size


class Sizer(Protocol):
    def next_size(self, size: Size, target_ns: float) -> Size | None:
        """A size to try instead, or None if this one will do or there is no better."""


def falls_short(ledger: Ledger, size: Size, target_ns: float) -> bool:
    return ledger.window(size) < t.NEAR_ENOUGH * target_ns


def ceiling_ns(ledger: Ledger) -> float:
    """The longest successor to plan, such that its jitter stays clear of a watchdog."""
    clear = t.WATCHDOG * math.exp(-t.WATCHDOG_SIGMAS * (ledger.jitter() or 0))
    return min(max(clear, t.LOWEST_CEILING), t.CEILING) * ledger.plan.max_window_ns


def safe_growth(ledger: Ledger, size: Size, exponent: float = t.STEEPEST) -> float:
    """The factor by which `size` can grow and keep the successor within `max_window`."""
    ceiling = ceiling_ns(ledger)
    span = ledger.span(size)
    growth = float((ceiling / span) ** (1 / exponent))
    if size == ledger.plan.smallest:
        # The launch may be set-up, or the successor itself. Doubling is the way to find out.
        growth = min(growth, max(2, (ceiling / (span + ledger.launch(size))) ** (1 / exponent)))
    return growth


def is_blocked(ledger: Ledger, size: Size) -> bool:
    """Plenty of work, and none of it ever seen in flight."""
    work = ledger.span(size) - ledger.span(ledger.plan.smallest)
    return work >= t.BLOCKED and not any(each.overlapped for each in ledger.at(size))


class OneKnob:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        (self._smallest,), (self._largest,) = ledger.plan.smallest, ledger.plan.largest
        self._shrinks_left = t.MEDIAN_OF  # a staircase has no size near the target

    def next_size(self, size: Size, target_ns: float) -> Size | None:
        ledger = self._ledger
        if ledger.span(size) > ledger.plan.max_window_ns:
            allowed = ceiling_ns(ledger) / ledger.span(size)
            chosen = max(self._smallest, int(size[0] * allowed))
        elif falls_short(ledger, size, target_ns):
            chosen = self._grow(size, target_ns)
        elif ledger.window(size) > t.OVERSHOOT * target_ns and self._shrinks_left:
            self._shrinks_left -= 1
            chosen = min(size[0], self._predict(size, target_ns, self._exponent(size) or 2))
        else:
            return None
        return None if chosen == size[0] else (chosen,)

    def _grow(self, size: Size, target_ns: float) -> int:
        ledger, (current,) = self._ledger, size
        if is_blocked(ledger, size):
            return current
        exponent = self._exponent(size)
        growth = safe_growth(ledger, size)
        if exponent and any(self._is_steady(s) for s in self._clear_of_overhead(size)):
            # Still a noisy figure, so the step allows for a somewhat steeper one.
            growth = min(t.TRUSTED_STEP * growth, safe_growth(ledger, size, exponent + 0.25))
        if growth < t.WORTHWHILE_GROWTH:
            return current
        safe = int(current * growth)
        if safe == current and safe_growth(ledger, size, exponent or 1) * current >= current + 1:
            safe += 1

        wanted = self._predict(size, target_ns, exponent or 1)
        hinted = self._hinted(target_ns)
        worth_a_trial = t.WORTHWHILE_GROWTH * current < hinted <= t.OVERSHOOT * wanted
        if worth_a_trial or current == self._smallest < hinted:
            wanted = hinted
        elif not exponent:
            wanted = min(wanted, current * t.SIZE_STEP)
        if not ledger.window(size):  # enough to tell a launch that blocks, and no more
            wanted = min(wanted, math.ceil(current * max(2, 2 * t.BLOCKED / ledger.span(size))))
        return min(max(wanted, current + 1), safe, self._largest)

    def _hinted(self, target_ns: float) -> int:
        """The profile's size for this target, or 0."""
        hint = self._ledger.hint
        if hint is None or self._ledger.hint_is_stale:
            return 0
        scale = target_ns / max(hint.window_ns, 1)
        if scale > t.OVERSHOOT and hint.size != self._ledger.plan.largest:
            return 0
        return math.ceil(hint.size[0] * (1 if 0.5 <= scale <= 1 else scale))

    def _work(self, size: Size) -> float:
        return self._ledger.window(size) - self._ledger.window((self._smallest,))

    def _predict(self, size: Size, target_ns: float, exponent: float) -> int:
        (current,), work = size, self._work(size)
        if current == self._smallest:
            return math.ceil(current * max(2, target_ns / max(self._ledger.window(size), 1)))
        if work <= 0:
            return self._largest
        wanted = max(0.0, target_ns - self._ledger.window((self._smallest,)))
        steps = (current - self._smallest) * (wanted / work) ** (1 / exponent)
        return self._smallest + max(1, math.ceil(steps))

    def _is_steady(self, size: Size) -> bool:
        """Stalls at a lower size flatten the slope, but not by the same amount three times."""
        spans = [each.seen.span_ns for each in self._ledger.at(size)[-t.MEDIAN_OF :]]
        return len(spans) == t.MEDIAN_OF and max(spans) <= t.HEADROOM * min(spans)

    def _clear_of_overhead(self, below: Size) -> list[Size]:
        ledger = self._ledger
        floor = 2 * ledger.span((self._smallest,))
        return [s for s in ledger.sizes if 2 * s[0] <= below[0] and ledger.span(s) >= floor][-2:]

    def _exponent(self, size: Size) -> float | None:
        """How steeply duration grows, once two sizes stand clear of the overhead."""
        ledger = self._ledger
        overhead, clear = ledger.span((self._smallest,)), self._clear_of_overhead(size)
        if not clear or ledger.span(size) <= 2 * overhead:
            return None
        slopes = [
            math.log((ledger.span(size) - overhead) / (ledger.span(s) - overhead), size[0] / s[0])
            for s in clear
        ]
        return max(1.0, *slopes) if max(slopes) > t.PLATEAU else None
