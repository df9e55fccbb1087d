"""The identities that release 0.1 gave a device, under which its profiles may still be stored."""

from __future__ import annotations

import os
import re
from typing import Any

from calibrate._device import processor
from calibrate._device.identity import SELECT_A_CARD

_LATER_FACTS = ("cann", "through")
_LATER_VARIABLES = (
    "AMD_SERIALIZE_COPY",
    "CPU_AFFINITY_CONF",
    "GPU_DEVICE_ORDINAL",
    "HCCL_BLOCKING_WAIT",
    "ONEAPI_DEVICE_SELECTOR",
    "PER_STREAM_QUEUE",
    "TORCH_HCCL_BLOCKING_WAIT",
)


def former_identities(identity: dict[str, Any]) -> list[dict[str, Any]]:
    """For a device of this host. Empty where nothing has changed."""
    host, runtime, environment = identity["host"], identity["runtime"], identity["environment"]
    part = re.search(r"\(part (\w+)\)$", host["cpu"])
    assigned = processor.assigned_cores()
    cores = min(assigned, processor.quota_in(processor.CGROUPS) or assigned)
    former = {
        **identity,
        "host": {**host, "cpu": part[1] if part else host["cpu"], "cores": cores},
        "runtime": _without(runtime, _LATER_FACTS),
        "environment": _without(environment, _LATER_VARIABLES),
    }
    found = [former]
    if "through" in runtime or runtime.get("name") == "torch.mps":  # these could pass for the CPU
        selection = {name: os.environ[name] for name in SELECT_A_CARD if name in os.environ}
        selected = _without(environment | selection, _LATER_VARIABLES)
        found.append({**former, "runtime": {}, "environment": selected})
    return [each for each in found if each != identity]


def _without(facts: dict[str, str], names: tuple[str, ...]) -> dict[str, str]:
    return {name: value for name, value in facts.items() if name not in names}
