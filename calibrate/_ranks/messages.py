"""What ranks tell each other in a trial, and its form on the wire."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from calibrate._device.identity import Device
from calibrate._model.observation import Measurement, Request
from calibrate._model.verdicts import Decision


@dataclass(frozen=True)
class Outcome:
    """One rank's trial."""

    measurement: Measurement | None
    wall_ns: int
    failure: Decision | None = None
    device: Device | None = None  # in the first trial only
    blocking_variables: Sequence[str] = ()

    def encode(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def decode(cls, data: dict[str, Any]) -> Outcome:
        parts = {"measurement": Measurement, "failure": Decision, "device": Device}
        return cls(**data | {key: data[key] and kind(**data[key]) for key, kind in parts.items()})


@dataclass(frozen=True)
class Instruction:
    """The next trial, or else the report."""

    request: Request | None
    report: dict[str, Any] | None
    time_left_ns: float

    def encode(self) -> dict[str, Any]:
        return {**vars(self), "request": self.request and asdict(self.request)}

    @classmethod
    def decode(cls, data: dict[str, Any]) -> Instruction:
        request = data["request"]
        if request:
            request = Request(**request | {"size": tuple(request["size"])})
        return cls(**data | {"request": request})
