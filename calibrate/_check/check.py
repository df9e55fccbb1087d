"""A check: the loop that tests one claim, and its report."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from calibrate._check.loop import Loop
from calibrate._check.surroundings import Surroundings
from calibrate._check.trial import Trial
from calibrate._engine.records import DOES_NOT_WAIT, WAITS
from calibrate._model.errors import UsageError
from calibrate._model.options import Keywords, Options
from calibrate._reporting.report import Report
from calibrate._support import runner

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Check:
    """Iterate it once. The loop ends quietly on a pass, and raises otherwise."""

    def __init__(
        self, name: str, claim: str, keywords: Keywords, surroundings: Surroundings
    ) -> None:
        __tracebackhide__ = True
        if not isinstance(name, str):
            raise UsageError(f"A check's name must be a string, not {name!r}.")
        self._loop = Loop(name, claim, Options.of(keywords), surroundings)
        self._iterated = False
        runner.announce(self)

    def __iter__(self) -> Iterator[Trial]:
        __tracebackhide__ = True
        if self._iterated:
            raise UsageError("A check can be iterated only once. Make a new one.")
        self._iterated = True
        return self._loop.trials()

    @property
    def report(self) -> Report:
        """The verdict and its evidence; `"incomplete"` until the loop has ended."""
        return self._loop.report


def does_not_wait(name: str, **keywords: Unpack[Keywords]) -> Check:
    """Check that a read does not wait for the successor.

    Give `size=(smallest, largest)` or `gated=True`. The other keywords are `margin`, `trials`,
    `max_window`, `time_limit`, `max_trials`, `device`, `cache`, `profiles`, `ranks` and `lock`.
    """
    __tracebackhide__ = True
    return Check(name, DOES_NOT_WAIT, keywords, Surroundings.from_environment())


def waits(name: str, **keywords: Unpack[Keywords]) -> Check:
    """Check that a read, such as a synchronize, does wait. Takes `does_not_wait`'s keywords."""
    __tracebackhide__ = True
    return Check(name, WAITS, keywords, Surroundings.from_environment())
