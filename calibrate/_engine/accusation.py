"""Rules out the innocent causes before a runtime is accused."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

from calibrate._engine import failures
from calibrate._engine import thresholds as t
from calibrate._engine.ledger import CONTROL, DIAGNOSIS, Ledger
from calibrate._engine.patterns import chance_of
from calibrate._engine.records import (
    VIOLATION,
    WAITS,
    Decision,
    Observation,
    Request,
    Size,
    Steps,
)
from calibrate._engine.rounds import Round
from calibrate._support.text import duration


def cross_examine(
    ledger: Ledger, reads: Round, accusers: Sequence[Observation], *, at_limit: bool
) -> Steps[Decision | None]:
    """A violation, unless the host or chance explains the accusing reads.

    None if the matter is still open: the device sped up, or long reads were too few.
    """
    if ledger.plan.claim != WAITS:
        contention = yield from host_contention(ledger, reads.size, accusers)
        if contention:
            return contention
    excesses = sorted(ledger.excess(each.seen) for each in accusers)
    # A late read leaves less of the successor, so for `waits` the early ones are compared.
    typical = excesses[len(excesses) * 3 // 4] if ledger.plan.claim == WAITS else median(excesses)
    controls, blameless = yield from _run_controls(ledger, reads, min(typical, t.LONG))
    if controls is None:
        return None if blameless else failures.controls_as_long(ledger, reads.size, accusers)
    summary = _summary(ledger, accusers, at_limit=at_limit)
    return Decision(VIOLATION, summary, deciding=(*accusers, *controls))


def host_contention(
    ledger: Ledger, size: Size, long_reads: Sequence[Observation]
) -> Steps[Decision | None]:
    """A failure, if the successor delays these reads only by hogging the CPU or the GIL."""
    if not long_reads[0].seen.in_process:
        return None
    read, overshoot = median(each.seen.read_ns for each in long_reads), ledger.sleep_overshoot(size)
    turns = median(each.seen.times_blocked for each in long_reads)
    if overshoot >= t.DELAYED_SLEEP:
        # In a short window, or in many turns for the GIL, the same delay explains the whole read.
        in_turns = overshoot >= t.GIL_TURN and turns * t.TIME_SLICE >= read
        if in_turns or overshoot >= t.ABOUT_AS_SLOW * read:
            return failures.sleeps_delayed(ledger, size)
    elif read >= t.TIME_SLICE or (yield from _outlives_a_nap(ledger, size)):
        return None
    elif ledger.window(size) >= t.NEAR_ENOUGH * t.SHORTEST_WINDOW:  # a nap would have fitted
        return failures.sleeps_delayed(ledger, size)
    beside = Request(ledger.plan.smallest, DIAGNOSIS, idle=True, crowded=True)
    crowded = yield from ledger.repeat(beside, t.CROWDED_TRIALS)
    beside_spinner = max(seen.read_ns for each in crowded for seen in each.by_rank)
    if beside_spinner >= t.ABOUT_AS_SLOW * read:
        return failures.slow_beside_spinner(beside_spinner, read, (*long_reads, *crowded))
    return None


def _outlives_a_nap(ledger: Ledger, size: Size) -> Steps[bool]:
    """A short successor that hogs the GIL runs whole in one turn, while we sleep."""
    naps = yield from ledger.repeat(
        Request(size, DIAGNOSIS, lead_ns=t.SHORTEST_SLEEP), t.IDLE_TRIALS
    )
    return 2 * sum(each.overlapped for each in naps) > len(naps)


def _run_controls(
    ledger: Ledger, reads: Round, excess_ns: float
) -> Steps[tuple[list[Observation] | None, bool]]:
    """Fresh controls, once chance cannot explain why only the large successor has long reads.

    And whether every control was short.
    """
    plan = ledger.plan

    # Settled now: a long control would make its own size's window look long.
    small = {size for size in ledger.sizes if ledger.window(size) < t.ABOUT_AS_SLOW * excess_ns}
    if plan.claim == WAITS:
        small.add(plan.smallest)
    small.discard(reads.size)

    def long(observations: Sequence[Observation]) -> int:
        return sum(ledger.excess(each.seen) >= t.AS_LONG * excess_ns for each in observations)

    if plan.claim == WAITS and plan.smallest not in small:
        return None, False
    control = Request(plan.smallest, CONTROL, idle=plan.smallest not in small)
    fresh = yield from ledger.repeat(control, t.MEDIAN_OF - 1)
    window = ledger.window(reads.size)
    for _ in range(t.CONTROL_ROUNDS):
        fresh = [*fresh[1 - t.MEDIAN_OF :], (yield from ledger.run(control))]
        controls = [each for size in small for each in ledger.at(size)]
        if plan.claim != WAITS:
            controls += [o for o in ledger.observations if o.request.idle and not o.request.crowded]
        tested = reads.weighed
        chance = chance_of(long(reads.suspects), tested, long(controls), len(controls))
        # Old controls cannot speak for a machine that has only now slowed down.
        if (
            chance <= t.BY_CHANCE
            and 2 * long(fresh) < len(fresh)
            and 4 * long(controls) <= len(controls)
        ):
            return fresh, True
        if len(controls) >= t.IDLE_TRIALS_AT_LIMIT and 2 * long(controls) > len(controls):
            break
        if window >= t.LONG and ledger.window(reads.size) < window / 2:
            break
        # Controls are cheap, and up to a point as telling.
        if long(controls) or len(controls) > min(t.CONTROLS_PER_READ * tested, t.MOST_CONTROLS):
            yield from reads.step()
    return None, not long(controls)


def _summary(ledger: Ledger, accusers: Sequence[Observation], *, at_limit: bool) -> str:
    excess = duration(ledger.typical_excess(accusers))
    if ledger.plan.claim == WAITS:
        return (
            f"The read does not wait for the successor: {len(accusers)} reads returned with"
            f" {excess} of it still to run, and that time grows with the size."
        )
    idle = duration(ledger.idle_read_ns)
    if at_limit:
        longest = duration(max(ledger.yardstick.window(each.seen) for each in accusers))
        return (
            f"The read waits for the successor in every window there is, the longest {longest}:"
            f" {len(accusers)} reads were held for {excess}, against {idle} when idle."
        )
    return (
        f"The read waits for the successor: it grew with the window until {len(accusers)} reads"
        f" were held for {excess}, against {idle} when idle."
    )
