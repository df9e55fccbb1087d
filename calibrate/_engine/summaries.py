"""Writes the summary of a pass or a violation, from the trials that decided it."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

from calibrate._engine import failures, ladder, time_limit
from calibrate._engine.claim import Claim
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import Judged
from calibrate._model.verdicts import PASS, VIOLATION, Decision
from calibrate._support.times import duration


def violation(claim: Claim, evidence: Evidence) -> Decision:
    held = evidence.held
    controls = [each for each in evidence.controls if each.request.chance]
    notes = [
        f"To rule out a noisy host, {len(controls)} controls ({claim.words.control}) were mixed in"
        f" at random. The {claim.words.delay} reached {duration(held[-1].request.bar_ns)} in"
        f" {sum(each.is_held for each in controls) or 'none'} of them."
    ]
    if held[-1].figures.net_ns < held[-1].figures.innocent_ns:
        longest = duration(max(each.figures.window_ns for each in held))
        notes.append(f"So it was in every window there is, the longest {longest}.")
    if any(each.figures.excused_ns >= each.figures.delay_ns / 100 for each in held):
        notes.append("Time that was spent waiting for a core is left out of these figures.")
    # The slowest controls are the ones that a reader would hold against the verdict.
    slowest = sorted(controls, key=lambda each: each.figures.net_ns)[-2:]
    return Decision(
        VIOLATION,
        _fill(claim.words.violated, claim, evidence, held),
        tuple(each.number for each in (*held, *slowest)),
        (*claim.notes(claim, evidence, VIOLATION), *notes),
    )


def passed(claim: Claim, evidence: Evidence, bounds: ladder.Bounds) -> Decision:
    run, climbed = evidence.tally.run, ladder.rungs(evidence)
    clean = sorted({t.number: t for t in (*run, *climbed)}.values(), key=lambda t: t.number)
    notes, top = claim.notes(claim, evidence, PASS), climbed[-1].request.size
    if failures.size_made_no_difference(evidence, top):
        notes.append(
            f"{failures.knob_name(evidence)} made no difference: the window was"
            f" {duration(evidence.window_at(top))}, and {duration(evidence.smallest.window_ns)}"
            f" at the {failures.least_dose(evidence)}."
        )
    elif evidence.limits.sized and not evidence.limits.in_seconds and top != bounds.largest:
        notes.append("Larger sizes were not tried. Raise max_window to cover more of the range.")
    if slow := evidence.slow:
        longest = duration(max(each.figures.net_ns for each in slow))
        notes.append(
            f"{len(slow)} {claim.words.slow} at first, by up to {longest}, and {len(run)} trials"
            " in a row were then clean."
        )
    summary = _fill(claim.words.passed, claim, evidence, clean)
    advice = time_limit.advice(claim, evidence) if time_limit.is_near(evidence) else None
    return Decision(PASS, summary, tuple(each.number for each in clean), (*notes,), advice=advice)


def share(trials: Sequence[Judged]) -> float:
    return min(1.0, median(each.figures.share for each in trials))


def _fill(words: str, claim: Claim, evidence: Evidence, trials: Sequence[Judged]) -> str:
    longest = max(trials, key=lambda each: each.figures.net_ns).figures
    return words.format(
        count=len(trials),
        delay=duration(median(each.figures.net_ns for each in trials)),
        window=duration(median(each.figures.window_ns for each in trials)),
        latency=duration(median(each.latency_ns for each in trials)),
        longest=duration(longest.net_ns),
        its_window=duration(longest.window_ns),
        share=f"{share(trials):.0%}",
        rest=f"{1 - share(trials):.0%}",
        idle=duration(trials[-1].request.own_ns or evidence.idle_latency_ns),
        least_dose=failures.least_dose(evidence),
        **claim.terms(trials),
    )
