"""A channel on a duplicate of the user's communicator."""

from __future__ import annotations

import os
from typing import Any, NoReturn

import numpy as np
from mpi4py import MPI

from calibrate._measure import pauses
from calibrate._ranks.channel import Bytes, Channel
from calibrate._support.times import clock


class MpiChannel(Channel):
    def __init__(self, group: Any) -> None:
        self._group = group
        self.rank, self.size = group.Get_rank(), group.Get_size()
        self._ours: Any = None

    @property
    def group(self) -> Any:
        return self._group

    def is_usable(self) -> bool:
        return not MPI.Is_finalized() and bool(self.group != MPI.COMM_NULL)

    def open(self, seconds: float) -> None:
        duplicate, request = self.group.Idup()
        _complete(request, seconds)
        self._ours = duplicate

    def gather(self, mine: Bytes, seconds: float) -> Bytes:
        rows = np.empty((self.size, len(mine)), np.uint8)
        _complete(self._ours.Iallgather(mine, rows), seconds)
        return rows

    def close(self) -> None:
        ours, self._ours = self._ours, None
        if ours is not None and not MPI.Is_finalized():
            ours.Free()

    def abort(self) -> NoReturn:
        MPI.COMM_WORLD.Abort(1)
        os._exit(1)


def _complete(request: Any, seconds: float) -> None:
    # Polled, since MPI's own waits have no time limit and spin on a core that a rank may need.
    if not pauses.run(pauses.poll(request.Test, clock() + seconds * 1e9, spin=True)):
        raise TimeoutError
