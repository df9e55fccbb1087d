"""The window is the call's duration, and the delay is a heartbeat thread's longest gap."""

from __future__ import annotations

from calibrate._claims import heartbeats
from calibrate._engine.claim import Words

RELEASES_GIL = heartbeats.claim(
    "releases-gil",
    Words(
        passed="The call releases the GIL: its longest hold was {delay}, {share} of it.",
        violated="The call holds the GIL: in {count} calls another thread could not run for"
        " {delay}, which is {share} of a call of {window}.",
        slow="calls held the GIL too long",
        read="gap",
        work="call",
        question="whether the call releases the GIL",
        stuck="The GIL was held at",
    ),
)
