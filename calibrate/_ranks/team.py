"""How ranks agree: after each trial they exchange outcomes, then the leader's instruction."""

from __future__ import annotations

import faulthandler
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from typing import Any, NoReturn

from calibrate._hangs.watchdog import LATEST_NS
from calibrate._model.errors import UsageError
from calibrate._process import timeouts
from calibrate._ranks import job
from calibrate._ranks.channel import Channel
from calibrate._ranks.messages import Instruction, Outcome
from calibrate._support import runner
from calibrate._support.text import printable, rank_list
from calibrate._support.times import S

Instruct = Callable[[Sequence[Outcome]], Instruction]

_PLANNING_SECONDS = 90  # for the first rank to choose the next trial
_FLUSH_SECONDS = 1  # an abort drops whatever output the launcher has not yet forwarded
_ARRIVAL_SECONDS = 1800  # ranks reach a check at different times; torch.distributed's own default


class Alone:
    """The team of a check without `ranks=`."""

    rank = 0

    def open(self, plan: str, token_start: int) -> int:
        return token_start

    def expect(self, allowed_ns: float | None) -> None:
        """There is no other rank to wait for."""

    def agree(self, outcome: Outcome, instruct: Instruct) -> Instruction:
        return instruct([outcome])

    def leave(self, reason: str) -> None:
        """There is nobody to tell."""

    def close(self) -> None:
        """Nothing was opened."""

    def abort(self, why: str) -> NoReturn:
        _announce(f"ending the process: {why}")
        os._exit(1)


class Team:
    def __init__(self, channel: Channel, lock_seconds: float) -> None:
        self.rank = channel.rank
        self._channel = channel
        self._lock_seconds = lock_seconds
        self._patience = 0.0  # seconds to wait for another rank to end its trial
        self._in_step = False

    def open(self, plan: str, token_start: int) -> int:
        """Connect, check that every rank has the same plan, and return rank 0's `token_start`."""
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
            self.abort(f"not every rank began the check. {error}")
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

    def expect(self, allowed_ns: float | None) -> None:
        """Set the wait for other ranks, long enough for a stuck one's watchdog to report first."""
        self._patience = _ARRIVAL_SECONDS if allowed_ns is None else (allowed_ns + LATEST_NS) / S

    def agree(self, outcome: Outcome, instruct: Instruct) -> Instruction:
        __tracebackhide__ = True
        self._in_step = False
        outcomes = self._exchange(outcome.encode(), self._patience)
        _raise_if_left(outcomes)
        answer = {}
        # The first rank may be waiting for the device's lock, or choosing the next trial.
        patience = self._lock_seconds + self._patience + _PLANNING_SECONDS
        if self.rank == 0:
            try:
                answer = instruct([Outcome.decode(each) for each in outcomes]).encode()
            except BaseException as error:
                self._exchange({"left": printable(repr(error), 200)}, patience)
                raise
        # After the trial that identifies the device, the first rank waits for the device's lock.
        # That wait must not count towards the test's timeout.
        with timeouts.paused() if outcome.device else nullcontext():
            answers = self._exchange(answer, patience)
        _raise_if_left(answers)
        instruction = Instruction.decode(answers[0])
        self._in_step = instruction.request is not None
        return instruction

    def leave(self, reason: str) -> None:
        """Tell the other ranks why this one is leaving, in place of this trial's outcome."""
        if self._in_step and self._channel.is_usable():
            self._in_step = False
            self._exchange({"left": reason}, self._patience, after=reason)

    def close(self) -> None:
        self._channel.close()

    def _exchange(
        self, message: dict[str, Any], seconds: float, after: str = ""
    ) -> list[dict[str, Any]]:
        try:
            return self._channel.exchange(message, seconds)
        except TimeoutError as error:
            own = f" This rank had left the loop: {after}." if after else ""
            self.abort(f"another rank is stuck or has died.{own} {error}")

    def abort(self, why: str) -> NoReturn:
        _announce(f"rank {self.rank} is aborting the job: {why}")
        time.sleep(_FLUSH_SECONDS)
        self._channel.abort()


def _announce(notice: str) -> None:
    with suppress(OSError):
        os.write(runner.stderr, f"\ncalibrate: {printable(notice)}\n".encode())
        faulthandler.dump_traceback(runner.stderr, all_threads=True)


def _raise_if_left(messages: Sequence[dict[str, Any]]) -> None:
    __tracebackhide__ = True
    left = [f"rank {rank} ({each['left']})" for rank, each in enumerate(messages) if "left" in each]
    if left:
        raise RuntimeError(f"calibrate: the check cannot go on without {', '.join(left)}.")


def team_for(ranks: Any, lock_seconds: float) -> Alone | Team:
    return Alone() if ranks is None else Team(_channel_for(ranks), lock_seconds)


def _channel_for(group: Any) -> Channel:
    mpi, distributed = sys.modules.get("mpi4py.MPI"), sys.modules.get("torch.distributed")
    if mpi and isinstance(group, mpi.Intracomm) and group != mpi.COMM_NULL:
        from calibrate._ranks.mpi import MpiChannel

        return MpiChannel(group)
    if isinstance(group, getattr(distributed, "ProcessGroup", ())):
        from calibrate._ranks.torch import GlooChannel

        return GlooChannel(group)
    raise UsageError(
        "ranks= takes an mpi4py intracommunicator or a torch.distributed process group that this"
        f" rank belongs to, not {group!r}."
    )
