"""`runs_concurrently` for `Trial.at_once`. The pair is the quickest function and the slowest.

Many functions lose time even where all overlap: each needs a thread woken, and turns for the GIL.
That loss does not grow with the size, so the window must dwarf it, and the control must have it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from statistics import median_high

from calibrate._claims import exposure
from calibrate._claims.pairs import PairClaim, typical
from calibrate._engine.claim import ROOM, Aim, Figures
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import Judged
from calibrate._model.measurements import Pair
from calibrate._model.request import BOTH, CALIBRATION, CONTROL, FIRST, SECOND, Request, Size


class AtOnce(PairClaim):
    words = replace(
        PairClaim.words,
        passed="All {functions} run at once: they took {delay} more than the longest one alone, and"
        " the shortest takes {window}.",
        violated="The {functions} do not all run at once: about {at_a_time} ran at a time. In"
        " {count} runs they took {delay} more than the longest one alone, and the shortest takes"
        " {window}.",
        slow="runs lost too much",
        question="whether they all run at once",
        control="with the least work there is",
    )

    def figures(self, seen: Pair, request: Request) -> Figures:
        figures = super().figures(seen, request)
        if request.sleep_ns:
            late = exposure.lateness(seen.stand_in_ns - request.sleep_ns)
            return figures._replace(delay_ns=figures.delay_ns + late, excused_ns=0)
        # Where they take turns, the run of all is the one that must keep to max_window.
        return figures._replace(work_ns=max(figures.work_ns, seen.set_up_ns + seen.both_ns))

    def pilot(self, evidence: Evidence, size: Size, phase: str, window_ns: float) -> Request:
        pilot = super().pilot(evidence, size, phase, window_ns)
        if phase != CALIBRATION:
            return pilot
        return pilot._replace(runs=(*pilot.runs[:-2], BOTH, FIRST, SECOND))

    def subject(self, evidence: Evidence, aim: Aim) -> Request:
        spread = typical(evidence.level, lambda seen: seen.longer_ns - seen.shorter_ns)
        return super().subject(evidence, aim)._replace(spread_ns=spread)

    def control(self, evidence: Evidence, subject: Request) -> Request:
        if self.limits.smallest == self.limits.largest:  # a fixed loss is all there is to find
            return super().control(evidence, subject)
        longest = self.longer_alone_in_a_bet(evidence, evidence.smallest)
        return subject._replace(
            size=self.limits.smallest, phase=CONTROL, own_ns=longest, sleep_ns=subject.own_ns
        )

    def least_window(self, evidence: Evidence) -> float:
        dwarfing = ROOM * self.limits.margin * evidence.idle_latency_ns
        return max(super().least_window(evidence), dwarfing)

    def terms(self, trials: Sequence[Judged]) -> dict[str, object]:
        return {
            "functions": trials[-1].seen.functions,
            "at_a_time": median_high(map(_at_a_time, trials)),
        }


def _at_a_time(trial: Judged) -> int:
    """Those of the first wave. Where all advance by turns, none is on time, and the sum tells."""
    seen = trial.seen
    return int(max(1, seen.on_time, seen.functions * trial.figures.window_ns // seen.both_ns))
