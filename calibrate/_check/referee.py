"""Runs the engine, with the device's lock and profile around it. Only the first rank does."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from time import perf_counter_ns as clock
from typing import Any

from calibrate._check.describe import Context, describe
from calibrate._check.surroundings import Surroundings, project_name
from calibrate._device import environment
from calibrate._device.identity import Device
from calibrate._device.lock import turn_on
from calibrate._engine.baseline import has_drifted
from calibrate._engine.core import Engine
from calibrate._engine.records import (
    CALIBRATED,
    CALIBRATION_FAILURE,
    PASS,
    VIOLATION,
    WRONG_RESULT,
    Decision,
    Plan,
)
from calibrate._model.options import Options, folder_or
from calibrate._profiles.store import Slot
from calibrate._ranks.messages import Account, Ruling
from calibrate._support.text import rank_list


class Referee:
    def __init__(self, name: str, plan: Plan, options: Options, surroundings: Surroundings) -> None:
        self.lock_seconds = float(
            surroundings.lock_seconds if options.lock is None else options.lock
        )
        self._plan, self._options, self._surroundings = plan, options, surroundings
        self._engine = Engine(plan)
        self._context = Context(name, surroundings.test, options)
        self._slot: Slot | None = None
        self._turn = ExitStack()
        self._blockers: list[str] = []

    def first_ruling(self) -> Ruling:
        return Ruling(self._engine.request, None, self._plan.time_limit_ns)

    def rule(self, accounts: Sequence[Account]) -> Ruling:
        """Take one trial's accounts, a rank each, and say what comes next."""
        engine, context = self._engine, self._context
        seen = tuple(account.measurement for account in accounts if account.measurement)
        recorded = max((each.span_ns for each in seen), default=0)
        context.elapsed_ns += max(recorded, *(account.wall_ns for account in accounts))
        failed = {rank: each.failure for rank, each in enumerate(accounts) if each.failure}
        if devices := [account.device for account in accounts if account.device]:
            self._meet(devices, accounts, goes_on=not failed)

        if failed:
            if engine.request and len(seen) == len(accounts):
                engine.ledger.enter(engine.request, seen)
            engine.stop(self._worst(failed, len(accounts)))
        else:
            began = clock()
            engine.tell(seen, context.elapsed_ns)
            context.elapsed_ns += clock() - began  # a search takes its time
        if engine.request:
            return Ruling(engine.request, None, self._plan.time_limit_ns - context.elapsed_ns)
        report = self.describe(engine.decision)
        self._save(report)
        self.close()
        return Ruling(None, report, 0)

    def describe(self, decision: Decision | None = None) -> dict[str, Any]:
        ledger = self._engine.ledger
        if ledger.hint:
            self._context.profile = "stale" if ledger.hint_is_stale else "hit"
        if decision and decision.verdict in (CALIBRATION_FAILURE, VIOLATION):
            noise = environment.disturbances() if decision.verdict == CALIBRATION_FAILURE else []
            decision = replace(decision, notes=(*decision.notes, *self._blockers, *noise))
        return describe(self._context, ledger, decision)

    def close(self) -> None:
        self._turn.close()

    def _meet(self, devices: list[Device], accounts: Sequence[Account], *, goes_on: bool) -> None:
        """The first trial has shown which device this is."""
        options, surroundings = self._options, self._surroundings
        self._context.devices = [device.identity for device in devices]
        self._blockers = sorted({line for account in accounts for line in account.culprits})
        if not goes_on:
            return
        # The lock comes first, so that a waiter finds the profile that the holder measured.
        self._turn.enter_context(turn_on(devices[0].unit, self.lock_seconds))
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
            self._engine.ledger.hint = self._slot.load()

    def _key(self, ranks: int) -> dict[str, Any]:
        plan = self._plan
        return {
            "test": self._context.test,
            "loop": self._context.name,
            "claim": plan.claim,
            "knobs": list(self._options.knobs or ()),
            "smallest": list(plan.smallest),
            "largest": list(plan.largest),
            "gated": plan.gated,
            "ranks": ranks,
        }

    def _worst(self, failed: dict[int, Decision], ranks: int) -> Decision:
        wrong = {rank: each for rank, each in failed.items() if each.verdict == WRONG_RESULT}
        failed = wrong or failed
        decision = replace(
            failed[min(failed)], deciding=tuple(self._engine.ledger.observations[-1:])
        )
        if ranks == 1:
            return decision
        self._context.failed_ranks = sorted(failed)
        return replace(decision, summary=f"On {rank_list([min(failed)])}: {decision.summary}")

    def _save(self, report: dict[str, Any]) -> None:
        if self._slot is None or report["verdict"] not in (PASS, VIOLATION, CALIBRATED):
            return
        hint, calibration = self._engine.ledger.hint, self._engine.calibration()
        if calibration is None:
            return
        # A hit is rewritten only if it has taught something, such as contention.
        if hint and report["profile"] == "hit" and not has_drifted(calibration.window_ns, hint):
            return
        self._slot.save(calibration)
