"""A check: the loop that tests one claim, and its report."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from calibrate._check.conductor import Conductor
from calibrate._check.surroundings import Surroundings
from calibrate._check.trial import Trial
from calibrate._claims import CLAIMS, GATED_CLAIMS, claim_named
from calibrate._model.errors import UsageError
from calibrate._model.options import Keywords, Options
from calibrate._process.patches import unseen_by_loop_guards
from calibrate._reporting.report import Report
from calibrate._support import runner

_SIZE_IS_OPTIONAL = ("releases-gil", "does-not-block-loop")
_FIXED_MARGINS = {"runs-concurrently": 2}


class Check:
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
        self, name: str, claim: str, keywords: Keywords, surroundings: Surroundings
    ) -> None:
        __tracebackhide__ = True
        if not isinstance(name, str):
            raise UsageError(f"A check's name must be a string, not {name!r}.")
        options = _options(claim, keywords)
        tested = claim_named(claim, gated=options.gated)
        self._iterated = False
        with unseen_by_loop_guards():
            self._conductor = Conductor(name, tested, options, surroundings)
            runner.announce(self)

    def __iter__(self) -> Iterator[Trial]:
        __tracebackhide__ = True
        if self._iterated:
            raise UsageError("A check can be iterated only once. Make a new one.")
        self._iterated = True
        return self._conductor.trials()

    @property
    def report(self) -> Report:
        """The verdict and its evidence; `"incomplete"` until the loop has ended."""
        return self._conductor.report


def _options(claim: str, keywords: Keywords) -> Options:
    __tracebackhide__ = True
    options, name = Options.of(keywords), claim.replace("-", "_")
    if options.gated and claim not in GATED_CLAIMS:
        raise UsageError(f"{name} has nothing for gated=True to hold. Give it a size instead.")
    if options.size is None and not (options.gated or claim in _SIZE_IS_OPTIONAL):
        gate = f", or gated=True to hold the {CLAIMS[claim].words.work}" * (claim in GATED_CLAIMS)
        raise UsageError(f"Pass size=(smallest, largest){gate}.")
    if claim not in _FIXED_MARGINS:
        return options
    if "margin" in keywords:
        raise UsageError(f"{name} takes no margin. Assert on report.share for a stricter test.")
    return replace(options, margin=_FIXED_MARGINS[claim])
