"""A profile as a file. `profiles/schema.json` describes the same format."""

from __future__ import annotations

import platform
import re
from dataclasses import asdict, dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from calibrate._device.identity import digest, model_name
from calibrate._engine.records import Calibration
from calibrate._support.files import BadFile, NewerFile, read_document

FORMAT, VERSION = "calibrate-profile", 1
_LARGEST_BYTES = 1 << 20
_LONGEST_NS = 1e18
_TIMES = ("window_ns", "smallest_window_ns", "idle_read_ns", "read_latency_ns")
_FITTED = ("per_task_ns", "overhead_ns")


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


def relative_path(device: dict[str, Any], check: dict[str, Any], project: str | None) -> Path:
    """Committed profiles pass no project: the folder that they lie in says which it is."""
    title = _slug(f"{check['test'].rpartition('::')[2]} {check['loop']}")
    return Path(
        f"{_slug(model_name(device))}-{digest(device)}", f"{title}-{digest([project, check])}.json"
    )


def read(path: Path) -> Profile:
    document = read_document(path, FORMAT, VERSION, _LARGEST_BYTES)
    device, check, figures = (_field(document, k, dict) for k in ("device", "check", "calibration"))
    _field(_field(device, "host", dict), "cpu", str)
    for key in ("runtime", "environment"):
        _field(device, key, dict)
    _field(device, "label", str | None)
    for key in ("test", "loop", "claim"):
        _field(check, key, str)
    size, smallest, largest = (
        _integers(source, key)
        for source, key in ((figures, "size"), (check, "smallest"), (check, "largest"))
    )
    if not len(size) == len(smallest) == len(largest) or not all(
        low <= value <= high for low, value, high in zip(smallest, size, largest, strict=True)
    ):
        raise BadFile("its size is outside the check's range")
    times = {key: _field(figures, key, int | float) for key in _TIMES}
    times |= {key: _field(figures, key, int | float | None) for key in _FITTED}
    for key, value in times.items():
        if value is not None and not 0 <= value <= _LONGEST_NS:
            raise BadFile(f"its {key} is not a duration")
    project, recorded = _field(document, "project", str), document.get("recorded", {})
    return Profile(device, project, check, Calibration(size, **times), recorded)


def is_newer(path: Path) -> bool:
    """Whether a later release wrote this file, which is then not ours to replace or delete."""
    try:
        read(path)
    except (BadFile, FileNotFoundError) as error:
        return isinstance(error, NewerFile)
    return False


def _field(source: dict[str, Any], key: str, kind: Any) -> Any:
    if key not in source or isinstance(source[key], bool) or not isinstance(source[key], kind):
        raise BadFile(f"its {key} is missing or of the wrong type")
    return source[key]


def _integers(source: dict[str, Any], key: str) -> tuple[int, ...]:
    values = _field(source, key, list)
    if not values or any(type(value) is not int for value in values):
        raise BadFile(f"its {key} is not a list of integers")
    return tuple(values)
