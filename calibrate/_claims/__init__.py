"""The claims. Each is a `Claim`: a row of data, four functions, and a list of doubts.

A folder holds an instrument (the code that takes a measurement) and the claims that use it. Each
claim's file is named after the claim.

docs/development.md has the steps for adding one.
"""

from __future__ import annotations

from dataclasses import replace

from calibrate._claims.activities.runs_concurrently import RUNS_CONCURRENTLY
from calibrate._claims.heartbeats.does_not_block_loop import DOES_NOT_BLOCK_LOOP
from calibrate._claims.heartbeats.releases_gil import RELEASES_GIL
from calibrate._claims.launches.returns_early import RETURNS_EARLY
from calibrate._claims.reads.does_not_wait import DOES_NOT_WAIT
from calibrate._claims.reads.waits import WAITS
from calibrate._claims.timed_calls.does_not_spin import DOES_NOT_SPIN
from calibrate._claims.timed_calls.is_prompt import IS_PROMPT
from calibrate._claims.timed_calls.times_out import TIMES_OUT
from calibrate._engine.claim import Claim
from calibrate._model.limits import Limits

CLAIMS = {
    claim.name: claim
    for claim in (
        DOES_NOT_WAIT,
        WAITS,
        RETURNS_EARLY,
        RUNS_CONCURRENTLY,
        IS_PROMPT,
        TIMES_OUT,
        DOES_NOT_SPIN,
        RELEASES_GIL,
        DOES_NOT_BLOCK_LOOP,
    )
}


def claim_named(name: str, limits: Limits) -> Claim:
    """The named claim, in the form that the limits call for, such as gated or bounded."""
    claim = CLAIMS[name]
    forms = (
        limits.gated and claim.when_gated,
        limits.fans_out and claim.when_fanned_out,
        not limits.sized and claim.when_undosed,
        bool(limits.within_ns) and claim.when_bounded,
    )
    claim = next((each for each in forms if each), claim)
    words = limits.in_seconds and claim.words_in_seconds
    return replace(claim, words=words) if words else claim
