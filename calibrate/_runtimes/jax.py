"""JAX arrays and pytrees, and work for a JAX device."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import jax
import numpy as np

from calibrate._device.identity import Hardware, selected_cards
from calibrate._runtimes.drivers import driver_version
from calibrate._runtimes.handle import Handle

_ELEMENTS = 8192  # XLA runs a loop body of few operations inline, in the launching thread


def recognise(successor: Any) -> Handle | None:
    arrays = [leaf for leaf in jax.tree_util.tree_leaves(successor) if isinstance(leaf, jax.Array)]
    if not arrays:
        return None
    return Handle(
        done=lambda: all(array.is_ready() for array in arrays),
        wait=lambda: jax.block_until_ready(arrays),
        hardware=lambda: _hardware(min(arrays[0].devices(), key=lambda device: device.id)),
        spins=True,
    )


def _hardware(device: Any) -> Hardware:
    description = {
        "name": "jax",
        "model": device.device_kind,
        "driver": device.client.platform_version,
        "version": jax.__version__,
    }
    if device.platform == "cpu":
        return Hardware(description)
    description["driver"] += f" {driver_version()}".rstrip()
    return Hardware(description, f"{device.platform} {device.id} {selected_cards()}")


def _spin(state: Any, units: Any) -> Any:
    # The count is traced, so one compilation serves every size and cannot fold the loop.
    return jax.lax.fori_loop(0, units, lambda _, x: 3.9 * x * (1 - x), state)


@lru_cache(maxsize=16)
def _prepared(device: Any) -> tuple[Any, Any]:
    return jax.jit(_spin), jax.device_put(
        np.linspace(0.1, 0.9, _ELEMENTS, dtype=np.float32), device
    )


def launch(size: int, device: Any) -> Any:
    spin, state = _prepared(device)
    return spin(state, np.int32(size))
