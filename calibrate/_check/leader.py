"""Runs the engine, with the device's lock and profile around it. Only the first rank does."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from calibrate._check.describe import Context, describe
from calibrate._check.surroundings import Surroundings, project_name
from calibrate._claims import claim_named
from calibrate._device import environment
from calibrate._device.identity import Device
from calibrate._device.lock import turn_on
from calibrate._engine import fit
from calibrate._engine.experiment import Experiment
from calibrate._model import verdicts
from calibrate._model.limits import Calibration
from calibrate._model.options import Options, folder_or
from calibrate._model.verdicts import CALIBRATION_FAILURE, Decision
from calibrate._profiles.store import Slot
from calibrate._ranks.messages import Instruction, Outcome
from calibrate._support.progress import Progress
from calibrate._support.text import rank_list
from calibrate._support.times import S, clock

_LOCK_SECONDS = 300  # enough for eight workers' checks to queue, or to outlast a stuck one
_WORST_FIRST = (verdicts.WRONG_RESULT, verdicts.HUNG, CALIBRATION_FAILURE)
# These failures are the host's or the budget's, and say nothing against a profile.
_NOT_THE_PROFILES = ("trial-limit", "time-limit", "too-noisy", "host-contention")


class Leader:
    def __init__(
        self, name: str, experiment: Experiment, options: Options, surroundings: Surroundings
    ) -> None:
        asked = surroundings.lock_seconds if options.lock is None else options.lock
        self._is_lock_asked_for = asked is not None
        self.longest_lock_wait = float(_LOCK_SECONDS if asked is None else asked)
        self._experiment, self._options, self._surroundings = experiment, options, surroundings
        self._context = Context(name, surroundings.test, options)
        self._slot: Slot | None = None
        self._lock, self._progress = ExitStack(), Progress()
        self._blocking_variables: list[str] = []

    def first_instruction(self) -> Instruction:
        return Instruction(self._experiment.request, None, self._experiment.limits.time_limit_ns)

    def instruct(self, outcomes: Sequence[Outcome]) -> Instruction:
        """Takes one trial's outcome from each rank, and says what comes next."""
        if outcomes[0].device:
            self._choose_the_claims_form(outcomes)
        experiment, context = self._experiment, self._context
        seen = tuple(outcome.measurement for outcome in outcomes if outcome.measurement)
        recorded = max((each.span_ns for each in seen), default=0)
        context.elapsed_ns += max(recorded, *(outcome.wall_ns for outcome in outcomes))
        failed = {rank: each.failure for rank, each in enumerate(outcomes) if each.failure}
        if devices := [outcome.device for outcome in outcomes if outcome.device]:
            self._meet(devices, outcomes, goes_on=not failed)

        if failed:
            is_measured = len(seen) == len(outcomes)
            deciding = (len(experiment.evidence.trials) + 1,) * is_measured
            ending = replace(self._worst(failed, len(outcomes)), deciding=deciding)
            experiment.interrupt(ending, seen * is_measured, context.elapsed_ns)
        else:
            began = clock()
            experiment.tell(seen, context.elapsed_ns)
            context.elapsed_ns += clock() - began  # planning counts too, since a search is slow
        if experiment.request:
            self._progress.show(context.elapsed_ns, self._so_far)
            time_left = experiment.limits.time_limit_ns - context.elapsed_ns
            return Instruction(experiment.request, None, time_left)
        report = self.describe(experiment.decision)
        self._update_profile(report)
        self.close()
        return Instruction(None, report, 0)

    def describe(self, decision: Decision | None = None) -> dict[str, Any]:
        if stored := self._experiment.profile:
            found = self._calibration()
            self._context.profile = "stale" if found and fit.has_drifted(found, stored) else "hit"
        if decision and decision.verdict in (CALIBRATION_FAILURE, verdicts.VIOLATION):
            noise = environment.disturbances() if decision.verdict == CALIBRATION_FAILURE else []
            decision = replace(decision, notes=(*decision.notes, *self._blocking_variables, *noise))
        return describe(self._context, self._experiment, decision)

    def close(self) -> None:
        self._progress.close()
        self._lock.close()

    def _so_far(self) -> str:
        evidence, seconds = self._experiment.evidence, self._context.elapsed_ns / S
        slow = f", {len(evidence.slow)} slow" if evidence.slow else ""
        return (
            f"calibrate: trial {evidence.turns}, {len(evidence.tally.run)} of"
            f" {evidence.tally.needed} clean{slow}, {seconds:.0f} s of"
            f" {evidence.limits.time_limit_ns / S:g}"
        )

    def _calibration(self) -> Calibration | None:
        return fit.calibration(self._experiment.claim, self._experiment.evidence)

    def _choose_the_claims_form(self, first: Sequence[Outcome]) -> None:
        """Picks the claim's form from the first trial, which is a warm-up in every form."""
        self._context.options = self._options = options = self._options.as_first_used(
            has_a_dose=any(each.has_a_dose for each in first), fans_out=first[0].fans_out
        )
        limits = options.limits(calibrate_only=self._surroundings.calibrate_only)
        if limits != self._experiment.limits:
            self._experiment = Experiment(claim_named(self._experiment.claim.name, limits), limits)

    def _meet(self, devices: list[Device], outcomes: Sequence[Outcome], *, goes_on: bool) -> None:
        """Takes the lock and loads the profile of the device that the first trial has shown."""
        options, surroundings = self._options, self._surroundings
        self._context.devices = [device.identity for device in devices]
        self._blocking_variables = sorted({v for each in outcomes for v in each.blocking_variables})
        if not goes_on:
            return
        # The lock comes first, so that a waiter finds the profile that the holder measured.
        if self._is_lock_asked_for or not devices[0].is_plain_cpu:
            self._lock.enter_context(turn_on(devices[0].unit, self.longest_lock_wait))
        if options.cache is False:
            return
        committed = folder_or(options.profiles, surroundings.root / "profiles")
        self._slot = Slot(
            folder_or(options.cache, surroundings.cache),
            None if options.profiles is False else committed,
            devices[0].identity,
            project_name(surroundings.root),
            self._key(len(devices)),
        )
        if not surroundings.refresh:
            self._experiment.profile = self._slot.load()

    def _key(self, ranks: int) -> dict[str, Any]:
        limits = self._experiment.limits
        delay = "whole seconds" if limits.unit_ns == S else "seconds"
        return {
            "test": self._context.test,
            "loop": self._context.name,
            "claim": self._experiment.claim.name,
            "knobs": [delay] if limits.in_seconds else list(self._options.knobs or ()),
            "smallest": list(limits.smallest),
            "largest": list(limits.largest),
            "gated": limits.gated,
            "ranks": ranks,
        }

    def _worst(self, failed: dict[int, Decision], ranks: int) -> Decision:
        decision = min(failed.values(), key=lambda each: _WORST_FIRST.index(each.verdict))
        if ranks == 1:
            return decision
        at_fault = sorted(rank for rank in failed if failed[rank].verdict == decision.verdict)
        self._context.failed_ranks = at_fault
        return replace(decision, summary=f"On {rank_list(at_fault[:1])}: {decision.summary}")

    def _update_profile(self, report: dict[str, Any]) -> None:
        if self._slot is None:
            return
        stored, verdict = self._experiment.profile, report["verdict"]
        if verdict == CALIBRATION_FAILURE and stored and report["cause"] not in _NOT_THE_PROFILES:
            self._slot.drop()
        decided = verdict in (verdicts.PASS, verdicts.VIOLATION, verdicts.CALIBRATED)
        if not (decided and (found := self._calibration())):
            return
        if stored and verdict == verdicts.CALIBRATED:  # calibrating alone looks for no fault
            found = replace(found, fault=stored.fault, long_enough_ns=stored.long_enough_ns)
        if not stored or report["profile"] == "stale" or fit.has_news(found, stored):
            self._slot.save(found)
