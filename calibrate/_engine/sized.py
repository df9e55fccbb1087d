"""The experiment for a successor that can be sized."""

from __future__ import annotations

from statistics import median

from calibrate._engine import accusation, baseline, diagnosis, failures, limit, patterns
from calibrate._engine import thresholds as t
from calibrate._engine.ledger import CALIBRATION, CONTROL, EVIDENCE, Ledger
from calibrate._engine.passes import passed
from calibrate._engine.records import (
    CALIBRATED,
    WAITS,
    Decision,
    Request,
    Standing,
    Steps,
)
from calibrate._engine.rounds import Round, forgiveness
from calibrate._engine.sizing import Sizer, falls_short
from calibrate._support.text import duration


class SizedExperiment:
    def __init__(self, ledger: Ledger, sizer: Sizer) -> None:
        self._ledger = ledger
        self._plan = ledger.plan
        self._sizer = sizer
        self._size = ledger.plan.smallest
        self._asked_ns = 0.0  # the window that the reads so far have called for
        self._needed = ledger.plan.trials
        self._position = 0.0  # where in the window the last suspect read was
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
            affordable = plan.time_limit_ns / (t.CACHED_WINDOWS * plan.trials)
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
        ledger, hint = self._ledger, self._ledger.hint
        if hint is None:
            return
        if ledger.at(hint.size):
            window = ledger.window(hint.size)
        else:
            window = self._window_ns
            for cached, used in zip(hint.size, self._size, strict=True):
                window *= max(cached, 1) / max(used, 1)
        ledger.hint_is_stale |= baseline.has_drifted(window, hint)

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
            reads.begin_with(last)
        reached = not self._falls_short()
        while reads.owed > 0 and len(reads.suspects) < t.SUSPECTS and not reads.keeps_missing:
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
        sporadic = reads.clean and sum(map(reads.overran, reads.suspects)) > 1
        if sporadic and ledger.stall_rate is None and self._window_ns < t.TIME_SLICE:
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
        if reads.keeps_missing and not self._falls_short():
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
                # Such a read leaves little room for a lead, so a late start must fit in that.
                overhead = ledger.yardstick.overhead_ns
                self._read_grew += self._window_ns >= t.LEAST_AIM * t.OVERHEAD_MULTIPLE * overhead
                return None
        if accusers := patterns.outgrew_time_slices(ledger, reads):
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
        # On a busy host most of a short window can be queueing, in which no read can wait.
        queueing = ledger.queueing(self._size)
        if self._window_ns < t.BLOCKED and queueing > t.QUEUEING_SHARE * self._window_ns:
            self._asked_ns = max(self._asked_ns, t.OVERHEAD_MULTIPLE * queueing)
            return False
        # So can all of it, in every trial, if the load arrived after the baseline.
        votes = 0
        for _ in range(t.MEDIAN_OF):
            control = yield from ledger.run(Request(smallest, CONTROL))
            votes += (
                1 if 2 * max(control.window_ns, ledger.window(smallest)) <= self._window_ns else -1
            )
            if votes > 0:
                return True
        self._asked_ns = max(self._asked_ns, t.OVERHEAD_MULTIPLE / 2 * self._window_ns)
        return False

    def _conclude(self, reads: Round) -> Steps[Decision | None]:
        """Pass, after the last checks that enough clean reads cannot make."""
        ledger = self._ledger
        if unforgivable := patterns.too_long_to_forgive(ledger):
            return failures.unexplained(ledger, self._size, unforgivable, len(reads.clean))
        if self._plan.claim != WAITS:
            return (yield from diagnosis.unpolled(ledger, reads)) or passed(
                ledger, self._size, reads
            )
        # A read whose own cost grows with the size can outlast the successor without waiting.
        yield from baseline.remeasure_idle(ledger, self._size)
        if any(ledger.yardstick.is_short(each.seen) for each in reads.clean):
            self._read_grew += 1
            return None
        # Contention also holds a read to the end of a short window, but not of a long one.
        self._asked_ns = max(self._asked_ns, t.LONG / t.NEAR_ENOUGH)
        yield from self._resize()
        lead = round(t.EARLIEST_SLEEP * self._window_ns)
        long = yield from ledger.repeat(
            Request(self._size, EVIDENCE, lead_ns=lead), t.LONG_READS_FOR_WAITS
        )
        standings = {each.standing for each in long}
        if Standing.SUSPECT in standings or (
            Standing.VOID in standings and self._size != reads.size
        ):
            self._needed = self._plan.trials + forgiveness(self._plan.trials)
            return (yield from self._weigh((yield from self._gather())))
        for observation in long:
            reads.add(observation)
        contention = yield from accusation.host_contention(ledger, self._size, long)
        return contention or passed(ledger, self._size, reads)

    def _at_limit(self, reads: Round) -> Steps[Decision]:
        if reads.owed <= 0 and (decision := (yield from self._conclude(reads))):
            return decision
        while True:
            found = yield from limit.survey(self._ledger, self._size, self._needed)
            decision = (yield from self._conclude(found)) if isinstance(found, Round) else found
            if decision:
                return decision
