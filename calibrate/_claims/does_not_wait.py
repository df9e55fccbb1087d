"""The window is the successor's, and the delay is the read's latency."""

from __future__ import annotations

from dataclasses import replace

from calibrate._claims import reads
from calibrate._engine import causes
from calibrate._engine.claim import CLEAN, SLOW, VOID, Claim, Figures, Words, Yardstick
from calibrate._model.observation import Measurement
from calibrate._model.units import MS


def _figures(seen: Measurement, yardstick: Yardstick) -> Figures:
    delay, left = reads.delay(seen, yardstick), reads.leftover(seen, yardstick)
    # Repeated reads reach the window's last tenth, so a wait there must not be negligible.
    negligible = reads.negligible(yardstick) / (2 if seen.reads else 1)
    jitter = yardstick.usual_read_ns - yardstick.read_ns
    tolerated = max(jitter, negligible, yardstick.contention_ns)
    outcome = "slow" if seen.pending_after else "completed-across-read"
    if not seen.pending_before:
        return Figures(VOID, reads.NO_OVERLAP, delay, tolerated)
    if delay > tolerated:
        to_the_end = reads.ended_with_the_work(seen, yardstick)
        # A wait that spins is descheduled too, so the run queue excuses no read that ends so.
        queued = 0 if to_the_end else seen.queued_ns or 0
        if seen.reads > 1 and delay - queued <= tolerated:  # and the others were quicker still
            return Figures(CLEAN, CLEAN, max(0, delay - queued), tolerated)
        held = to_the_end and delay >= 2 * yardstick.read_ns
        return Figures(SLOW, outcome, delay, tolerated, held, queued)
    # A read is clean only where a wait would have been slow.
    if seen.reads > 1 or (left >= yardstick.read_ns and delay + left > tolerated + negligible / 2):
        return Figures(CLEAN, CLEAN, delay, tolerated)
    return Figures(VOID, "no-time-to-spare" if seen.pending_after else outcome, delay, tolerated)


_SIZED = Claim(
    "does-not-wait",
    Words(
        passed="The read does not wait for the successor.",
        violated="The read waits for the successor: it grew with the window until {count} reads"
        " were held for {delay}, against {idle} when idle.",
        slow="reads were slow",
    ),
    measured_by=("throughout", "during", "record"),
    window=reads.window,
    figures=_figures,
    places_reads=True,
    before_pass=(causes.unpolled, causes.late_load),
    before_violation=(causes.own_cost, causes.hogged_host),
    notes=reads.notes,
)

DOES_NOT_WAIT = replace(
    _SIZED,
    gated=replace(
        _SIZED,
        words=replace(
            _SIZED.words,
            passed="The read does not wait for the successor: it returned with the gate closed.",
            violated="The read waits for the successor: {count} reads returned only when the gate"
            " was opened, at deadlines of about {window}, against {idle} when idle.",
        ),
        figures=reads.returns_with_the_gate_closed,
        shortest_window_ns=25 * MS,  # a time slice
        before_pass=(causes.leaky_gate,),
        notes=lambda evidence: [],
    ),
)
