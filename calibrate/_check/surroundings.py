"""What a check takes from where it runs, rather than from its keywords."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from calibrate._model.errors import UsageError
from calibrate._process.patches import unseen_by_loop_guards

_ROOT_MARKERS = ("pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg", "setup.py", ".git")
_ON, _OFF = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


@dataclass(frozen=True)
class Surroundings:
    root: Path
    test: str = ""
    cache: Path | None = None  # None is the user's cache
    refresh: bool = False
    calibrate_only: bool = False
    lock_seconds: float | None = None  # None leaves it to the kind of device

    @property
    def watchdog(self) -> bool:
        return parse_switch("CALIBRATE_WATCHDOG", os.environ.get("CALIBRATE_WATCHDOG") or "on")

    @classmethod
    @unseen_by_loop_guards()
    def from_environment(cls) -> Surroundings:
        cache = os.environ.get("CALIBRATE_CACHE")
        return cls(
            project_root(),
            cache=Path(os.path.expanduser(cache)).absolute() if cache else None,
            refresh=parse_switch("CALIBRATE_REFRESH", os.environ.get("CALIBRATE_REFRESH")),
            lock_seconds=parse_lock("CALIBRATE_LOCK", os.environ.get("CALIBRATE_LOCK")),
        )


def parse_switch(name: str, text: str | None) -> bool:
    if text and text.lower() not in _ON + _OFF:
        raise UsageError(f"{name} must be one of {', '.join(_ON + _OFF)}, not {text!r}.")
    return (text or "").lower() in _ON


def parse_lock(name: str, text: str | None) -> float | None:
    """Seconds to wait for the device; 0 takes no lock."""
    if not text:
        return None
    try:
        seconds = 0.0 if text.lower() in _OFF else float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise UsageError(f"{name} must be a number of seconds or 'off', not {text!r}.")
    return seconds


def project_root() -> Path:
    here = Path.cwd()
    for folder in (here, *here.parents):
        if any(os.path.exists(folder / marker) for marker in _ROOT_MARKERS):
            return folder
    return here


def project_name(root: Path) -> str:
    """The name in pyproject.toml, which all checkouts share, or else the folder's name."""
    try:
        return _name_in((root / "pyproject.toml").read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, LookupError, TypeError):
        return root.name


@lru_cache(maxsize=1)  # parsing costs a tenth of a quick check
def _name_in(pyproject: str) -> str:
    from calibrate._support.toml import loads

    return str(loads(pyproject)["project"]["name"])
