"""The experiment for a successor that a gate holds."""

from __future__ import annotations

from calibrate._engine import accusation, baseline, failures
from calibrate._engine import thresholds as t
from calibrate._engine.ledger import CONTROL, EVIDENCE, Ledger
from calibrate._engine.records import (
    CALIBRATED,
    PASS,
    VIOLATION,
    WAITS,
    Decision,
    Observation,
    Request,
    Standing,
    Steps,
)
from calibrate._engine.rounds import Round
from calibrate._support.text import duration


class GatedExperiment:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._size = ledger.plan.smallest
        self._reads = Round(ledger, self._size, ledger.plan.trials)
        self._unheld_ns = 0.0  # how long the successor runs with its gate open
        self._launch_ns = 0.0
        self._proofs = 0  # trials in which it outlived that by far
        self._blocked_launches: list[Observation] = []

    def run(self) -> Steps[Decision]:
        ledger = self._ledger
        yield from baseline.measure(ledger)
        self._unheld_ns, self._launch_ns = ledger.window(self._size), ledger.launch(self._size)
        if ledger.plan.calibrate_only:
            return Decision(CALIBRATED, f"The idle read takes {duration(ledger.idle_read_ns)}.")
        return (yield from (self._waits() if ledger.plan.claim == WAITS else self._does_not_wait()))

    def _does_not_wait(self) -> Steps[Decision]:
        ledger, reads = self._ledger, self._reads
        while reads.owed > 0 or self._proofs < t.MEDIAN_OF:
            # The successor is given time to start, and to take whatever a read may wait for.
            failed = yield from self._trial(t.GATE_DEADLINES, len(reads.suspects), self._unheld_ns)
            if failed:
                return failed
            if len(reads.suspects) == len(t.GATE_DEADLINES):
                return (yield from self._accuse())
        summary = "The read does not wait for the successor: it returned with the gate closed."
        return Decision(PASS, summary, deciding=tuple(ledger.clean))

    def _accuse(self) -> Steps[Decision]:
        ledger, suspects = self._ledger, self._reads.suspects
        idle = yield from ledger.repeat(Request(self._size, CONTROL, idle=True), t.MEDIAN_OF)
        if ledger.typical_excess(idle) >= t.ABOUT_AS_SLOW * ledger.typical_excess(suspects):
            return failures.gate_unexplained((*suspects, *idle))
        if contention := (yield from accusation.host_contention(ledger, self._size, suspects)):
            return contention
        deadlines = ", ".join(duration(each.request.hold_ns) for each in suspects)
        summary = (
            "The read waits for the successor: it returned only when the gate was opened, at"
            f" deadlines of {deadlines}, against {duration(ledger.idle_read_ns)} when idle."
        )
        return Decision(VIOLATION, summary, deciding=(*suspects, *idle))

    def _waits(self) -> Steps[Decision]:
        ledger, reads = self._ledger, self._reads
        long_reads = 0
        while long_reads < t.LONG_READS_FOR_WAITS:
            last = reads.owed <= t.LONG_READS_FOR_WAITS and self._proofs >= t.MEDIAN_OF
            clean = len(reads.clean)
            # Every other read gets no head start: a synchronize must cover work not yet begun.
            lead = self._unheld_ns * (reads.count % 2)
            failed = yield from self._trial((t.GATE_DEADLINE_FOR_WAITS, t.LONG), last, lead)
            if failed:
                return failed
            long_reads += last and len(reads.clean) > clean
            # No stall can make a read return early, so one is proof once the gate is.
            if reads.suspects and self._proofs >= t.MEDIAN_OF:
                summary = (
                    "The read does not wait for the successor: it returned while the gate was"
                    " closed and the successor pending."
                )
                return Decision(VIOLATION, summary, deciding=tuple(reads.suspects))
        contention = yield from accusation.host_contention(
            ledger, self._size, reads.clean[-t.LONG_READS_FOR_WAITS :]
        )
        summary = "The read waits for the successor: it returned only when the gate was opened."
        return contention or Decision(PASS, summary, deciding=tuple(reads.clean))

    def _trial(
        self, deadlines: tuple[int, ...], level: int, lead_ns: float
    ) -> Steps[Decision | None]:
        """One held trial. Returns a failure if the gate or the launch is at fault."""
        ledger, blocked = self._ledger, self._blocked_launches
        proving = self._proofs < t.MEDIAN_OF
        if proving:
            lead_ns = t.GATE_PROOF * self._unheld_ns + t.GATE_PROOF_SLACK
        hold = deadlines[level] + (level + 1) * baseline.window_for(ledger, ledger.upper_read_ns)
        launch_hold = t.GATE_DEADLINES[len(blocked)] + t.GATE_PROOF * self._launch_ns
        request = Request(
            self._size,
            EVIDENCE,
            lead_ns=round(lead_ns),
            hold_ns=round(hold),
            launch_hold_ns=round(launch_hold),
        )
        observation = yield from ledger.run(request)
        self._reads.add(observation)
        if observation.outcome == "gate-leaked":
            return failures.gate_leaks([observation])
        if observation.standing is not Standing.VOID:
            self._proofs += proving
            blocked.clear()
            return None
        blocked.append(observation)
        if len(blocked) == len(t.GATE_DEADLINES):
            return failures.launch_blocks(observation.seen.launch_ns, launch_hold, blocked)
        return None
