"""The helper process of `awake.py`, which spins on every core for as long as it is asked to.

It is run as a script, without site-packages, and imports little so that it starts at once.
"""

import os
import select
import sys

ORDERS = 3  # the file descriptor that they come on
SPIN, REST = b"1", b"0"


def obey(lease_seconds: float) -> None:
    """Until the process that gives the orders has ended. One to spin lapses with its lease."""
    # Someone may be waiting for the end of a pipe that we have inherited.
    os.closerange(ORDERS + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    order, leash = REST, None
    while order:
        has_come = select.select([ORDERS], [], [], lease_seconds if leash else None)[0]
        order = os.read(ORDERS, select.PIPE_BUF)[-1:] if has_come else REST
        if order == SPIN:
            leash = leash or _start_spinners()
        elif leash:
            os.close(leash)
            leash = None


def _start_spinners() -> int:
    """Returns the end of a pipe. They stop when that is closed, as it is if we are killed."""
    _bury_earlier_spinners()
    collar, leash = os.pipe()
    for core in os.sched_getaffinity(0):
        if not os.fork():
            try:
                os.close(leash)
                _spin(core, collar)
            finally:
                os._exit(0)
    os.close(collar)
    return leash


def _spin(core: int, collar: int) -> None:
    """At the lowest priority, so that any thread that wakes takes the core at once."""
    os.sched_setaffinity(0, [core])
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    while not select.select([collar], [], [], 0)[0]:
        os.sched_yield()  # even this priority gets a turn now and then


def _bury_earlier_spinners() -> None:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return


if __name__ == "__main__":
    obey(float(sys.argv[1]))
