"""Finds work that delays a read only by taking its CPU or the GIL. Idle controls miss that."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median, median_low

from calibrate._claims.reads.own_cost import has_grown, own_cost
from calibrate._engine import failures
from calibrate._engine.claim import Claim, Finding
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import Judged
from calibrate._model.request import DIAGNOSIS, Request
from calibrate._model.verdicts import NS, Decision
from calibrate._support.times import MS, duration

_FEW_TURNS = range(1, 4)  # a read that blocked this seldom was not taking turns for the GIL
_LATE_SLEEP_NS = 1 * MS  # on a free core, a sleep ends well within this
_SHORT_WORK_NS = 20 * MS  # shorter work that hogs the GIL can run to its end while we sleep
_MUCH_OF_IT = 1 / 3
_TRIES = 3  # one is not enough: a busy thread on our own core loses every race for the GIL

_ADVICE = (
    "Leave a core free, and use work that releases the GIL, as a sleep or a native call does, or"
    " that runs in another process."
)


def hogged_host(claim: Claim, evidence: Evidence, long_reads: Sequence[Judged]) -> Finding:
    if not long_reads[0].seen.in_process:
        return None
    read, late = median(each.seen.read_ns for each in long_reads), _overslept_ns(evidence)
    turns = median_low(each.seen.times_blocked for each in long_reads)
    if late >= max(_LATE_SLEEP_NS, _MUCH_OF_IT * read):
        return _sleeps_are_late(claim, late)
    missed = any(not each.seen.pending_before for each in evidence.level.subjects)
    if turns not in _FEW_TURNS or late >= _LATE_SLEEP_NS or (missed and read < _SHORT_WORK_NS):
        return _as_slow_beside_a_spinner(claim, evidence, read)
    return None


def sleeps_miss_the_window(claim: Claim, evidence: Evidence) -> Decision | None:
    late, is_ours = _overslept_ns(evidence), evidence.trials[-1].seen.in_process
    is_late = late >= max(_LATE_SLEEP_NS, _MUCH_OF_IT * evidence.level.window_ns)
    return _sleeps_are_late(claim, late) if is_late and is_ours else None


def _overslept_ns(evidence: Evidence) -> float:
    """How late our own sleeps ended while the work ran."""
    slept = [each for each in evidence.level.subjects if each.request.lead_ns]
    return float(median([each.seen.overslept_ns for each in slept] or [0]))


def _as_slow_beside_a_spinner(claim: Claim, evidence: Evidence, read_ns: float) -> Finding:
    probes = [each for each in evidence.diagnoses if each.request.crowded]
    beside = max((each.seen.read_ns for each in probes), default=0)
    own = own_cost(evidence, evidence.size).typical_ns
    if beside - own <= _MUCH_OF_IT * max(own, read_ns - own):
        size = evidence.size if has_grown(evidence, evidence.level) else evidence.limits.smallest
        probe = Request(size, DIAGNOSIS, idle=True, crowded=True)
        return probe if len(probes) < _TRIES else None
    return failures.contention(
        f"The {claim.words.suspect} took {duration(read_ns)}, but also {duration(beside)} beside an"
        " unrelated busy thread: it is competition for the CPU or the GIL.",
        (beside, _MUCH_OF_IT * read_ns, NS),
        _ADVICE,
    )


def _sleeps_are_late(claim: Claim, late_ns: float) -> Decision:
    return failures.contention(
        f"While the {claim.words.work} runs, even a plain sleep ends {duration(late_ns)} late, and"
        " a wait cannot be told from that.",
        (late_ns, _LATE_SLEEP_NS, NS),
        _ADVICE,
    )
