"""A check's verdict and the evidence for it."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from calibrate._reporting.explain import explain

T = TypeVar("T")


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


class _Field(Generic[T]):
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, report: Report | None, owner: type) -> T:
        value: Any = self if report is None else report._data[self._name]
        return value  # type: ignore[no-any-return]


class Report:
    """`str()` gives the explanation. Figures that were not measured are None."""

    verdict = _Field[str]()
    cause = _Field[str | None]()
    size = _Field[Any]()
    per_task_ns = _Field[float | None]()
    overhead_ns = _Field[float | None]()
    read_latency_ns = _Field[float | None]()
    margin = _Field[float | None]()
    profile = _Field[str]()

    def __init__(self, data: dict[str, Any], rank: int = 0) -> None:
        self._data, self._rank = data, rank

    @property
    def observations(self) -> list[Observation]:
        return [Observation(**each) for each in self._data["observations"]]

    def to_dict(self) -> dict[str, Any]:
        """Everything, in plain JSON types."""
        return deepcopy(self._data)

    def __str__(self) -> str:
        return explain(self._data)

    def __repr__(self) -> str:
        return f"<Report {self._data['name']!r}: {self.verdict}>"
