"""Calibration failures: the cause, the figure, its threshold and what to change."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

from calibrate._engine import thresholds as t
from calibrate._engine.ledger import Ledger
from calibrate._engine.records import CALIBRATION_FAILURE, WAITS, Decision, Observation, Size
from calibrate._support.text import duration, ratio

NS, TIMES, COUNT = "ns", "times", "count"

_MOVE_THE_SUCCESSOR = (
    "Give the successor work that releases the GIL and leaves a core free, such as"
    " calibrate.successors.on_thread, or run it in another process."
)
_QUIETER = "Run on a quieter machine, or allow a longer window with size and max_window."


def failure(
    cause: str,
    summary: str,
    figures: tuple[float, float, str],
    advice: str,
    deciding: Sequence[Observation] = (),
) -> Decision:
    value, threshold, unit = figures
    return Decision(
        CALIBRATION_FAILURE,
        summary,
        tuple(deciding),
        cause=cause,
        value=float(value),
        threshold=float(threshold),
        unit=unit,
        advice=advice,
    )


def out_of_time(ledger: Ledger, elapsed_ns: float) -> Decision:
    return failure(
        "time-limit",
        f"The check reached its time limit after {len(ledger.observations)} trials.",
        (elapsed_ns, ledger.plan.time_limit_ns, NS),
        "Raise time_limit, or make each trial's set-up cheaper.",
        ledger.observations,
    )


def out_of_trials(ledger: Ledger) -> Decision:
    return failure(
        "trial-limit",
        f"The check used all its trials, and had {len(ledger.clean)} clean reads.",
        (len(ledger.observations), ledger.plan.max_trials, COUNT),
        "Raise max_trials, or run on a quieter machine.",
        ledger.observations,
    )


def never_ended(waited_ns: float, limit_ns: float) -> Decision:
    return failure(
        "time-limit",
        f"The successor was still pending at the time limit, after {duration(waited_ns)}.",
        (waited_ns, limit_ns, NS),
        "See that the successor ends by itself, and that done and started tell the truth.",
    )


def stuck_flag(polled_ns: float, wait_ns: float) -> Decision:
    return failure(
        "bad-handle",
        f"The handle read as pending for {duration(polled_ns)}, and its wait then returned after"
        f" {duration(wait_ns)}: the two disagree about the successor's end.",
        (polled_ns, wait_ns, NS),
        "Pass a done= that turns true by itself at the end, and a wait= that waits for the end.",
    )


def smallest_too_long(ledger: Ledger) -> Decision:
    smallest = ledger.plan.smallest
    return failure(
        "size-limit",
        "A trial at the smallest size already runs for longer than max_window.",
        (ledger.span(smallest), ledger.plan.max_window_ns, NS),
        "Lower the smallest size, or raise max_window.",
        ledger.at(smallest),
    )


def launch_blocks(launch_ns: float, threshold_ns: float, trials: Sequence[Observation]) -> Decision:
    return failure(
        "launch-blocks",
        f"The launch took {duration(launch_ns)} and returned only when the successor had"
        " finished, so there is nothing for a read to overlap.",
        (launch_ns, threshold_ns, NS),
        "Launch asynchronously, or give each task more work than its launch costs.",
        trials,
    )


def done_too_early(ledger: Ledger, size: Size, outlived_ns: float) -> Decision:
    return failure(
        "bad-handle",
        f"The handle read as done at once, yet the trial ran on for {duration(outlived_ns)}.",
        (outlived_ns, ledger.yardstick.drain_ns, NS),
        "Pass the successor's handle, with a done= that is false while it runs.",
        ledger.at(size),
    )


def sleeps_delayed(ledger: Ledger, size: Size) -> Decision:
    overshoot = ledger.sleep_overshoot(size)
    return failure(
        "host-contention",
        f"While the successor runs, even a plain sleep ends {duration(overshoot)} late: it"
        " competes for the CPU or the GIL, and a wait cannot be told from that.",
        (overshoot, t.DELAYED_SLEEP, NS),
        _MOVE_THE_SUCCESSOR,
        ledger.at(size),
    )


def slow_beside_spinner(
    crowded_ns: float, read_ns: float, trials: Sequence[Observation]
) -> Decision:
    return failure(
        "host-contention",
        f"The read took {duration(read_ns)} beside the successor, but also {duration(crowded_ns)}"
        " beside an unrelated busy thread: it competes for the CPU or the GIL.",
        (crowded_ns, t.ABOUT_AS_SLOW * read_ns, NS),
        _MOVE_THE_SUCCESSOR,
        trials,
    )


def needs_polling(window_ns: float, trials: Sequence[Observation]) -> Decision:
    slept = trials[-1].seen.lead_ns
    return failure(
        "needs-polling",
        f"The successor advances only when it is polled: it takes {duration(window_ns)}, yet was"
        f" still pending after a sleep of {duration(slept)}. It overlaps with nothing.",
        (slept, window_ns, NS),
        "Turn on the runtime's asynchronous progress, or drive the successor from a thread.",
        trials,
    )


def window_too_short(ledger: Ledger, size: Size, window_ns: float, *, flat: bool) -> Decision:
    read = ledger.yardstick.read_ns
    figures = (
        window_ns / read,
        t.LEAST_MARGIN if window_ns < t.LEAST_MARGIN * read else ledger.plan.margin,
        TIMES,
    )
    found = f"{duration(window_ns)}, {ratio(window_ns / read)} the read's {duration(read)}"
    if flat:
        return failure(
            "size-has-no-effect",
            f"The window does not grow with the size, and is too short to decide in: {found}.",
            figures,
            "See that trial.size reaches the successor and that no compiler folds its work away.",
            ledger.at(size),
        )
    return failure(
        "size-limit",
        f"The longest window that the limits allow is too short to decide in: {found}.",
        figures,
        _more_room(ledger, size),
        ledger.at(size),
    )


def _more_room(ledger: Ledger, size: Size) -> str:
    if size == ledger.plan.largest:
        return "Raise the largest size, give each task more work, or make the read cheaper."
    return "Raise max_window, or make the read cheaper and independent of trial.size."


def unexplained(
    ledger: Ledger, size: Size, suspects: Sequence[Observation], clean: int
) -> Decision:
    what = "returned early" if ledger.plan.claim == WAITS else "were slow"
    window = ledger.window(size)
    return failure(
        "too-noisy" if window >= t.LONG else "size-limit",
        f"{len(suspects)} of {len(suspects) + clean} reads {what}, and a window of"
        f" {duration(window)}, the longest there is, cannot tell the runtime from noise.",
        (len(suspects), t.SUSPECTS, COUNT) if window >= t.LONG else (window, t.LONG, NS),
        _QUIETER if window >= t.LONG else _more_room(ledger, size),
        suspects,
    )


def controls_as_long(ledger: Ledger, size: Size, accusers: Sequence[Observation]) -> Decision:
    excess = ledger.typical_excess(accusers)
    if ledger.plan.claim == WAITS:
        at_smallest = median(ledger.excess(each.seen) for each in ledger.at(ledger.plan.smallest))
        return failure(
            "size-has-no-effect",
            f"The successor reads as pending for {duration(excess)} after the read, but that time"
            " does not grow with the size, so it may be only a late flag.",
            (at_smallest, t.AS_LONG * excess, NS),
            "Widen the size range until the successor's work is several times its overhead.",
            accusers,
        )
    return failure(
        "too-noisy",
        f"Reads were held for {duration(excess)}, but so were some with no successor to wait for.",
        (excess, ledger.yardstick.usual_read_ns, NS),
        _QUIETER,
        accusers,
    )


def gate_leaks(trials: Sequence[Observation]) -> Decision:
    return failure(
        "gate-does-not-hold",
        "The successor finished while its gate was still closed.",
        (len(trials), 0, COUNT),
        "Make the successor wait on the gate that hold() opens, and use a new gate in each trial.",
        trials,
    )


def gate_unexplained(suspects: Sequence[Observation]) -> Decision:
    return failure(
        "too-noisy",
        "Reads outlasted the gate's deadline, but as long with the gate open.",
        (len(suspects), 0, COUNT),
        "Run on a quieter machine.",
        suspects,
    )
