"""The engine as its callers see it: ask for a trial, tell what happened."""

from __future__ import annotations

from calibrate._engine.claim import Claim
from calibrate._engine.decide import decide
from calibrate._engine.evidence import Evidence
from calibrate._engine.plan import plan
from calibrate._model.limits import Calibration, Limits
from calibrate._model.measurements import Measurement
from calibrate._model.request import Request
from calibrate._model.verdicts import Decision


class Experiment:
    def __init__(self, claim: Claim, limits: Limits) -> None:
        self.limits = limits
        self.evidence = Evidence(claim, limits)
        self.profile: Calibration | None = None
        self.decision: Decision | None = None
        self._planned = plan(self.evidence, None, None)

    @property
    def request(self) -> Request | None:
        """None once the check has ended."""
        return None if self.decision else self._planned

    def tell(self, by_rank: tuple[Measurement, ...], elapsed_ns: float) -> None:
        """Take the requested trial's result, and the time that the check has used so far."""
        self.evidence.add(self._planned, by_rank, elapsed_ns)
        self._go_on()

    def interrupt(
        self, ending: Decision, by_rank: tuple[Measurement, ...], elapsed_ns: float
    ) -> None:
        """The trial itself has ended the check, perhaps before it measured anything."""
        if by_rank:
            self.evidence.add(self._planned, by_rank, elapsed_ns)
        self.evidence.interruption = ending
        self._go_on()

    def _go_on(self) -> None:
        if isinstance(finding := decide(self.evidence), Decision):
            self.decision = finding
        else:
            self._planned = plan(self.evidence, self.profile, finding)
