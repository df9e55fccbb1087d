"""PyOpenCL events, and work for a command queue."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import pyopencl as cl

from calibrate._device.identity import Hardware, selected_cards
from calibrate._device.processor import without_clock_rate
from calibrate._runtimes.handle import Handle

# Each step needs the one before, and the result is stored, so the compiler cannot fold the loop.
_SOURCE = """
__kernel void spin(__global uint *state, ulong units) {
    uint x = state[0] | 1;
    for (ulong step = 0; step < units * 256; step++) {
        x ^= x << 13; x ^= x >> 17; x ^= x << 5;
    }
    state[0] = x;
}
"""


def recognise(successor: Any) -> Handle | None:
    if not isinstance(successor, cl.Event):
        return None
    queue = None if isinstance(successor, cl.UserEvent) else successor.command_queue
    if queue is not None:
        queue.flush()  # until then, a driver may leave the work queued on the host
    return Handle(
        # COMPLETE is 0, and a failed command's status is negative.
        done=lambda: successor.command_execution_status <= cl.command_execution_status.COMPLETE,
        wait=successor.wait,
        hardware=lambda: _hardware(successor.context.devices[0] if queue is None else queue.device),
        spins=True,
    )


def _hardware(device: Any) -> Hardware:
    description = {
        "name": "opencl",
        "model": without_clock_rate(device.name),
        "units": str(device.max_compute_units),
        "driver": device.driver_version,
        "version": device.platform.version,
    }
    if device.type & cl.device_type.CPU:
        return Hardware(description)
    cards = device.platform.get_devices()
    index = cards.index(device) if device in cards else 0
    return Hardware(description, f"{device.platform.name} {index} {selected_cards()}")


@lru_cache(maxsize=8)
def _kernel(context: Any) -> tuple[Any, Any]:
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    state = cl.Buffer(context, flags, hostbuf=np.ones(1, np.uint32))
    return cl.Kernel(cl.Program(context, _SOURCE).build(), "spin"), state


def launch(size: int, queue: Any, wait_for: Any) -> Any:
    kernel, state = _kernel(queue.context)
    # One work item leaves every other compute unit to the read.
    event = kernel(queue, (1,), (1,), state, np.uint64(size), wait_for=wait_for)
    queue.flush()
    return event
