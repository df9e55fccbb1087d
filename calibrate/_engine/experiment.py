"""The engine as its callers see it: ask for a turn of the loop, and tell what happened."""

from __future__ import annotations

from itertools import takewhile

from calibrate._engine.claim import Aim, Claim
from calibrate._engine.decide import decide
from calibrate._engine.evidence import Evidence
from calibrate._engine.figures import MISSED, Figures
from calibrate._engine.judge import judge
from calibrate._engine.plan import plan
from calibrate._model.limits import Calibration, Limits
from calibrate._model.measurements import Measurement
from calibrate._model.request import CONTROL, DIAGNOSIS, Request
from calibrate._model.verdicts import Decision

_STOLEN = 1.25  # a safety factor on the time a hypervisor took, which the kernel counts roughly


class Experiment:
    def __init__(self, claim: Claim, limits: Limits) -> None:
        self.claim, self.limits = claim, limits
        self.evidence = Evidence(limits)
        self.profile: Calibration | None = None
        self.decision: Decision | None = None
        self._waiting: list[Request] = []  # planned, for turns after this one
        self._begin_a_turn(None)

    @property
    def request(self) -> Request | None:
        """The trial to run next, or None once the check has ended."""
        return None if self.decision else self._turn

    def tell(self, by_rank: tuple[Measurement, ...], elapsed_ns: float) -> None:
        """Take the requested turn's results, and the time that the check has used so far."""
        self.add(self._turn, by_rank, elapsed_ns)
        for request, *seen in zip(self._turn.stand_ins, *(each.stand_ins for each in by_rank)):
            self.add(request, tuple(seen), elapsed_ns)
            if self.evidence.trials[-1].is_held:
                self._waiting = []  # the host is stalling, so the bets drawn ahead are called off
                break
        self._go_on()

    def interrupt(
        self, ending: Decision, by_rank: tuple[Measurement, ...], elapsed_ns: float
    ) -> None:
        """The trial itself has ended the check, perhaps before it measured anything."""
        if by_rank:
            self.add(self._turn, by_rank, elapsed_ns)
        self.evidence.interruption = ending
        self._go_on()

    def add(self, request: Request, by_rank: tuple[Measurement, ...], elapsed_ns: float) -> None:
        """Judge one trial, and file it."""
        evidence, request = self.evidence, request._replace(stand_ins=())
        if not evidence.trials:
            self.claim = self.claim.as_measured(by_rank[0]) or self.claim
        figures = tuple([self._figures(seen, request) for seen in by_rank])
        evidence.add(judge(len(evidence.trials) + 1, request, by_rank, figures, elapsed_ns))

    def _figures(self, seen: Measurement, request: Request) -> Figures:
        figures = _with_set_up(self.claim.figures(seen, request, self.limits), seen, self.limits)
        return _unless_stolen(figures, seen, request)

    def _go_on(self) -> None:
        if isinstance(finding := decide(self.claim, self.evidence), Decision):
            self.decision = finding
        else:
            self._begin_a_turn(finding)

    def _begin_a_turn(self, needed: Request | None) -> None:
        trials = self._waiting
        # A control that the coin chose must be run. A subject may be dropped: it cannot lose stake.
        if not (trials and trials[0].phase == CONTROL):
            drawn = trials[0] if trials else None
            trials = plan(self.claim, self.evidence, self.profile, needed, drawn)
        if trials[0].is_stand_in:  # a stand-in must follow a real call
            call = self.claim.trial(self.evidence, Request(self.limits.smallest, DIAGNOSIS), Aim())
            trials = [call, *trials]
        stand_ins = tuple(takewhile(lambda each: each.is_stand_in, trials[1:]))
        self._turn = trials[0]._replace(stand_ins=stand_ins)
        self._waiting = trials[1 + len(stand_ins) :]


def _with_set_up(figures: Figures, seen: Measurement, limits: Limits) -> Figures:
    """Count a trial's set-up as part of its launch, since it may grow with the size.

    With an injected delay, take the set-up off instead, unless it outlasted the delay. An uneven
    set-up would otherwise make a short delay seem to be at the top of the range.
    """
    if limits.in_seconds and figures.end != MISSED:
        return figures._replace(work_ns=max(0, figures.work_ns - seen.set_up_ns))
    return figures._replace(launch_ns=figures.launch_ns + seen.set_up_ns)


def _unless_stolen(figures: Figures, seen: Measurement, request: Request) -> Figures:
    """Void a subject or a control whose delay a hypervisor may have caused."""
    if figures.spoilt or not figures.tolerance_ns < figures.net_ns <= _STOLEN * seen.stolen_ns:
        return figures
    excused = figures.delay_ns if request.phase == CONTROL else figures.excused_ns
    return figures._replace(spoilt="stalled", excused_ns=excused)
