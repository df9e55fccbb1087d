"""Things about this process that are known to spoil an experiment."""

from __future__ import annotations

import os
import re
import sys

from calibrate._device.identity import BLOCK_IN_WAIT, REMOVE_ASYNCHRONY
from calibrate._device.processor import read_text, usable_cores
from calibrate._support.text import printable

_OFF = ("", "0", "f", "false", "n", "no")
_EFFECTS = {
    **dict.fromkeys(REMOVE_ASYNCHRONY, "makes the runtime synchronous"),
    "AMD_SERIALIZE_COPY": "makes every copy synchronous",
    # A collective with async_op=True is still launched asynchronously.
    **dict.fromkeys(BLOCK_IN_WAIT, "makes a collective's wait() block the host, not only a stream"),
}


def blocking_variables() -> list[str]:
    return [
        f"{name}={printable(os.environ[name], 40)} is set, which {effect}."
        for name, effect in _EFFECTS.items()
        if os.environ.get(name, "").lower() not in _OFF
    ]


def has_tracer() -> bool:
    """Whether gdb or the like is attached to this process."""
    return bool(re.search(r"^TracerPid:\s*[1-9]", read_text("/proc/self/status"), re.M))


def disturbances() -> list[str]:
    found = []
    monitoring = getattr(sys, "monitoring", None)
    if (
        sys.gettrace()
        or (monitoring and monitoring.get_tool(monitoring.DEBUGGER_ID))
        or has_tracer()
    ):
        found.append("A debugger or a coverage tracer is attached, which slows every launch.")
    load = os.getloadavg()[0] if hasattr(os, "getloadavg") else 0
    if load > 1.5 * usable_cores():
        found.append(f"The machine is busy: a load of {load:.1f} on {usable_cores()} usable cores.")
    return found
