"""The window is the injected delay, and the delay is the call's time beyond its own cost."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from calibrate._claims import exposure
from calibrate._claims.injected import InjectedClaim, injected_ns, lateness_ns, queued_ns
from calibrate._engine.claim import CLEAN, ROOM, SLOW, STALLED, VOID, Aim, Figures, Finding, Words
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import Judged
from calibrate._model.limits import Limits
from calibrate._model.measurements import TimedCall
from calibrate._model.request import CONTROL, Request
from calibrate._model.units import MS
from calibrate._model.verdicts import NS, failure
from calibrate._support.text import duration

_SHORTEST_WINDOW_NS = 8 * MS  # the tolerance must have room for a few threads to wake
_PROOF_WINDOW_NS = 80 * MS  # its lead lets work that is slow to start reach the delay
# Shares of the window that pass before the call. A stop can be lost before the work has reached
# the delay, or be ignored once it has.
_LEADS = (0, 1 / 16, 1 / 4, 1 / 8)
_SAMPLES = 12  # of the latest subjects, which tell a bet the lead to use
_AT_ONCE_NS = 1  # as a lead, it only gives new tasks their first turn


class IsPrompt(InjectedClaim):
    name = "is-prompt"
    words = Words(
        passed="The call is prompt: it took {took}, beside a delay of {window}.",
        violated="The call is not prompt: {count} calls took {took}, beside a delay of {window}."
        " Beside one of 1 ms, a call takes {idle}.",
        slow="calls took too long",
        question="whether the call is prompt",
        control="calls beside a delay of 1 ms",
        stack="The call was held up at",
        suspect="call",
        work="injected delay",
        delay="extra time",
        window_is_injected=True,
    )

    def of_the_call(self, seen: TimedCall, request: Request) -> Figures:
        delay, window = max(0, seen.call_ns - request.own_ns), injected_ns(request.size)
        excused = min(delay, queued_ns(seen))
        figures = Figures(VOID, STALLED, delay, seen.call_ns, window, excused_ns=excused)
        if figures.net_ns > request.tolerance_ns:
            return figures._replace(standing=SLOW, outcome=SLOW, to_the_end=True)
        allowed, left = self._allowed_ns(request), window - seen.lead_ns
        if left <= ROOM * allowed:
            return figures._replace(outcome="too-short")
        # A wait that polls spends its time queueing too, so that excuses only an early return.
        queued = (seen.queued_ns or 0) if 2 * seen.call_ns < left else 0
        if seen.call_ns - queued <= allowed:
            return figures._replace(standing=CLEAN, outcome=CLEAN)
        return figures if excused else figures._replace(outcome="too-short")

    def control_delay(self, seen: TimedCall, request: Request) -> float:
        late = exposure.lateness(lateness_ns(seen, request))
        return max(seen.call_ns - request.own_ns, late)

    def with_terms(self, evidence: Evidence, request: Request) -> Request:
        request = request._replace(lead_ns=_AT_ONCE_NS)
        if not request.window_ns:  # the baseline, which finds the call's own cost
            return request
        return super().with_terms(
            evidence, request._replace(own_ns=round(evidence.idle_latency_ns))
        )

    def subject(self, evidence: Evidence, aim: Aim) -> Request:
        request, share = super().subject(evidence, aim), _lead_share(evidence, aim)
        spare = aim.window_ns - ROOM**2 * self._allowed_ns(request)
        lead = max(_AT_ONCE_NS, round(min(share * aim.window_ns, spare)))
        return request._replace(position=share, lead_ns=lead)

    def control(self, evidence: Evidence, subject: Request) -> Request:
        return Request(
            self.limits.smallest,
            CONTROL,
            lead_ns=_AT_ONCE_NS,
            sleep_ns=exposure.sleep_to_match(evidence, subject, lambda seen: seen.call_ns),
            own_ns=subject.own_ns,
        )

    def least_window(self, evidence: Evidence) -> float:
        return max(_SHORTEST_WINDOW_NS, ROOM * self.limits.margin * evidence.idle_latency_ns)

    def proof_window(self, evidence: Evidence) -> float:
        return _PROOF_WINDOW_NS

    def why_void(self, evidence: Evidence) -> Finding:
        took, allowed = evidence.idle_latency_ns, evidence.level.window_ns / self.limits.margin
        if ROOM * took <= allowed:
            return None
        return failure(
            "size-limit",
            f"The call takes {duration(took)} even beside a delay of 1 ms, which is too long to"
            f" tell from a part of the longest delay, {duration(evidence.level.window_ns)}.",
            (took, allowed / ROOM, NS),
            "Pass within= to say how long it may take, or raise max_window.",
        )

    def pass_notes(self, evidence: Evidence) -> list[str]:
        return [
            "There is no handle, so this cannot show that the delay was in place. A negative"
            " control does."
        ]

    def _allowed_ns(self, request: Request) -> float:
        """For the whole call."""
        return request.tolerance_ns


class IsPromptWithin(IsPrompt):
    """The delay is the call's time beyond the bound."""

    words = replace(
        IsPrompt.words,
        passed="The call is prompt: it took {took} of the {bound} allowed, beside a delay of"
        " {window}.",
        violated="The call is not prompt: {count} calls took {took}, where {bound} is allowed,"
        " beside a delay of {window}.",
        control="sleeps as long as the bound",
        delay="excess",
    )

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self._bound_ns = max(1, round(limits.within_ns or 0))
        self.innocent_ns = self._bound_ns / 100  # in effect, none

    def control_delay(self, seen: TimedCall, request: Request) -> float:
        return lateness_ns(seen, request)

    def with_terms(self, evidence: Evidence, request: Request) -> Request:
        tolerance = max(1, round(self.innocent_ns))
        return request._replace(lead_ns=_AT_ONCE_NS, own_ns=self._bound_ns, tolerance_ns=tolerance)

    def control(self, evidence: Evidence, subject: Request) -> Request:
        return super().control(evidence, subject)._replace(sleep_ns=self._bound_ns)

    def least_window(self, evidence: Evidence) -> float:
        return max(_SHORTEST_WINDOW_NS, 2 * self._bound_ns)

    def proof_window(self, evidence: Evidence) -> float:
        """Where a call that sits out only a part of the delay exceeds the bound too."""
        return max(_PROOF_WINDOW_NS, self.limits.margin * self._bound_ns)

    def why_void(self, evidence: Evidence) -> Finding:
        window, needed = evidence.level.window_ns, ROOM**2 * self._bound_ns
        if window >= needed:
            return None
        return failure(
            "size-limit",
            f"The longest delay is {duration(window)}, so a call could sit most of it out and still"
            f" end within {duration(self._bound_ns)}.",
            (window, needed, NS),
            "Raise max_window to twice within or more, or lower within.",
        )

    def terms(self, trials: Sequence[Judged]) -> dict[str, object]:
        return super().terms(trials) | {"bound": duration(self._bound_ns)}

    def _allowed_ns(self, request: Request) -> float:
        return self._bound_ns + request.tolerance_ns


def _lead_share(evidence: Evidence, aim: Aim) -> float:
    if evidence.tally.acquits:  # a proof, which is for work that starts late
        return max(_LEADS)
    if not aim.is_bet:
        return _LEADS[len(evidence.subjects) % len(_LEADS)]

    def chance_of_a_fault(share: float) -> float:
        tried = [t for t in evidence.subjects[-_SAMPLES:] if t.request.position == share]
        return (sum(each.standing == SLOW for each in tried) + 1) / (len(tried) + 2)

    return max(sorted(_LEADS), key=chance_of_a_fault)
