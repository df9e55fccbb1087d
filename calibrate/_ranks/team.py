"""The agreement between ranks: one exchange of accounts and one of the ruling, each trial."""

from __future__ import annotations

import faulthandler
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from calibrate._engine.records import Plan
from calibrate._engine.thresholds import WATCHDOG, S
from calibrate._measure.alarm import Alarm
from calibrate._model.errors import UsageError
from calibrate._ranks import job
from calibrate._ranks.channel import Channel, channel_for
from calibrate._ranks.messages import Account, Ruling
from calibrate._support import runner
from calibrate._support.text import printable, rank_list

Rule = Callable[[Sequence[Account]], Ruling]

_GRACE_SECONDS = 3  # for a rank that is only draining to give up first, and a stuck one to speak
_FLUSH_SECONDS = 1  # an abort drops whatever output the launcher has not yet forwarded
_ARRIVAL_SECONDS = 1800  # ranks reach a check at different times; torch.distributed's own default


class Alone:
    """The team of a check without `ranks=`."""

    rank = 0

    def open(self, plan: str, token_start: int) -> int:
        return token_start

    def watch(self, time_left_ns: float) -> None:
        """No other rank depends on this one, so it is never aborted."""

    def agree(self, account: Account, rule: Rule) -> Ruling:
        return rule([account])

    def leave(self, reason: str) -> None:
        """There is nobody to tell."""

    def close(self) -> None:
        """Nothing was opened."""


class Team:
    def __init__(self, channel: Channel, plan: Plan, lock_seconds: float) -> None:
        self.rank = channel.rank
        self._channel = channel
        self._alarm = Alarm()
        self._drain_ns = WATCHDOG * plan.max_window_ns
        self._lock_seconds = lock_seconds
        self._patience = 0.0  # seconds after which a rank in the user's code counts as stuck
        self._in_step = False

    def open(self, plan: str, token_start: int) -> int:
        """Returns the first rank's `token_start`."""
        channel = self._channel
        job.channels[:] = [each for each in job.channels if each.is_usable()]
        known = next((each for each in job.channels if each.group == channel.group), None)
        if known is None:
            job.channels.append(known := channel)
        if known in job.deserted:
            raise RuntimeError("calibrate: another rank has already ended its test run.")
        try:
            channel.open(_ARRIVAL_SECONDS)
        except TimeoutError as error:
            self._abort(f"not every rank began the check. {error}")
        hellos = self._exchange({"plan": plan, "token_start": token_start}, _ARRIVAL_SECONDS)
        if gone := [rank for rank, hello in enumerate(hellos) if "exit" in hello]:
            job.deserted.append(known)
            raise RuntimeError(f"calibrate: the test run has already ended on {rank_list(gone)}.")
        if others := [r for r, hello in enumerate(hellos) if hello["plan"] != hellos[0]["plan"]]:
            raise UsageError(
                f"Every rank needs the same claim and keywords, but {rank_list(others)} and rank 0"
                " differ."
            )
        self._in_step = True
        return int(hellos[0]["token_start"])

    def watch(self, time_left_ns: float) -> None:
        """The user's code runs next. It cannot be interrupted, so if it sticks the job must end."""
        self._patience = max(time_left_ns, self._drain_ns) / S + _GRACE_SECONDS
        self._alarm.set(
            self._patience * S, lambda: self._abort("it is stuck in the loop at the time limit.")
        )

    def agree(self, account: Account, rule: Rule) -> Ruling:
        __tracebackhide__ = True
        self._alarm.clear()
        self._in_step = False
        accounts = self._exchange(account.encode(), self._patience + _GRACE_SECONDS)
        _raise_if_left(accounts)
        answer = {}
        # The first rank may be waiting for the device's lock, or searching.
        patience = self._lock_seconds + self._patience + 30 * _GRACE_SECONDS
        if self.rank == 0:
            try:
                answer = rule([Account.decode(each) for each in accounts]).encode()
            except BaseException as error:
                self._exchange({"left": printable(repr(error), 200)}, patience)
                raise
        answers = self._exchange(answer, patience)
        _raise_if_left(answers)
        ruling = Ruling.decode(answers[0])
        self._in_step = ruling.request is not None
        return ruling

    def leave(self, reason: str) -> None:
        """Take this trial's turn in the agreement, only to say why there will be no more."""
        self._alarm.clear()
        if self._in_step and self._channel.is_usable():
            self._in_step = False
            self._exchange({"left": reason}, self._patience + _GRACE_SECONDS, after=reason)

    def close(self) -> None:
        self._alarm.close()
        self._channel.close()

    def _exchange(
        self, message: dict[str, Any], seconds: float, after: str = ""
    ) -> list[dict[str, Any]]:
        try:
            return self._channel.exchange(message, seconds)
        except TimeoutError as error:
            own = f" This rank had left the loop: {after}." if after else ""
            self._abort(f"another rank is stuck or has died.{own} {error}")

    def _abort(self, why: str) -> NoReturn:
        with suppress(OSError):
            notice = f"\ncalibrate: rank {self.rank} is aborting the job: {printable(why)}\n"
            os.write(runner.stderr, notice.encode())
            faulthandler.dump_traceback(runner.stderr, all_threads=True)
        time.sleep(_FLUSH_SECONDS)
        self._channel.abort()


def _raise_if_left(messages: Sequence[dict[str, Any]]) -> None:
    __tracebackhide__ = True
    left = [f"rank {rank} ({each['left']})" for rank, each in enumerate(messages) if "left" in each]
    if left:
        raise RuntimeError(f"calibrate: the check cannot go on without {', '.join(left)}.")


def team_for(ranks: Any, plan: Plan, lock_seconds: float) -> Alone | Team:
    return Alone() if ranks is None else Team(channel_for(ranks), plan, lock_seconds)
