"""The engine as its callers see it: ask for a trial, tell what happened."""

from __future__ import annotations

from dataclasses import replace

from calibrate._engine import baseline, failures
from calibrate._engine import thresholds as t
from calibrate._engine.gated import GatedExperiment
from calibrate._engine.ledger import DIAGNOSIS, Ledger
from calibrate._engine.records import (
    VIOLATION,
    WAITS,
    Calibration,
    Decision,
    Measurement,
    Plan,
    Request,
    Standing,
    Steps,
)
from calibrate._engine.search import SeveralKnobs
from calibrate._engine.sized import SizedExperiment
from calibrate._engine.sizing import OneKnob, falls_short


class Engine:
    def __init__(self, plan: Plan) -> None:
        self.ledger = Ledger(plan)
        self.decision: Decision | None = None
        self._steps = self._experiment()
        self.request: Request | None = next(self._steps)  # None once the check has ended

    def tell(self, by_rank: tuple[Measurement, ...], elapsed_ns: float) -> None:
        """Take the requested trial's result, and the time that the check has used so far."""
        ledger, plan = self.ledger, self.ledger.plan
        try:
            self.request = self._steps.send(by_rank)
        except StopIteration:
            self.request = None
            return
        if elapsed_ns >= plan.time_limit_ns:
            self.stop(self.decision or failures.out_of_time(ledger, elapsed_ns))
        elif len(ledger.observations) >= plan.max_trials:
            self.stop(self.decision or failures.out_of_trials(ledger))

    def stop(self, decision: Decision) -> None:
        self.decision, self.request = decision, None

    def calibration(self) -> Calibration | None:
        """Where the next run should start, if this one got far enough to know."""
        ledger, plan = self.ledger, self.ledger.plan
        latency = ledger.read_latency()
        if latency is None or ledger.idle_read_ns is None or not ledger.sizes:
            return None
        # Not the last size: stalls that drove this run there should not slow every later one.
        target = max(baseline.least_window(ledger), baseline.window_for(ledger, latency))
        enough = [
            size
            for size in ledger.sizes
            if len(ledger.at(size)) >= t.MEDIAN_OF and not falls_short(ledger, size, target)
        ]
        size = min(enough, key=ledger.span, default=ledger.size or plan.smallest)
        per_task, overhead = ledger.fit() or (None, None)
        return Calibration(
            size=size,
            window_ns=ledger.window(size),
            smallest_window_ns=ledger.window(plan.smallest),
            idle_read_ns=ledger.idle_read_ns,
            read_latency_ns=latency,
            per_task_ns=per_task,
            overhead_ns=overhead,
        )

    def _experiment(self) -> Steps[None]:
        ledger, plan = self.ledger, self.ledger.plan
        if plan.gated:
            self.decision = yield from GatedExperiment(ledger).run()
        else:
            sizer = OneKnob(ledger) if len(plan.smallest) == 1 else SeveralKnobs(ledger)
            self.decision = yield from SizedExperiment(ledger, sizer).run()
        if self.decision.verdict == VIOLATION and plan.claim != WAITS:
            yield from self._catch_stack(self.decision)

    def _catch_stack(self, decision: Decision) -> Steps[None]:
        """Repeat an accusing trial with a sampler running. The verdict no longer depends on it."""
        accuser = decision.deciding[0]
        if not accuser.seen.in_process:
            return
        lead_ns, after_ns = accuser.request.lead_ns, accuser.seen.read_ns // 2
        for _ in range(t.WITNESS_TRIALS):
            witness = yield from self.ledger.run(
                replace(accuser.request, phase=DIAGNOSIS, lead_ns=lead_ns, stack_after_ns=after_ns)
            )
            # As load lifts, the successor may end before the read, or the read before the sample.
            if not witness.seen.pending_before:
                lead_ns //= 2
            elif witness.standing is Standing.SUSPECT:
                if witness.seen.stack_caught:
                    return
                after_ns = min(after_ns, witness.seen.read_ns) // 2
