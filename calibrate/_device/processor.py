"""The host's processor: its model, and how many of its cores this process may use."""

from __future__ import annotations

import math
import os
import platform
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

CGROUPS = "/sys/fs/cgroup"
# Linux identifies an Arm core only by implementer and part number. These are the server cores.
_ARM_CORES = {
    ("0x41", "0xd0c"): "Neoverse-N1",
    ("0x41", "0xd40"): "Neoverse-V1",
    ("0x41", "0xd49"): "Neoverse-N2",
    ("0x41", "0xd4f"): "Neoverse-V2",
    ("0x46", "0x001"): "A64FX",
    ("0x48", "0xd01"): "Kunpeng-920",
    ("0x48", "0xd02"): "Kunpeng-920",
}


def read_text(path: str) -> str:
    """A system file's text, or nothing where this system has no such file."""
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


def without_clock_rate(model: str) -> str:
    return re.sub(r"\s*@?\s*[\d.]+\s*[GM]Hz", "", model).strip()


@cache
def describe() -> dict[str, str]:
    return {
        "cpu": without_clock_rate(_model(read_text("/proc/cpuinfo"))),
        "architecture": platform.machine(),
        "system": platform.system(),
    }


def _model(cpuinfo: str) -> str:
    name, implementer, part = (
        next(iter(re.findall(rf"^{key}\s*:\s*(.+)", cpuinfo, re.M)), "")
        for key in ("model name", "CPU implementer", "CPU part")
    )
    if part and not name:
        core = _ARM_CORES.get((implementer, part), f"Arm implementer {implementer}")
        return f"{core} (part {part})"
    return name or platform.processor() or platform.machine()


def usable_cores() -> int:
    """The cores that the affinity mask and the cgroup quotas allow.

    joblib's `cpu_count` misses a nested cgroup's quota, and its import changes os.environ.
    """
    return min([assigned_cores(), *_quotas(CGROUPS)])


@cache  # it reads a dozen files, which would take a twentieth of a quick check's time
def _quotas(root: str) -> list[int]:
    return list(filter(None, map(_quota_in, _cgroups(root))))


def assigned_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _quota_in(cgroup: str) -> int | None:
    """A cgroup's CPU quota, rounded up to cores. cgroup v2 keeps it in one file, and v1 in two."""
    text = read_text(f"{cgroup}/cpu.max") or " ".join(
        read_text(f"{cgroup}/cpu.cfs_{name}_us").strip() for name in ("quota", "period")
    )
    found = re.match(r"(\d+) (\d+)", text)
    return math.ceil(int(found[1]) / int(found[2])) if found else None


def _cgroups(root: str) -> Iterator[str]:
    """The folders of this process's cgroups and their ancestors.

    `root` is always one, since a container's cgroup is mounted there, whatever /proc calls it.
    """
    yield root
    for controllers, path in re.findall(r"^\d+:(.*?):(/.*)", read_text("/proc/self/cgroup"), re.M):
        if not controllers or "cpu" in controllers.split(","):
            mount = f"{root}/cpu" if controllers else root
            for group in (PurePosixPath(path), *PurePosixPath(path).parents):
                yield f"{mount}{group}".rstrip("/")
