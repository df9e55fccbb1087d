"""Tells when more trials will not help, and names the cause."""

from __future__ import annotations

from dataclasses import replace
from statistics import median

from calibrate._engine.claim import CLEAN, SLOW, VOID, Finding
from calibrate._engine.evidence import LONGEST_QUEUEING_NS, Evidence
from calibrate._engine.judge import Judged
from calibrate._engine.levels import OUTVOTE_A_STALL
from calibrate._engine.suspicion import compared_controls
from calibrate._model.units import MS
from calibrate._model.verdicts import COUNT, NS, Decision, failure
from calibrate._support.text import duration

_LONG_TRIAL_NS = 100 * MS  # with longer trials than this, a check gives up on fewer
_VOIDS, _VOIDS_IF_LONG = 13, 4  # allowed in the last window, besides some for each telling trial
_VOIDS_PER_TELLING = 3
_SLOW_TRIALS, _SLOW_TRIALS_IF_LONG = 40, 24  # at one size, that neither stop nor convict
_LOST_STAKE = 1e-4  # four held controls more than the held subjects make up for
_HELD_CONTROLS_IN_A_ROW = 16  # more than a burst of stalls
_PROMISING_STAKE = 5  # too much to pass over, if too little to convict
_TRIED_GROWTH = 8  # a size this many times the smallest should have shown in the window
_NEARLY_THE_LONGEST = 4  # an injected delay within this factor of max_window

_QUIETER = "Run on a quieter machine"


def exhausted(evidence: Evidence) -> Decision | None:
    trials, limits = evidence.trials, evidence.limits
    if trials and trials[-1].elapsed_ns >= limits.time_limit_ns:
        return failure(
            "time-limit",
            f"The check reached its time limit after {len(trials)} trials.",
            (trials[-1].elapsed_ns, limits.time_limit_ns, NS),
            "Raise time_limit, or make each trial cheaper.",
        )
    if len(trials) >= limits.max_trials:
        figures = (len(trials), limits.max_trials, COUNT)
        advice = "Raise max_trials, or run on a quieter machine."
        return failure("trial-limit", "The check used all its trials.", figures, advice)
    return None


def smallest_is_too_long(evidence: Evidence) -> Decision | None:
    span, limits = evidence.span_ns(evidence.smallest), evidence.limits
    if len(evidence.smallest.trials) < OUTVOTE_A_STALL or span <= limits.max_window_ns:
        return None
    can_shrink = limits.sized and max(limits.smallest) > 1
    return failure(
        "size-limit",
        f"A trial{' at the smallest size already' * limits.sized} runs for longer than max_window.",
        (span, limits.max_window_ns, NS),
        f"{'Lower the smallest size' if can_shrink else 'Shorten the work'}, or raise max_window.",
    )


def hopeless(evidence: Evidence) -> Finding:
    """None while there is hope."""
    if evidence.trials[-1].standing == CLEAN:
        return None
    level = evidence.level
    latest = compared_controls(evidence, _HELD_CONTROLS_IN_A_ROW)
    if evidence.tally.stake <= _LOST_STAKE:
        return _controls_are_as_slow(evidence)
    if sum(each.is_held for each in latest) == _HELD_CONTROLS_IN_A_ROW:
        return _why_slow(evidence) if level.slow_in_vain else _controls_are_as_slow(evidence)
    if not level.subjects:
        return None
    is_long = evidence.span_ns(level) >= _LONG_TRIAL_NS
    is_last_window = level.subjects[-1].request.at_limit or level.window_ns >= LONGEST_QUEUEING_NS
    telling = level.tried - level.void
    allowed = (_VOIDS_IF_LONG if is_long else _VOIDS) + _VOIDS_PER_TELLING * telling
    if level.void > allowed and (is_last_window or not evidence.limits.sized):
        return no_room(evidence)
    if _slow_in_vain(evidence) >= (_SLOW_TRIALS_IF_LONG if is_long else _SLOW_TRIALS):
        return _why_slow(evidence)
    return None


def _why_slow(evidence: Evidence) -> Finding:
    return evidence.claim.why_slow(evidence) or _stays_slow(evidence)


def _slow_in_vain(evidence: Evidence) -> int:
    """A longer window is a fresh start. So is a shorter one, until it has been slow as well."""
    if not evidence.level.slow_in_vain:
        return 0
    shortest = evidence.level.span_ns
    return sum(each.slow_in_vain for each in evidence.levels.values() if each.span_ns >= shortest)


def unsettled(evidence: Evidence) -> Decision | None:
    """One long delay may be chance. More are too many for a pass, unless the controls had some."""
    long = [
        each
        for each in evidence.claim.suspects(evidence)
        if each.figures.net_ns >= LONGEST_QUEUEING_NS and not each.overran
    ]
    allowed = 1 + sum(each.is_held for each in evidence.controls)
    if len(long) > allowed or evidence.tally.stake >= _PROMISING_STAKE:
        return too_rare(evidence)
    return None


def too_rare(evidence: Evidence) -> Decision:
    return failure(
        "too-noisy",
        "The delays came too seldom to convict, and were too long to pass over.",
        (len(evidence.slow), 0, COUNT),
        f"{_QUIETER}. If they come there too, raise trials and max_trials.",
    )


def no_room(evidence: Evidence) -> Finding:
    """Why trials keep telling nothing, in the last window there is."""
    if finding := evidence.claim.why_void(evidence):
        return finding
    if queued := _mostly_queued(evidence.level.subjects):
        return queued
    window = evidence.level.window_ns
    return too_short(evidence, window, is_flat=size_made_no_difference(evidence))


def _mostly_queued(trials: list[Judged]) -> Decision | None:
    """Only the kernel's accounts can show that a core was lacking."""
    queued = [
        each.figures.excused_ns
        for each in trials
        if each.standing != CLEAN and each.figures.excused_ns > each.figures.net_ns
    ]
    if 2 * len(queued) <= len(trials):
        return None
    return failure(
        "host-contention",
        f"Most trials lost about {duration(median(queued))} waiting for a core.",
        (len(queued), len(trials) // 2, COUNT),
        "Leave a core free for each busy thread of the check.",
    )


def too_short(evidence: Evidence, window_ns: float, *, is_flat: bool, bound: str = "") -> Decision:
    """`bound` is a word such as "under", where the window was not measured outright."""
    needed, tried = evidence.claim.least_window(evidence), evidence.level.subjects
    found = f"too short to decide in: {f'{bound} ' * bool(bound)}{duration(window_ns)}"
    if window_ns < needed:
        return _limited(evidence, found, (window_ns, needed, NS), is_flat=is_flat)
    void = sum(each.standing == VOID for each in tried)
    found = f"{duration(window_ns)}, and in {void} of {len(tried)} trials left no time to tell"
    return _limited(evidence, found, (void, len(tried) // 2, COUNT), is_flat=is_flat)


def limited(evidence: Evidence, found: str, measured_ns: float, needed_ns: float) -> Decision:
    """`found` says what the longest window is, and what is wrong with it."""
    is_flat = size_made_no_difference(evidence)
    return _limited(evidence, found, (measured_ns, needed_ns, NS), is_flat=is_flat)


def _stays_slow(evidence: Evidence) -> Decision:
    slow = [each for each in evidence.level.subjects if each.standing == SLOW]
    if queued := _mostly_queued(slow):
        return queued
    delay = median(each.figures.net_ns for each in slow)
    window = median(each.figures.window_ns for each in slow)
    bar = evidence.claim.innocent_ns
    if delay >= bar or not evidence.limits.sized:
        return _controls_are_as_slow(evidence)
    found = f"too short to tell a fault from contention: {duration(window)}"
    return limited(evidence, found, delay, bar)


def _controls_are_as_slow(evidence: Evidence) -> Decision:
    controls = [each for each in evidence.controls if each.request.bar_ns]
    delay = min((each.figures.net_ns for each in evidence.slow[-OUTVOTE_A_STALL:]), default=0)
    as_slow = sum(each.is_held or each.figures.net_ns >= delay for each in controls)
    also = f": {as_slow} of {len(controls)} controls ({evidence.claim.words.control}) were slow too"
    return failure(
        "too-noisy",
        f"The slow trials cannot be told from noise{also if as_slow else ''}.",
        (as_slow or len(evidence.slow), 0, COUNT),
        f"{_QUIETER}, and stop the process's other busy threads while the check runs.",
    )


def size_made_no_difference(evidence: Evidence) -> bool:
    is_flat = evidence.level.window_ns < 2 * evidence.smallest.window_ns
    size, limits = evidence.size, evidence.limits
    is_last = size == limits.largest or len(size) > 1
    if limits.in_seconds:  # the longest is planned well under max_window
        is_last = _NEARLY_THE_LONGEST * size[0] >= limits.largest[0]
    return is_flat and is_last and size_has_grown(evidence)


def size_has_grown(evidence: Evidence) -> bool:
    knobs = zip(evidence.limits.smallest, evidence.size)
    return any(now >= _TRIED_GROWTH * smallest for smallest, now in knobs)


def knob_name(evidence: Evidence) -> str:
    return "trial.seconds" if evidence.limits.in_seconds else "trial.size"


def _limited(
    evidence: Evidence, found: str, figures: tuple[float, float, str], *, is_flat: bool
) -> Decision:
    limits, words = evidence.limits, evidence.claim.words
    knob = knob_name(evidence)
    if is_flat:
        return failure(
            "size-has-no-effect",
            f"The window does not grow with {knob}, and is {found}.",
            figures,
            f"See that {knob} reaches the {words.work}, and that no cache answers for it"
            f"{'' if limits.in_seconds else ' or compiler folds it away'}.",
        )
    advice = f"Raise max_window, or make the {words.suspect} cheaper and independent of {knob}."
    if not limits.sized:
        advice = f"{_QUIETER}, or let the {words.work} grow with trial.size and pass size=."
    elif evidence.size == limits.largest and not limits.in_seconds:
        advice = "A larger size would settle it: raise the largest, or give each unit more work."
    summary = f"The longest window that the limits allow is {found}."
    return failure("size-limit", summary, figures, advice)


def with_what_was_seen(evidence: Evidence, decision: Decision) -> Decision:
    """A failure must not hide the slow trials, at whatever size they came."""
    words, slow = evidence.claim.words, evidence.slow
    if not slow:
        shown = evidence.level.subjects or evidence.level.trials
        note = f"This says nothing about {words.question}."
    else:
        shown = [each for each in slow if each.request.size == slow[-1].request.size]
        telling = sum(each.standing != VOID for each in evidence.trials)
        note = (
            f"{len(slow)} of {telling} {words.slow}, the last {len(shown)} with a delay of"
            f" {duration(median(each.figures.net_ns for each in shown))} in a window of"
            f" {duration(median(each.figures.window_ns for each in shown))}."
        )
        if len(slow) > 1 and decision.cause != "host-contention":
            note += " That may be a real fault."
    return replace(decision, deciding=tuple(each.number for each in shown), notes=(note,))
