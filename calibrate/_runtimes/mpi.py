"""mpi4py requests."""

from __future__ import annotations

import gc
from typing import Any

from mpi4py import MPI

from calibrate._device.identity import Hardware
from calibrate._runtimes.handle import Handle

# The type that holds a lower-case irecv's pickle: from mpi4py 4.1 on, and in earlier versions.
_PICKLE_BUFFERS = ("_p_req_buf", "buffer")


def recognise(successor: Any) -> Handle | None:
    if not isinstance(successor, MPI.Request):
        return None
    # Completing a request discards its message, so one that has a message is left to its owner.
    wait = (lambda: None) if _holds_a_message(successor) else successor.Wait
    # Unlike Test, Get_status leaves the request alive for a read that waits on it too.
    return Handle(successor.Get_status, wait, hardware=_hardware)


def _holds_a_message(request: Any) -> bool:
    # mpi4py has no public way to tell irecv's request from Irecv's.
    return any(type(held).__name__ in _PICKLE_BUFFERS for held in gc.get_referents(request))


def _hardware() -> Hardware:
    vendor, version = MPI.get_vendor()
    return Hardware({"name": "mpi", "version": f"{vendor} {'.'.join(map(str, version))}"})
