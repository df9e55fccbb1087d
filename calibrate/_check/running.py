"""What a trial needs from the check that it belongs to."""

from __future__ import annotations

from typing import NoReturn, Protocol

from calibrate._engine.claim import Claim
from calibrate._measure.attempt import Habits
from calibrate._measure.runqueue import RunQueue
from calibrate._measure.workers import Workers
from calibrate._model.limits import Limits
from calibrate._model.options import Options
from calibrate._model.verdicts import Decision
from calibrate._process.alarm import Alarm
from calibrate._watchdog.watchdog import Watchdog


class RunningCheck(Protocol):
    claim: Claim
    options: Options
    limits: Limits
    token_start: int
    time_left_ns: float
    is_recorded: bool
    has_given_seconds: bool
    first_measurement: str
    gate_alarm: Alarm
    sampler: Alarm
    workers: Workers
    habits: Habits
    watchdog: Watchdog

    @property
    def trial(self) -> object:
        """The current one."""

    def run_queue(self) -> RunQueue: ...

    def wrong_result(self, complaint: str) -> None: ...

    def note_error(self, error: BaseException) -> None: ...

    def give_up(self, decision: Decision) -> NoReturn: ...
