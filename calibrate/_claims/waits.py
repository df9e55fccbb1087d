"""The window is the successor's, and the delay is the time left after the read."""

from __future__ import annotations

from dataclasses import replace

from calibrate._claims import reads
from calibrate._engine import causes
from calibrate._engine.claim import CLEAN, SLOW, VOID, Claim, Figures, Words, Yardstick
from calibrate._engine.constants import LONG
from calibrate._model.observation import Measurement
from calibrate._model.units import MS, S

_EARLY = "returned-early"
_FOR_EVER = 3600 * S  # what is left of work behind a closed gate


def _figures(seen: Measurement, yardstick: Yardstick) -> Figures:
    left = reads.leftover(seen, yardstick)
    late_flag = min(2 * yardstick.least_delay_ns, yardstick.window_ns / 4)
    tolerated = max(reads.negligible(yardstick), late_flag, yardstick.contention_ns)
    if not seen.pending_before:
        return Figures(VOID, reads.NO_OVERLAP, left, tolerated)
    if left > tolerated:
        return Figures(SLOW, _EARLY, left, tolerated, left > 2 * yardstick.least_delay_ns)
    # A read is clean only where an early return would have been seen.
    if seen.read_ns > yardstick.usual_read_ns and reads.delay(seen, yardstick) + left > tolerated:
        return Figures(CLEAN, CLEAN, left, tolerated)
    return Figures(VOID, "nothing-to-wait-for", left, tolerated)


def _gated_figures(seen: Measurement, yardstick: Yardstick) -> Figures:
    if fault := reads.gate_fault(seen):
        return Figures(VOID, fault, 0, 0)
    if seen.gate_forced:
        return Figures(CLEAN, CLEAN, 0, 0)
    return Figures(SLOW, _EARLY, _FOR_EVER, 0, to_the_end=True)


_SIZED = Claim(
    "waits",
    Words(
        passed="The read waits for the successor.",
        violated="The read does not wait for the successor: {count} reads returned with {delay}"
        " of it still to run, in a window of {window}.",
        slow="reads returned early",
    ),
    measured_by=("during", "record"),
    window=reads.window,
    figures=_figures,
    shortest_window_ns=15 * MS,  # in less, a lost time slice passes for a wait
    proof_window_ns=LONG,  # contention also holds a read to the end of a shorter one
    places_reads=True,
    reads_at_once=True,
    before_pass=(causes.own_cost, causes.hogged_host),
    notes=reads.notes,
)

WAITS = replace(
    _SIZED,
    gated=replace(
        _SIZED,
        words=replace(
            _SIZED.words,
            passed="The read waits for the successor: it returned only when the gate was opened.",
            violated="The read does not wait for the successor: it returned while the gate was"
            " closed and the successor pending.",
        ),
        figures=_gated_figures,
        shortest_window_ns=5 * MS,  # paid in every trial
        # No stall makes a read return early, so once is proof.
        innocent_ns=_FOR_EVER,
        needs_controls=False,
        before_pass=(causes.leaky_gate, causes.hogged_host),
        before_violation=(causes.leaky_gate,),
        notes=lambda evidence: [],
    ),
)
