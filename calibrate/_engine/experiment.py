"""The engine as its callers see it: ask for a trial, tell what happened."""

from __future__ import annotations

from calibrate._engine.claim import SLOW, VOID, Claim
from calibrate._engine.classify import classify
from calibrate._engine.decide import decide, exhausted
from calibrate._engine.plan import plan
from calibrate._engine.weigh import Evidence, weigh
from calibrate._model.limits import Calibration, Limits
from calibrate._model.observation import EVIDENCE, History, Measurement, Observation, Request
from calibrate._model.verdicts import Decision


class Experiment:
    def __init__(self, claim: Claim, limits: Limits) -> None:
        self.claim, self.limits = claim, limits
        self.history: History = ()
        self.profile: Calibration | None = None
        self.decision: Decision | None = None
        self._plan()

    @property
    def request(self) -> Request | None:
        """None once the check has ended."""
        return None if self.decision else self._planned[0]

    @property
    def evidence(self) -> Evidence:
        return weigh(self.history, self.claim, self.limits)

    def enter(self, by_rank: tuple[Measurement, ...], elapsed_ns: float) -> None:
        request = self._planned.pop(0)
        self.history += (Observation(len(self.history) + 1, request, by_rank, elapsed_ns),)

    def tell(self, by_rank: tuple[Measurement, ...], elapsed_ns: float) -> None:
        """Take the requested trial's result, and the time that the check has used so far."""
        self.enter(by_rank, elapsed_ns)
        if self._planned and not exhausted(self.history, self.limits):
            in_batch = self.history[max(self._planned_at, len(self.history) - 2) :]
            reads = [each for each in in_batch if each.request.phase == EVIDENCE]
            standings = [classify(each, self._estimate).standing for each in reads]
            if SLOW not in standings and standings != [VOID, VOID]:
                return
        self.decision = decide(self.history, self.claim, self.limits)
        if not self.decision:
            self._plan()

    def _plan(self) -> None:
        self._planned = plan(self.history, self.claim, self.limits, self.profile)
        self._estimate, self._planned_at = self.evidence.estimate, len(self.history)
