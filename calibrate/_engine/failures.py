"""Tells when more trials will not help, and names the cause."""

from __future__ import annotations

from dataclasses import replace
from statistics import median

from calibrate._engine import ladder, time_limit
from calibrate._engine.claim import Claim, Dose, Finding, When
from calibrate._engine.evidence import Evidence
from calibrate._engine.figures import LONGEST_QUEUEING_NS
from calibrate._engine.judge import CLEAN, SLOW, VOID, Judged
from calibrate._engine.levels import OUTVOTE_A_STALL
from calibrate._model.request import Size
from calibrate._model.verdicts import COUNT, NS, Decision, failure
from calibrate._support.times import MS, duration

_LATEST = 100  # how many of the latest subjects are considered before giving up
_LONG_TRIAL_NS = 100 * MS  # with longer trials than this, a check gives up after fewer
_VOIDS, _VOIDS_IF_LONG = 13, 6  # void trials allowed in the last window...
_VOIDS_PER_TELLING = 3  # ...and this many more for each trial that is not void
_SLOW_TRIALS, _SLOW_TRIALS_IF_LONG = 40, 24  # give up at so many in a window, none of them held
_LOST_STAKE = 1e-4  # four held controls more than the held subjects make up for
_HELD_CONTROLS_IN_A_ROW = 16  # more than a burst of stalls
_PROMISING_STAKE = 5  # a stake too high for a pass, though too low to convict
_TRIED_GROWTH = 8  # a size this many times the smallest should have shown in the window

_QUIETER = "Run on a quieter machine"


def exhausted(claim: Claim, evidence: Evidence) -> Decision | None:
    trials, limits = evidence.trials, evidence.limits
    if trials and trials[-1].elapsed_ns >= limits.time_limit_ns:
        return failure(
            "time-limit",
            f"The check reached its time limit after {evidence.turns} trials.",
            (trials[-1].elapsed_ns, limits.time_limit_ns, NS),
            time_limit.advice(claim, evidence),
        )
    if evidence.turns >= limits.max_trials:
        figures = (evidence.turns, limits.max_trials, COUNT)
        advice = "Raise max_trials, or run on a quieter machine."
        summary = f"The check used all its {evidence.turns} trials."
        return failure("trial-limit", summary, figures, advice)
    return None


def is_too_late_for(evidence: Evidence, trial_ns: float) -> bool:
    """Whether one more trial of about this length could cost a verdict that is otherwise due."""
    time_left = evidence.limits.time_limit_ns - evidence.trials[-1].elapsed_ns
    return time_left < 2 * trial_ns or evidence.turns >= evidence.limits.max_trials


def no_range(claim: Claim, evidence: Evidence, bounds: ladder.Bounds) -> Decision | None:
    """A failure if, within `max_window`, the size cannot account for half of a window."""
    limits, run = evidence.limits, evidence.tally.run
    if not limits.sized or claim.dose is Dose.SECONDS:
        return None
    advice = f"Lower the {least_dose(evidence)}" if max(limits.smallest) > 1 else "Shorten the work"
    smallest = evidence.work_ns(evidence.smallest)
    is_too_long = smallest > limits.longest_ns and not limits.has_long_delays
    if len(evidence.smallest.trials) >= OUTVOTE_A_STALL and is_too_long:
        summary = f"A trial at the {least_dose(evidence)} already runs for longer than max_window."
        figures = (smallest, limits.longest_ns, NS)
        return failure("size-limit", summary, figures, f"{advice}, or raise max_window.")
    # A few clean trials come first, since a fault may show even in such a window.
    if len(run) < min(OUTVOTE_A_STALL, limits.trials) or ladder.lowest_gap(evidence, bounds):
        return None
    top, overhead = ladder.rungs(evidence)[-1].request.size, evidence.works.overhead_ns
    if top >= bounds.largest or (reach := ladder.reach_ns(evidence, top)) >= 2 * overhead:
        return None
    return failure(
        "size-limit",
        f"The {least_dose(evidence)} takes {duration(smallest)}, and max_window leaves room for"
        f" only {duration(reach)}. A fault in what {knob_name(evidence)} adds could go unseen.",
        (reach, 2 * overhead, NS),
        f"{advice}, or raise max_window to {duration(OUTVOTE_A_STALL * smallest)}.",
    )


def hopeless(claim: Claim, evidence: Evidence) -> Finding:
    """A failure if more trials will not help, or a trial to find the cause. Otherwise None."""
    if evidence.trials[-1].standing == CLEAN:
        return None
    latest = evidence.compared_controls(_HELD_CONTROLS_IN_A_ROW)
    is_noise = sum(each.is_held for each in latest) == _HELD_CONTROLS_IN_A_ROW
    if is_noise or evidence.tally.stake <= _LOST_STAKE:
        return claim.doubt(When.TRIALS_STAY_SLOW, evidence) or _as_slow(claim, evidence)
    if not (here := _in_the_last_window(evidence)):
        return None
    last = here[-1].request
    is_long = max(last.window_ns, evidence.work_at(last.size)) >= _LONG_TRIAL_NS
    can_grow = not last.at_top and last.window_ns < LONGEST_QUEUEING_NS
    tried = [each.standing for each in here if not each.request.chance]
    telling = len(tried) - tried.count(VOID)
    allowed = (_VOIDS_IF_LONG if is_long else _VOIDS) + _VOIDS_PER_TELLING * telling
    if tried.count(VOID) > allowed and not can_grow:
        return no_room(claim, evidence)
    in_vain = [each for each in here if each.standing == SLOW and not each.is_held]
    if len(in_vain) >= (_SLOW_TRIALS_IF_LONG if is_long else _SLOW_TRIALS):
        doubt = claim.doubt(When.TRIALS_STAY_SLOW, evidence)
        return doubt or _stays_slow(claim, evidence, in_vain)
    return None


def _in_the_last_window(evidence: Evidence) -> list[Judged]:
    if not evidence.subjects:
        return []
    return evidence.subjects_near(evidence.subjects[-1].request.window_ns, _LATEST)


def unsettled(evidence: Evidence) -> Decision | None:
    """A failure if the stake is too high for a pass, or there were too many long delays.

    One long delay may be chance, and each held control allows one more.
    """
    long = [
        each
        for each in evidence.slow
        # A delay that outlasts its whole window is more like a stall than like a wait.
        if max(LONGEST_QUEUEING_NS, each.figures.innocent_ns)
        <= each.figures.net_ns
        <= 2 * each.request.window_ns
    ]
    allowed = 1 + sum(each.is_held for each in evidence.controls)
    if len(long) > allowed or evidence.tally.stake >= _PROMISING_STAKE:
        return too_rare(evidence)
    return None


def too_rare(evidence: Evidence) -> Decision:
    return failure(
        "too-noisy",
        f"{len(evidence.slow)} trials were slow: too few to convict, and too slow to pass over.",
        (len(evidence.slow), 0, COUNT),
        f"{_QUIETER}. If they come there too, raise trials and max_trials.",
    )


def no_room(claim: Claim, evidence: Evidence) -> Finding:
    """Find why trials stay void in the longest window that can be had."""
    return (
        claim.doubt(When.TRIALS_STAY_VOID, evidence)
        or _mostly_queued(_in_the_last_window(evidence))
        or too_short(claim, evidence, evidence.level.window_ns)
    )


def contention(summary: str, figures: tuple[float, float, str], advice: str) -> Decision:
    return failure("host-contention", summary, figures, advice)


def _mostly_queued(trials: list[Judged]) -> Decision | None:
    """A failure if the kernel's accounts show that most trials were waiting for a core."""
    queued = [
        each.figures.excused_ns
        for each in trials
        if each.standing != CLEAN and each.figures.excused_ns > each.figures.net_ns
    ]
    if 2 * len(queued) <= len(trials):
        return None
    return contention(
        f"Most trials lost about {duration(median(queued))} waiting for a core.",
        (len(queued), len(trials) // 2, COUNT),
        "Leave a core free for each busy thread of the check.",
    )


def too_short(
    claim: Claim, evidence: Evidence, window_ns: float, *, is_flat: bool | None = None
) -> Decision:
    """The failure for a window that is too short to decide in.

    Give `is_flat` where the suspect hid the work's end, so that `window_ns` is only a bound.
    """
    needed, tried = claim.least_window(evidence), _in_the_last_window(evidence)
    if window_ns < needed:
        found = f"too short to decide in: {'under ' * (is_flat is not None)}{duration(window_ns)}"
        return limited(claim, evidence, found, (window_ns, needed, NS), is_flat=is_flat)
    void = sum(each.standing == VOID for each in tried)
    found = f"{duration(window_ns)}, and in {void} of {len(tried)} trials left no time to tell"
    return limited(claim, evidence, found, (void, len(tried) // 2, COUNT), is_flat=is_flat)


def _stays_slow(claim: Claim, evidence: Evidence, slow: list[Judged]) -> Decision:
    if queued := _mostly_queued(slow):
        return queued
    delay = median(each.figures.net_ns for each in slow)
    window = median(each.figures.window_ns for each in slow)
    bar = median(each.figures.innocent_ns for each in slow)
    if delay >= bar or not evidence.limits.sized:
        return _as_slow(claim, evidence)
    found = f"too short to tell a fault from contention: {duration(window)}"
    return limited(claim, evidence, found, (delay, bar, NS))


def _as_slow(claim: Claim, evidence: Evidence) -> Decision:
    controls = [each for each in evidence.controls if each.request.bar_ns]
    delay = min((each.figures.net_ns for each in evidence.slow[-OUTVOTE_A_STALL:]), default=0)
    as_slow = sum(each.is_held or each.figures.net_ns >= delay for each in controls)
    also = f": {as_slow} of {len(controls)} controls ({claim.words.control}) were slow too"
    return failure(
        "too-noisy",
        f"The slow trials cannot be told from noise{also if as_slow else ''}.",
        (as_slow or len(evidence.slow), 0, COUNT),
        f"{_QUIETER}, and stop the process's other busy threads while the check runs.",
    )


def size_made_no_difference(evidence: Evidence, size: Size) -> bool:
    limits = evidence.limits
    is_flat = evidence.window_at(size) < 2 * evidence.smallest.window_ns
    # The longest injected delay is planned well under max_window.
    is_last = size == limits.largest or len(size) > 1 or limits.in_seconds
    return is_flat and is_last and size_has_grown(evidence, size)


def size_has_grown(evidence: Evidence, size: Size) -> bool:
    return any(now >= _TRIED_GROWTH * least for least, now in zip(evidence.limits.smallest, size))


def knob_name(evidence: Evidence) -> str:
    return "trial.seconds" if evidence.limits.in_seconds else "trial.size"


def least_dose(evidence: Evidence) -> str:
    return "shortest delay" if evidence.limits.in_seconds else "smallest size"


def upper_limit(evidence: Evidence) -> str:
    """The keyword that ends the range."""
    limits = evidence.limits
    return "the top of seconds=" if limits.longest_dose_ns == limits.most_ns else "max_window"


def limited(
    claim: Claim,
    evidence: Evidence,
    found: str,
    figures: tuple[float, float, str],
    *,
    is_flat: bool | None = None,
) -> Decision:
    """The failure for a window that cannot grow. `found` gives its length and what is wrong."""
    limits, words, knob = evidence.limits, claim.words, knob_name(evidence)
    if size_made_no_difference(evidence, evidence.size) if is_flat is None else is_flat:
        return failure(
            "size-has-no-effect",
            f"The window does not grow with {knob}, and is {found}.",
            figures,
            f"See that {knob} reaches the {words.work}, and that no cache answers for it"
            f"{'' if limits.in_seconds else ' or compiler folds it away'}.",
        )
    limit = upper_limit(evidence)
    advice = f"Raise {limit}, or make the {words.suspect} cheaper and independent of {knob}."
    if limits.in_seconds and figures[2] == NS:
        advice = (
            f"Raise {limit} to {duration(2 * figures[1])}, or make the {words.suspect} cheaper."
        )
    elif not (limits.sized or limits.gated):
        advice = f"{_QUIETER}, or let the {words.work} grow with trial.size and pass size=."
    elif evidence.size == limits.largest and limits.sized and not limits.in_seconds:
        advice = "A larger size would settle it: raise the largest, or give each unit more work."
    summary = f"The longest window that the limits allow is {found}."
    return failure("size-limit", summary, figures, advice)


def with_what_was_seen(claim: Claim, evidence: Evidence, decision: Decision) -> Decision:
    """Add the deciding trials and notes to a failure, so that it hides no slow trial."""
    words, slow = claim.words, evidence.slow
    if not slow:
        shown = _in_the_last_window(evidence) or evidence.level.trials
        note = f"This says nothing about {words.question}."
    else:
        shown = [each for each in slow if each.request.size == slow[-1].request.size]
        telling = sum(each.standing != VOID for each in evidence.trials)
        note = (
            f"{len(slow)} of {telling} {words.slow}. In the last {len(shown)} the {words.delay} was"
            f" {duration(median(each.figures.net_ns for each in shown))}, in a window of"
            f" {duration(median(each.figures.window_ns for each in shown))}."
        )
        if len(slow) > 1 and decision.cause != "host-contention":
            note += " That may be a real fault."
    notes = (note, *claim.notes(claim, evidence, decision.verdict))
    return replace(decision, deciding=tuple(each.number for each in shown), notes=notes)
