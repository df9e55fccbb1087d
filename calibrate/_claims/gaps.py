"""What the GIL and loop claims share: the window is a call, and the delay a heartbeat's gap."""

from __future__ import annotations

from statistics import median

from calibrate._claims import planted
from calibrate._claims.witness import another_look
from calibrate._engine.claim import CLEAN, ROOM, SEEN, SLOW, STALLED, VOID, Aim, Claim, Figures
from calibrate._engine.evidence import Evidence
from calibrate._engine.levels import RECENT
from calibrate._engine.suspicion import above_the_controls, compared_controls
from calibrate._model.limits import Limits
from calibrate._model.measurements import Beats
from calibrate._model.request import CALIBRATION, CONTROL, DIAGNOSIS, EVIDENCE, Request, Size
from calibrate._model.units import MS
from calibrate._model.verdicts import NS, Decision, failure
from calibrate._support.text import duration

_STALL_NS = 10 * MS  # a longer gap is a fault in itself, however long the call
_LONGEST_WAKE_NS = 10 * MS  # of the time in which both threads queued, what may not have overlapped
_LONG_ABSENCE_SHARE, _LONG_ABSENCE_NS = 1 / 4, 25 * MS  # of the call, or a time slice
_BUSY_SHARE = 1 / 4  # of a call, in CPU time; the heartbeat alone takes less


class HeartbeatClaim(Claim):
    measured_by = ("call",)

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self.innocent_ns = limits.within_ns or _STALL_NS

    def figures(self, seen: Beats, request: Request) -> Figures:
        window = max(1, seen.call_ns - seen.call_queued_ns)
        end, excused = "" if request.idle else SEEN, _excused(seen)
        figures = Figures(
            CLEAN, CLEAN, seen.gap_ns, seen.gap_ns, window, end, seen.span_ns, excused
        )
        is_slow = figures.net_ns > request.tolerance_ns
        if request.phase == DIAGNOSIS and request.planted_ns:
            return planted.judged(figures, is_seen=is_slow or not seen.can_be_held)
        if is_slow:
            return figures._replace(
                standing=SLOW, outcome=SLOW, to_the_end=2 * figures.net_ns > window
            )
        # A very brief call can show that it has no long stall, but not that its share is small.
        is_a_share = request.tolerance_ns < self.innocent_ns
        if is_a_share and window < ROOM * request.tolerance_ns:
            return figures._replace(standing=VOID, outcome="too-short")
        if _was_away(seen, request):
            return figures._replace(standing=VOID, outcome=STALLED)
        return figures

    def pilot(self, evidence: Evidence, size: Size, phase: str, window_ns: float) -> Request:
        is_sized = phase == CALIBRATION and evidence.limits.sized
        tolerance = self._tolerance(evidence, window_ns) if is_sized else self.innocent_ns
        return Request(size, phase, tolerance_ns=round(tolerance))

    def subject(self, evidence: Evidence, aim: Aim) -> Request:
        sized = evidence.limits.sized
        # No window is left that could dwarf a gap, and `within` asks that it be tolerated.
        is_share = sized and not (aim.at_limit and self.limits.within_ns)
        tolerance = self._tolerance(evidence, aim.window_ns) if is_share else self.innocent_ns
        return Request(
            evidence.size,
            EVIDENCE,
            window_ns=round(aim.window_ns),
            at_limit=aim.at_limit and sized,
            tolerance_ns=round(tolerance),
        )

    def control(self, evidence: Evidence, subject: Request) -> Request:
        """Of the same size, so that the set-up before it is the same too."""
        recent = [each.seen for each in evidence.level.trials[-RECENT:]]
        calls = sorted(seen.call_ns for seen in recent)
        as_long = max(ROOM * median(calls), *calls[-2:-1], 0)
        # Where the kernel excuses nothing, a sleep would be kinder than a call that takes a core.
        takes_a_core = any(seen.cpu_ns > _BUSY_SHARE * seen.call_ns for seen in recent[-2:])
        crowded = takes_a_core and recent[-1].queued_ns is None
        return Request(
            subject.size,
            CONTROL,
            idle=True,
            lead_ns=round(as_long),
            crowded=crowded,
            planted_ns=_tolerated_hold(evidence),
        )

    def preparation(self, evidence: Evidence, subject: Request) -> Request | None:
        return planted.fault_to_see(evidence, subject)

    def least_window(self, evidence: Evidence) -> float:
        if not evidence.limits.sized:
            return 0.0
        return evidence.limits.margin * planted.finest_tolerance(evidence)

    def broken(self, evidence: Evidence) -> Decision | None:
        if blind := planted.blindness(evidence, "stall", "the heartbeat"):
            return blind
        return self._bystander(evidence) if evidence.slow else None

    def witness(self, evidence: Evidence) -> Request | None:
        return another_look(evidence, evidence.held[-1].figures.net_ns / 2)

    def violation_notes(self, evidence: Evidence) -> list[str]:
        looks = [each.seen for each in evidence.diagnoses if each.request.witness_ns]
        telling = [seen for seen in looks if seen.stack_caught or seen.remark]
        return [seen.remark for seen in telling[-1:] if seen.remark]

    def pass_notes(self, evidence: Evidence) -> list[str]:
        first, run = evidence.trials[0], evidence.tally.run
        notes = [run[-1].seen.remark] if run[-1].seen.remark else []
        if first.figures.net_ns > self.innocent_ns:
            where = f" It was at:\n{first.seen.stack.rstrip()}" if first.seen.stack else ""
            notes.append(
                f"The first call alone stalled, for {duration(first.figures.net_ns)}.{where}"
            )
        took, tolerance = median(t.figures.window_ns for t in run), run[-1].request.tolerance_ns
        if not evidence.limits.sized or tolerance > ROOM * took / evidence.limits.margin:
            why = "Within these limits" if evidence.limits.sized else "With no size"
            notes.append(
                f"{why}, only a stall of over {duration(tolerance)} fails a call of"
                f" {duration(took)}."
            )
        return notes

    def _tolerance(self, evidence: Evidence, window_ns: float) -> float:
        """Never more than a stall, which a longer window must not dilute."""
        return min(max(window_ns / evidence.limits.margin, planted.FINEST_NS), self.innocent_ns)

    def _bystander(self, evidence: Evidence) -> Decision | None:
        """Controls keep stalling, and in a window long enough to show more, so do the calls."""
        controls = compared_controls(evidence, RECENT)
        gaps = [each.figures.net_ns - each.request.planted_ns for each in controls]  # less our own
        stalls = [each for each in gaps if each > self.innocent_ns]
        if len(stalls) < 2 or evidence.tally.convicts:
            return None
        gap, last = median(stalls), evidence.slow[-1]
        is_long = last.figures.window_ns >= evidence.limits.margin * gap
        can_grow = evidence.limits.sized and not (is_long or last.request.at_limit)
        latest = max(each.figures.net_ns for each in evidence.slow[-2:])
        if can_grow or latest >= above_the_controls(evidence):
            return None
        return failure(
            "host-contention",
            f"In {len(stalls)} of {len(gaps)} controls the heartbeat stalled for {duration(gap)}"
            " with no call made: something else in this process or on this host holds it up.",
            (gap, self.innocent_ns, NS),
            "Stop the other busy threads and tasks for as long as the check runs.",
        )


def _excused(seen: Beats) -> int:
    """The time that the heartbeat, or the thread that it waited for, waited for a core."""
    # In a long gap both queue at once, since a thread that waits for the GIL keeps waking.
    less, more = sorted((seen.queued_ns or 0, seen.holder_queued_ns))
    return min(seen.gap_ns, more + min(less, _LONGEST_WAKE_NS))


def _was_away(seen: Beats, request: Request) -> bool:
    """Whether an excused gap was long enough to hide a fault."""
    if seen.gap_ns - (seen.queued_ns or 0) > request.tolerance_ns:
        return True
    absence = min(_LONG_ABSENCE_SHARE * seen.call_ns, _LONG_ABSENCE_NS)
    return seen.absent_ns > max(absence, request.tolerance_ns)


def _tolerated_hold(evidence: Evidence) -> int:
    """A control holds for as long as a clean call does, or a stall would lift only the calls."""
    gaps = [t.figures.net_ns for t in evidence.level.trials[-2 * RECENT :] if t.standing == CLEAN]
    typical = round(median(gaps or [0]))
    return typical if typical > planted.FINEST_NS else 0
