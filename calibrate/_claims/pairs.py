"""The window is the shorter activity, and the delay is what the pair takes beyond the longer."""

from __future__ import annotations

from collections.abc import Callable
from statistics import median, median_high, median_low

from calibrate._claims.no_work import no_work
from calibrate._claims.witness import another_look
from calibrate._engine.claim import (
    CLEAN,
    ROOM,
    SEEN,
    SLOW,
    STALLED,
    VOID,
    Aim,
    Claim,
    Figures,
    Finding,
    Words,
)
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import Judged
from calibrate._engine.levels import OUTVOTE_A_STALL, RECENT, Level
from calibrate._model.measurements import Pair
from calibrate._model.request import (
    BOTH,
    BOTH_REVERSED,
    CALIBRATION,
    COLD,
    CONTROL,
    DIAGNOSIS,
    EVIDENCE,
    FIRST,
    SECOND,
    WARM_UP,
    Request,
    Size,
)
from calibrate._model.units import MS
from calibrate._model.verdicts import NS, failure
from calibrate._support.text import duration

_SHORTEST_WINDOW_NS = 1 * MS  # waking a second thread must be a small part of it
_LONGEST_TICK_NS = 16 * MS  # Windows'; asyncio's is 1 ms elsewhere
_TICKS = 2.5  # in a window of more than two ticks, rounding cannot hide half of it
_CLEARLY_SIZED = 1.25  # times the smallest size's window
_COLD_MATTERS = 1 / 8  # of the tolerance
_MUCH_OF_IT = 1 / 3
_TRIES = 3  # to see a loss beside a busy core


class PairClaim(Claim):
    name = "runs-concurrently"
    measured_by = ("together", "at_once")
    innocent_ns = 20 * MS  # a time slice
    words = Words(
        passed="The two run concurrently: {rest} of the shorter one was hidden.",
        violated="The two do not run concurrently: {count} times they took {delay} more than the"
        " longer one alone, so only {rest} of the shorter one was hidden. That takes {window}.",
        slow="pairs lost too much",
        question="whether the two run concurrently",
        control="each activity alone",
        stack="While they took turns",
        suspect="loss",
        work="shorter activity",
        delay="loss",
    )

    def figures(self, seen: Pair, request: Request) -> Figures:
        is_whole = bool(seen.both_ns and seen.longer_ns)
        # A bet times one side only, and a stall in a run alone would hide as much of a loss. Then
        # the longer activity of earlier trials stands in.
        alone, alone_queued = request.own_ns, request.own_queued_ns
        if is_whole and not 0 < alone < seen.longer_ns - request.tolerance_ns:
            alone, alone_queued = seen.longer_ns, seen.alone_queued_ns
        lost = max(0, (seen.both_ns or seen.longer_ns) - alone) if alone else 0
        excused = min(lost, max(0, (seen.queued_ns or 0) - alone_queued))
        window, end = (seen.shorter_ns, SEEN) if seen.longer_ns else (request.window_ns, "")
        ran = seen.set_up_ns + seen.longer_ns
        figures = Figures(VOID, STALLED, lost, lost, window, end, ran, excused)
        if figures.net_ns > request.tolerance_ns:
            return figures._replace(standing=SLOW, outcome="not-hidden", to_the_end=True)
        if lost > request.tolerance_ns:
            return figures
        if not is_whole:
            return figures._replace(outcome="not-held")
        if window < ROOM * request.tolerance_ns:
            return figures._replace(outcome="too-short")
        return figures._replace(standing=CLEAN, outcome=CLEAN)

    def pilot(self, evidence: Evidence, size: Size, phase: str, window_ns: float) -> Request:
        if phase == WARM_UP:
            return Request(size, phase, runs=(BOTH,))
        if phase == CALIBRATION:
            warming = _warming(evidence.smallest.trials[:RECENT], _tolerance(evidence, window_ns))
            return Request(size, phase, runs=(*warming, FIRST, SECOND))
        return Request(size, phase, runs=(COLD, *_shuffled_runs(evidence)))

    def subject(self, evidence: Evidence, aim: Aim) -> Request:
        level, tolerance = evidence.level, _tolerance(evidence, aim.window_ns)
        if aim.is_bet:
            warming: tuple[str, ...] = (
                (COLD,) if self._cold_start_to_allow(evidence) is None else ()
            )
            runs, own = (*warming, _both(evidence)), self.longer_alone_in_a_bet(evidence, level)
        else:
            warming = _warming(level.trials[: 2 * RECENT], tolerance, OUTVOTE_A_STALL)
            runs, own = (*warming, *_shuffled_runs(evidence)), typical(level, lambda s: s.longer_ns)
        return Request(
            evidence.size,
            EVIDENCE,
            runs=runs,
            window_ns=round(aim.window_ns),
            at_limit=aim.at_limit,
            tolerance_ns=tolerance,
            own_ns=own,
            own_queued_ns=typical(level, lambda seen: seen.alone_queued_ns),
        )

    def longer_alone_in_a_bet(self, evidence: Evidence, level: Level) -> int:
        """With any cold start, which the trials that were not warmed have had already."""
        cold = self._cold_start_to_allow(evidence) or 0
        return typical(level, lambda seen: seen.longer_ns + (cold if seen.cold_ns else 0))

    def _cold_start_to_allow(self, evidence: Evidence) -> int | None:
        """What a cold start adds to both sides of a bet. None if it could pass for the loss.

        Only then is it worth warming them, which doubles the bet's time.
        """
        if not (costs := _cold_costs(evidence.slow[:RECENT])):
            return None
        cost, loss = max(0, median_high(costs)), evidence.slow[-1].figures.net_ns
        return cost if cost <= max(self.innocent_ns, loss / 2) else None

    def control(self, evidence: Evidence, subject: Request) -> Request:
        """Both alone, since either of the two can be the one that the host holds up."""
        return subject._replace(phase=CONTROL, runs=(*subject.runs[:-1], FIRST, SECOND))

    def least_window(self, evidence: Evidence) -> float:
        return _SHORTEST_WINDOW_NS

    def proof_window(self, evidence: Evidence) -> float:
        """A timer rounds a brief sleep up to its tick, and two in turn can end on the same tick."""
        # Any sleep of a millisecond or more takes at least one tick.
        first = evidence.smallest if self.limits.in_seconds else evidence.tally.run[0].request
        return _TICKS * min(first.window_ns, _LONGEST_TICK_NS)

    def broken(self, evidence: Evidence) -> Finding:
        return no_work(evidence, _SHORTEST_WINDOW_NS)

    def doubt_violation(self, evidence: Evidence) -> Finding:
        """If an unrelated busy thread slows an activity as much, the host lacks a core."""
        probes = [each.seen for each in evidence.diagnoses if each.request.crowded]
        first = typical(evidence.level, lambda seen: seen.first_ns)
        second = typical(evidence.level, lambda seen: seen.second_ns)
        losses = [min(seen.first_ns - first, seen.second_ns - second) for seen in probes]
        lost = median(each.figures.net_ns for each in evidence.held)
        if any(each < _MUCH_OF_IT * lost for each in losses):
            return None
        if len(probes) < _TRIES:
            last = evidence.held[-1].request
            runs = (*last.runs[:-1], FIRST, SECOND)
            return Request(evidence.size, DIAGNOSIS, runs=runs, crowded=True, own_ns=last.own_ns)
        return failure(
            "host-contention",
            f"Together they lost {duration(lost)}, but each also loses {duration(min(losses))}"
            " beside unrelated busy work.",
            (min(losses), _MUCH_OF_IT * lost, NS),
            "Leave a core free for each of them.",
        )

    def witness(self, evidence: Evidence) -> Request | None:
        last = evidence.held[-1].figures
        # The second one waits for as long as it loses, and until the first has ended.
        return another_look(evidence, max(last.window_ns - last.net_ns / 2, last.window_ns / 2))

    def violation_notes(self, evidence: Evidence) -> list[str]:
        last = evidence.held[-1].request
        if last.tolerance_ns >= last.window_ns / evidence.limits.margin / ROOM:
            return []
        return [
            f"At the smallest size the shorter one takes {duration(evidence.smallest.window_ns)},"
            " and that overlaps. It is what the size adds that takes turns."
        ]


def _tolerance(evidence: Evidence, window_ns: float) -> int:
    """Half the window. But a fixed latency that overlaps must not hide work that does not."""
    margin, smallest = evidence.limits.margin, evidence.smallest
    tolerance = window_ns / margin
    if window_ns >= _CLEARLY_SIZED * smallest.window_ns:
        fixed = min(evidence.overhead_ns, smallest.window_ns)
        losses = [each.figures.delay_ns for each in smallest.trials if each.seen.both_ns]
        fixed_loss = median(losses[-RECENT:]) * fixed / max(1, smallest.window_ns)
        tolerance = min(tolerance, fixed_loss + (window_ns - fixed) / margin)
    return max(1, round(tolerance))


def _warming(trials: list[Judged], tolerance_ns: int, samples: int = 1) -> tuple[str, ...]:
    """A first run that is not timed, unless so many trials show that a cold start costs little."""
    costs = _cold_costs(trials)
    is_warm = len(costs) >= samples and median_high(costs) <= _COLD_MATTERS * tolerance_ns
    return () if is_warm else (COLD,)


def _cold_costs(trials: list[Judged]) -> list[int]:
    pairs = (each.seen for each in trials)
    return [seen.cold_ns - seen.both_ns for seen in pairs if seen.cold_ns and seen.both_ns]


def _shuffled_runs(evidence: Evidence) -> list[str]:
    """A random order, so that neither a cold start nor drift favours one of the runs."""
    runs = [FIRST, SECOND, _both(evidence)]
    evidence.dice("order").shuffle(runs)
    return runs


def _both(evidence: Evidence) -> str:
    """Only one is polled at a time. Work that needs our polling loses whenever it comes second."""
    return evidence.dice("drain").choice((BOTH, BOTH_REVERSED))


def typical(level: Level, figure: Callable[[Pair], int]) -> int:
    """On the slowest rank."""
    ranks = (each.by_rank for each in level.trials[-RECENT:])
    return median_low(max(figure(s) for s in by_rank if isinstance(s, Pair)) for by_rank in ranks)
