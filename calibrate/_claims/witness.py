"""Looking for the guilty line changes what is timed, so it takes trials of its own."""

from __future__ import annotations

from calibrate._engine.evidence import Evidence
from calibrate._model.request import DIAGNOSIS, Request

_TRIES = 3  # at a fault that comes every time


def another_look(evidence: Evidence, after_ns: float) -> Request | None:
    """The last held trial again, with a look at the stacks. None once a look has found a line."""
    looks = [each for each in evidence.diagnoses if each.request.witness_ns]
    rarity = max(1, len(evidence.level.subjects) // len(evidence.held))
    if len(looks) >= _TRIES * rarity or any(each.seen.stack_caught for each in looks):
        return None
    last = evidence.held[-1].request
    witness = max(1, round(after_ns))
    return Request(last.size, DIAGNOSIS, lead_ns=last.lead_ns, runs=last.runs, witness_ns=witness)
