"""Innocent causes that make a claim look true, or false. A claim names those that apply to it.

Each takes the evidence, and gives a trial that it needs, or a failure, or None for all clear.
"""

from __future__ import annotations

from statistics import fmean, median, pstdev

from calibrate._engine import constants as c
from calibrate._engine.claim import Finding
from calibrate._engine.classify import Judged
from calibrate._engine.estimate import has_grown
from calibrate._engine.weigh import Evidence
from calibrate._model.observation import CONTROL, DIAGNOSIS, EVIDENCE, Request
from calibrate._model.verdicts import NS, Decision, failure
from calibrate._support.text import duration


def since_last_read(evidence: Evidence, phase: str) -> list[Judged]:
    later = evidence.judged[evidence.reads[-1].observation.number :]
    return [each for each in later if each.request.phase == phase]


def own_cost(evidence: Evidence) -> Finding:
    """The read may cost more at this size, with nothing to wait for."""
    idle, base = evidence.level.idle, evidence.estimate.smallest.yardstick
    unsure = not idle or (has_grown(idle, base) and len(idle) < c.MEDIAN_OF)
    if unsure and evidence.last.size != evidence.limits.smallest:
        return Request(evidence.last.size, CONTROL, idle=True)
    return None


def late_load(evidence: Evidence) -> Finding:
    """The window may be all queueing for a core, in which no read can wait."""
    costs = evidence.estimate.smallest.yardstick
    controls = [each for each in since_last_read(evidence, CONTROL) if not each.request.idle]
    windows = [evidence.claim.window(each.seen, costs) for each in controls]
    short = any(window < evidence.level.window_ns / 2 for window in windows)
    if short or len(controls) >= c.MEDIAN_OF or evidence.last.at_limit:
        return None
    return Request(evidence.limits.smallest, CONTROL)


def unpolled(evidence: Evidence) -> Finding:
    """The successor may advance only while we ask after it, and so overlap with nothing."""
    window, size = evidence.level.window_ns, evidence.last.size
    leads, left = [], []
    for each, seen in ((each, each.seen) for each in evidence.run):
        leads.append(each.request.lead_ns + seen.overslept_ns if seen.reads else seen.lead_ns)
        left.append(seen.span_ns - seen.launch_ns - leads[-1])
    if len(leads) >= c.RECENT and _correlation(leads, left) <= c.ADVANCES:
        return None
    probes = [each for each in since_last_read(evidence, DIAGNOSIS) if not each.request.crowded]
    for each in probes:
        slept = each.request.lead_ns / 2  # a native probe may be unable to sleep
        if not any(m.pending_before and m.lead_ns >= slept for m in each.observation.by_rank):
            return None
    if len(probes) < c.MEDIAN_OF:
        at_least = (0, c.TIME_SLICE, c.LONG / 2)[len(probes)]
        return Request(size, DIAGNOSIS, lead_ns=round(max(2 * window * 2 ** len(probes), at_least)))
    slept = probes[-1].seen.lead_ns
    return failure(
        "needs-polling",
        f"The successor advances only when it is polled: it takes {duration(window)}, yet was"
        f" still pending after a sleep of {duration(slept)}. It overlaps with nothing.",
        (slept, window, NS),
        "Turn on the runtime's asynchronous progress, or drive the successor from a thread.",
    )


def _correlation(xs: list[int], ys: list[int]) -> float:
    spread = pstdev(map(float, xs)) * pstdev(map(float, ys))
    return (fmean(x * y for x, y in zip(xs, ys)) - fmean(xs) * fmean(ys)) / spread if spread else 0


def witness(evidence: Evidence) -> Finding:
    """Not a cause, but a trial that finds the line, where looking for it would change the delay."""
    looks = [each for each in since_last_read(evidence, DIAGNOSIS) if each.request.witness_ns]
    if len(looks) >= c.MEDIAN_OF or any(each.seen.stack_caught for each in looks):
        return None
    last = evidence.slow[-1]
    return Request(last.request.size, DIAGNOSIS, witness_ns=round(last.delay_ns / 2))


def leaky_gate(evidence: Evidence) -> Finding:
    """The work may be pending only because it is slow. Sleep until it would have ended unheld."""
    proofs = [j for j in evidence.judged if j.request.phase == DIAGNOSIS and j.request.hold_ns]
    if sum(each.seen.pending_before for each in proofs) >= c.MEDIAN_OF:
        return None
    lead = round(c.MEDIAN_OF * evidence.estimate.smallest.span_ns + c.SHORTEST_WINDOW / 2)
    hold = min(each.request.hold_ns for each in evidence.reads if each.request.hold_ns)
    launch_hold = round(c.LONG + c.MEDIAN_OF * evidence.estimate.set_up_ns)
    return Request(
        evidence.last.size, DIAGNOSIS, lead_ns=lead, hold_ns=hold, launch_hold_ns=launch_hold
    )


def overslept_ns(evidence: Evidence) -> float:
    """How late our own sleeps ended while the work ran."""
    slept = [each.observation for each in evidence.here if each.request.lead_ns]
    return median([max(seen.overslept_ns for seen in each.by_rank) for each in slept] or [0])


def hogged_host(evidence: Evidence) -> Finding:
    """The work may hold the read up only by taking the CPU or the GIL from it."""
    long = evidence.bet.held if evidence.bet else evidence.slow or evidence.run[-2:]
    if not long[0].seen.in_process:
        return None
    read, late = median(each.seen.read_ns for each in long), overslept_ns(evidence)
    turns = median(each.seen.times_blocked for each in long)
    # In a short window, or in many turns for the GIL, a sleep's delay explains the whole read.
    in_turns = late >= c.GIL_TURN and turns * c.TIME_SLICE / 2 >= read
    if in_turns or late >= max(c.GIL_TURN / 4, read / c.MEDIAN_OF):
        return sleeps_delayed(evidence)
    # Short work that hogs the GIL runs whole while we sleep, so that reads miss it.
    missed = any(j.request.phase == EVIDENCE and not j.seen.pending_before for j in evidence.here)
    if late < c.GIL_TURN / 4 and not (missed and read < c.TIME_SLICE):
        return None
    return crowded(evidence, Request(evidence.limits.smallest, DIAGNOSIS, idle=True, crowded=True))


def crowded(evidence: Evidence, probe: Request) -> Finding:
    """The delay may be as long beside any busy thread."""
    long = evidence.bet.held if evidence.bet else evidence.slow or evidence.run[-2:]
    delay = median(each.seen.read_ns for each in long)
    probes = [each for each in evidence.judged if each.request.crowded]
    beside = max((m.read_ns for each in probes for m in each.observation.by_rank), default=0)
    if beside < delay / c.MEDIAN_OF:
        # A thread that shares our core loses every race for the GIL, so one try is not enough.
        return probe if len(probes) < c.MEDIAN_OF else None
    return host_contention(
        f"The delay was {duration(delay)}, but also {duration(beside)} beside an unrelated busy"
        " thread: it is competition for the CPU or the GIL.",
        beside,
        delay / c.MEDIAN_OF,
    )


def sleeps_delayed(evidence: Evidence) -> Decision:
    late = overslept_ns(evidence)
    return host_contention(
        f"While the successor runs, even a plain sleep ends {duration(late)} late: it competes"
        " for the CPU or the GIL, and a wait cannot be told from that.",
        late,
        c.GIL_TURN / 4,
    )


def host_contention(summary: str, found_ns: float, threshold_ns: float) -> Decision:
    advice = (
        "Leave a core free, and use work that releases the GIL (such as"
        " calibrate.successors.on_thread) or runs in another process."
    )
    return failure("host-contention", summary, (found_ns, threshold_ns, NS), advice)
