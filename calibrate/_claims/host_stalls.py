"""Slow reads that may be stalls of the host, where no kernel's accounts can say.

Such a read does not look like a wait: it outlasts the whole window, or is only just slow and leaves
the work running. It may still be one, so idle controls must show that the host does stall. Each
that does pays for setting one such read aside. Their number is tied to that of the reads, so they
can pay only if the host stalls about as often as the reads are slow.
"""

from __future__ import annotations

from statistics import median

from calibrate._claims.read_costs import beyond_own_cost, own_cost
from calibrate._engine.claim import STALLED, Figures
from calibrate._engine.evidence import Evidence
from calibrate._engine.judge import Judged
from calibrate._model.request import CONTROL, EVIDENCE, Request
from calibrate._model.units import MS

_CONTROLS_PER_SUBJECT = 0.6  # few will do, since their sleeps and drains show stalls too
_EXTRA_CONTROLS = 8
_LONGEST_BURST = 20  # controls in a row, that are waited out
_A_STALL_NS = 1 * MS  # of a control; in a shorter window, whatever outlasts that
_ALIKE = 10  # stalls of one host differ by up to this factor
_LATEST = 25  # stalls, from which their length is estimated
_ONLY_JUST = 2  # times the tolerance
_IN_HAND = 2  # stalls that are kept unspent, since two reads can stall in quick succession


def looks_like_a_stall(figures: Figures, request: Request) -> bool:
    is_just_slow = request.tolerance_ns < figures.delay_ns <= _ONLY_JUST * request.tolerance_ns
    return figures.delay_ns > request.overrun_ns > 0 or (is_just_slow and not figures.to_the_end)


def is_in_doubt(trial: Judged) -> bool:
    return trial.seen.queued_ns is None and looks_like_a_stall(trial.figures, trial.request)


class _Stalls:
    """Counts the controls' stalls. Each one lets one slow read be set aside as a stall too."""

    def __init__(self) -> None:
        self.controls = self.spent = self.late_sleeps = 0
        self.lengths: list[float] = []
        self._is_burst = False

    def add(self, trial: Judged) -> None:
        looked = trial.request.phase == CONTROL and bool(trial.request.overrun_ns)
        stalled = looked and trial.overran
        if stalled and not self._is_burst:  # a burst is one stall, however many controls it catches
            self.lengths.append(trial.figures.delay_ns)
        self._is_burst = stalled
        self.controls += looked
        self.spent += trial.outcome == STALLED and trial.request.phase == EVIDENCE
        self.late_sleeps += trial.seen.overslept_ns > _A_STALL_NS


class Account:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._stalls = evidence, evidence.ledger(_Stalls)
        # A slow read that is the read's own cost at its size needs no other explanation.
        self._doubts = sum(map(is_in_doubt, beyond_own_cost(evidence)))

    @property
    def explains_the_doubts(self) -> bool:
        owed, stalls = self._doubts + self._stalls.spent, len(self._stalls.lengths)
        return bool(self._doubts) and self._has_trials_to_spare and owed <= 2 * stalls

    @property
    def _has_trials_to_spare(self) -> bool:
        """False late in a check, when only a window that dwarfs the stalls can end it in time."""
        return len(self._evidence.trials) < self._evidence.limits.max_trials / 2

    @property
    def allowance_ns(self) -> int:
        """The longest stall for which the next read can be set aside. One control is no pattern."""
        if not self._doubts or self._unspent < 2:
            return 0
        return round(_ALIKE * median(self._stalls.lengths[-_LATEST:]))

    @property
    def _unspent(self) -> int:
        return len(self._stalls.lengths) - self._stalls.spent

    def next_control(self) -> Request | None:
        evidence = self._evidence
        if not (self._doubts and self._has_trials_to_spare):
            return None
        last = evidence.trials[-1]
        # One control follows each doubt, and more follow for as long as they all stall.
        is_burst = last.overran if last.request.phase == CONTROL else last is evidence.slow[-1]
        allowed = _CONTROLS_PER_SUBJECT * len(evidence.subjects) + _EXTRA_CONTROLS
        if self._stalls.controls >= allowed + _LONGEST_BURST * is_burst:
            return None
        if not is_burst and (self._unspent > _IN_HAND or self._is_a_one_off()):
            return None
        smallest, subject = evidence.limits.smallest, evidence.slow[-1].request
        cost = own_cost(evidence, smallest)
        return Request(
            smallest,
            CONTROL,
            idle=True,
            reads=subject.reads,
            own_ns=round(cost.typical_ns),
            drain_ns=round(cost.drain_ns),
            overrun_ns=round(
                max(min(subject.overrun_ns, _A_STALL_NS), cost.usual_ns, cost.drain_ns)
            ),
        )

    def _is_a_one_off(self) -> bool:
        """If so, it is cheaper to start the run again than to look for the host's stalls."""
        return self._doubts + self._stalls.late_sleeps <= 2
