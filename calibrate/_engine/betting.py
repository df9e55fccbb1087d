"""Fixes a bet's bar and chance, and then flips the coin between the subject and its control."""

from __future__ import annotations

import math
from statistics import median
from typing import NamedTuple

from calibrate._engine.claim import SLOW
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import CONVICTING_STAKE, Judged, payoff
from calibrate._engine.suspicion import (
    Suspicion,
    above_the_controls,
    compared_controls,
    expected_delay,
    least_bar,
)
from calibrate._model.request import Request
from calibrate._model.units import MS

# These convict on 3, 4, 6, 8, 11 and 23 held subjects. The last two can afford some held controls.
_CHANCES = (1 / 11, 1 / 6, 0.3, 0.4, 0.5, 0.7)
_TRIALS_AIMED_AT = 100  # for a whole check, since some runtimes allow few launches
_SAMPLES = 24  # of subjects and of controls, from which the rates of being held are estimated

# Where no window can lift the delay over the innocent bar.
_PILOTS_AT_THE_LIMIT = 4  # slow ones, before any bet
_RAREST_AT_THE_LIMIT = 1 / 8  # a rarer fault could not be convicted within the trials anyway
_MOSTLY = 0.75
_LEAST_SHARE = 1 / 3  # of the window: the last moments of correct work often hold a read up too
_TIME_SLICE_NS = 20 * MS  # but not for as long as this


class Bar(NamedTuple):
    delay_ns: float
    needs_end: bool


def bar_for(
    evidence: Evidence, suspicion: Suspicion | None, window_ns: float, *, at_limit: bool
) -> Bar | None:
    """None unless a bet could be won now, or only the controls' past stalls are in its way."""
    if not (suspicion and suspicion.dwarfing_ns) or _has_gone_quiet(evidence):
        return None
    expected = expected_delay(evidence, suspicion, window_ns)

    def bar_over(noise_ns: float) -> Bar | None:
        if expected >= (bar := least_bar(evidence, noise_ns)):
            # The higher the bar, the fewer controls reach it by chance.
            return Bar(max(bar, expected / 2), needs_end=False)
        return _bar_at_the_limit(evidence, window_ns, noise_ns) if at_limit else None

    # At the limit, only new controls can clear the way. `bet` runs one after each slow trial.
    tries_a_control = at_limit and evidence.trials[-1].standing == SLOW
    return bar_over(above_the_controls(evidence)) or (bar_over(0) if tries_a_control else None)


def _has_gone_quiet(evidence: Evidence) -> bool:
    since = evidence.subjects[-evidence.limits.trials :]
    return len(since) == evidence.limits.trials and evidence.slow[-1].number < since[0].number


def _bar_at_the_limit(evidence: Evidence, window_ns: float, noise_ns: float) -> Bar | None:
    """No delay can outgrow its causes here, so the subject must fill the time there is."""
    tried = [each for each in evidence.level.subjects[-2 * _SAMPLES :] if each.request.at_limit]
    slow = sorted((each for each in tried if each.standing == SLOW), key=_net_delay)
    if len(slow) < max(_PILOTS_AT_THE_LIMIT, _RAREST_AT_THE_LIMIT * len(tried)):
        return None
    # A bounded delay reaches the end too when it begins late, so only the longer ones tell.
    longer = slow[len(slow) // 2 :]
    if sum(each.figures.to_the_end for each in longer) < _MOSTLY * len(longer):
        return None
    delay = median(map(_net_delay, longer))
    bar = max(min(delay, window_ns) / 2, min(_LEAST_SHARE * window_ns, _TIME_SLICE_NS), noise_ns)
    return Bar(bar, needs_end=True) if delay >= bar else None


def with_bar(subject: Request, bar: Bar) -> Request:
    # A subject is held only if it is slow, so a lower bar would catch nothing but controls.
    tolerance = 0 if subject.hold_ns else subject.tolerance(to_the_end=bar.needs_end)
    bar_ns = max(math.ceil(bar.delay_ns), tolerance)
    return subject._replace(bar_ns=bar_ns, needs_end=bar.needs_end)


def bet(evidence: Evidence, subject: Request) -> Request:
    control = evidence.claim.control(evidence, subject)
    control = control._replace(bar_ns=subject.bar_ns, window_ns=subject.window_ns)
    # While the host is stalling, a bet would only lose the stake that a real fault needs.
    latest = compared_controls(evidence, 1)
    if not latest or latest[0].is_held or subject.bar_ns < above_the_controls(evidence):
        return control
    chance = _chance(evidence, subject, control)
    is_subject = evidence.dice("coin").random() < chance
    return (subject if is_subject else control)._replace(chance=chance)


def _chance(evidence: Evidence, subject: Request, control: Request) -> float:
    """The one that should convict soonest, among those that leave trials to spare."""
    # Those of this size only: a delay that just missed the bar is why the size has grown.
    subjects = [each for each in evidence.level.subjects[-_SAMPLES:] if each.request.chance]
    controls = compared_controls(evidence, _SAMPLES)
    subject_rate = (1 + sum(each.is_held for each in subjects)) / (1 + len(subjects))
    control_rate = sum(each.is_held for each in controls) / (_SAMPLES // 2 + len(controls))

    def growth(chance: float) -> float:
        """Of the stake's logarithm, in an average trial."""
        won = chance * subject_rate * math.log(payoff(chance, is_control=False))
        return won + (1 - chance) * control_rate * math.log(payoff(chance, is_control=True))

    subject_cost = max(subject.hold_ns, evidence.level.span_ns)
    control_cost = control.lead_ns + control.sleep_ns + evidence.levels[control.size].span_ns

    def cost(chance: float) -> float:
        return (chance * subject_cost + (1 - chance) * control_cost) / growth(chance)

    # Running out of trials loses the verdict, so half of those allowed are kept for bad luck.
    used = len(evidence.trials)
    left = min(_TRIALS_AIMED_AT - used, (evidence.limits.max_trials - used) / 2)
    to_go = math.log(CONVICTING_STAKE / evidence.tally.stake)
    affordable = [each for each in _CHANCES if left > 0 and growth(each) * left >= to_go]
    return min(affordable, key=cost) if affordable else max(_CHANCES, key=growth)


def _net_delay(trial: Judged) -> float:
    return trial.figures.net_ns
