"""Starts each child in its own process group, so that stopping it stops its children too."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from calibrate._model.errors import UsageError

_POLITE_SECONDS = 1  # launchers such as mpiexec stop their ranks on SIGTERM, but not on SIGKILL

_unstopped: set[subprocess.Popen[bytes]] = set()
_starting = threading.Lock()


def require_process_groups(command: str) -> None:
    if not hasattr(os, "killpg"):
        raise UsageError(
            f"`calibrate {command}` needs POSIX process groups to stop what it starts, and this"
            " system has none. On Windows, run it under WSL."
        )


@contextmanager
def signals_as_exits() -> Iterator[None]:
    """Turn signals into exits that stop the children, whose own sessions get no such signal."""
    leaving = False

    def leave(number: int, _: object) -> None:
        nonlocal leaving
        if not leaving:  # a closing terminal sends two, and the second must not end the clean-up
            leaving = True
            sys.exit(128 + number)

    with ExitStack() as restore:
        for name in ("SIGTERM", "SIGHUP", "SIGQUIT"):
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) is not signal.SIG_IGN:  # nohup ignores SIGHUP
                restore.callback(signal.signal, number, signal.signal(number, leave))
        restore.callback(_stop_the_rest)
        yield


def start(command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    def start_and_remember() -> subprocess.Popen[bytes]:
        with _starting:
            process = subprocess.Popen(command, start_new_session=True, **options)
            _unstopped.add(process)
        return process

    # Use another thread: a signal's exception in the main one could leave a new child unrecorded.
    with ThreadPoolExecutor(1) as starter:
        return starter.submit(start_and_remember).result()


def stop(process: subprocess.Popen[bytes]) -> None:
    try:
        if process.poll() is None:
            _signal(process, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLITE_SECONDS)
    finally:
        _signal(process, signal.SIGKILL)
    process.wait()
    _unstopped.discard(process)


def _stop_the_rest() -> None:
    with _starting:
        for process in list(_unstopped):
            stop(process)


def _signal(process: subprocess.Popen[bytes], number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)


def ending(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"
