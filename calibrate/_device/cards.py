"""Names the host's cards, and finds their driver's version.

A card's lock is named after it, so every framework must arrive at the same name for one card.
"""

from __future__ import annotations

import ctypes
import os
import re

from calibrate._device.identity import selected_cards
from calibrate._device.processor import read_text

# For each driver's library: the functions that give an ordinal's device, and a device's UUID.
_DRIVERS = {
    "libcuda": ("cuDeviceGet", "cuDeviceGetUuid_v2"),
    "libamdhip64": ("hipDeviceGet", "hipDeviceGetUuid"),
}
_VERSION_FILES = (
    "/sys/module/nvidia/version",
    "/proc/driver/nvidia/version",
    "/sys/module/amdgpu/version",
    "/usr/local/Ascend/driver/version.info",
)


def of_gpu(ordinal: int) -> str:
    """A CUDA or ROCm card's name. Frameworks identify cards differently, so ask the driver."""
    loaded = read_text("/proc/self/maps")
    for library, functions in _DRIVERS.items():
        # Open the copy already loaded: a framework may bring its own, and two must not be loaded.
        found = re.search(rf"/.*/{library}\.so[.\d]*$", loaded, re.M)
        if found and (uuid := _ask(ctypes.CDLL(found[0]), *functions, ordinal)):
            return uuid
    return by_index("gpu", ordinal)


def by_index(kind: str, index: int) -> str:
    if kind == "npu":  # so that a card has one name, however it was selected
        visible = os.environ.get("ASCEND_RT_VISIBLE_DEVICES", "").replace(",", " ").split()
        return f"npu {visible[index] if index < len(visible) else index}"
    return f"{kind} {index} {selected_cards()}"


def if_real(uuid: str) -> str:
    """`uuid`, or "" if it is all zeros, which a driver without UUIDs gives for every card."""
    return uuid if uuid.strip("0-") else ""


def _ask(driver: ctypes.CDLL, get_device: str, get_uuid: str, ordinal: int) -> str:
    device, uuid = ctypes.c_int(), ctypes.create_string_buffer(16)
    if not hasattr(driver, get_uuid) or driver[get_device](ctypes.byref(device), ordinal):
        return ""
    return "" if driver[get_uuid](uuid, device) else if_real(uuid.raw.hex())


def driver_version() -> str:
    """The kernel driver's version, for frameworks that do not report it."""
    for path in _VERSION_FILES:
        if found := re.search(r"\d+\.\d[\w.]*", read_text(path)):
            return found[0]
    return ""
