"""PyTorch events, streams and `Work` handles, and work for a stream.

Only the device-generic interface is used, so CUDA, ROCm, XPU, MPS and out-of-tree back ends such
as torch_npu take the same path.
"""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import Any

import torch

from calibrate._device import cards
from calibrate._device.identity import Hardware
from calibrate._model.errors import UsageError
from calibrate._runtimes import products
from calibrate._runtimes.drivers import driver_version
from calibrate._runtimes.handle import Handle

_CYCLES_PER_UNIT = 2000  # about a microsecond
_NO_STREAMS = "PyTorch has no working streams or events on the CPU."


def recognise(successor: Any) -> Handle | None:
    if torch.distributed.is_available() and isinstance(successor, torch.distributed.Work):
        return _of_work(successor)
    # By its methods: torch_npu's events, MPS's and older CUDA ones are not torch.Event.
    if not all(callable(getattr(successor, name, None)) for name in ("query", "synchronize")):
        return None
    home = type(successor).__module__
    device = (
        torch.device("mps") if home == "torch.mps.event" else getattr(successor, "device", None)
    )
    kind = getattr(device, "type", None)
    if home == "torch.cpu" or kind == "cpu":
        raise UsageError(_NO_STREAMS)
    if kind == "npu" and hasattr(successor, "record_event"):
        # An Ascend stream's query blocks until the host's task queue is empty. An event's does not.
        successor = successor.record_event()
    return Handle(
        successor.query,
        successor.synchronize,
        hardware=lambda: _hardware(device) if kind else Hardware(),
        spins=True,
    )


def _of_work(work: Any) -> Handle:
    # Only gloo's isend and irecv have neither future. The first is asked first because one NCCL
    # back end makes the current stream wait when it is asked for the second.
    for ask in ("get_future_result", "get_future"):
        with suppress(RuntimeError, AttributeError):
            getattr(work, ask)()
            return Handle(work.is_completed, work.wait, hardware=_hardware_of_ranks)
    from calibrate._runtimes import gloo

    return gloo.of_request(work)


def _hardware_of_ranks() -> Hardware:
    # Not from a Work's tensors: a barrier has none, and asking a coalesced one can crash.
    module = torch.get_device_module()
    if module is torch.cpu or not getattr(module, "is_initialized", bool)():
        return Hardware()
    hardware = _hardware(torch.device(_device_type(module), module.current_device()))
    return Hardware({**hardware.description, "through": "torch.distributed"}, hardware.card)


def _device_type(module: Any) -> str:
    return str(module.__name__.rpartition(".")[2])


def _hardware(device: Any) -> Hardware:
    module = torch.get_device_module(device)
    index = getattr(module, "current_device", int)() if device.index is None else device.index
    describe = getattr(module, "get_device_properties", None)
    properties = describe(index) if describe else None
    toolkit = getattr(torch.version, device.type, None) or getattr(torch.version, "hip", None)
    description = {
        "name": f"torch.{device.type}",
        "model": str(getattr(properties, "name", device.type)),
        "memory": str(getattr(properties, "total_memory", "")),
        "driver": str(getattr(properties, "driver_version", "") or driver_version()),
        "version": f"{torch.__version__} {toolkit or ''}".strip(),
    }
    if device.type == "npu" and (cann := getattr(torch.version, "cann", None)):
        description["cann"] = str(cann)
    if device.type == "cuda":
        return Hardware(description, cards.of_gpu(index))
    uuid = cards.if_real(str(getattr(properties, "uuid", None) or ""))
    return Hardware(description, uuid or cards.by_index(device.type, index))


@lru_cache(maxsize=16)
def _can_sleep(module: Any, device: Any) -> bool:
    try:
        module._sleep(1)
    except (AttributeError, RuntimeError):  # torch_npu has it, but older CANN lacks its operator
        return False
    return True


@lru_cache(maxsize=16)
def _matrices(device: Any) -> tuple[Any, Any]:
    operand = torch.eye(products.SIDE, device=device)
    return operand, torch.empty_like(operand)


def _enqueue(size: int, module: Any, device: Any) -> None:
    if _can_sleep(module, device):  # one thread that watches the device's clock
        module._sleep(size * _CYCLES_PER_UNIT)
        return
    operand, product = _matrices(device)
    whole, rest = divmod(size, products.SIDE)
    for rows in [products.SIDE] * whole + products.powers_of_two(rest):
        torch.mm(operand[:rows], operand, out=product[:rows])


@lru_cache(maxsize=16)  # asking can cost a call to the driver
def _has_a_device(module: Any) -> bool:
    return bool(getattr(module, "is_available", lambda: True)())


def launch(size: int, stream: Any) -> Any:
    module = torch.get_device_module(None if stream is None else stream.device)
    if module is torch.cpu:
        raise UsageError(_NO_STREAMS)
    if stream is None and not _has_a_device(module):
        raise UsageError(f"This PyTorch is built for {_device_type(module)}, but finds no device.")
    if not hasattr(module, "stream"):  # MPS has one queue, and no streams in its module
        _enqueue(size, module, torch.device(_device_type(module)))
        event = module.Event()
        event.record()
        return event
    if stream is None:
        stream = module.current_stream()
    with module.stream(stream):
        _enqueue(size, module, stream.device)
    return stream.record_event()
