"""CuPy events and streams, and work for a stream."""

from __future__ import annotations

from functools import cache
from typing import Any

import cupy
import numpy as np

from calibrate._device import cards
from calibrate._device.cards import driver_version
from calibrate._device.identity import Hardware
from calibrate._runtimes.handle import Handle

# The clock is volatile, so the loop cannot be folded. A unit is about a microsecond.
_SOURCE = """
extern "C" __global__ void spin(long long units) {
    const long long began = clock64();
    while (clock64() - began < units * 2000) {}
}
"""
_NOT_READY = 600  # cudaErrorNotReady, and HIP's too


def recognise(successor: Any) -> Handle | None:
    if isinstance(successor, cupy.cuda.Event):
        query = cupy.cuda.runtime.eventQuery
    elif isinstance(successor, (cupy.cuda.Stream, cupy.cuda.ExternalStream)):
        query = cupy.cuda.runtime.streamQuery
    else:
        return None
    return Handle(
        # CuPy's `done` stays false after a device error. Count that as done, so `wait` raises it.
        done=lambda: query(successor.ptr) != _NOT_READY,
        wait=successor.synchronize,
        # Events have no `device_id`, and default streams give -1. Both mean the current device.
        hardware=lambda: _hardware(getattr(successor, "device_id", -1)),
        spins=True,
    )


def _hardware(index: int) -> Hardware:
    runtime = cupy.cuda.runtime
    device = cupy.cuda.Device(None if index < 0 else index)
    properties = runtime.getDeviceProperties(device.id)
    description = {
        "name": "cupy",
        "model": properties["name"].decode(errors="replace"),
        "memory": str(properties["totalGlobalMem"]),
        "driver": f"{runtime.driverGetVersion()} {driver_version()}".strip(),
        "version": f"{cupy.__version__} {runtime.runtimeGetVersion()}",
    }
    return Hardware(description, cards.of_gpu(device.id))


@cache
def _kernel() -> Any:
    return cupy.RawKernel(_SOURCE, "spin")


def launch(size: int, stream: Any) -> Any:
    if stream is None:
        stream = cupy.cuda.get_current_stream()
    with stream:
        _kernel()((1,), (1,), (np.int64(size),))
    return stream.record()
