"""Tells when more trials will not help, and names the cause."""

from __future__ import annotations

from statistics import median

from calibrate._engine import causes
from calibrate._engine import constants as c
from calibrate._engine.claim import SLOW, VOID, Finding
from calibrate._engine.classify import STALLED
from calibrate._engine.estimate import launch_ns
from calibrate._engine.weigh import Evidence
from calibrate._model.observation import DIAGNOSIS, Request
from calibrate._model.verdicts import COUNT, NS, TIMES, Decision, failure
from calibrate._support.text import duration, ratio

GATE_LEAKED, LAUNCH_BLOCKED = "gate-leaked", "launch-blocked"


def diagnose(evidence: Evidence) -> Finding:
    """None while there is hope."""
    limits, level, here = evidence.limits, evidence.level, evidence.here
    smallest = evidence.estimate.smallest
    if len(smallest.trials) >= c.MEDIAN_OF and smallest.span_ns > limits.max_window_ns:
        return failure(
            "size-limit",
            "A trial at the smallest size already runs for longer than max_window.",
            (smallest.span_ns, limits.max_window_ns, NS),
            "Lower the smallest size, or raise max_window.",
        )
    voids, slow = (sum(each.standing == kind for each in here) for kind in (VOID, SLOW))
    allowed = c.MEDIAN_OF - 1 if level.span_ns >= c.LONG / 2 else c.PATIENCE // c.MEDIAN_OF
    last_window = evidence.last.at_limit or level.window_ns >= c.LONG
    if last_window and voids > allowed + c.MEDIAN_OF * (len(here) - voids):
        return no_room(evidence)
    return unexplained(evidence) if slow >= c.PATIENCE else None


def gate_fault(evidence: Evidence) -> Decision | None:
    held = [each for each in evidence.judged if each.request.hold_ns][-c.MEDIAN_OF :]
    if leaks := sum(each.outcome == GATE_LEAKED for each in held):
        return failure(
            "gate-does-not-hold",
            f"The {evidence.claim.words.work} finished while its gate was still closed.",
            (leaks, 0, COUNT),
            "Make it wait on the gate that hold() opens, and use a new gate in each trial.",
        )
    if sum(each.outcome == LAUNCH_BLOCKED for each in held) == c.MEDIAN_OF:
        return _launch_blocks(held[-1].seen.launch_ns, held[-1].request.launch_hold_ns)
    return None


def no_room(evidence: Evidence) -> Finding:
    """Why trials keep telling nothing, in the last window there is."""
    level, here, set_up = evidence.level, evidence.here, evidence.estimate.set_up_ns
    costs, late = level.yardstick, causes.overslept_ns(evidence)
    if not any(each.overlapped for each in level.trials):
        launch = launch_ns(level.trials)
        outlived = median(each.seen.read_ns + each.seen.remaining_ns for each in here)
        own_cost = c.SIZE_STEP * (costs.read_ns + costs.drain_ns)
        if outlived > max(launch - set_up, own_cost, c.SHORTEST_WINDOW):
            return failure(
                "bad-handle",
                f"The handle read as done at once, yet the trial ran on for {duration(outlived)}.",
                (outlived, costs.drain_ns, NS),
                "Pass the successor's handle, with a done= that is false while it runs.",
            )
        blocking = (
            c.SHORTEST_WINDOW if level is evidence.estimate.smallest else c.MEDIAN_OF * set_up
        )
        if launch > blocking:
            return _launch_blocks(launch, blocking)
    if late >= max(c.GIL_TURN / 4, level.window_ns / c.MEDIAN_OF):
        return causes.sleeps_delayed(evidence)
    if 2 * len(stalled := [each for each in here if each.outcome == STALLED]) > len(here):
        delay = median(each.delay_ns for each in stalled)
        summary = f"Most trials lost about {duration(delay)} waiting for a core."
        return causes.host_contention(summary, delay, stalled[0].tolerated_ns)
    return _too_short(evidence)


def _launch_blocks(launch: float, threshold_ns: float) -> Decision:
    return failure(
        "launch-blocks",
        f"The launch took {duration(launch)} and returned only when the successor had finished,"
        " so there is nothing for a read to overlap.",
        (launch, threshold_ns, NS),
        "Launch asynchronously, or give each task more work than its launch costs.",
    )


def _too_short(evidence: Evidence) -> Finding:
    window, read = evidence.level.window_ns, evidence.level.yardstick.read_ns
    flat = window <= 2 * evidence.estimate.smallest.window_ns
    if evidence.claim.places_reads and 0 < window <= read:
        # The read hides the successor's end, so find the longest sleep that it outlives.
        probes = causes.since_last_read(evidence, DIAGNOSIS)
        outlived = next((each for each in probes if each.observation.overlapped), None)
        if not outlived and len(probes) < c.PATIENCE // 4:
            return Request(evidence.last.size, DIAGNOSIS, lead_ns=round(read / 2 ** len(probes)))
        if outlived and outlived.seen.lead_ns >= outlived.request.lead_ns / 2:
            if outlived is probes[-1]:
                lead = outlived.request.lead_ns // 2
                return Request(evidence.limits.smallest, DIAGNOSIS, lead_ns=lead)
            window, flat = outlived.request.lead_ns, probes[-1].observation.overlapped
        else:
            flat = False
    needed = max(evidence.claim.shortest_window_ns, evidence.limits.margin * read)
    found = f"too short to decide in: {duration(window)}"
    if not evidence.claim.places_reads:
        return _limited(evidence, found, (window, needed, NS), flat=flat)
    found += f", {ratio(window / read)} the read's {duration(read)}"
    needed = c.USUAL_READ if window < c.USUAL_READ * read else evidence.limits.margin
    return _limited(evidence, found, (window / read, needed, TIMES), flat=flat)


def unexplained(evidence: Evidence) -> Finding:
    """Why slow reads neither stop nor convict."""
    window, bet = evidence.level.window_ns, evidence.bet
    if evidence.claim.places_reads and (finding := causes.hogged_host(evidence)):
        return finding
    stalls = sum(each.delay_ns >= bet.bar_ns for each in bet.controls) if bet else 0
    if window >= c.LONG or evidence.limits.gated or stalls > c.MEDIAN_OF:
        also = f", and {stalls} controls were as slow" if stalls else ""
        return failure(
            "too-noisy",
            f"In a window of {duration(window)} the delays come and go like noise{also}.",
            (len(evidence.slow), c.MEDIAN_OF, COUNT),
            "Run on a quieter machine, or allow a longer window with size and max_window.",
        )
    found = f"too short to tell a fault from a busy host: {duration(window)}"
    flat = window <= 2 * evidence.estimate.smallest.window_ns
    return _limited(evidence, found, (window, evidence.estimate.innocent_ns, NS), flat=flat)


def _limited(
    evidence: Evidence, found: str, figures: tuple[float, float, str], *, flat: bool
) -> Decision:
    limits, size, words = evidence.limits, evidence.last.size, evidence.claim.words
    if flat and any(high >= c.SIZE_STEP * low for low, high in zip(limits.smallest, size)):
        return failure(
            "size-has-no-effect",
            f"The window does not grow with the size, and is {found}.",
            figures,
            f"See that trial.size reaches the {words.work}, and that no compiler folds it away.",
        )
    advice = f"Raise max_window, or make the {words.read} cheaper and independent of trial.size."
    if size == limits.largest:
        advice = "A larger size would settle it: raise the largest, or give each unit more work."
    summary = f"The longest window that the limits allow is {found}."
    return failure("size-limit", summary, figures, advice)
