"""Looking for the guilty line changes what is timed, so it takes trials of its own."""

from __future__ import annotations

from collections.abc import Callable

from calibrate._engine import failures
from calibrate._engine.claim import Claim, Doubt, When
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import Judged
from calibrate._model.request import DIAGNOSIS, Request

_TRIES = 3  # for a fault that shows in every trial; a rarer one gets more


def witness(after: Callable[[Judged], float]) -> Doubt:
    """A doubt that reruns the last held trial, and samples the stacks `after(trial)` ns in."""

    def ask(claim: Claim, evidence: Evidence) -> Request | None:
        looks = [each for each in evidence.diagnoses if each.request.witness_ns]
        last, first = evidence.held[-1], evidence.held[0].number
        rarity = sum(each.number >= first for each in evidence.subjects) // len(evidence.held)
        is_found = any(each.seen.stack_caught for each in looks)
        is_late = failures.is_too_late_for(evidence, last.seen.span_ns)
        if (
            is_found
            or is_late
            or sum(each.number > last.number for each in looks) >= _TRIES * rarity
        ):
            return None
        request = Request(last.request.size, DIAGNOSIS, witness_ns=max(1, round(after(last))))
        return request._replace(lead_ns=last.request.lead_ns, runs=last.request.runs)

    return Doubt(When.BEFORE_A_VIOLATION, ask)
