"""mpi4py requests."""

from __future__ import annotations

from typing import Any

from mpi4py import MPI

from calibrate._device.identity import Hardware
from calibrate._runtimes.handle import Handle


def recognise(successor: Any) -> Handle | None:
    if not isinstance(successor, MPI.Request):
        return None
    # Unlike Test, Get_status leaves the request alive for a read that waits on it too.
    return Handle(successor.Get_status, successor.Wait, hardware=_hardware)


def _hardware() -> Hardware:
    vendor, version = MPI.get_vendor()
    return Hardware({"name": "mpi", "version": f"{vendor} {'.'.join(map(str, version))}"})
