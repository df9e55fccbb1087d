"""Works with the window there is, once it cannot grow."""

from __future__ import annotations

from calibrate._engine import accusation, diagnosis, failures, patterns
from calibrate._engine import thresholds as t
from calibrate._engine.ledger import CONTROL, Ledger, slowest_read
from calibrate._engine.records import WAITS, Decision, Observation, Request, Size, Standing, Steps
from calibrate._engine.rounds import Round


def survey(ledger: Ledger, size: Size, needed: int) -> Steps[Decision | Round]:
    """A violation or a failure, or else a round with enough clean reads to pass."""
    plan = ledger.plan
    times = t.MEDIAN_OF if ledger.span(size) > t.BLOCKED else t.IDLE_TRIALS_AT_LIMIT
    ledger.adopt_idle((yield from ledger.repeat(Request(size, CONTROL, idle=True), times)))

    reads, may_be_contention = Round(ledger, size, needed, survey=True), plan.claim != WAITS
    while reads.owed > 0:
        if reads.voids > t.IDLE_TRIALS_AT_LIMIT + t.MISSES_AT_LIMIT * reads.weighed:
            return (yield from diagnosis.no_room(ledger, size))
        if (yield from reads.step()).standing is not Standing.SUSPECT:
            continue
        if accusers := _accusers(ledger, reads):
            verdict = yield from accusation.cross_examine(ledger, reads, accusers, at_limit=True)
            return verdict or failures.controls_as_long(ledger, size, accusers)
        if may_be_contention and patterns.stopped_growing(ledger, reads):
            ledger.adopt_reads([slowest_read(each) for each in reads.suspects])
            reads, may_be_contention = Round(ledger, size, needed, survey=True), False
        elif len(reads.suspects) > t.HOPELESS_SUSPECTS and reads.owed > t.HOPELESS * plan.trials:
            return (yield from _undecided(ledger, reads))
    return reads


def _accusers(ledger: Ledger, reads: Round) -> list[Observation]:
    if accusers := patterns.outgrew_time_slices(ledger, reads):
        return accusers
    if ledger.plan.claim == WAITS:
        return list(reads.suspects) if len(reads.suspects) >= t.TRIAL_AFTER_TRIAL else []
    waited = patterns.waited_trial_after_trial(ledger, reads)
    return waited or patterns.took_a_fixed_share(ledger, reads)


def _undecided(ledger: Ledger, reads: Round) -> Steps[Decision]:
    if ledger.window(reads.size) < t.LEAST_AIM * ledger.yardstick.read_ns:
        return (yield from diagnosis.no_room(ledger, reads.size))
    contention = yield from accusation.host_contention(ledger, reads.size, reads.suspects)
    return contention or failures.unexplained(ledger, reads.size, reads.suspects, len(reads.clean))
