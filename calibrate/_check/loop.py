"""Hands out a check's trials, on every rank alike, until the referee has a report."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from time import perf_counter_ns as clock
from typing import NoReturn

from calibrate._check import tokens
from calibrate._check.referee import Referee
from calibrate._check.surroundings import Surroundings
from calibrate._check.trial import Trial
from calibrate._device import environment
from calibrate._device.identity import Device, digest
from calibrate._engine.records import WRONG_RESULT, Decision
from calibrate._measure.alarm import Alarm
from calibrate._model.errors import UsageError
from calibrate._model.options import Options
from calibrate._ranks.messages import Account, Ruling
from calibrate._ranks.team import Alone, Team, team_for
from calibrate._reporting.errors import raise_unless_passed
from calibrate._reporting.report import Report
from calibrate._support.text import printable


class Loop:
    def __init__(self, name: str, claim: str, options: Options, surroundings: Surroundings) -> None:
        self.options = options
        self.plan = options.plan(claim, calibrate_only=surroundings.calibrate_only)
        self.alarm = Alarm()
        self.trial: Trial | None = None
        self.token_start = 0
        self.time_left_ns = self.plan.time_limit_ns
        self._referee = Referee(name, self.plan, options, surroundings)
        self._team: Alone | Team = team_for(options.ranks, self.plan, self._referee.lock_seconds)
        self._final: Report | None = None
        self._failure: Decision | None = None
        self._error = ""

    @property
    def report(self) -> Report:
        return self._final or Report(self._referee.describe(), self._team.rank)

    def trials(self) -> Iterator[Trial]:
        __tracebackhide__ = True
        with ExitStack() as cleanup:
            cleanup.callback(self._team.close)
            cleanup.callback(self._referee.close)
            cleanup.callback(self.alarm.close)
            self.token_start = self._team.open(digest(repr(self.plan)), tokens.random_start())
            ruling, number = self._referee.first_ruling(), 0
            try:
                while ruling.request:
                    number += 1
                    self._team.watch(self.time_left_ns)
                    self.trial = Trial(self, ruling.request, number)
                    yield self.trial
                    if self._final:  # its error was caught inside the loop
                        break
                    if not (self._failure or self.trial._measurement):
                        raise UsageError(
                            f"Trial {number} ended without a measurement. Use `with"
                            " trial.during(successor):` or trial.record(...) exactly once."
                        )
                    ruling = self._settle(self.trial)
            except BaseException as error:
                self._leave(error)
                raise
            finally:
                self._end_trial()
        raise_unless_passed(self.report)

    def wrong_result(self, complaint: str) -> None:
        __tracebackhide__ = True
        self._failure = self._failure or Decision(WRONG_RESULT, complaint)
        # Ranks finish the trial together first, or the others would wait for this one in vain.
        if isinstance(self._team, Alone):
            self.give_up(self._failure)

    def give_up(self, decision: Decision) -> NoReturn:
        """End the check in the middle of a trial."""
        __tracebackhide__ = True
        self._failure = self._failure or decision
        if self.trial and not self._final:
            self._settle(self.trial)
        try:
            raise_unless_passed(self.report)
        except Exception as error:
            raise error from None
        raise AssertionError("a failure cannot end in a pass")

    def note_error(self, error: BaseException) -> None:
        """Remember it for the other ranks: the loop itself sees only that it was left."""
        self._error = self._error or printable(f"{type(error).__name__}: {error}", 200)

    def _settle(self, trial: Trial) -> Ruling:
        __tracebackhide__ = True
        seen = trial._measurement
        account = Account(seen, clock() - trial._began, self._failure)
        if trial._number == 1:
            device = Device.detect(trial._hardware(), self.options.device)
            account = replace(account, device=device, culprits=environment.blocking_variables())
        ruling = self._team.agree(account, self._referee.rule)
        self.time_left_ns = ruling.time_left_ns
        if ruling.report:
            self._final = Report(ruling.report, self._team.rank)
        return ruling

    def _leave(self, error: BaseException) -> None:
        self._end_trial()
        if not self._final:
            if not isinstance(error, GeneratorExit):
                self.note_error(error)
            self._team.leave(self._error or "an exception or a break in the loop's body")
        if self._failure and not self._final:  # no break or later error hides a wrong result
            self._final = Report(self._referee.describe(self._failure), self._team.rank)

    def _end_trial(self) -> None:
        trial, self.trial = self.trial, None
        if trial and trial._gate:
            with suppress(Exception):
                trial._gate.open()
