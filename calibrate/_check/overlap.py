"""What the `overlap` fixture gives a test."""

from __future__ import annotations

from typing import TYPE_CHECKING

from calibrate._check.check import Check
from calibrate._check.surroundings import Surroundings
from calibrate._engine.records import DOES_NOT_WAIT, WAITS
from calibrate._model.options import Keywords

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Overlap:
    """Makes checks that belong to one test. A loop without a name goes by its ordinal."""

    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings
        self._checks: list[Check] = []

    def does_not_wait(self, name: str | None = None, **keywords: Unpack[Keywords]) -> Check:
        """As `calibrate.does_not_wait`."""
        __tracebackhide__ = True
        return self._check(name, DOES_NOT_WAIT, keywords)

    def waits(self, name: str | None = None, **keywords: Unpack[Keywords]) -> Check:
        """As `calibrate.waits`."""
        __tracebackhide__ = True
        return self._check(name, WAITS, keywords)

    def _check(self, name: str | None, claim: str, keywords: Keywords) -> Check:
        __tracebackhide__ = True
        name = f"#{len(self._checks) + 1}" if name is None else name
        self._checks.append(Check(name, claim, keywords, self._surroundings))
        return self._checks[-1]
