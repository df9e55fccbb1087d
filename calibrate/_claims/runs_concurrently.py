"""The claim for two launches, until its first trial shows that the loop uses `Trial.at_once`."""

from __future__ import annotations

from calibrate._claims.at_once import AtOnce
from calibrate._claims.pairs import PairClaim
from calibrate._engine.claim import Claim
from calibrate._model.measurements import Pair


class RunsConcurrently(PairClaim):
    def as_measured(self, first: Pair) -> Claim:
        return AtOnce(self.limits) if first.functions else self
