"""What the `overlap` fixture gives a test."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Optional

from typing_extensions import Unpack

from calibrate._check.check import Check
from calibrate._check.surroundings import Surroundings
from calibrate._check.trial import LoopTrial
from calibrate._model.options import AllKeywords, BoundedKeywords, CommonKeywords, Keywords


class Overlap:
    """What the `overlap` fixture gives: the claims, for checks that belong to one test.

    Each method is the function of `calibrate` with the same name, but follows pytest's options.
    A check without a name goes by its ordinal in the test.
    """

    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings
        self._checks: list[Check] = []

    def does_not_wait(self, name: Optional[str] = None, **keywords: Unpack[Keywords]) -> Check:
        """A read does not wait for the successor. See `calibrate.does_not_wait`."""
        __tracebackhide__ = True
        return self._check(name, "does-not-wait", keywords)

    def waits(self, name: Optional[str] = None, **keywords: Unpack[AllKeywords]) -> Check:
        """A read waits for the successor. See `calibrate.waits`."""
        __tracebackhide__ = True
        return self._check(name, "waits", keywords)

    def returns_early(self, name: Optional[str] = None, **keywords: Unpack[Keywords]) -> Check:
        """A call returns long before its work ends. See `calibrate.returns_early`."""
        __tracebackhide__ = True
        return self._check(name, "returns-early", keywords)

    def releases_gil(self, name: Optional[str] = None, **keywords: Unpack[AllKeywords]) -> Check:
        """Other threads can run during a call. See `calibrate.releases_gil`."""
        __tracebackhide__ = True
        return self._check(name, "releases-gil", keywords)

    def does_not_block_loop(
        self, name: Optional[str] = None, **keywords: Unpack[AllKeywords]
    ) -> Check[LoopTrial]:
        """The event loop stays free during a call. See `calibrate.does_not_block_loop`."""
        __tracebackhide__ = True
        return self._check(name, "does-not-block-loop", keywords)

    def runs_concurrently(self, name: Optional[str] = None, **keywords: Unpack[Keywords]) -> Check:
        """Activities overlap. See `calibrate.runs_concurrently`."""
        __tracebackhide__ = True
        return self._check(name, "runs-concurrently", keywords)

    def is_prompt(self, name: Optional[str] = None, **keywords: Unpack[BoundedKeywords]) -> Check:
        """A call does not sit out an injected delay. See `calibrate.is_prompt`."""
        __tracebackhide__ = True
        return self._check(name, "is-prompt", keywords)

    def times_out(self, name: Optional[str] = None, **keywords: Unpack[BoundedKeywords]) -> Check:
        """A call takes as long as its timeout. See `calibrate.times_out`."""
        __tracebackhide__ = True
        return self._check(name, "times-out", keywords)

    def does_not_spin(
        self, name: Optional[str] = None, **keywords: Unpack[CommonKeywords]
    ) -> Check:
        """A wait uses next to no CPU time. See `calibrate.does_not_spin`."""
        __tracebackhide__ = True
        return self._check(name, "does-not-spin", keywords)

    def _check(self, name: str | None, claim: str, keywords: Mapping[str, Any]) -> Check[Any]:
        __tracebackhide__ = True
        name = f"#{len(self._checks) + 1}" if name is None else name
        self._checks.append(Check(name, claim, keywords, self._surroundings))
        return self._checks[-1]
