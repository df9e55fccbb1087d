"""What ranks tell each other in a trial, and its form on the wire."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from calibrate._device.identity import Device
from calibrate._model.measurements import Measurement
from calibrate._model.request import Request
from calibrate._model.verdicts import Decision


class Outcome(NamedTuple):
    """One rank's trial."""

    measurement: Measurement | None
    wall_ns: int
    failure: Decision | None = None
    # In the first trial only.
    device: Device | None = None
    blocking_variables: Sequence[str] = ()
    has_a_dose: bool = True  # false if `Trial.seconds` is optional, and the loop did not use it
    fans_out: bool = False

    def encode(self) -> dict[str, Any]:
        return self._asdict() | {
            "measurement": self.measurement and self.measurement.encode(),
            "failure": self.failure and asdict(self.failure),
            "device": self.device and asdict(self.device),
        }

    @classmethod
    def decode(cls, data: dict[str, Any]) -> Outcome:
        parts: dict[str, Any] = {
            "measurement": data["measurement"] and Measurement.decode(data["measurement"]),
            "failure": data["failure"] and Decision(**data["failure"]),
            "device": data["device"] and Device(**data["device"]),
        }
        return cls(**data | parts)


class Instruction(NamedTuple):
    """The next trial, or else the report."""

    request: Request | None
    report: dict[str, Any] | None
    time_left_ns: float

    def encode(self) -> dict[str, Any]:
        return {**self._asdict(), "request": self.request and self.request.encode()}

    @classmethod
    def decode(cls, data: dict[str, Any]) -> Instruction:
        request = data["request"] and Request.decode(data["request"])
        return cls(request, data["report"], data["time_left_ns"])
