"""The host's cards and their driver. A card's name is its lock's, so frameworks must share it."""

from __future__ import annotations

import ctypes
import os
import re

from calibrate._device.identity import selected_cards
from calibrate._device.processor import read_text

# A driver's library, and its functions from an ordinal to a device and from that to a UUID.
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
    """A CUDA or ROCm card. Each framework reports something else of it, so the driver is asked."""
    loaded = read_text("/proc/self/maps")
    for library, functions in _DRIVERS.items():
        # By its path, since a framework may bring its own copy, and a second must not be loaded.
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
    """A driver that knows no UUID gives every card the same zeros."""
    return uuid if uuid.strip("0-") else ""


def _ask(driver: ctypes.CDLL, get_device: str, get_uuid: str, ordinal: int) -> str:
    device, uuid = ctypes.c_int(), ctypes.create_string_buffer(16)
    if not hasattr(driver, get_uuid) or driver[get_device](ctypes.byref(device), ordinal):
        return ""
    return "" if driver[get_uuid](uuid, device) else if_real(uuid.raw.hex())


def driver_version() -> str:
    """The kernel driver's, for frameworks that do not report it."""
    for path in _VERSION_FILES:
        if found := re.search(r"\d+\.\d[\w.]*", read_text(path)):
            return found[0]
    return ""
