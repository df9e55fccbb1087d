"""The window is the timeout, and the delay is how far from it the call ended, on either side."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

from calibrate._claims.injected import InjectedClaim, injected_ns, lateness_ns, queued_ns
from calibrate._engine.claim import CLEAN, ROOM, SLOW, STALLED, VOID, Figures, Finding, Words
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import Judged
from calibrate._model.measurements import TimedCall
from calibrate._model.request import CONTROL, Request
from calibrate._model.units import MS
from calibrate._support.text import duration

_EARLY, _LATE = "early", "late"
_SHORTEST_WINDOW_NS = 2 * MS  # every timer is a little late
_LONG_MILLISECONDS = 120  # more than the usual polling intervals


class TimesOut(InjectedClaim):
    name = "times-out"
    words = Words(
        passed="The call keeps to timeouts of up to {given}: its error was {share} of them.",
        violated="The call ends {side}, by a factor of {factor}: given {given}, {alike} calls took"
        " {took}.",
        slow="calls missed their timeout",
        question="whether the call keeps to its timeout",
        control="sleeps as long as the timeout",
        stack="The call was waiting at",
        suspect="call",
        work="timeout",
        delay="error",
        window_is_injected=True,
    )

    def of_the_call(self, seen: TimedCall, request: Request) -> Figures:
        window = injected_ns(request.size)
        error, is_late = abs(seen.call_ns - window), seen.call_ns > window
        excused = min(error, queued_ns(seen)) * is_late
        figures = Figures(VOID, STALLED, error, error, window, excused_ns=excused)
        if figures.net_ns > request.tolerance_ns:
            side = _LATE if is_late else _EARLY
            return figures._replace(standing=SLOW, outcome=side, to_the_end=True)
        is_clean = error <= request.tolerance_ns
        return figures._replace(standing=CLEAN, outcome=CLEAN) if is_clean else figures

    def control_delay(self, seen: TimedCall, request: Request) -> float:
        return lateness_ns(seen, request)

    def control(self, evidence: Evidence, subject: Request) -> Request:
        return Request(self.limits.smallest, CONTROL, sleep_ns=injected_ns(subject.size))

    def least_window(self, evidence: Evidence) -> float:
        return max(_SHORTEST_WINDOW_NS, ROOM * self.limits.margin * evidence.idle_latency_ns)

    def doubt_pass(self, evidence: Evidence) -> Finding:
        """A call that gives up after its first poll keeps to every timeout shorter than that."""
        return self.one_long_trial(evidence, _LONG_MILLISECONDS)

    def terms(self, trials: Sequence[Judged]) -> dict[str, object]:
        """Of the latest and those like it, since a median of both sides would look right."""
        last = trials[-1]
        alike = [
            t for t in trials if (t.outcome, t.request.size) == (last.outcome, last.request.size)
        ]
        took, given = median(each.seen.call_ns for each in alike), last.figures.window_ns
        factor = max(took, given) / max(1, min(took, given))
        return {
            "side": last.outcome,
            "factor": f"{factor:,.0f}" if factor >= 10 else f"{factor:.3g}",
            "alike": len(alike),
            "given": duration(given),
            "took": duration(took),
        }
