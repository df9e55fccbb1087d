"""What the slow trials call for.

An innocent delay does not grow when the window does, and a fault's delay does. So the window grows
until the delay is either small beside it, or too long to be innocent.
"""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

from calibrate._engine.claim import CLEAN
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import Judged
from calibrate._model.request import Request

_LATEST = 5  # slow trials, from which the delay is estimated
_LATEST_CONTROLS = 10
_OVER_THE_CONTROLS = 1.3  # a bar that the controls often reach could never convict
_SAME_DEADLINE = 1.25  # a gate's deadlines within this factor are one setting


class Suspicion(NamedTuple):
    slowest: Judged  # of the latest slow trials
    delay_ns: float  # what is typical where that one was
    window_ns: float  # and the window there
    dwarfing_ns: float  # a window that dwarfs any delay seen twice; 0 after a single slow trial


def suspicion_of(evidence: Evidence) -> Suspicion | None:
    if not (slow := evidence.slow and evidence.claim.suspects(evidence)):
        return None
    alike = [each for each in slow[-_LATEST:] if _same_setting(each.request, slow[-1].request)]
    slowest = max(alike, key=lambda each: (not each.overran, each.figures.net_ns))
    there = [each for each in alike if each.request.position == slowest.request.position]
    # Sizes are chosen by the level's window, and the work may be quicker beside the suspect.
    planned = 0 if slowest.request.hold_ns else evidence.levels[slowest.request.size].window_ns
    return Suspicion(
        slowest,
        median_low(each.figures.net_ns for each in there),
        max(1.0, median_low(each.figures.window_ns for each in there), planned),
        _dwarfing_what_recurs(evidence, slow),
    )


def above_the_controls(evidence: Evidence) -> float:
    """Over any delay that the latest controls have had more than once."""
    delays = [each.figures.net_ns for each in compared_controls(evidence, _LATEST_CONTROLS)]
    return _OVER_THE_CONTROLS * sorted([0.0, 0.0, *delays])[-2]


def least_bar(evidence: Evidence, noise_ns: float) -> float:
    """Neither the work itself nor the host accounts for a delay this long."""
    return max(evidence.claim.innocent_ns, noise_ns)


def compared_controls(evidence: Evidence, count: int) -> Sequence[Judged]:
    """The latest of those that were held to a bar."""
    return [each for each in evidence.controls[-2 * count :] if each.request.bar_ns][-count:]


def deciding_window(evidence: Evidence, suspicion: Suspicion | None) -> float:
    """The shortest that would either dwarf the delay, or lift it over the bar if it follows."""
    if not suspicion:
        return 0.0
    share = min(1.0, max(1.0, suspicion.delay_ns) / suspicion.window_ns)
    return min(suspicion.dwarfing_ns, least_bar(evidence, above_the_controls(evidence)) / share)


def expected_delay(evidence: Evidence, suspicion: Suspicion, window_ns: float) -> float:
    """In the next subject, if the fault is real."""
    slowest = suspicion.slowest
    expected = suspicion.delay_ns
    if slowest.request.size != evidence.size or slowest.request.hold_ns:
        expected *= window_ns / suspicion.window_ns
    # Only as much of an overrun as the window has room for can be a wait.
    return min(expected, window_ns) if slowest.overran else expected


def _dwarfing_what_recurs(evidence: Evidence, slow: Sequence[Judged]) -> float:
    """One stall must not lengthen the window, so a delay counts only once it is seen again.

    It is also seen again where the very next window is longer, and the delay has grown with it.
    """
    windows = [_dwarfing_window(evidence, each) for each in slow]
    recurring = sorted([0.0, *windows])[-2]
    for earlier, later, before, after in zip(slow, slow[1:], windows, windows[1:]):
        if after > recurring and not _has_a_clean_one_between(evidence, earlier, later):
            growth = later.request.window_ns / max(1, earlier.request.window_ns)
            recurring = max(recurring, min(after, before * growth))
    return recurring


def _has_a_clean_one_between(evidence: Evidence, earlier: Judged, later: Judged) -> bool:
    return any(each.standing == CLEAN for each in evidence.trials[earlier.number : later.number])


def _dwarfing_window(evidence: Evidence, slow: Judged) -> float:
    figures = slow.figures
    # One that was slow in spite of its excuse must be dwarfed whole.
    delay = figures.net_ns if figures.net_ns > slow.tolerance_ns else figures.delay_ns
    return delay * max(evidence.limits.margin, slow.request.window_ns / slow.tolerance_ns)


def _same_setting(one: Request, other: Request) -> bool:
    shorter, longer = sorted((one.hold_ns, other.hold_ns))
    return one.size == other.size and longer <= _SAME_DEADLINE * shorter
