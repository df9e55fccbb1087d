"""PyTorch events, streams and `Work` handles, and work for a stream.

Only the device-generic interface is used, so CUDA, ROCm, XPU and out-of-tree back ends such as
torch_npu take the same path.
"""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import Any

import torch

from calibrate._device.identity import Hardware, selected_cards
from calibrate._model.errors import UsageError
from calibrate._runtimes.drivers import driver_version
from calibrate._runtimes.handle import Handle, in_background
from calibrate._runtimes.host import of_future

_CYCLES_PER_UNIT = 2000  # about a microsecond
_MATRIX_SIDE = 512  # one product takes longer than its launch, and fills no large device


def recognise(successor: Any) -> Handle | None:
    # By package and methods: torch_npu's events, and older CUDA ones, are not torch.Event.
    if not any(kind.__module__.startswith("torch") for kind in type(successor).__mro__):
        return None
    if torch.distributed.is_available() and isinstance(successor, torch.distributed.Work):
        return _of_work(successor)
    if not all(callable(getattr(successor, name, None)) for name in ("query", "synchronize")):
        return None
    device = getattr(successor, "device", None)
    if type(successor).__module__ == "torch.cpu" or getattr(device, "type", None) == "cpu":
        raise UsageError("PyTorch has no working streams or events on the CPU.")
    return Handle(
        successor.query,
        successor.synchronize,
        hardware=lambda: _hardware(device) if isinstance(device, torch.device) else Hardware(),
        spins=True,
    )


def _of_work(work: Any) -> Handle:
    try:
        future = work.get_future()
    except RuntimeError:
        # gloo's isend and irecv have no future, and read as pending until something waits.
        return of_future(in_background(work.wait))
    return Handle(work.is_completed, work.wait, hardware=lambda: _hardware_of(future))


def _hardware_of(future: Any) -> Hardware:
    # A barrier has no tensors, and a failed collective no value.
    with suppress(RuntimeError):
        for tensor in future.value() or ():
            if isinstance(tensor, torch.Tensor) and tensor.device.type != "cpu":
                return _hardware(tensor.device)
    return Hardware()


def _hardware(device: Any) -> Hardware:
    module = torch.get_device_module(device)
    describe = getattr(module, "get_device_properties", None)
    properties = describe(device) if describe else None
    toolkit = getattr(torch.version, device.type, None) or getattr(torch.version, "hip", None)
    description = {
        "name": f"torch.{device.type}",
        "model": str(getattr(properties, "name", device.type)),
        "memory": str(getattr(properties, "total_memory", "")),
        "driver": str(getattr(properties, "driver_version", "") or driver_version()),
        "version": f"{torch.__version__} {toolkit or ''}".strip(),
    }
    card = getattr(properties, "uuid", None) or f"{device} {selected_cards()}"
    return Hardware(description, str(card))


@lru_cache(maxsize=16)
def _matrices(device: Any) -> tuple[Any, Any]:
    operand = torch.eye(_MATRIX_SIDE, device=device)
    return operand, torch.empty_like(operand)


def launch(size: int, stream: Any) -> Any:
    module = torch.get_device_module(None if stream is None else stream.device)
    if module is torch.cpu:
        raise UsageError("PyTorch has no working streams or events on the CPU.")
    if stream is None:
        stream = module.current_stream()
    with module.stream(stream):
        if hasattr(module, "_sleep"):  # one thread that watches the device's clock
            module._sleep(size * _CYCLES_PER_UNIT)
        else:
            operand, product = _matrices(stream.device)
            for _ in range(size):
                torch.mm(operand, operand, out=product)
    return stream.record_event()
