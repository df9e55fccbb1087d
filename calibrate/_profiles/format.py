"""A profile as a file. `profiles/schema.json` describes the same format."""

# No postponed annotations: msgspec evaluates them, and Python 3.9 has no `X | Y`.
import platform
import re
from dataclasses import asdict, dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Annotated, Any, Optional

from msgspec import Meta, Struct, structs

from calibrate._device.identity import digest, model_name
from calibrate._model.limits import Calibration, Fault
from calibrate._support.files import BadFile, NewerFile, read_document
from calibrate._support.shapes import Duration, conform

FORMAT, VERSION = "calibrate-profile", 1
_LARGEST_BYTES = 1 << 20
_TIMES = ("window_ns", "smallest_window_ns", "idle_read_ns", "read_latency_ns")
_FITTED = ("per_task_ns", "overhead_ns")

_Size = Annotated[tuple[int, ...], Meta(min_length=1)]


class _Host(Struct):
    cpu: str


class _Device(Struct):
    host: _Host
    runtime: dict[str, Any]
    environment: dict[str, Any]
    label: Optional[str]


class _Check(Struct):
    test: str
    loop: str
    claim: str
    smallest: _Size
    largest: _Size


class _Fault(Struct):
    size: _Size
    window_ns: Duration
    position: Annotated[float, Meta(ge=-1, le=1)]
    tries: Annotated[int, Meta(ge=1)]


class _Figures(Struct):
    size: _Size
    window_ns: Duration
    smallest_window_ns: Duration
    idle_read_ns: Duration
    read_latency_ns: Duration
    per_task_ns: Optional[Duration]
    overhead_ns: Optional[Duration]
    long_enough_ns: Optional[Duration] = None
    fault: Optional[_Fault] = None


class _Stored(Struct):
    device: _Device
    project: str
    check: _Check
    calibration: _Figures

    def __post_init__(self) -> None:
        smallest, largest, fault = self.check.smallest, self.check.largest, self.calibration.fault
        for size in (self.calibration.size, fault.size if fault else smallest):
            if not len(size) == len(smallest) == len(largest) or not all(
                low <= value <= high for low, value, high in zip(smallest, size, largest)
            ):
                raise ValueError("its size is outside the check's range")


def _now() -> dict[str, str]:
    return {
        "at": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "python": platform.python_version(),
    }


@dataclass(frozen=True)
class Profile:
    device: dict[str, Any]
    project: str
    check: dict[str, Any]
    calibration: Calibration
    recorded: Any = field(default_factory=_now)  # for people; never compared

    @property
    def title(self) -> str:
        return " ".join(filter(None, (self.check["test"], self.check["loop"])))

    def document(self) -> dict[str, Any]:
        figures = asdict(self.calibration)
        rounded = {key: figures[key] and float(f"{figures[key]:.4g}") for key in _TIMES + _FITTED}
        if long_enough := self.calibration.long_enough_ns:
            rounded["long_enough_ns"] = round(long_enough)
        if fault := self.calibration.fault:
            rounded["fault"] = asdict(fault) | {"size": list(fault.size)}
        return {
            "format": FORMAT,
            "format_version": VERSION,
            "device": self.device,
            "project": self.project,
            "check": self.check,
            "calibration": {"size": list(self.calibration.size), **rounded},
            "recorded": self.recorded,
        }


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[-48:].strip("-") or "unnamed"


def relative_path(device: dict[str, Any], check: dict[str, Any], project: Optional[str]) -> Path:
    """A profile's path. `project` is None for a committed one, whose folder implies the project."""
    title = _slug(f"{check['test'].rpartition('::')[2]} {check['loop']}")
    return Path(
        f"{_slug(model_name(device))}-{digest(device)}", f"{title}-{digest([project, check])}.json"
    )


def read(path: Path) -> Profile:
    document = read_document(path, FORMAT, VERSION, _LARGEST_BYTES)
    stored = conform(document, _Stored)
    figures, fault = structs.asdict(stored.calibration), stored.calibration.fault
    figures["fault"] = Fault(**structs.asdict(fault)) if fault else None
    calibration = Calibration(**figures)
    # The device and the check are compared whole, so take them raw, with any unknown keys.
    device, check, recorded = document["device"], document["check"], document.get("recorded", {})
    return Profile(device, stored.project, check, calibration, recorded)


def is_newer(path: Path) -> bool:
    """Whether a later release wrote this file, which is then not ours to replace or delete."""
    try:
        read(path)
    except (BadFile, FileNotFoundError) as error:
        return isinstance(error, NewerFile)
    return False
