"""Measures what things cost when nothing waits, and from that the window to aim at."""

from __future__ import annotations

from calibrate._engine import thresholds as t
from calibrate._engine.ledger import BASELINE, CONTROL, WARM_UP, Ledger, slowest_read
from calibrate._engine.records import WAITS, Calibration, Request, Size, Steps


def measure(ledger: Ledger) -> Steps[None]:
    """Warm up, then time the idle read and the smallest successor."""
    smallest = ledger.plan.smallest
    warm_up = Request(smallest, WARM_UP)
    idle_read = Request(smallest, BASELINE, idle=True)
    smallest_run = Request(smallest, BASELINE)

    yield from ledger.run(warm_up)
    hint = ledger.hint  # the first trial tells which device, and so which profile, this is
    if hint is None:
        yield from ledger.repeat(warm_up, t.WARM_UP_TRIALS - 1)

    idle = [(yield from ledger.run(idle_read))]
    while len(idle) < t.IDLE_TRIALS:
        if hint and _agrees(min(map(slowest_read, idle)), hint.idle_read_ns):
            idle = [min(idle, key=slowest_read)]
            break
        idle.append((yield from ledger.run(idle_read)))
    else:
        ledger.hint_is_stale = hint is not None
    ledger.adopt_idle(idle)

    yield from ledger.run(smallest_run)
    if not (hint and _agrees(ledger.window(smallest), hint.smallest_window_ns)):
        yield from ledger.repeat(smallest_run, t.MEDIAN_OF - 1)
        spans = [each.seen.span_ns for each in ledger.at(smallest)]
        if not _agrees(min(spans), max(spans)):
            yield from ledger.repeat(smallest_run, t.RECENT - t.MEDIAN_OF)


def _agrees(measured_ns: float, cached_ns: float) -> bool:
    # Differences far below the shortest window change no plan.
    low, high = sorted((measured_ns, cached_ns))
    return high <= t.PROFILE_AGREES * low + t.SHORTEST_WINDOW / (4 * t.SHORT_READ)


def has_drifted(window_ns: float, hint: Calibration) -> bool:
    """Whether the profile's window is no longer this one."""
    return not 1 / t.PROFILE_DRIFT <= window_ns / max(hint.window_ns, 1) <= t.PROFILE_DRIFT


def remeasure_idle(ledger: Ledger, size: Size) -> Steps[bool]:
    """Adopt the idle read at this size, if it has grown. Returns whether it has."""
    request = Request(size, CONTROL, idle=True)
    grown = ledger.yardstick.usual_read_ns
    idle = [(yield from ledger.run(request))]
    if slowest_read(idle[0]) <= max(grown, ledger.window(size) / (4 * t.SHORT_READ)):
        return False
    idle += yield from ledger.repeat(request, t.MEDIAN_OF - 1)
    if min(map(slowest_read, idle)) <= grown:
        return False
    ledger.adopt_idle(idle)
    return True


def measure_stalls(ledger: Ledger, longer_than_ns: float) -> Steps[None]:
    """Find how often a read stalls this long with nothing in flight."""
    idle = yield from ledger.repeat(
        Request(ledger.plan.smallest, CONTROL, idle=True), t.STALL_TRIALS
    )
    stalls = sum(ledger.yardstick.delay(each.seen) > longer_than_ns for each in idle)
    ledger.stall_rate = max(0, stalls - 1) / len(idle)  # one may be chance


def update_overhead(ledger: Ledger, size: Size) -> None:
    """The part of the window that the size does not buy: a late start, a late flag."""
    smallest = ledger.plan.smallest
    overhead = ledger.window(smallest)
    if len(size) == 1 and size > smallest:
        slope = max(0.0, ledger.window(size) - overhead) / (size[0] - smallest[0])
        overhead = max(0.0, overhead - slope * smallest[0])
    ledger.yardstick.overhead_ns = overhead


def window_for(ledger: Ledger, read_ns: float) -> float:
    """The window in which a read of this length is short."""
    return t.HEADROOM * max(ledger.plan.margin, t.LEAST_AIM) * read_ns


def least_window(ledger: Ledger) -> float:
    plan = ledger.plan
    return max(
        t.SHORTEST_WINDOW_FOR_WAITS if plan.claim == WAITS else t.SHORTEST_WINDOW,
        t.OVERHEAD_MULTIPLE * ledger.yardstick.overhead_ns,
        t.SMALLEST_MULTIPLE * ledger.window(plan.smallest),
        window_for(ledger, ledger.upper_read_ns),
    )
