"""What ranks tell each other in a trial, and its form on the wire."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from calibrate._device.identity import Device
from calibrate._engine.records import Decision, Measurement, Request


@dataclass(frozen=True)
class Account:
    """One rank's trial."""

    measurement: Measurement | None
    wall_ns: int
    failure: Decision | None = None
    device: Device | None = None  # in the first trial only
    culprits: Sequence[str] = ()

    def encode(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def decode(cls, data: dict[str, Any]) -> Account:
        parts = {"measurement": Measurement, "failure": Decision, "device": Device}
        return cls(**data | {key: data[key] and kind(**data[key]) for key, kind in parts.items()})


@dataclass(frozen=True)
class Ruling:
    """The next trial, or else the report."""

    request: Request | None
    report: dict[str, Any] | None
    time_left_ns: float

    def encode(self) -> dict[str, Any]:
        return {**vars(self), "request": self.request and asdict(self.request)}

    @classmethod
    def decode(cls, data: dict[str, Any]) -> Ruling:
        request = data["request"]
        if request:
            request = Request(**request | {"size": tuple(request["size"])})
        return cls(**data | {"request": request})
