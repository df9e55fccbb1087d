"""Extra trials that find out why a window is of no use."""

from __future__ import annotations

from statistics import correlation, median

from calibrate._engine import failures
from calibrate._engine import thresholds as t
from calibrate._engine.ledger import DIAGNOSIS, Ledger
from calibrate._engine.records import Decision, Request, Size, Steps
from calibrate._engine.rounds import Round

_HALVINGS = 10


def no_room(ledger: Ledger, size: Size) -> Steps[Decision]:
    """Name the cause of reads that keep missing the successor at the last size there is."""
    trials, smallest = ledger.at(size), ledger.plan.smallest
    if not any(each.overlapped for each in trials):
        launch, set_up = ledger.launch(size), ledger.launch(smallest)
        outlived = median(each.seen.read_ns + each.seen.remaining_ns for each in trials)
        own_cost = ledger.yardstick.read_ns + ledger.yardstick.drain_ns
        if outlived > max(launch - set_up, t.SHORT_READ * own_cost, t.SHORTEST_WINDOW):
            return failures.done_too_early(ledger, size, outlived)
        blocking = t.SHORTEST_WINDOW if size == smallest else t.SMALLEST_MULTIPLE * set_up
        if launch > blocking:
            return failures.launch_blocks(launch, blocking, trials)
    if ledger.sleep_overshoot(size) >= max(t.DELAYED_SLEEP, t.ABOUT_AS_SLOW * ledger.window(size)):
        return failures.sleeps_delayed(ledger, size)
    window, flat = yield from _sound(ledger, size)
    return failures.window_too_short(ledger, size, window, flat=flat)


def _sound(ledger: Ledger, size: Size) -> Steps[tuple[float, bool]]:
    """The window at `size`, and whether the smallest size's is about as long."""
    smallest, window = ledger.plan.smallest, ledger.window(size)
    varied = any(high >= t.SIZE_STEP * low for low, high in zip(smallest, size, strict=True))
    if window > ledger.yardstick.read_ns or not window:
        return window, varied and window <= 2 * ledger.window(smallest)
    # The read hides the successor's end, so find the longest sleep that it outlives.
    lead = round(ledger.yardstick.read_ns)
    for _ in range(_HALVINGS):
        probe = yield from ledger.run(Request(size, DIAGNOSIS, lead_ns=lead))
        if probe.seen.lead_ns < lead / 2:  # a native probe that cannot sleep
            return window, False
        if probe.overlapped:
            break
        lead //= 2
    at_smallest = yield from ledger.repeat(Request(smallest, DIAGNOSIS, lead_ns=lead // 2), 2)
    return lead, varied and any(each.overlapped for each in at_smallest)


def unpolled(ledger: Ledger, reads: Round) -> Steps[Decision | None]:
    """A failure, if the successor does not end while nobody asks after it."""
    window = ledger.window(reads.size)
    leads = [each.seen.lead_ns for each in reads.clean]
    left = [each.seen.remaining_ns for each in reads.clean]
    if max(leads) < window / t.SHORT_READ:  # a native probe that cannot sleep
        return None
    varied = len(leads) >= t.TRIAL_AFTER_TRIAL and len(set(leads)) > 1 and len(set(left)) > 1
    if varied and correlation(leads, left) <= t.ADVANCES_BY_ITSELF:
        return None
    probes = []
    for doublings, at_least in enumerate(t.UNPOLLED_SLEEPS, 1):
        request = Request(
            reads.size, DIAGNOSIS, lead_ns=round(max(2**doublings * window, at_least))
        )
        probes.append((yield from ledger.run(request)))
        seen = probes[-1].by_rank
        if not any(each.pending_before and each.lead_ns >= request.lead_ns / 2 for each in seen):
            return None
    return failures.needs_polling(window, probes)
