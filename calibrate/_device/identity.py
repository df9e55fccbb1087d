"""A device's identity: its hardware, usable cores and the variables that change its timing."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from calibrate._device import processor

# Exact names, never prefixes: other variables with these prefixes vary per job or hold secrets.
REMOVE_ASYNCHRONY = (
    "AMD_SERIALIZE_COPY",
    "AMD_SERIALIZE_KERNEL",
    "ASCEND_LAUNCH_BLOCKING",
    "CUDA_LAUNCH_BLOCKING",
    "HIP_LAUNCH_BLOCKING",
)
BLOCK_IN_WAIT = (
    "HCCL_BLOCKING_WAIT",
    "NCCL_BLOCKING_WAIT",
    "TORCH_HCCL_BLOCKING_WAIT",
    "TORCH_NCCL_BLOCKING_WAIT",
)
CHANGE_TIMING = (
    "CPU_AFFINITY_CONF",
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
    "PER_STREAM_QUEUE",
    "POCL_CPU_MAX_CU_COUNT",
    "POCL_MAX_PTHREAD_COUNT",
    "TASK_QUEUE_ENABLE",
    "UCX_RNDV_SCHEME",
    "UCX_RNDV_THRESH",
    "UCX_TLS",
)
# Used to tell cards apart only where the handle does not identify its card.
SELECT_A_CARD = (
    "ASCEND_RT_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "HIP_VISIBLE_DEVICES",
    "ONEAPI_DEVICE_SELECTOR",
    "ROCR_VISIBLE_DEVICES",
    "ZE_AFFINITY_MASK",
)
IN_EVERY_IDENTITY = REMOVE_ASYNCHRONY + BLOCK_IN_WAIT + CHANGE_TIMING


@dataclass(frozen=True)
class Hardware:
    """What a runtime says about the device behind a handle."""

    description: Mapping[str, str] = field(default_factory=dict)
    card: str | None = None  # tells a host's identical cards apart; None for work on the CPU


@dataclass(frozen=True)
class Device:
    identity: dict[str, Any]  # equal for identical devices, which therefore share profiles
    unit: str  # identifies the physical device, and names its lock
    is_plain_cpu: bool = False  # it is no accelerator, and has no label

    @classmethod
    def detect(cls, hardware: Hardware, label: object) -> Device:
        selection = {} if hardware.description else _variables(SELECT_A_CARD)
        identity = {
            "host": {**processor.describe(), "cores": processor.usable_cores()},
            "runtime": dict(hardware.description),
            "environment": _variables(IN_EVERY_IDENTITY) | selection,
            "label": None if label is None else str(label),
        }
        unit = digest(hardware.card or [identity["label"], selection])
        return cls(identity, unit, is_plain_cpu=hardware.card is None and label is None)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def model_name(identity: Mapping[str, Any]) -> str:
    model = identity["runtime"].get("model") or identity["host"]["cpu"]
    return f"{identity['label']} {model}" if identity["label"] else str(model)


def selected_cards() -> str:
    return json.dumps(_variables(SELECT_A_CARD))


def _variables(names: tuple[str, ...]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}
