"""Fixes a bet's bar and chance, and then flips the coin between the subject and its controls."""

from __future__ import annotations

import math
from statistics import median

from calibrate._engine import ladder
from calibrate._engine.claim import Aim, Claim, FixedCost
from calibrate._engine.evidence import Evidence
from calibrate._engine.figures import TIME_SLICE_NS
from calibrate._engine.judge import CONVICTING_STAKE, SLOW, payoff
from calibrate._engine.levels import OUTVOTE_A_STALL, RECENT
from calibrate._engine.suspicion import CLEARLY, FAR, Suspicion, above_the_controls, least_bar
from calibrate._model.request import DIAGNOSIS, EVIDENCE, Request

# The chance that the coin picks the subject. These convict after 2, 4, 6 and 11 held subjects.
_IF_CONTROLS_ARE_FREE, _IF_CHEAP, _USUAL, _EVEN = 1 / 34, 1 / 6, 0.3, 0.5
_FREE, _CHEAP = 1 / 200, 1 / 8  # the controls' cost, as a share of the subject's time
_TRIALS_TO_SPARE = 60  # an uneven bet takes about 24 trials, or twice that with a little bad luck

# For bets at the top of the range, where no window can make the delay too long to be innocent.
_SAMPLES = 48
_SLOW_AT_THE_TOP = 4  # slow trials needed there before any bet
_RAREST_AT_THE_TOP = 1 / 8  # a rarer fault could not be convicted within the trials anyway
_MOSTLY = 0.75
_LEAST_SHARE = 1 / 3  # of the window: the bar is at least this, or a time slice if that is less


def bet(
    claim: Claim,
    evidence: Evidence,
    suspicion: Suspicion,
    drawn: Request | None,
    *,
    can_grow: bool,
    was_found_before: bool,
) -> list[Request]:
    """The next trials, if a bet could be won. `drawn` is a subject that the coin has chosen."""
    slowest, noise = suspicion.slowest, above_the_controls(evidence)
    # One slow trial may be a stall, unless it is longer than any trial was meant to be.
    is_gross = suspicion.delay_ns > evidence.limits.max_window_ns
    if len(evidence.slow) < 2 and not (is_gross or was_found_before):
        return []
    bar = _bar(claim, evidence, suspicion, noise, can_grow=can_grow)
    is_a_fault = claim.fixed_cost is FixedCost.A_FAULT
    # If only the controls' past stalls prevent a bet, ignore them: new controls may be quiet.
    is_stuck = not can_grow or (is_a_fault and _was_tried_longer(evidence, suspicion))
    if not bar and is_stuck and evidence.trials[-1].standing == SLOW:
        bar = _bar(claim, evidence, suspicion, 0, can_grow=can_grow)
    if not bar or _has_gone_quiet(evidence, bar):
        return []
    subject = ladder.same_dose(claim, evidence, slowest.request, Aim(slowest, is_bet=True))
    if subject.phase != EVIDENCE:
        return [subject]
    subject = subject._replace(bar_ns=math.ceil(bar))
    controls = [
        each._replace(bar_ns=subject.bar_ns, window_ns=subject.window_ns)
        for each in claim.controls(evidence, subject)
    ]
    # While the host is stalling, a bet would only lose the stake that a real fault needs.
    latest = evidence.compared_controls(len(controls))
    is_calm = bool(latest) and not any(each.is_held for each in latest) and bar >= noise
    chance = _chance(evidence, suspicion, controls)
    if controls[0].is_stand_in:
        return _with_stand_ins(evidence, subject, controls, chance, drawn if is_calm else None)
    if not is_calm:
        return controls
    # Even odds, both ways, convict a steady fault in 11 trials however the coin falls. But each
    # subject that is not held then loses, and a flip must lead to exactly one trial.
    is_pressed = evidence.limits.max_trials - evidence.turns < _TRIALS_TO_SPARE
    both_ways = is_pressed and len(controls) == 1 and _is_steady(evidence, suspicion)
    chance = _EVEN if both_ways else chance
    chosen = [subject] if evidence.dice("coin").random() < chance else controls
    return [each._replace(chance=chance, both_ways=both_ways) for each in chosen]


def _with_stand_ins(
    evidence: Evidence,
    subject: Request,
    controls: list[Request],
    chance: float,
    drawn: Request | None,
) -> list[Request]:
    """The next trials of a bet whose controls are stand-ins, which can only follow a call.

    So the coin is flipped in advance, until it picks a subject.
    """
    if drawn and evidence.tally.stake * payoff(drawn.chance, is_control=False) >= CONVICTING_STAKE:
        return [drawn]
    # With no subject drawn, the stand-ins still need a call to follow, so run a witness.
    witness = Request(subject.size, DIAGNOSIS, witness_ns=subject.bar_ns)
    trials, coin = [drawn] if drawn else [witness, *controls], evidence.dice("coin")
    time_left = evidence.limits.time_limit_ns - evidence.trials[-1].elapsed_ns
    while subject.bar_ns >= above_the_controls(evidence) and time_left > 0:
        if coin.random() < chance:
            return [*trials, subject._replace(chance=chance)]
        trials += [each._replace(chance=chance) for each in controls]
        time_left -= sum(_expected_ns(evidence, each) for each in controls)
    return trials


def _bar(
    claim: Claim, evidence: Evidence, suspicion: Suspicion, noise_ns: float, *, can_grow: bool
) -> float:
    """The bar for a bet, or 0 if the delay does not yet justify one."""
    slowest, delay = suspicion.slowest, suspicion.delay_ns
    if delay < (least := least_bar(slowest, noise_ns)):
        return 0.0 if can_grow else _bar_at_the_top(evidence, suspicion, noise_ns)
    # A delay that often misses the bar would make a long bet, so see first if it grows.
    is_rare = claim.fixed_cost is FixedCost.A_FAULT and not _is_steady(evidence, suspicion)
    is_untried = can_grow and not _was_tried_longer(evidence, suspicion)
    if is_untried and (is_rare or delay < CLEARLY * least):
        return 0.0
    # The higher the bar, the fewer controls reach it by chance.
    return max(least, min(delay, slowest.figures.tolerance_ns), delay / 2)


def _was_tried_longer(evidence: Evidence, suspicion: Suspicion) -> bool:
    longer = FAR * max(suspicion.slowest.request.window_ns, evidence.smallest.window_ns)
    return any(each.request.window_ns >= longer for each in evidence.subjects)


def _is_steady(evidence: Evidence, suspicion: Suspicion) -> bool:
    latest = evidence.subjects_near(suspicion.slowest.request.window_ns, _SAMPLES)
    return all(each.standing == SLOW for each in latest[-OUTVOTE_A_STALL:])


def _bar_at_the_top(evidence: Evidence, suspicion: Suspicion, noise_ns: float) -> float:
    """The bar where the window cannot grow, or 0 unless the delays last to the work's end."""
    window = suspicion.slowest.request.window_ns
    tried = [each for each in evidence.subjects_near(window, _SAMPLES) if each.request.at_top]
    slow = sorted((t.figures for t in tried if t.standing == SLOW), key=lambda each: each.net_ns)
    if len(slow) < max(_SLOW_AT_THE_TOP, _RAREST_AT_THE_TOP * len(tried)):
        return 0.0
    # A bounded delay that begins late also lasts to the end, so judge by the longer half.
    longer = slow[len(slow) // 2 :]
    if sum(each.to_the_end for each in longer) < _MOSTLY * len(longer):
        return 0.0
    delay = median(each.net_ns for each in longer)
    # The last moments of correct work often hold a read up too, though not for a time slice.
    bar = max(min(delay, window) / 2, min(_LEAST_SHARE * window, TIME_SLICE_NS), noise_ns)
    return bar if delay >= bar else 0.0


def _has_gone_quiet(evidence: Evidence, bar_ns: float) -> bool:
    """Whether the long delay has stopped recurring. One seen only once is given up on sooner."""
    long = [each for each in evidence.slow if each.figures.net_ns >= bar_ns] or evidence.slow
    patience = evidence.limits.trials if len(long) > 1 else OUTVOTE_A_STALL
    since = evidence.subjects[-patience:]
    return len(since) == patience and long[-1].number < since[0].number


def _chance(evidence: Evidence, suspicion: Suspicion, controls: list[Request]) -> float:
    """The chance of the subject. A low one pays only for a steady fault with cheap controls."""
    slowest = suspicion.slowest
    cost = sum(_expected_ns(evidence, each) for each in controls) / slowest.seen.span_ns
    if cost > 1 or any(each.is_held for each in evidence.compared_controls(RECENT)):
        return _EVEN
    if cost > _CHEAP or not _is_steady(evidence, suspicion):
        return _USUAL
    return _IF_CONTROLS_ARE_FREE if controls[0].is_stand_in and cost <= _FREE else _IF_CHEAP


def _expected_ns(evidence: Evidence, control: Request) -> float:
    if control.is_stand_in:
        return control.lead_ns + control.sleep_ns
    runs = max(len(control.runs), control.reads * bool(control.runs), 1)
    set_up: float = median(each.seen.set_up_ns for each in evidence.smallest.trials[-RECENT:])
    return control.lead_ns + runs * evidence.work_at(control.size) + set_up
