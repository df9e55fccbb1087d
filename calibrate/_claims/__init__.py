"""The claims. Each is a `Claim`: its trials, their figures, its doubts and its words."""

from __future__ import annotations

from calibrate._claims.does_not_block_loop import DoesNotBlockLoop
from calibrate._claims.does_not_wait import DoesNotWait, GatedDoesNotWait
from calibrate._claims.releases_gil import ReleasesGil
from calibrate._claims.returns_early import GatedReturnsEarly, ReturnsEarly
from calibrate._claims.runs_concurrently import RunsConcurrently
from calibrate._claims.waits import GatedWaits, Waits
from calibrate._engine.claim import Claim

_UNGATED = (
    DoesNotWait(),
    Waits(),
    ReturnsEarly(),
    ReleasesGil(),
    DoesNotBlockLoop(),
    RunsConcurrently(),
)
CLAIMS: dict[str, Claim] = {claim.name: claim for claim in _UNGATED}
GATED_CLAIMS: dict[str, Claim] = {
    claim.name: claim for claim in (GatedDoesNotWait(), GatedWaits(), GatedReturnsEarly())
}


def claim_named(name: str, *, gated: bool) -> Claim:
    return (GATED_CLAIMS if gated else CLAIMS)[name]
