"""Every trial of a check, and the figures that follow from them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import median, median_low

import numpy as np

from calibrate._engine import thresholds as t
from calibrate._engine.claims import Yardstick, judge_for
from calibrate._engine.records import (
    WAITS,
    Calibration,
    Measurement,
    Observation,
    Plan,
    Request,
    Size,
    Standing,
    Steps,
)

WARM_UP, BASELINE, CALIBRATION = "warm-up", "baseline", "calibration"
EVIDENCE, CONTROL, DIAGNOSIS = "evidence", "control", "diagnosis"


class Ledger:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.yardstick = Yardstick(plan.margin)
        self.observations: list[Observation] = []
        self.hint: Calibration | None = None
        self.hint_is_stale = False
        self.size: Size | None = None  # the size in use, once calibration has begun
        self.idle_read_ns: float | None = None
        self.upper_read_ns = 1.0
        self.stall_rate: float | None = None  # of idle reads, if suspects called for measuring it
        self.clean: list[Observation] = []  # the reads that a pass would rest on
        self._judge = judge_for(plan)
        self._by_size: dict[Size, list[Observation]] = defaultdict(list)

    def run(self, request: Request) -> Steps[Observation]:
        return self.enter(request, (yield request))

    def repeat(self, request: Request, times: int) -> Steps[list[Observation]]:
        observations = []
        for _ in range(times):
            observations.append((yield from self.run(request)))
        return observations

    def enter(self, request: Request, by_rank: tuple[Measurement, ...]) -> Observation:
        if request.idle or request.phase == WARM_UP:
            judged = [(Standing.VOID, "idle" if request.idle else "discarded")] * len(by_rank)
        else:
            judged = [self._judge(seen, self.yardstick) for seen in by_rank]
        ranks = range(len(by_rank))
        worst = max(ranks, key=lambda rank: (judged[rank][0].value, self.excess(by_rank[rank])))
        observation = Observation(
            len(self.observations) + 1,
            request,
            by_rank,
            by_rank[worst],
            *judged[worst],
            window_ns=min(map(self.yardstick.window, by_rank)),
            suspect_ranks=tuple(rank for rank in ranks if judged[rank][0] is Standing.SUSPECT),
        )
        self.observations.append(observation)
        if not request.idle and request.phase not in (WARM_UP, DIAGNOSIS):
            self._by_size[request.size].append(observation)
        return observation

    def excess(self, seen: Measurement) -> float:
        """The time that speaks against the claim."""
        if self.plan.claim == WAITS:
            return self.yardstick.leftover(seen)
        return self.yardstick.delay(seen)

    def typical_excess(self, observations: Sequence[Observation]) -> float:
        return median(self.excess(each.seen) for each in observations)

    def adopt_idle(self, idle: Sequence[Observation]) -> None:
        self.adopt_reads([slowest_read(each) for each in idle])
        self.idle_read_ns = self.yardstick.read_ns
        self.yardstick.drain_ns = median(max(m.remaining_ns for m in o.by_rank) for o in idle)

    def adopt_reads(self, reads_ns: Sequence[float]) -> None:
        """Take these as what a read costs when it does not wait."""
        lower, typical, upper = map(float, np.quantile(np.maximum(reads_ns, 1), (0.25, 0.5, 0.75)))
        # For log-normal reads, the quartiles' ratio squared is 2.7 standard deviations.
        spread = min(max(t.USUAL_READ, (upper / lower) ** 2), t.USUAL_READ_AT_MOST)
        self.yardstick.read_ns = typical
        self.yardstick.usual_read_ns = typical * spread
        self.upper_read_ns = min(upper, self.yardstick.usual_read_ns)

    @property
    def sizes(self) -> list[Size]:
        return sorted(size for size, trials in self._by_size.items() if trials)

    def at(self, size: Size) -> list[Observation]:
        return self._by_size[size]

    def window(self, size: Size) -> float:
        """From launch's return to the successor's end; 0 if it was never seen running."""
        overlapped = [each for each in self.at(size)[-3 * t.RECENT :] if each.overlapped]
        # After a quick read, a successor that has ended may have done so in a stall of ours.
        timed = [
            each
            for each in overlapped
            if each.seen.pending_after or each.seen.read_ns > self.yardstick.usual_read_ns
        ]
        windows = [each.window_ns for each in (timed or overlapped)[-t.RECENT :]]
        return median_low(windows) if windows else 0.0

    def launch(self, size: Size) -> float:
        return median(max(m.launch_ns for m in o.by_rank) for o in self.at(size)[-t.RECENT :])

    def span(self, size: Size) -> float:
        """The longest that a successor of this size can be running, on the slowest rank."""
        whole = median(max(m.span_ns for m in o.by_rank) for o in self.at(size)[-t.RECENT :])
        # The smallest size's launch is mostly the caller's own set-up.
        return max(whole - self.launch(self.plan.smallest), self.window(size), 1.0)

    def queueing(self, size: Size) -> float:
        """How much of the window is not the successor's work, but its waiting for a core.

        The work is in every trial, so it is at most what the shortest ones took.
        """
        trials = [each for each in self.at(size) if each.seen.pending_after or not each.overlapped]
        ends = sorted(each.seen.launch_ns + each.window_ns for each in trials)
        timed = [each.seen.launch_ns + each.window_ns for each in trials if each.overlapped]
        if len(timed) < t.MEDIAN_OF:
            return 0.0
        # Not the very shortest, which may be jitter.
        return max(0.0, median_low(timed) - ends[max(1, int(t.SHORTEST_TRIALS * len(ends)))])

    def jitter(self) -> float | None:
        """The standard deviation of a long successor's log duration."""
        steps = [
            abs(math.log(a.seen.span_ns / b.seen.span_ns))
            for trials in self._by_size.values()
            for a, b in pairwise(trials)
            if min(a.seen.span_ns, b.seen.span_ns) >= t.JITTER_SHOWS
        ]
        # For normal samples, the median step between two is 0.95 standard deviations.
        return median(steps) / 0.95 if len(steps) >= 2 else None

    def sleep_overshoot(self, size: Size) -> float:
        """How late our own sleeps ended while a successor of this size ran."""
        late = [
            max(seen.lead_ns for seen in each.by_rank) - each.request.lead_ns
            for each in self.at(size)
            if each.request.lead_ns
        ]
        return max(0.0, median(late)) if late else 0.0

    def read_latency(self) -> float | None:
        if self.plan.claim != WAITS and len(self.clean) >= min(t.MEDIAN_OF, self.plan.trials):
            return max(1.0, median(map(slowest_read, self.clean)))
        return self.idle_read_ns

    def fit(self) -> tuple[float, float] | None:
        """`(per_task, overhead)` of the successor's duration, where one knob was varied."""
        smallest = self.plan.smallest
        sizes = [s for s in self.sizes if s == smallest or len(self.at(s)) >= t.MEDIAN_OF]
        if len(smallest) > 1 or len(sizes) < 2:
            return None
        set_up = self.launch(smallest)
        durations = np.array([max(0, self.launch(s) - set_up) + self.window(s) for s in sizes])
        # Jitter is proportional, so the error to minimise is the relative one.
        weights = np.sqrt([len(self.at(s)) for s in sizes]) / np.maximum(durations, 10 * t.US)
        knob = np.array([size[0] - smallest[0] for size in sizes], dtype=float)
        slope, at_smallest = np.polyfit(knob / knob[-1], durations, 1, w=weights)
        per_task = max(0.0, float(slope / knob[-1]))
        return per_task, max(0.0, float(at_smallest) - per_task * smallest[0])


def slowest_read(observation: Observation) -> int:
    return max(seen.read_ns for seen in observation.by_rank)
