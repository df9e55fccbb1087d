"""The window runs from the call to the end of its work, and the delay is the call's own time."""

from __future__ import annotations

from dataclasses import replace

from calibrate._claims import reads
from calibrate._engine import causes
from calibrate._engine.claim import CLEAN, SLOW, VOID, Claim, Figures, Words, Yardstick
from calibrate._model.observation import Measurement
from calibrate._model.units import MS


def _window(seen: Measurement, yardstick: Yardstick) -> float:
    return seen.window_ns or seen.read_ns + reads.leftover(seen, yardstick)


def _figures(seen: Measurement, yardstick: Yardstick) -> Figures:
    # What the smallest launch costs is no sign of blocking, but it must fit in the tolerance.
    delay, tolerated = reads.delay(seen, yardstick), yardstick.window_ns / yardstick.margin
    if seen.pending_after and seen.read_ns <= tolerated:
        return Figures(CLEAN, CLEAN, delay, tolerated)
    if delay <= tolerated or seen.read_ns <= yardstick.usual_read_ns:
        return Figures(VOID, "no-time-to-spare", delay, tolerated)
    to_the_end = reads.ended_with_the_work(seen, yardstick)
    return Figures(
        SLOW, SLOW, delay, tolerated, to_the_end, (seen.queued_ns or 0) * (not to_the_end)
    )


_SIZED = Claim(
    "returns-early",
    Words(
        passed="The call returns early: it took {share} of the time until its work ended.",
        violated="The call does not return early: {count} calls took {delay}, which is {share} of"
        " the time until their work ended.",
        slow="calls were slow to return",
        read="call",
        work="work",
        question="whether the call returns early",
    ),
    measured_by=("call",),
    window=_window,
    figures=_figures,
    shortest_window_ns=2 * MS,  # a launch costs more once it has a sleeping worker to wake
)

RETURNS_EARLY = replace(
    _SIZED,
    gated=replace(
        _SIZED,
        words=replace(
            _SIZED.words,
            passed="The call returns early: it returned with the gate closed.",
            violated="The call does not return early: {count} calls returned only when the gate"
            " was opened, at deadlines of about {window}.",
        ),
        figures=reads.returns_with_the_gate_closed,
        shortest_window_ns=25 * MS,  # a time slice
        before_pass=(causes.leaky_gate,),
    ),
)
