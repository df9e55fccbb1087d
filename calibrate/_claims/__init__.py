"""The claims. Each is a `Claim`: its trials, their figures, its doubts and its words."""

from __future__ import annotations

from calibrate._claims.does_not_block_loop import DoesNotBlockLoop
from calibrate._claims.does_not_spin import DoesNotSpin
from calibrate._claims.does_not_wait import DoesNotWait, GatedDoesNotWait
from calibrate._claims.is_prompt import IsPrompt, IsPromptWithin
from calibrate._claims.releases_gil import ReleasesGil
from calibrate._claims.returns_early import GatedReturnsEarly, ReturnsEarly
from calibrate._claims.runs_concurrently import RunsConcurrently
from calibrate._claims.times_out import TimesOut
from calibrate._claims.waits import GatedWaits, Waits
from calibrate._engine.claim import Claim
from calibrate._model.limits import Limits


def _by_name(*kinds: type[Claim]) -> dict[str, type[Claim]]:
    return {kind.name: kind for kind in kinds}


CLAIMS = _by_name(
    *(DoesNotWait, Waits, ReturnsEarly, RunsConcurrently),
    *(ReleasesGil, DoesNotBlockLoop, IsPrompt, TimesOut, DoesNotSpin),
)
GATED_CLAIMS = _by_name(GatedDoesNotWait, GatedWaits, GatedReturnsEarly)
BOUNDED_CLAIMS = _by_name(IsPromptWithin, ReleasesGil, DoesNotBlockLoop)  # by `within`


def kind_of_claim(name: str, *, gated: bool, bounded: bool) -> type[Claim]:
    return (GATED_CLAIMS if gated else BOUNDED_CLAIMS if bounded else CLAIMS)[name]


def claim_named(name: str, limits: Limits) -> Claim:
    return kind_of_claim(name, gated=limits.gated, bounded=bool(limits.within_ns))(limits)
