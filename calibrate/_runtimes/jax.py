"""JAX arrays, and work for a JAX device."""

from __future__ import annotations

from functools import lru_cache, partial
from operator import attrgetter
from typing import Any

import jax
import numpy as np

from calibrate._device import cards
from calibrate._device.cards import driver_version
from calibrate._device.identity import Hardware
from calibrate._runtimes import products
from calibrate._runtimes.handle import Handle

_ELEMENTS = 8192  # XLA would run a much smaller loop body inline, in the launching thread


def recognise(successor: Any) -> Handle | None:
    if not isinstance(successor, jax.Array) or isinstance(successor, jax.core.Tracer):
        return None
    if successor.is_deleted():
        return None
    # A key of jax.random has no `is_ready`, but the array under it has.
    is_key = jax.dtypes.issubdtype(successor.dtype, jax.dtypes.prng_key)
    array = jax.random.key_data(successor) if is_key else successor
    return Handle(
        # An array may be donated at any time, and then every query but `is_deleted` raises.
        done=lambda: array.is_deleted() or array.is_ready(),
        wait=lambda: array.is_deleted() or array.block_until_ready(),
        hardware=lambda: _hardware(min(array.sharding.addressable_devices, key=attrgetter("id"))),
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
    if device.platform == "gpu":
        return Hardware(description, cards.of_gpu(device.local_hardware_id))
    return Hardware(description, cards.by_index(device.platform, device.id))


def _spin(state: Any, units: Any) -> Any:
    # The count is traced, so one compilation serves every size and cannot fold the loop.
    return jax.lax.fori_loop(0, units, lambda _, x: 3.9 * x * (1 - x), state)


@lru_cache(maxsize=16)
def _prepared(device: Any) -> tuple[Any, Any]:
    return jax.jit(_spin), jax.device_put(
        np.linspace(0.1, 0.9, _ELEMENTS, dtype=np.float32), device
    )


def _multiply(units: int, matrix: Any, scale: Any) -> Any:
    rows = matrix[: min(units, products.SIDE)] * scale
    repeats = max(1, units // products.SIDE)
    # By default a recent GPU multiplies in TF32, which would make a unit about a tenth as long.
    times = partial(jax.lax.dot, precision="highest")
    return jax.lax.fori_loop(0, repeats, lambda _, x: times(x, matrix), rows).max()


@lru_cache(maxsize=16)
def _operands(device: Any) -> Any:
    return jax.device_put((np.eye(products.SIDE, dtype=np.float32), np.float32(1)), device)


@lru_cache(maxsize=256)
def _compiled(units: int, device: Any) -> Any:
    return jax.jit(partial(_multiply, units)).lower(*_operands(device)).compile()


def _launch_products(size: int, device: Any) -> Any:
    # Compile every program before starting any. XLA will queue 32, and there are fewer than that.
    programs = [_compiled(units, device) for units in products.few_powers_of_eight(size)]
    matrix, scale = _operands(device)
    for program in programs:
        scale = program(matrix, scale)
    return scale


def launch(size: int, device: Any) -> Any:
    spin, state = _prepared(device)
    # On a GPU, `spin` would block: the launching thread tests its loop's condition at every turn.
    if _is_on_a_gpu(state):
        return _launch_products(size, device)
    return spin(state, np.int32(size))


def _is_on_a_gpu(array: Any) -> bool:
    return bool(next(iter(array.devices())).platform == "gpu")
