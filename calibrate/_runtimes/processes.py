"""The handles of subprocess and multiprocessing.

Death by a signal is no error here, since killing a process is one way to open a gate.
"""

from __future__ import annotations

import multiprocessing
import subprocess
import sys
from multiprocessing.pool import AsyncResult
from multiprocessing.process import BaseProcess
from typing import Any

from calibrate._model.errors import UsageError
from calibrate._runtimes.handle import Handle
from calibrate._runtimes.host import of_event


def recognise(successor: Any) -> Handle | None:
    if isinstance(successor, subprocess.Popen):
        return Handle(
            lambda: successor.poll() is not None,
            lambda: _reap(successor),
            processes=(successor.pid,),
        )
    if isinstance(successor, BaseProcess):
        if successor.pid is None:
            raise UsageError("The handle is a process that has not been started.")
        return Handle(
            lambda: successor.exitcode is not None,
            lambda: _join(successor),
            processes=(successor.pid,),
        )
    if isinstance(successor, AsyncResult):
        return Handle(successor.ready, successor.get, block=successor.wait, result=successor.get)
    # Look the module up, since importing it fails on systems without semaphores.
    if isinstance(successor, getattr(sys.modules.get("multiprocessing.synchronize"), "Event", ())):
        return of_event(successor)
    return None


def _reap(process: subprocess.Popen[Any]) -> None:
    if process.wait() > 0:
        raise subprocess.CalledProcessError(process.returncode, process.args)


def _join(process: BaseProcess) -> None:
    process.join()
    if process.exitcode and process.exitcode > 0:
        raise multiprocessing.ProcessError(f"{process.name} exited with status {process.exitcode}.")
