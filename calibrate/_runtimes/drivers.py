"""The kernel driver's version, for frameworks that do not report it."""

from __future__ import annotations

import re

from calibrate._device.processor import read_text

_FILES = (
    "/sys/module/nvidia/version",
    "/proc/driver/nvidia/version",
    "/sys/module/amdgpu/version",
    "/usr/local/Ascend/driver/version.info",
)


def driver_version() -> str:
    for path in _FILES:
        if found := re.search(r"\d+\.\d[\w.]*", read_text(path)):
            return found[0]
    return ""
