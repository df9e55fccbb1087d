"""Finds a successor that advances only while it is polled, and so overlaps with nothing."""

from __future__ import annotations

from collections import Counter

import numpy as np

from calibrate._engine.claim import Claim, Finding
from calibrate._engine.evidence import Evidence
from calibrate._model.request import DIAGNOSIS, Request, Size
from calibrate._model.verdicts import NS, failure
from calibrate._support.times import MS, duration

_ADVANCES = -0.8  # a correlation of lead with time left that noise does not reach...
_LEAST_READS = 7  # ...in this many reads
_SHORTEST_SLEEPS_NS = (0, 20 * MS, 100 * MS)  # one for each try; a busy host starts work late


def needs_polling(claim: Claim, evidence: Evidence) -> Finding:
    size = Counter(each.request.size for each in evidence.tally.run).most_common(1)[0][0]
    if _ran_while_we_slept(evidence, size):
        return None
    window, probes = evidence.window_at(size), evidence.since_last_subject(evidence.diagnoses)
    for each in probes:
        slept = each.request.lead_ns / 2  # a native probe may be unable to sleep
        if not (each.seen.pending_before and each.seen.lead_ns >= slept):
            return None
    if len(probes) < len(_SHORTEST_SLEEPS_NS):
        lead = max(2 * window * 2 ** len(probes), _SHORTEST_SLEEPS_NS[len(probes)])
        return Request(size, DIAGNOSIS, lead_ns=round(lead))
    return failure(
        "needs-polling",
        f"The {claim.words.work} advances only when it is polled: it takes {duration(window)}, yet"
        f" was still pending after a sleep of {duration(probes[-1].seen.lead_ns)}. It overlaps"
        " with nothing.",
        (probes[-1].seen.lead_ns, window, NS),
        "Turn on the runtime's asynchronous progress, or drive the work from a thread.",
    )


def _ran_while_we_slept(evidence: Evidence, size: Size) -> bool:
    """Whether longer leads left less of the work, which shows that it advances by itself."""
    run = [each for each in evidence.tally.run if each.request.size == size]
    leads = np.array(
        [t.request.lead_ns + t.seen.overslept_ns if t.seen.reads else t.seen.lead_ns for t in run]
    )
    left = np.array([each.figures.window_ns for each in run]) - leads
    if len(run) < _LEAST_READS or not (leads.std() and left.std()):
        return False
    return bool(np.corrcoef(leads, left)[0, 1] <= _ADVANCES)
