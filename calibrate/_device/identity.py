"""A device's identity: its hardware, usable cores and the variables that change its timing."""

from __future__ import annotations

import hashlib
import json
import math
import os
import platform
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

# Exact names, never prefixes: others that share a prefix vary per job or hold keys.
REMOVE_ASYNCHRONY = (
    "AMD_SERIALIZE_KERNEL",
    "ASCEND_LAUNCH_BLOCKING",
    "CUDA_LAUNCH_BLOCKING",
    "HIP_LAUNCH_BLOCKING",
    "NCCL_BLOCKING_WAIT",
    "TORCH_NCCL_BLOCKING_WAIT",
)
CHANGE_TIMING = (
    "CUDA_DEVICE_MAX_CONNECTIONS",
    "CUDA_MODULE_LOADING",
    "GPU_MAX_HW_QUEUES",
    "I_MPI_ASYNC_PROGRESS",
    "MPICH_ASYNC_PROGRESS",
    "MPIR_CVAR_ASYNC_PROGRESS",
    "NCCL_ALGO",
    "NCCL_BUFFSIZE",
    "NCCL_IB_DISABLE",
    "NCCL_MAX_NCHANNELS",
    "NCCL_MIN_NCHANNELS",
    "NCCL_NTHREADS",
    "NCCL_P2P_DISABLE",
    "NCCL_P2P_LEVEL",
    "NCCL_PROTO",
    "NCCL_SHM_DISABLE",
    "OMP_NUM_THREADS",
    "POCL_CPU_MAX_CU_COUNT",
    "POCL_MAX_PTHREAD_COUNT",
    "TASK_QUEUE_ENABLE",
    "UCX_RNDV_SCHEME",
    "UCX_RNDV_THRESH",
    "UCX_TLS",
)
# These tell cards apart only where the handle cannot.
SELECT_A_CARD = (
    "ASCEND_RT_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "ZE_AFFINITY_MASK",
)


@dataclass(frozen=True)
class Hardware:
    """What a runtime says about the device behind a handle."""

    description: Mapping[str, str] = field(default_factory=dict)
    card: str | None = None  # tells like cards in a host apart; None where the work is on the CPU


@dataclass(frozen=True)
class Device:
    identity: dict[str, Any]  # like devices share it, and so their profiles
    unit: str  # names the one physical device, for taking turns on it

    @classmethod
    def detect(cls, hardware: Hardware, label: object) -> Device:
        selection = {} if hardware.description else _variables(SELECT_A_CARD)
        identity = {
            "host": {**_processor(), "cores": usable_cores()},
            "runtime": dict(hardware.description),
            "environment": _variables(REMOVE_ASYNCHRONY + CHANGE_TIMING) | selection,
            "label": None if label is None else str(label),
        }
        return cls(identity, digest(hardware.card or [identity["label"], selection]))


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def model_name(identity: Mapping[str, Any]) -> str:
    model = identity["runtime"].get("model") or identity["host"]["cpu"]
    return f"{identity['label']} {model}" if identity["label"] else str(model)


def selected_cards() -> str:
    return json.dumps(_variables(SELECT_A_CARD))


def _variables(names: tuple[str, ...]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def read_text(path: str) -> str:
    """A system file's text, or nothing where this system has no such file."""
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


def without_clock_rate(model: str) -> str:
    return re.sub(r"\s*@?\s*[\d.]+\s*[GM]Hz", "", model).strip()


@cache
def _processor() -> dict[str, str]:
    found = re.search(r"^(?:model name|CPU part)\s*:\s*(.+)", read_text("/proc/cpuinfo"), re.M)
    model = found[1] if found else platform.processor() or platform.machine()
    return {
        "cpu": without_clock_rate(model),
        "architecture": platform.machine(),
        "system": platform.system(),
    }


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota = re.match(r"(\d+) (\d+)", read_text("/sys/fs/cgroup/cpu.max"))
    return min(cores or 1, math.ceil(int(quota[1]) / int(quota[2]))) if quota else cores or 1
