"""Leads a check back to where an earlier run found a fault, so that it is not stepped over."""

from __future__ import annotations

import math

from calibrate._engine import ladder, sizing
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import SLOW
from calibrate._engine.levels import OUTVOTE_A_STALL
from calibrate._model.limits import Fault
from calibrate._model.request import CALIBRATION, EVIDENCE, Size


def found_in(evidence: Evidence) -> Fault | None:
    if not (evidence.tally.convicts and (evidence.limits.sized or evidence.limits.gated)):
        return None
    held = evidence.held[-1].request
    there = [each for each in evidence.subjects if each.request.size == held.size]
    one_in = len(there) / sum(each.standing == SLOW for each in there)
    return Fault(held.size, held.window_ns, held.position, math.ceil(OUTVOTE_A_STALL * one_in))


def most_tries(evidence: Evidence, fault: Fault) -> int:
    """How often to retry the fault. If it is mended, half the run is left for the other doses."""
    return min(fault.tries, evidence.limits.trials // 2)


def next_size(evidence: Evidence, bounds: ladder.Bounds, fault: Fault) -> Size | None:
    """The fault's size, or a step towards it. None once it has been tried enough."""
    limits, latest = evidence.limits, evidence.trials[-1]
    tried = [
        each
        for each in evidence.trials
        if each.request.size == fault.size and each.request.phase in (CALIBRATION, EVIDENCE)
    ]
    is_late = latest.elapsed_ns > limits.time_limit_ns / 4
    if len(tried) >= most_tries(evidence, fault) or is_late or latest.standing == SLOW:
        return None
    if not limits.sized:
        return fault.size
    if len(fault.size) == 1:
        return sizing.step_to(evidence, bounds, fault.size[0])
    longest = ladder.longest_setting(evidence, bounds)
    return fault.size if all(knob <= most for knob, most in zip(fault.size, longest)) else None
