"""The reads gathered at one size: where to place the next, and how many a pass still needs."""

from __future__ import annotations

import math

from calibrate._engine import thresholds as t
from calibrate._engine.ledger import EVIDENCE, Ledger
from calibrate._engine.records import WAITS, Observation, Request, Size, Standing, Steps

_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples cover an interval evenly, however few


def forgiveness(trials: int) -> int:
    return math.ceil(t.FORGIVENESS * trials)


class Round:
    def __init__(
        self,
        ledger: Ledger,
        size: Size,
        needed: int,
        *,
        start_at: float = 0.0,
        survey: bool = False,
    ) -> None:
        """A `survey` moves on after repeating a suspect read once; other rounds stay with it."""
        self.size = size
        self.clean: list[Observation] = []
        self.suspects: list[Observation] = []
        self.voids = 0
        self._position = start_at  # of the next read: 0 the earliest lead, 1 the latest
        self.suspect_position = start_at
        self._ledger = ledger
        self._needed = needed
        self._survey = survey
        self._repeating = False
        self._moves = 0
        self._stalls = 0
        ledger.clean = self.clean

    @property
    def owed(self) -> int:
        """Clean reads still needed. Each suspect read raises the price of a pass."""
        ledger = self._ledger
        debts = sum(
            t.LONG_FORGIVENESS if ledger.excess(each.seen) >= t.LONG else 1
            for each in self.suspects
        )
        return self._needed + debts * forgiveness(ledger.plan.trials) - len(self.clean)

    @property
    def weighed(self) -> int:
        return len(self.clean) + len(self.suspects)

    @property
    def count(self) -> int:
        return self.weighed + self.voids

    @property
    def keeps_missing(self) -> bool:
        return self.voids > t.MISSES + self.weighed

    def begin_with(self, sizing: Observation) -> None:
        """The trial that settled the size was also a read at the start of the window."""
        self.add(sizing)
        if sizing.standing is Standing.CLEAN and not self._position:
            self._move_on()

    def add(self, observation: Observation) -> None:
        if observation.standing is Standing.CLEAN:
            self.clean.append(observation)
        elif observation.standing is Standing.SUSPECT and not self._is_stall(observation):
            self.suspects.append(observation)
        else:
            self.voids += 1

    def overran(self, observation: Observation) -> bool:
        """Whether the read took longer than any wait for the successor would."""
        ledger = self._ledger
        return ledger.yardstick.delay(observation.seen) > t.OVERRUN * ledger.window(self.size)

    def excuse_stalls(self) -> None:
        """Weigh the suspects again, now that the rate of stalls is known."""
        suspects, self.suspects = self.suspects, []
        for observation in suspects:
            self.add(observation)

    def _is_stall(self, observation: Observation) -> bool:
        # Only as many as idle reads also suffer, give or take chance.
        rate = self._ledger.stall_rate
        if not rate or not self.overran(observation):
            return False
        excused = self._stalls < t.SUSPECTS + 2 * rate * self.count
        self._stalls += excused
        return excused

    def step(self) -> Steps[Observation]:
        observation = yield from self._ledger.run(
            Request(self.size, EVIDENCE, lead_ns=self._lead())
        )
        self.add(observation)
        suspect = observation.standing is Standing.SUSPECT
        # Asking again at the same point keeps a wait there from being forgiven as a stall.
        self._repeating = suspect and not (self._survey and self._repeating)
        if suspect:
            self.suspect_position = self._position
        if not self._repeating:
            self._move_on()
        return observation

    def _move_on(self) -> None:
        self._moves += 1
        at_once = self._ledger.plan.claim == WAITS and self._moves % t.AT_ONCE_FOR_WAITS == 0
        self._position = 0.0 if at_once else 1 - self._moves * _GOLDEN % 1

    def _lead(self) -> int:
        ledger = self._ledger
        window, yardstick = ledger.window(self.size), ledger.yardstick
        if yardstick.overhead_ns * t.SMALLEST_MULTIPLE > window:
            earliest, latest = 0.0, t.SPREAD_IN_OVERHEAD * window
        else:
            earliest, latest = yardstick.overhead_ns, t.SPREAD * window
        room = window - t.ROOM_FOR_READS * yardstick.read_ns
        # Where room is short, it matters more that the successor has started.
        started = min(t.HEADROOM * earliest, window - t.LEAST_MARGIN * yardstick.read_ns)
        latest = max(0.0, started, min(latest, room))
        if self._position:
            return round(min(earliest, latest) * (1 - self._position) + latest * self._position)
        # A synchronize must also wait for work that has not started, so it gets no head start.
        return 0 if ledger.plan.claim == WAITS else round(min(t.EARLIEST_SLEEP * window, latest))
