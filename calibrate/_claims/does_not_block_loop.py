"""The window is the call's duration, and the delay is the longest gap of a timer on the loop."""

from __future__ import annotations

from calibrate._claims import heartbeats
from calibrate._engine.claim import Words

DOES_NOT_BLOCK_LOOP = heartbeats.claim(
    "does-not-block-loop",
    Words(
        passed="The call leaves the event loop free: its longest block was {delay}, {share} of it.",
        violated="The call blocks the event loop: in {count} calls no other task could run for"
        " {delay}, which is {share} of a call of {window}.",
        slow="calls blocked the loop too long",
        read="gap",
        work="call",
        question="whether the call blocks the event loop",
        stuck="The loop was blocked at",
    ),
)
