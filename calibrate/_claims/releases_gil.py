"""The window is the call's duration, and the delay is a heartbeat thread's longest gap."""

from __future__ import annotations

from calibrate._claims.gaps import HeartbeatClaim
from calibrate._engine.claim import Words


class ReleasesGil(HeartbeatClaim):
    name = "releases-gil"
    words = Words(
        passed="The call releases the GIL: its longest hold was {delay}, {share} of it.",
        violated="The call holds the GIL: in {count} calls another thread could not run for"
        " {delay}, which is {share} of a call of {window}.",
        slow="calls had too long a gap",
        question="whether the call releases the GIL",
        control="sleeps as long as the call",
        stack="The GIL was held at",
        suspect="gap",
        work="call",
        delay="gap",
    )
