"""The experiment for a successor that can be sized."""

from __future__ import annotations

from statistics import median

from calibrate._engine import accusation, baseline, diagnosis, failures, patterns
from calibrate._engine import thresholds as t
from calibrate._engine.ledger import CALIBRATION, CONTROL, EVIDENCE, Ledger, slowest_read
from calibrate._engine.records import (
    CALIBRATED,
    PASS,
    WAITS,
    Decision,
    Observation,
    Request,
    Standing,
    Steps,
)
from calibrate._engine.rounds import Round, forgiveness
from calibrate._engine.sizing import Sizer, falls_short
from calibrate._text import duration, ratio


class SizedExperiment:
    def __init__(self, ledger: Ledger, sizer: Sizer) -> None:
        self._ledger = ledger
        self._plan = ledger.plan
        self._sizer = sizer
        self._size = ledger.plan.smallest
        self._asked_ns = 0.0  # the window that the reads so far have called for
        self._needed = ledger.plan.trials
        self._position = 0.0  # where in the window the last suspect read was
        self._unresolved: list[Observation] = []  # long reads that convicted nobody
        self._read_grew = 0  # sizes at which the idle read explained the suspects

    @property
    def _target_ns(self) -> float:
        return max(self._asked_ns, baseline.least_window(self._ledger))

    @property
    def _window_ns(self) -> float:
        return self._ledger.window(self._size)

    def _falls_short(self, slack: float = 1.0) -> bool:
        return falls_short(self._ledger, self._size, slack * self._target_ns)

    def run(self) -> Steps[Decision]:
        ledger, plan = self._ledger, self._plan
        yield from baseline.measure(ledger)
        if ledger.span(plan.smallest) > plan.max_window_ns:
            yield from ledger.repeat(Request(plan.smallest, CALIBRATION), t.MEDIAN_OF - 1)
            if ledger.span(plan.smallest) > plan.max_window_ns:
                return failures.smallest_too_long(ledger)
        if ledger.hint and not ledger.hint_is_stale:
            # Start where contention drove the last run, if that leaves time to finish.
            affordable = plan.time_limit_ns / (t.HOPELESS * plan.trials)
            cached = baseline.window_for(ledger, ledger.hint.read_latency_ns)
            self._asked_ns = min(cached, ledger.hint.window_ns, affordable)
        yield from self._resize()
        self._check_hint()

        while True:
            if not self._window_ns:
                return (yield from diagnosis.no_room(ledger, self._size))
            if plan.calibrate_only:
                return (yield from self._calibrated())
            reads = yield from self._gather()
            decision = yield from self._weigh(reads)
            if decision:
                return decision
            # Growing is pointless once the read's own cost has twice grown with the size.
            resized = self._read_grew < 2 and (yield from self._resize())
            if not resized and (self._read_grew >= 2 or self._falls_short()):
                return (yield from self._at_limit(reads))

    def _resize(self) -> Steps[bool]:
        """Move to a size that suits the target. Returns whether the size changed."""
        ledger, before = self._ledger, self._size
        while True:
            ledger.size = self._size
            baseline.update_overhead(ledger, self._size)
            better = self._sizer.next_size(self._size, self._target_ns)
            if better is None:
                return self._size != before
            self._size = better
            yield from ledger.run(Request(better, CALIBRATION))
            while len(ledger.at(better)) < t.MEDIAN_OF and self._sample_is_doubtful():
                yield from ledger.run(Request(better, CALIBRATION))

    def _sample_is_doubtful(self) -> bool:
        """A stall or a compilation may have made this size look other than it is."""
        ledger, size = self._ledger, self._size
        span = ledger.span(size)
        if span < t.NEAR_ENOUGH * self._target_ns:
            expected = size == self._plan.largest or ledger.window(self._plan.smallest) > 0
            return expected and not self._window_ns
        return (
            self._falls_short()
            or self._window_ns > t.OVERSHOOT * self._target_ns
            or span > self._plan.max_window_ns
        )

    def _check_hint(self) -> None:
        ledger = self._ledger
        if ledger.hint and ledger.at(ledger.hint.size):
            drift = ledger.window(ledger.hint.size) / max(ledger.hint.window_ns, 1)
        elif ledger.hint:
            drift = self._window_ns / max(ledger.hint.window_ns, 1)
            for cached, used in zip(ledger.hint.size, self._size, strict=True):
                drift *= max(cached, 1) / max(used, 1)
        else:
            return
        ledger.hint_is_stale |= not 0.5 <= drift <= 2

    def _calibrated(self) -> Steps[Decision]:
        ledger = self._ledger
        yield from ledger.repeat(Request(self._size, CALIBRATION), t.IDLE_TRIALS)
        if self._window_ns < t.LEAST_MARGIN * ledger.yardstick.read_ns:
            return (yield from diagnosis.no_room(ledger, self._size))
        return Decision(CALIBRATED, f"Calibrated to a window of {duration(self._window_ns)}.")

    def _gather(self) -> Steps[Round]:
        """Read at this size until there is enough to pass, or a reason to change the size."""
        ledger, size = self._ledger, self._size
        reads = Round(ledger, size, self._needed, start_at=self._position)
        last = ledger.observations[-1]
        if last.request == Request(size, CALIBRATION):
            reads.add(last)
            if last.standing is Standing.CLEAN and not self._position:
                reads.position = 0.6
        reached = not self._falls_short()
        while reads.owed > 0 and len(reads.suspects) < t.SUSPECTS and not _keeps_missing(reads):
            yield from reads.step()
            if len(reads.suspects) == t.SUSPECTS:
                yield from self._excuse_stalls(reads)
            if reads.count >= t.MEDIAN_OF:
                baseline.update_overhead(ledger, size)
                # Slack, so that jitter about the threshold does not throw good reads away.
                if reached and self._falls_short(t.NEAR_ENOUGH):
                    break
                if ledger.span(size) > self._plan.max_window_ns and size != self._plan.smallest:
                    break
        return reads

    def _excuse_stalls(self, reads: Round) -> Steps[None]:
        """On a host that stalls idle reads too, a read that overran the window tells nothing."""
        ledger = self._ledger
        sporadic = len(reads.clean) >= t.SUSPECTS and sum(map(reads.overran, reads.suspects)) > 1
        if sporadic and ledger.stall_rate is None and self._window_ns < t.JITTER_SHOWS:
            yield from baseline.measure_stalls(ledger, t.OVERRUN * self._window_ns)
            reads.excuse_stalls()

    def _weigh(self, reads: Round) -> Steps[Decision | None]:
        """Decide, or ask for the window in which the next round can."""
        if len(reads.suspects) >= t.SUSPECTS:
            return (yield from self._pursue(reads))
        if reads.owed <= 0:
            if not (yield from self._window_holds_up()):
                return None
            return (yield from self._conclude(reads))
        if _keeps_missing(reads) and not self._falls_short():
            overshoot = self._ledger.sleep_overshoot(self._size)
            self._asked_ns = max(2 * self._window_ns, t.OVERHEAD_MULTIPLE * overshoot)
        if reads.suspects:
            self._needed = self._plan.trials + forgiveness(self._plan.trials)
        return None

    def _pursue(self, reads: Round) -> Steps[Decision | None]:
        ledger, plan = self._ledger, self._plan
        self._position = reads.suspect_position
        # Each round is one more chance for an occasional wait to go unseen, so later ones pay.
        self._needed = plan.trials + forgiveness(plan.trials)
        if plan.claim != WAITS and (yield from baseline.remeasure_idle(ledger, self._size)):
            read = median(each.seen.read_ns for each in reads.suspects)
            if read <= ledger.yardstick.usual_read_ns:
                self._read_grew += 1
                return None
        if accusers := patterns.outgrew_time_slices(ledger, reads):
            self._unresolved = accusers
            return (yield from accusation.cross_examine(ledger, reads, accusers, at_limit=False))
        excess = max(1.0, ledger.typical_excess(reads.suspects))
        makes_it_short = max(plan.margin, t.SHORT_READ) * excess
        makes_it_long = t.LONG_HEADROOM * t.LONG * max(1.0, self._window_ns / excess)
        if excess < self._window_ns:
            makes_it_short *= t.HEADROOM
        self._asked_ns = max(t.HEADROOM * self._window_ns, min(makes_it_short, makes_it_long))
        return None

    def _window_holds_up(self) -> Steps[bool]:
        """Whether the clean reads had the margin, in a window made of the successor's work."""
        ledger, smallest = self._ledger, self._plan.smallest
        latency = ledger.read_latency() or 1.0
        if self._window_ns < self._plan.margin * latency:
            self._asked_ns = max(self._asked_ns, baseline.window_for(ledger, latency))
            return False
        # Load that arrived after the baseline makes a window out of queueing alone.
        for _ in range(t.MEDIAN_OF):
            control = yield from ledger.run(Request(smallest, CONTROL))
            if 2 * max(control.window_ns, ledger.window(smallest)) <= self._window_ns:
                return True
        self._asked_ns = max(self._asked_ns, t.OVERHEAD_MULTIPLE / 2 * self._window_ns)
        return False

    def _conclude(self, reads: Round) -> Steps[Decision | None]:
        """Pass, after the last checks that enough clean reads cannot make."""
        ledger = self._ledger
        if self._unresolved:
            return failures.unexplained(ledger, self._size, self._unresolved, len(reads.clean))
        if self._plan.claim != WAITS:
            return (yield from diagnosis.unpolled(ledger, reads)) or self._passed(reads)
        # Contention also holds a read to the end of a short window, but not of a long one.
        self._asked_ns = max(self._asked_ns, t.LONG / t.NEAR_ENOUGH)
        yield from self._resize()
        lead = round(t.EARLIEST_SLEEP * self._window_ns)
        long = yield from ledger.repeat(
            Request(self._size, EVIDENCE, lead_ns=lead), t.LONG_READS_FOR_WAITS
        )
        if self._size != reads.size and any(o.standing is not Standing.CLEAN for o in long):
            self._needed = self._plan.trials + forgiveness(self._plan.trials)
            return (yield from self._weigh((yield from self._gather())))
        for observation in long:
            reads.add(observation)
        contention = yield from accusation.host_contention(ledger, self._size, long)
        return contention or self._passed(reads)

    def _at_limit(self, earlier: Round) -> Steps[Decision]:
        """Work with the window there is."""
        ledger, plan, size = self._ledger, self._plan, self._size
        if earlier.owed <= 0 and (decision := (yield from self._conclude(earlier))):
            return decision
        times = t.MEDIAN_OF if ledger.span(size) > t.BLOCKED else t.IDLE_TRIALS_AT_LIMIT
        ledger.adopt_idle((yield from ledger.repeat(Request(size, CONTROL, idle=True), times)))

        reads, contended = Round(ledger, size, self._needed, survey=True), False
        while reads.owed > 0:
            if reads.voids > t.IDLE_TRIALS_AT_LIMIT + 3 * (reads.count - reads.voids):
                return (yield from diagnosis.no_room(ledger, size))
            if (yield from reads.step()).standing is not Standing.SUSPECT:
                continue
            if accusers := self._accusers_at_limit(reads):
                verdict = yield from accusation.cross_examine(
                    ledger, reads, accusers, at_limit=True
                )
                return verdict or failures.controls_as_long(ledger, size, accusers)
            if plan.claim != WAITS and not contended and patterns.stopped_growing(ledger, reads):
                ledger.adopt_reads([slowest_read(each) for each in reads.suspects])
                reads, contended = Round(ledger, size, self._needed, survey=True), True
            elif (
                reads.owed > t.HOPELESS * plan.trials
                and len(reads.suspects) > 2 * t.TRIAL_AFTER_TRIAL
            ):
                break
        else:
            if decision := (yield from self._conclude(reads)):
                return decision
        if self._window_ns < t.LEAST_AIM * ledger.yardstick.read_ns or not reads.suspects:
            return (yield from diagnosis.no_room(ledger, size))
        contention = yield from accusation.host_contention(ledger, size, reads.suspects)
        return contention or failures.unexplained(ledger, size, reads.suspects, len(reads.clean))

    def _accusers_at_limit(self, reads: Round) -> list[Observation]:
        ledger = self._ledger
        if accusers := patterns.outgrew_time_slices(ledger, reads):
            return accusers
        if self._plan.claim == WAITS:
            return list(reads.suspects) if len(reads.suspects) >= t.TRIAL_AFTER_TRIAL else []
        return patterns.waited_trial_after_trial(ledger, reads) or patterns.took_a_fixed_share(
            ledger, reads
        )

    def _passed(self, reads: Round) -> Decision:
        ledger, plan = self._ledger, self._plan
        ledger.clean = reads.clean
        latency, idle = ledger.read_latency() or 1.0, ledger.idle_read_ns or 1.0
        notes = []
        if self._window_ns < plan.margin * latency:
            notes.append(f"The limits allowed a margin below the {ratio(plan.margin)} asked for.")
        if latency > max(t.USUAL_READ_AT_MOST * idle, t.SHORTEST_WINDOW / t.SHORT_READ):
            notes.append(
                f"Reads took {duration(latency)} beside the successor and {duration(idle)} idle."
                " The delay does not grow with the window: it is contention, not a wait."
            )
        if reads.suspects:
            notes.append(f"Suspect reads forgiven, for more clean ones: {len(reads.suspects)}.")
        if max(each.seen.lead_ns for each in reads.clean) < self._window_ns / t.SHORT_READ:
            notes.append("Every read began early in the window, so a late wait would go unseen.")
        claim = "waits" if plan.claim == WAITS else "does not wait"
        summary = f"The read {claim} for the successor."
        return Decision(PASS, summary, deciding=tuple(reads.clean), notes=tuple(notes))


def _keeps_missing(reads: Round) -> bool:
    return reads.voids > t.SUSPECTS + 1 + len(reads.clean) + len(reads.suspects)
