"""Hands out a check's trials, on every rank alike, until the leader has a report."""

from __future__ import annotations

import inspect
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from types import CodeType
from typing import NoReturn

from calibrate._check import rules, tokens
from calibrate._check.leader import Leader
from calibrate._check.surroundings import Surroundings
from calibrate._check.trial import Trial
from calibrate._check.turn import Turn
from calibrate._claims import claim_named
from calibrate._device import environment
from calibrate._device.identity import Device, digest
from calibrate._engine.experiment import Experiment
from calibrate._hangs import aftermath
from calibrate._hangs.loop_lines import loop_around
from calibrate._hangs.watchdog import Watchdog
from calibrate._measure import event_loops
from calibrate._measure.accounts.runqueue import RunQueue
from calibrate._measure.accounts.workers import Workers
from calibrate._measure.attempt import Habits
from calibrate._model.limits import OVERDUE
from calibrate._model.options import Options
from calibrate._model.request import Request
from calibrate._model.verdicts import WRONG_RESULT, Decision
from calibrate._process.alarm import Alarm
from calibrate._process.patches import require_real_threads_and_sleeps, unseen_by_loop_guards
from calibrate._process.stack import Line, Place
from calibrate._ranks.messages import Instruction, Outcome
from calibrate._ranks.team import Alone, Team, team_for
from calibrate._reporting.errors import Hung, raise_unless_passed
from calibrate._reporting.report import Report
from calibrate._runtimes.handle import in_background
from calibrate._support import runner
from calibrate._support.text import printable
from calibrate._support.times import clock


class Conductor:
    def __init__(self, name: str, claim: str, options: Options, around: Surroundings) -> None:
        self.options = options
        self.limits = options.limits(calibrate_only=around.calibrate_only)
        self.claim = claim_named(claim, self.limits)
        self.gate_alarm, self.sampler = Alarm(), Alarm()
        self.workers, self.habits = Workers(), Habits()
        self.turn: Turn | None = None
        self.token_start = 0
        self.time_left_ns = self.limits.time_limit_ns
        self.is_recorded = False  # a probe measures, and does not tell us when its read begins
        self.has_given_seconds = False
        self.first_measurement = ""  # the name of the first `Trial` method that measured
        self._is_watched = around.watchdog if options.watchdog is None else options.watchdog
        self.watchdog = Watchdog(
            is_on=self._is_watched,
            error_for=lambda decision: Hung(self._report_of(decision)),
            release=lambda: in_background(self._open_gate),
            die=lambda decision: self._die(self._report_of(decision)),
            has_left=self._has_left,
        )
        self._leader = Leader(name, Experiment(self.claim, self.limits), options, around)
        self._team: Alone | Team = team_for(options.ranks, self._leader.longest_lock_wait)
        self._final: Report | None = None
        self._failure: Decision | None = None
        self._error = ""
        self._longest_trial_ns = 0
        self._loops_code: CodeType  # the code around the user's loop; set by `_watch`
        self._queues: dict[threading.Thread, RunQueue] = {}

    def run_queue(self) -> RunQueue:
        """The calling thread's run queue, cached because opening one at each launch is slow."""
        thread = threading.current_thread()
        if thread not in self._queues:
            self._close_queues()
            self._queues[thread] = RunQueue()
        return self._queues[thread]

    @property
    def report(self) -> Report:
        return self._final or self._report_of(None)

    def trials(self) -> Iterator[Trial]:
        __tracebackhide__ = True
        aftermath.stop_lingering()
        require_real_threads_and_sleeps()
        is_finalizing = sys.is_finalizing  # bound now: at exit, this module's globals may be gone
        try:
            plan = digest([self.claim.name, repr(self.limits)])
            with unseen_by_loop_guards():
                self.token_start = self._team.open(plan, tokens.random_start())
            instruction, number = self._leader.first_instruction(), 0
            while instruction.request:
                number += 1
                self._watch(instruction.request)
                self.turn = Turn(self, instruction.request, number)
                yield Trial(self.turn)
                if self._final:  # the check ended mid-trial, and the loop's body caught the error
                    break
                if not (self._failure or self.watchdog.decision):
                    self._require_the_protocol(self.turn)
                instruction = self._settle(self.turn)
        except BaseException as error:
            if not is_finalizing():
                self._leave(error)
            raise
        finally:
            if not is_finalizing():
                self._close()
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
        if self.turn and not self._final:
            self._settle(self.turn)
        try:
            raise_unless_passed(self.report)
        except Exception as error:
            raise error from None
        raise AssertionError("a failure cannot end in a pass")

    def note_error(self, error: BaseException) -> None:
        """Keeps the error to tell the other ranks, since `trials` sees only a GeneratorExit."""
        self._error = self._error or printable(f"{type(error).__name__}: {error}", 200)

    def _require_the_protocol(self, turn: Turn) -> None:
        __tracebackhide__ = True
        turn.require_a_measurement()
        is_unused = self.limits.in_seconds and not self.has_given_seconds
        if is_unused and not rules.may_leave_seconds(self.claim, self.options):
            raise rules.seconds_unused(self.claim, "The loop never used trial.seconds.")

    def _watch(self, request: Request) -> None:
        # A trial that is no slower than its plan, or than those before it, has not hung.
        usual = OVERDUE * max(self.limits.max_window_ns, request.window_ns, self._longest_trial_ns)
        allowed = max(self.time_left_ns, usual)
        self._team.expect(allowed + usual if self._is_watched else None)
        if not self._is_watched:
            return
        frame = sys._getframe(2)
        while (
            frame.f_code.co_flags & inspect.CO_GENERATOR and frame.f_back
        ):  # skip any generator of the user's that passes our trials on
            frame = frame.f_back
        place, self._loops_code = Place(frame), frame.f_code
        if frame.f_code.co_flags & inspect.CO_COROUTINE and (loop := event_loops.current()):
            place.coroutine, place.cancel = loop.coroutine, loop.cancel
        self.watchdog.watch(place, allowed)

    def _has_left(self, head: Line, now: Line) -> bool:
        lines, turn = loop_around(self._loops_code, head.number), self.turn
        if not lines:  # a trial taken with next() is over once it has been measured
            return bool(turn and turn.is_reserved)
        return now.number not in lines

    def _settle(self, turn: Turn) -> Instruction:
        __tracebackhide__ = True
        self.watchdog.rest()
        self._failure = self._failure or self.watchdog.decision
        outcome = Outcome(turn.measurement, clock() - turn.began, self._failure)
        self._longest_trial_ns = max(self._longest_trial_ns, outcome.wall_ns)
        with unseen_by_loop_guards():
            if turn.number == 1:
                outcome = self._with_what_the_first_trial_shows(turn, outcome)
            instruction = self._team.agree(outcome, self._leader.instruct)
        self.time_left_ns = instruction.time_left_ns
        if instruction.report:
            self._end(Report(instruction.report, self._team.rank))
        return instruction

    def _with_what_the_first_trial_shows(self, turn: Turn, outcome: Outcome) -> Outcome:
        is_optional = rules.may_leave_seconds(self.claim, self.options)
        return outcome._replace(
            device=Device.detect(turn.hardware(), self.options.device),
            blocking_variables=environment.blocking_variables(),
            has_a_dose=self.has_given_seconds or not is_optional,
            fans_out=self.first_measurement == "call",
        )

    def _leave(self, error: BaseException) -> None:
        self.watchdog.rest()
        if self.watchdog.decision and self.turn and not self._final:
            self._settle(self.turn)
        self._end_trial()
        if not self._final:
            if not isinstance(error, GeneratorExit):
                self.note_error(error)
            with unseen_by_loop_guards():
                self._team.leave(self._error or "an exception or a break in the loop's body")
        if self._failure and not self._final:  # no break or later error hides a wrong result
            self._end(self._report_of(self._failure))

    @unseen_by_loop_guards()
    def _end(self, report: Report) -> None:
        self._final = report
        runner.check_ended(report._data, report._rank)

    @unseen_by_loop_guards()
    def _report_of(self, decision: Decision | None) -> Report:
        return Report(self._leader.describe(decision), self._team.rank)

    def _end_trial(self) -> None:
        self._open_gate()
        self.turn = None

    def _open_gate(self) -> None:
        if (turn := self.turn) and turn.gate:
            with suppress(Exception):
                turn.gate.open()

    def _close_queues(self) -> None:
        while self._queues:
            self._queues.popitem()[1].close()

    def _close(self) -> None:
        self._end_trial()
        self._close_queues()
        self.workers.close()
        with unseen_by_loop_guards(), ExitStack() as parts:
            parts.callback(self.habits.crew.close)
            for part in (self._team, self._leader, self.gate_alarm, self.sampler, self.watchdog):
                parts.callback(part.close)
        if self.watchdog.decision and (report := self._final):
            error, die = partial(Hung, report), partial(self._die, report)
            aftermath.linger(error, die, self.limits.time_limit_ns)

    def _die(self, report: Report) -> NoReturn:
        aftermath.die(report._data, report._rank, str(report), self._team.abort)
