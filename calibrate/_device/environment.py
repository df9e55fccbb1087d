"""Things about this process that are known to spoil an experiment."""

from __future__ import annotations

import os
import re
import sys

from calibrate._device.identity import REMOVE_ASYNCHRONY, read_text, usable_cores
from calibrate._support.text import printable


def blocking_variables() -> list[str]:
    return [
        f"{name}={printable(os.environ[name], 40)} is set, which makes the runtime synchronous."
        for name in REMOVE_ASYNCHRONY
        if os.environ.get(name, "0") not in ("", "0")
    ]


def disturbances() -> list[str]:
    found = []
    monitoring = getattr(sys, "monitoring", None)
    if (
        sys.gettrace()
        or (monitoring and monitoring.get_tool(monitoring.DEBUGGER_ID))
        or re.search(r"^TracerPid:\s*[1-9]", read_text("/proc/self/status"), re.M)
    ):
        found.append("A debugger or a coverage tracer is attached, which slows every launch.")
    if hasattr(os, "getloadavg") and (load := os.getloadavg()[0]) > 1.5 * usable_cores():
        found.append(f"The machine is busy: a load of {load:.1f} on {usable_cores()} usable cores.")
    return found
