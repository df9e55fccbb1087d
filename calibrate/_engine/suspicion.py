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

FAR = 2  # windows that differ by less than this factor tell much the same

_LATEST = 5  # slow trials, from which the delay is estimated
_LATEST_CONTROLS = 10
_OVER_THE_CONTROLS = 1.3  # a bar that the controls often reach could never convict
_SAME_DEADLINE = 1.25  # a gate's deadlines within this factor are one setting


class Suspicion(NamedTuple):
    slowest: Judged  # of the latest slow trials
    delay_ns: float  # what is typical where that one was
    window_ns: float  # and the window there...
    fixed_ns: float  # ...of which this much is neither delay, nor bought by the size
    dwarfing_ns: float  # a window that dwarfs any delay seen twice; 0 after a single slow trial

    @property
    def share(self) -> float:
        """Of what a larger size adds to the window, that a fault would add to the delay."""
        return self.delay_ns / (self.window_ns - self.fixed_ns)


def suspicion_of(evidence: Evidence) -> Suspicion | None:
    if not (slow := evidence.slow and evidence.claim.suspects(evidence)):
        return None
    alike = [each for each in slow[-_LATEST:] if _same_setting(each.request, slow[-1].request)]
    slowest = max(alike, key=lambda each: (not each.overran, each.figures.net_ns))
    there = [each for each in alike if each.request.position == slowest.request.position]
    # Sizes are chosen by the level's window, and the work may be quicker beside the suspect.
    planned = 0 if slowest.request.hold_ns else evidence.levels[slowest.request.size].window_ns
    delay = max(1.0, median_low(each.figures.net_ns for each in there))
    window = max(1.0, median_low(each.figures.window_ns for each in there), planned)
    fixed = _fixed_part(evidence, window, delay)
    return Suspicion(slowest, delay, window, fixed, _dwarfing_what_recurs(evidence, slow))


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
    bar = least_bar(evidence, above_the_controls(evidence))
    convicting = suspicion.fixed_ns + bar / min(1.0, suspicion.share)
    dwarfing = suspicion.dwarfing_ns
    # A delay that the work's end cut short may be longer yet. Where dwarfing it would cost nearly
    # as much as a bet, a short step first shows which of the two is needed.
    is_cut_short = suspicion.slowest.figures.to_the_end and not evidence.tally.run
    if is_cut_short and dwarfing < convicting < FAR * dwarfing:
        return min(dwarfing, FAR * suspicion.window_ns)
    return min(dwarfing, convicting)


def expected_delay(evidence: Evidence, suspicion: Suspicion, window_ns: float) -> float:
    """In the next subject, if the fault is real."""
    slowest = suspicion.slowest
    expected = suspicion.delay_ns
    if slowest.request.size != evidence.size or slowest.request.hold_ns:
        expected = suspicion.share * (window_ns - suspicion.fixed_ns)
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
            recurring = max(recurring, min(after, before * _growth(evidence, earlier, later)))
    return recurring


def _growth(evidence: Evidence, earlier: Judged, later: Judged) -> float:
    """Of a fault's delay, from one trial's window to the other's."""
    window = earlier.request.window_ns
    fixed = _fixed_part(evidence, window, earlier.figures.net_ns)
    return (later.request.window_ns - fixed) / max(1, window - fixed)


def _fixed_part(evidence: Evidence, window_ns: float, delay_ns: float) -> float:
    """What a delay leaves of its window, up to the overhead, stays the same at any size."""
    return max(0.0, min(evidence.overhead_ns, window_ns - delay_ns)) if evidence.limits.sized else 0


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
