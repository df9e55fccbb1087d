"""PyTorch events, streams and `Work` handles, and work for a stream.

Only the generic interface is used, so CUDA, ROCm, XPU, MPS and out-of-tree back ends such as
torch_npu take the same path. A back end's own module is asked only for extras that it may lack.
"""

from __future__ import annotations

from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import torch

from calibrate._device import cards
from calibrate._device.cards import driver_version
from calibrate._device.identity import Hardware
from calibrate._model.errors import UsageError
from calibrate._runtimes import products
from calibrate._runtimes.handle import Handle

_CYCLES_PER_UNIT = 2000  # about a microsecond
_NO_STREAMS = "PyTorch has no working streams or events on the CPU."


def recognise(successor: Any) -> Handle | None:
    if torch.distributed.is_available() and isinstance(successor, torch.distributed.Work):
        return _of_work(successor)
    # Duck-typed, since torch_npu's events, MPS's and older CUDA ones are not torch.Event.
    if not all(callable(getattr(successor, name, None)) for name in ("query", "synchronize")):
        return None
    # An event of MPS, or one that has not been recorded, does not know its device.
    device = getattr(successor, "device", None) or torch.accelerator.current_accelerator()
    if isinstance(successor, (torch.cpu.Event, torch.cpu.Stream)) or _is_cpu(device):
        raise UsageError(_NO_STREAMS)
    # Watch a stream through an event. Its own query may block, as on Ascend, or turn true while
    # its last kernel runs.
    event = successor.record_event() if hasattr(successor, "record_event") else successor
    return Handle(
        event.query,
        lambda: event.query() or event.synchronize(),  # some back ends cannot wait for an event
        hardware=lambda: _hardware(device),
        spins=True,
    )


def _is_cpu(device: Any) -> bool:
    return device is None or device.type == "cpu"


def _of_work(work: Any) -> Handle:
    # Only gloo's isend and irecv support neither call. Try `get_future` last, because in one NCCL
    # back end it makes the current stream wait.
    for ask in ("get_future_result", "get_future"):
        with suppress(RuntimeError, AttributeError):
            getattr(work, ask)()
            return Handle(work.is_completed, work.wait, hardware=_hardware_of_ranks)
    from calibrate._runtimes import gloo

    return gloo.of_request(work)


def _hardware_of_ranks() -> Hardware:
    # A Work's tensors cannot give the device: a barrier has none, and a coalesced Work can crash.
    device = torch.accelerator.current_accelerator()
    if device is None or not getattr(torch.get_device_module(device), "is_initialized", bool)():
        return Hardware()
    hardware = _hardware(device)
    return Hardware({**hardware.description, "through": "torch.distributed"}, hardware.card)


def _hardware(device: Any) -> Hardware:
    module = torch.get_device_module(device)
    index = torch.accelerator.current_device_index() if device.index is None else device.index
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
def _can_sleep(device: Any) -> bool:
    try:
        torch.get_device_module(device)._sleep(1)
    except (AttributeError, RuntimeError):  # torch_npu has it, but older CANN lacks its operator
        return False
    return True


@lru_cache(maxsize=16)
def _matrices(device: Any) -> tuple[Any, Any]:
    operand = torch.eye(products.SIDE, device=device)
    return operand, torch.empty_like(operand)


def _enqueue(size: int, device: Any) -> None:
    if _can_sleep(device):  # `_sleep` is one device thread that spins on the device's clock
        torch.get_device_module(device)._sleep(size * _CYCLES_PER_UNIT)
        return
    operand, product = _matrices(device)
    whole, rest = divmod(size, products.SIDE)
    for rows in [products.SIDE] * whole + products.powers_of_two(rest):
        torch.mm(operand[:rows], operand, out=product[:rows])


@cache  # asking can cost a call to the driver
def _require_a_device() -> None:
    if (device := torch.accelerator.current_accelerator()) is None:
        raise UsageError(_NO_STREAMS)
    if not torch.accelerator.is_available():
        raise UsageError(f"This PyTorch is built for {device.type}, but finds no device.")


def launch(size: int, stream: Any) -> Any:
    if stream is None:
        _require_a_device()
        stream = torch.accelerator.current_stream()
    if _is_cpu(getattr(stream, "device", None)):
        raise UsageError(_NO_STREAMS)
    with stream:
        _enqueue(size, stream.device)
    return stream.record_event()
