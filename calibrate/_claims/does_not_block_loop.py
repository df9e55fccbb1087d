"""The window is the call's duration, and the delay is the loop's longest time without a turn."""

from __future__ import annotations

from calibrate._claims.gaps import HeartbeatClaim
from calibrate._engine.claim import Words


class DoesNotBlockLoop(HeartbeatClaim):
    name = "does-not-block-loop"
    words = Words(
        passed="The call leaves the event loop free: its longest block was {delay}, {share} of it.",
        violated="The call blocks the event loop: in {count} calls no other task could run for"
        " {delay}, which is {share} of a call of {window}.",
        slow="calls had too long a gap",
        question="whether the call blocks the event loop",
        control="sleeps as long as the call",
        stack="The loop was blocked at",
        suspect="gap",
        work="call",
        delay="gap",
    )
