"""A check's verdict and the evidence for it."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, fields
from typing import Any, Literal, Optional, cast

from calibrate._model.verdicts import Verdict
from calibrate._reporting.explain import explain

ProfileUse = Literal["miss", "hit", "stale", "off"]


@dataclass(frozen=True)
class Observation:
    """One trial: what `Trial.record` takes, and what was made of it."""

    trial: int
    phase: str
    size: Any
    idle: bool
    outcome: str
    launch_ns: int
    lead_ns: int
    read_ns: int
    remaining_ns: int
    pending_before: bool
    pending_after: bool


class Report:
    """A check's verdict and the evidence for it, from `Check.report` or an error's `report`.

    `str(report)` explains the verdict. Figures that were not measured are None.
    """

    def __init__(self, data: dict[str, Any], rank: int = 0) -> None:
        self._data, self._rank = data, rank

    @property
    def verdict(self) -> Verdict:
        """pass, violation, wrong-result, hung, calibration-failure, incomplete or calibrated."""
        return cast(Verdict, self._data["verdict"])

    @property
    def cause(self) -> Optional[str]:
        """Why calibration failed, such as "size-limit". Releases may add causes."""
        return cast(Optional[str], self._data["cause"])

    @property
    def size(self) -> Any:
        """The size that decided, which for a pass is the top of the range that it covers.

        It is a dict for several knobs, and in milliseconds where the loop used `Trial.seconds`.
        """
        return self._data["size"]

    @property
    def per_task_ns(self) -> Optional[float]:
        """What one more unit of size adds to the work's duration, for one knob."""
        return self._figure("per_task_ns")

    @property
    def overhead_ns(self) -> Optional[float]:
        """The part of the work's duration that does not depend on the size, for one knob."""
        return self._figure("overhead_ns")

    @property
    def read_latency_ns(self) -> Optional[float]:
        """The median clean read, call or gap of a pass. Else, and for `waits`, the idle one."""
        return self._figure("read_latency_ns")

    @property
    def margin(self) -> Optional[float]:
        """The window at `size`, as a multiple of `read_latency_ns`.

        That includes any fixed cost, so a pass may show less than the `margin` that was asked for.
        """
        return self._figure("margin")

    @property
    def share(self) -> Optional[float]:
        """The delay as a share of the window, from 0 to 1, in the trials that decided.

        That is how much of a call held the GIL or the loop at a stretch, how much of its work a
        launch took, or how much of the shorter of two activities was not hidden.
        """
        return self._figure("share")

    @property
    def launches(self) -> int:
        """How often the measured work was set going. A predecessor's launch is not counted."""
        return int(self._data["launches"])

    @property
    def profile(self) -> ProfileUse:
        """Whether a stored profile was found and still fitted: miss, hit, stale or off."""
        return cast(ProfileUse, self._data["profile"])

    @property
    def observations(self) -> list[Observation]:
        """Every trial: `Trial.record`'s figures, with trial, phase, size, idle and outcome."""
        names = [each.name for each in fields(Observation)]
        return [Observation(*map(each.get, names)) for each in self._data["observations"]]

    def to_dict(self) -> dict[str, Any]:
        """Everything, in plain JSON types, as a results file stores it."""
        return deepcopy(self._data)

    def __str__(self) -> str:
        return explain(self._data)

    def __repr__(self) -> str:
        return f"<Report {self._data['name']!r}: {self.verdict}>"

    def _figure(self, key: str) -> float | None:
        return cast(Optional[float], self._data.get(key))
