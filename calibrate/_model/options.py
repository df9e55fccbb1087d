"""A check's keywords, validated."""

from __future__ import annotations

import math
import os
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, Optional, TypedDict, Union

from calibrate._model.errors import UsageError
from calibrate._model.limits import Limits
from calibrate._model.request import Size
from calibrate._support.times import MS, S

TOKENS = 2**24 - 1  # float32 holds every integer up to here
_LARGEST_SIZE = 2**63 - 1
_LONGEST_DELAY = 3600  # seconds
_LEAST_MARGIN = 1.25  # with no more than this, no window has the room that a clean trial needs
_STRETCH = 8  # times the default max_window, which is enough to dwarf half a second
_TIME_PER_LEAST, _TIME_PER_MOST = 200, 20  # default time_limit, as multiples of `seconds`' two ends
_LEAST_SET_UP = 4  # trials of warm-up and baseline, which come before any that counts

SizeRange = Union[Sequence[int], Mapping[str, Sequence[int]]]
Folder = Union[str, os.PathLike[str]]


class CommonKeywords(TypedDict, total=False):
    seconds: Optional[Sequence[float]]
    margin: float
    trials: int
    max_window: float
    time_limit: float
    max_trials: int
    device: Union[str, int, None]
    cache: Union[Folder, bool, None]
    profiles: Union[Folder, Literal[False], None]
    ranks: Any
    lock: Union[float, Literal[False], None]
    watchdog: Optional[bool]


class Keywords(CommonKeywords, total=False):
    size: Optional[SizeRange]
    gated: bool


class BoundedKeywords(CommonKeywords, total=False):
    within: Optional[float]


class AllKeywords(Keywords, BoundedKeywords):
    pass


@dataclass(frozen=True)
class Options:
    size: SizeRange | None = None
    seconds: Sequence[float] | None = None
    margin: float = 10
    trials: int = 20
    max_window: float = 1.0
    time_limit: float = 60
    max_trials: int = 300
    device: str | int | None = None
    cache: Folder | bool | None = None
    profiles: Folder | Literal[False] | None = None
    gated: bool = False
    ranks: Any = None
    lock: float | Literal[False] | None = None
    watchdog: bool | None = None
    within: float | None = None
    # These are not keywords, but follow from the keywords and the loop. See `Limits`.
    in_seconds: bool = False
    unit_ns: int = MS
    stretch: float = 1
    fans_out: bool = False

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Options:
        known = sorted(AllKeywords.__annotations__)
        if unknown := sorted(set(keywords) - set(known)):
            raise TypeError(f"Unknown keyword {unknown[0]!r}. The keywords are {', '.join(known)}.")
        return cls(**keywords)

    def __post_init__(self) -> None:
        if isinstance(self.size, Mapping) and not (
            self.size and all(isinstance(knob, str) for knob in self.size)
        ):
            raise UsageError(f"size must name at least one knob, by strings, not {self.size!r}.")
        self._ranges()
        _require_number("margin", self.margin, above=_LEAST_MARGIN)
        _require_number("max_window", self.max_window, above=0)
        _require_number("time_limit", self.time_limit, above=0)
        if self.lock:
            _require_number("lock", self.lock, above=0)
        if self.within is not None:
            _require_number("within", self.within, above=0)
        for name in ("trials", "max_trials"):
            count = getattr(self, name)
            if not _is_integer(count) or not 1 <= count <= TOKENS:
                raise UsageError(f"{name} must be an integer from 1 to {TOKENS}, not {count!r}.")
        if self.max_trials < self.trials + _LEAST_SET_UP:
            raise UsageError(
                f"max_trials={self.max_trials} can never allow trials={self.trials}: warm-up and"
                f" calibration count too. Allow about {self.trials + Options.max_trials}."
            )
        if self.watchdog not in (None, True, False):
            raise UsageError(f"watchdog must be True or False, not {self.watchdog!r}.")
        for name in ("cache", "profiles"):
            folder = getattr(self, name)
            if not isinstance(folder, (str, os.PathLike, bool, type(None))) or folder == "":
                raise UsageError(f"{name} must be a folder or False, not {folder!r}.")

    def sized_in_seconds(self, given: Container[str], delays_per_trial: int = 1) -> Options:
        """For a check whose size is the delay that it injects. `given` are the user's keywords."""
        stretch = 1 if "max_window" in given else _STRETCH
        in_seconds = replace(self, in_seconds=True, stretch=stretch)
        if self.within and "time_limit" not in given:  # each delay may have to outlast the bound
            lifted = _TIME_PER_LEAST * min(self.within, self.max_window)
            in_seconds = replace(in_seconds, time_limit=max(self.time_limit, lifted))
        if self.seconds is not None:
            return in_seconds._in_the_users_range(given, delays_per_trial)
        longest = min(round(self.max_window * S) // MS, _LARGEST_SIZE)
        if not longest:
            raise UsageError(
                f"max_window={self.max_window} is under 1 ms, the least that trial.seconds can be."
            )
        return replace(in_seconds, size=(1, longest))

    def _in_the_users_range(self, given: Container[str], delays_per_trial: int) -> Options:
        smallest, largest, unit = _delays(self.seconds)
        least, most = smallest * unit / S, largest * unit / S
        if "max_window" in given and self.max_window < least:
            raise UsageError(f"max_window={self.max_window} is less than seconds={self.seconds}.")
        lifted: dict[str, Any] = {
            "max_window": 2 * most,  # a pass climbs to half of max_window
            "time_limit": delays_per_trial * max(_TIME_PER_LEAST * least, _TIME_PER_MOST * most),
        }
        lifted = {key: max(getattr(self, key), lifted[key]) for key in lifted if key not in given}
        return replace(self, size=(smallest, largest), unit_ns=unit, **lifted)

    def as_first_used(self, *, has_a_dose: bool, fans_out: bool) -> Options:
        """These options, adjusted to what the first trial showed of the user's loop."""
        if has_a_dose:
            return replace(self, fans_out=fans_out)
        return replace(self, size=None, in_seconds=False, stretch=1)

    @property
    def knobs(self) -> tuple[str, ...] | None:
        return tuple(sorted(self.size)) if isinstance(self.size, Mapping) else None

    def _ranges(self) -> list[tuple[int, int]]:
        if isinstance(self.size, Mapping):
            return [_range(f"size[{knob!r}]", self.size[knob]) for knob in sorted(self.size)]
        return [(1, 1) if self.size is None else _range("size", self.size)]

    def limits(self, *, calibrate_only: bool) -> Limits:
        smallest, largest = zip(*self._ranges())
        return Limits(
            smallest,
            largest,
            margin=float(self.margin),
            trials=int(self.trials),
            max_window_ns=float(self.max_window) * S,
            time_limit_ns=float(self.time_limit) * S,
            max_trials=int(self.max_trials),
            sized=self.size is not None and not self.gated,
            gated=bool(self.gated),
            calibrate_only=calibrate_only,
            in_seconds=self.in_seconds,
            unit_ns=self.unit_ns,
            most_ns=largest[0] * self.unit_ns if self.seconds else None,
            stretch=self.stretch,
            fans_out=self.fans_out,
            within_ns=self.within and float(self.within) * S,
        )

    def shown(self, size: Size) -> int | dict[str, int]:
        """A size in the form in which its range was given. A delay is in milliseconds."""
        knobs = self.knobs
        return size[0] * self.unit_ns // MS if knobs is None else dict(zip(knobs, size))


def _is_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _range(name: str, given: Any) -> tuple[int, int]:
    if not isinstance(given, (tuple, list)) or len(given) != 2 or not all(map(_is_integer, given)):
        raise UsageError(f"{name} must be two integers, (smallest, largest), not {given!r}.")
    if not 1 <= given[0] <= given[1] <= _LARGEST_SIZE:
        raise UsageError(f"{name} needs 1 <= smallest <= largest < 2**63, not {given!r}.")
    return int(given[0]), int(given[1])


def _delays(seconds: Any) -> tuple[int, int, int]:
    """The range of sizes that lies within `seconds`, and their unit."""
    if not isinstance(seconds, (tuple, list)) or len(seconds) != 2:
        raise UsageError(f"seconds must be two numbers, (least, most), not {seconds!r}.")
    for each in seconds:
        _require_number("Each of seconds", each, above=0)
    least, most = seconds
    if not least <= most <= _LONGEST_DELAY:
        raise UsageError(f"seconds needs least <= most <= {_LONGEST_DELAY}, not {seconds!r}.")
    if all(map(_is_integer, seconds)):
        return int(least), int(most), S
    smallest, largest = round(least * 1000), round(most * 1000)
    smallest, largest = smallest + (smallest / 1000 < least), largest - (largest / 1000 > most)
    if smallest > largest:
        raise UsageError(f"seconds={seconds!r} holds no whole millisecond for trial.seconds to be.")
    return int(smallest), int(largest), MS


def _require_number(name: str, value: Any, *, above: float) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not math.isfinite(value * S) or value <= above:
        raise UsageError(f"{name} must be a finite number above {above}, not {value!r}.")


def folder_or(keyword: Folder | bool | None, default: Path | None) -> Path | None:
    if keyword is None or isinstance(keyword, bool):
        return default
    return Path(os.path.expanduser(keyword)).absolute()
