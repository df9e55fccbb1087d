"""MLX arrays, and work for an MLX stream."""

from __future__ import annotations

from functools import partial
from typing import Any

import mlx.core as mx

from calibrate._device import cards
from calibrate._device.identity import Hardware
from calibrate._runtimes.handle import Handle
from calibrate._runtimes.waiter import of_wait

_COLUMNS = 1024


def recognise(successor: Any) -> Handle | None:
    if not isinstance(successor, mx.array):
        return None
    # An array is lazy, and only the thread that owns its stream can set it going.
    mx.async_eval(successor)
    return of_wait(partial(mx.eval, successor), _hardware)._replace(vouched=True)


def _hardware() -> Hardware:
    """Describe the default device, since an array does not say where it is computed."""
    device = mx.default_device()
    description = {
        "name": f"mlx.{device.type.name}",
        "model": str(mx.device_info(device)["device_name"]),
        "version": mx.__version__,
    }
    return Hardware(description, cards.of_gpu(0) if device.type == mx.gpu else None)


def launch(size: int, stream: Any) -> Any:
    stream = stream or mx.default_stream(mx.default_device())
    # A broadcast takes no memory, however many rows it has. A GPU needs more of them for a unit.
    depth = 256 if stream.device.type == mx.gpu else 1
    row = mx.arange(_COLUMNS, dtype=mx.float32, stream=stream)
    rows = mx.broadcast_to(row, (size, depth, _COLUMNS), stream=stream)
    total = rows.sum(axis=(0, 1), stream=stream)
    mx.async_eval(total)
    return total
