"""The settings in which ranks or devices differ."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from calibrate._support.text import printable, rank_list

_LONGEST_VALUE = 60


def shown(value: object) -> str:
    if value is None:
        return "unset"
    return printable(value, _LONGEST_VALUE) or "empty"


def differing(settings: Sequence[Mapping[str, object]]) -> list[str]:
    names = sorted({name for each in settings for name in each})
    return [n for n in names if any(each.get(n) != settings[0].get(n) for each in settings)]


def differences(by_rank: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """For each setting that differs, such as `NCCL_ALGO`: `ranks 0-2 Ring, rank 3 unset`."""
    found = {}
    for name in differing(by_rank):
        groups: dict[str | None, list[int]] = {}
        for rank, settings in enumerate(by_rank):
            groups.setdefault(settings.get(name), []).append(rank)
        found[name] = ", ".join(f"{rank_list(r)} {shown(value)}" for value, r in groups.items())
    return found
