"""What the claims about one call that is given `Trial.seconds` share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from statistics import median

from calibrate._claims.witness import another_look
from calibrate._engine.claim import SEEN, SLOW, VOID, Aim, Claim, Figures
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import Judged
from calibrate._model.limits import Limits
from calibrate._model.measurements import TimedCall
from calibrate._model.request import CONTROL, EVIDENCE, Request, Size
from calibrate._model.units import MS
from calibrate._support.text import duration


def injected_ns(size: Size) -> int:
    return size[0] * MS


def queued_ns(seen: TimedCall) -> int:
    """The caller may wait for a core, and before that so may a thread that it waits for."""
    return (seen.queued_ns or 0) + seen.others_queued_ns


def lateness_ns(control: TimedCall, request: Request) -> int:
    """Nothing is excused, since the kernel forgets the queueing of a call's threads as they end."""
    return max(0, control.stand_in_ns - request.sleep_ns)


class InjectedClaim(Claim):
    measured_by = ("call",)

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        # Any shorter delay may be a fixed cost, which a longer window would dwarf.
        self.innocent_ns = limits.max_window_ns / limits.margin

    @abstractmethod
    def of_the_call(self, seen: TimedCall, request: Request) -> Figures:
        """The figures of any trial but a control."""

    @abstractmethod
    def control_delay(self, seen: TimedCall, request: Request) -> float: ...

    def figures(self, seen: TimedCall, request: Request) -> Figures:
        if request.phase == CONTROL:
            delay = self.control_delay(seen, request)
            return Figures(VOID, VOID, delay, delay)
        figures = self.of_the_call(seen, request)
        ran = max(seen.call_ns, injected_ns(request.size))
        # A call that overruns max_window even at 1 ms is the fault, and no reason to give up.
        if figures.standing == SLOW and request.size == self.limits.smallest:
            ran = min(ran, round(self.limits.max_window_ns / 2))
        return figures._replace(end=SEEN, work_ns=seen.set_up_ns + ran)

    def with_terms(self, evidence: Evidence, request: Request) -> Request:
        tolerance = request.window_ns / self.limits.margin or self.innocent_ns
        return request._replace(tolerance_ns=max(1, round(tolerance)))

    def pilot(self, evidence: Evidence, size: Size, phase: str, window_ns: float) -> Request:
        expected = round(window_ns and max(window_ns, injected_ns(size)))
        return self.with_terms(evidence, Request(size, phase, window_ns=expected))

    def subject(self, evidence: Evidence, aim: Aim) -> Request:
        window = round(aim.window_ns)
        request = Request(evidence.size, EVIDENCE, window_ns=window, at_limit=aim.at_limit)
        return self.with_terms(evidence, request)

    def one_long_trial(self, evidence: Evidence, milliseconds: int) -> Request | None:
        """Unless the run has had it. One finds a fault that every longer delay brings out."""
        size = (max(1, min(milliseconds, self.limits.largest[0] // 2)),)
        if any(each.request.size >= size for each in evidence.tally.run):
            return None
        return self.with_terms(evidence, Request(size, EVIDENCE, window_ns=injected_ns(size)))

    def witness(self, evidence: Evidence) -> Request | None:
        return another_look(evidence, evidence.held[-1].seen.call_ns / 2)

    def terms(self, trials: Sequence[Judged]) -> dict[str, object]:
        return {"took": duration(median(each.seen.call_ns for each in trials))}
