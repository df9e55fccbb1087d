"""The claims. Each is one `Claim`: its two figures, its words and its innocent causes."""

from __future__ import annotations

from calibrate._claims.does_not_block_loop import DOES_NOT_BLOCK_LOOP
from calibrate._claims.does_not_wait import DOES_NOT_WAIT
from calibrate._claims.releases_gil import RELEASES_GIL
from calibrate._claims.returns_early import RETURNS_EARLY
from calibrate._claims.runs_concurrently import RUNS_CONCURRENTLY
from calibrate._claims.waits import WAITS

_ALL = (DOES_NOT_WAIT, WAITS, RETURNS_EARLY, RELEASES_GIL, DOES_NOT_BLOCK_LOOP, RUNS_CONCURRENTLY)
CLAIMS = {claim.name: claim for claim in _ALL}
