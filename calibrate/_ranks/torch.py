"""A channel on a gloo group of our own, whatever back end the user's group has."""

from __future__ import annotations

import os
import weakref
from datetime import timedelta
from typing import Any, NoReturn

import numpy as np
import torch
import torch.distributed as dist

from calibrate._ranks.channel import Bytes, Channel

_CONNECTION_SECONDS = 60
_NAME_THE_INTERFACE = (
    "Ranks agree over gloo, whatever their own back end. Across hosts, set GLOO_SOCKET_IFNAME to"
    " the network interface that joins them. "
)


class GlooChannel(Channel):
    def __init__(self, group: Any) -> None:
        self._group = weakref.ref(group)  # `job.channels` must not keep the user's group alive
        self.rank, self.size = group.rank(), group.size()
        self._ours: Any = None

    @property
    def group(self) -> Any:
        return self._group()

    def is_usable(self) -> bool:
        if self.group is None:
            return False
        try:
            dist.get_backend(self.group)
        except (ValueError, RuntimeError):
            return False
        return True

    def open(self, seconds: float) -> None:
        # Not new_group: it needs ranks outside the group, or else reuses a destroyed group's keys.
        store = dist.distributed_c10d._get_process_group_store(self.group)
        number = store.add(f"calibrate/opened/{self.rank}", 1)
        ours = dist.PrefixStore(f"calibrate/{number}", store)
        # Ranks may be slow to arrive, but once they have, a failure to connect should show soon.
        try:
            if ours.add("arrived", 1) == self.size:
                ours.set("everyone", "here")
            ours.wait(["everyone"], _timeout(seconds))
        except RuntimeError as error:
            raise TimeoutError(error) from error
        try:
            patience = _timeout(min(seconds, _CONNECTION_SECONDS))
            self._ours = dist.ProcessGroupGloo(ours, self.rank, self.size, patience)
        except RuntimeError as error:
            # Unless told, gloo listens where the host's name resolves, which is often loopback.
            advice = "" if os.environ.get("GLOO_SOCKET_IFNAME") else _NAME_THE_INTERFACE
            raise TimeoutError(f"{advice}{error}") from error

    def gather(self, mine: Bytes, seconds: float) -> Bytes:
        rows = np.empty((self.size, len(mine)), np.uint8)
        outputs = [torch.from_numpy(row) for row in rows]
        options = dist.distributed_c10d.AllgatherOptions()
        options.timeout = _timeout(seconds)
        try:
            self._ours.allgather([outputs], [torch.from_numpy(mine)], options).wait()
        except RuntimeError as error:  # a rank is late, or has died
            raise TimeoutError(error) from error
        return rows

    def close(self) -> None:
        self._ours = None

    def abort(self) -> NoReturn:
        os._exit(1)  # the launcher ends the other ranks, and gloo tells them that this one has gone


def _timeout(seconds: float) -> timedelta:
    return timedelta(seconds=min(seconds, 86_400))
