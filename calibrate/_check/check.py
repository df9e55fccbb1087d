"""A check: the loop that tests one claim, and its report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Generic, cast

from typing_extensions import TypeVar

from calibrate._check.conductor import Conductor
from calibrate._check.rules import options_for
from calibrate._check.surroundings import Surroundings
from calibrate._check.trial import Trial
from calibrate._model.errors import UsageError
from calibrate._process.patches import unseen_by_loop_guards
from calibrate._reporting.report import Report
from calibrate._support import runner

_Trial = TypeVar("_Trial", bound=Trial, covariant=True, default=Trial)


class Check(Generic[_Trial]):
    """The loop that tests one claim. `calibrate.does_not_wait` and its fellows make one.

    Iterate it once, to its end, and take one measurement in each `Trial`. The loop is the whole
    experiment: warm-up, calibration, then evidence. It ends quietly on a pass.

    Raises:
        OrderingViolation: The claim is false.
        WrongResult: `Trial.verify` failed.
        CalibrationError: The experiment could not decide.
        AssertionError: A trial hung, past `time_limit`.
        UsageError: The loop did not follow the protocol.
    """

    def __init__(
        self, name: str, claim: str, keywords: Mapping[str, Any], surroundings: Surroundings
    ) -> None:
        __tracebackhide__ = True
        if not isinstance(name, str):
            raise UsageError(f"A check's name must be a string, not {name!r}.")
        options = options_for(claim, keywords)
        self._iterated = False
        with unseen_by_loop_guards():
            self._conductor = Conductor(name, claim, options, surroundings)
            runner.announce(self)

    def __iter__(self) -> Iterator[_Trial]:
        __tracebackhide__ = True
        if self._iterated:
            raise UsageError("A check can be iterated only once. Make a new one.")
        self._iterated = True
        return cast("Iterator[_Trial]", self._conductor.trials())

    @property
    def report(self) -> Report:
        """The verdict and its evidence; `"incomplete"` until the loop has ended."""
        return self._conductor.report
