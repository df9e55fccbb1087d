"""The window is the call, and the delay is the process's CPU time during it."""

from __future__ import annotations

from statistics import median

from calibrate._claims import planted
from calibrate._claims.injected import InjectedClaim, injected_ns
from calibrate._engine.claim import CLEAN, ROOM, SLOW, VOID, Figures, Finding, Words
from calibrate._engine.evidence import Evidence
from calibrate._engine.levels import OUTVOTE_A_STALL, RECENT
from calibrate._engine.suspicion import compared_controls
from calibrate._model.measurements import TimedCall
from calibrate._model.request import CONTROL, DIAGNOSIS, Request
from calibrate._model.verdicts import NS, failure
from calibrate._support.text import duration

_LONG_MILLISECONDS = 30


class DoesNotSpin(InjectedClaim):
    name = "does-not-spin"
    words = Words(
        passed="The call does not spin: the process used {delay} of CPU time in a call of {window},"
        " which is {share}.",
        violated="The call spins: in {count} calls the process used {delay} of CPU time, which is"
        " {share} of a call of {window}.",
        slow="calls used too much CPU time",
        question="whether the call spins",
        control="sleeps as long as the call",
        stack="The process was busy at",
        suspect="call",
        work="wait",
        delay="CPU time",
    )

    def of_the_call(self, seen: TimedCall, request: Request) -> Figures:
        # On a crowded host a spin gets little CPU time, but it queues for all the rest.
        window = max(1, seen.call_ns - max(seen.queued_ns or 0, seen.others_queued_ns))
        cpu = seen.stand_in_cpu_ns if request.planted_ns else seen.cpu_ns
        figures = Figures(VOID, "too-short", cpu, cpu, window)
        if request.planted_ns:
            return planted.judged(figures, is_seen=cpu > request.tolerance_ns)
        if cpu > max(request.tolerance_ns, window / self.limits.margin):
            did_wait = 2 * seen.call_ns > injected_ns(request.size)
            return figures._replace(standing=SLOW, outcome=SLOW, to_the_end=did_wait)
        # Half the expected window is enough to show a spin. A call that does not wait shows none.
        could_show = 2 * window > self.limits.margin * max(request.tolerance_ns, planted.FINEST_NS)
        is_clean = could_show and cpu <= window / self.limits.margin
        return figures._replace(standing=CLEAN, outcome=CLEAN) if is_clean else figures

    def control_delay(self, seen: TimedCall, request: Request) -> float:
        return seen.stand_in_cpu_ns

    def control(self, evidence: Evidence, subject: Request) -> Request:
        """Of the smallest size, since work that was started before the call may be the spinner."""
        took = median(each.seen.call_ns for each in evidence.level.trials[-RECENT:])
        return Request(self.limits.smallest, CONTROL, sleep_ns=round(ROOM * took))

    def preparation(self, evidence: Evidence, subject: Request) -> Request | None:
        """Some systems count CPU time in ticks, of as much as 15.6 ms."""
        return planted.fault_to_see(evidence, subject)

    def least_window(self, evidence: Evidence) -> float:
        tolerance = max(planted.finest_tolerance(evidence), ROOM * evidence.idle_latency_ns)
        return self.limits.margin * tolerance

    def broken(self, evidence: Evidence) -> Finding:
        return planted.blindness(evidence, "spin", "the CPU clock") or self._bystander(evidence)

    def doubt_pass(self, evidence: Evidence) -> Finding:
        """A wait may sleep through its first poll, and spin from then on."""
        return self.one_long_trial(evidence, _LONG_MILLISECONDS)

    def _bystander(self, evidence: Evidence) -> Finding:
        """The process is too busy to pass even while it only sleeps."""
        controls = [each.seen for each in compared_controls(evidence, OUTVOTE_A_STALL)]
        margin = self.limits.margin
        busy = [each for each in controls if each.stand_in_cpu_ns > each.stand_in_ns / margin]
        if len(busy) < OUTVOTE_A_STALL:
            return None
        cpu, slept = busy[-1].stand_in_cpu_ns, busy[-1].stand_in_ns
        if not evidence.trials[-1].request.witness_ns:
            return Request(evidence.size, DIAGNOSIS, witness_ns=evidence.slow[-1].seen.call_ns // 2)
        return failure(
            "host-contention",
            f"The process used {duration(cpu)} of CPU time in a plain sleep of {duration(slept)},"
            " so something in it is busy with no call made.",
            (cpu, slept / margin, NS),
            "Stop the other busy threads and tasks for as long as the check runs.",
        )
