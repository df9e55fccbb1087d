"""A halo exchange on a ring: reading the last step's halo must not wait for the next step's.

mpiexec -n 2 python -m pytest examples/ranks/halo_mpi.py
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from mpi4py import MPI

import calibrate

WORLD = MPI.COMM_WORLD
LEFT, RIGHT = (WORLD.rank - 1) % WORLD.size, (WORLD.rank + 1) % WORLD.size
PREVIOUS, NEXT = 1, 2  # tags
SIZE = (1, 1 << 20)


@pytest.fixture
def worker():
    with ThreadPoolExecutor(1) as worker:
        yield worker


def step(worker, tag, value, size=1):
    """Compute on a thread and send the boundary to the right; expect the left's."""
    halo = np.zeros(64, np.int32)
    request = WORLD.Irecv(halo, LEFT, tag)
    calibrate.successors.on_thread(size, worker)
    sent = worker.submit(WORLD.Send, np.full(64, value, np.int32), RIGHT, tag)
    return halo, request, sent


def exchange_halos(overlap, worker, wait):
    for trial in overlap.does_not_wait(size=SIZE, ranks=WORLD):
        halo, previous, sent = step(worker, PREVIOUS, trial.token)
        sent.result()
        previous.Wait()
        _, following, sent = step(worker, NEXT, 0, trial.size)
        with trial.during([following, sent]):
            wait(previous, following)
            values = halo.copy()
        trial.verify(values)


def test_wait_on_the_previous_step_does_not_wait(overlap, worker):
    exchange_halos(overlap, worker, lambda previous, following: previous.Wait())


def test_waitall_is_a_violation(overlap, worker):
    with pytest.raises(calibrate.OrderingViolation, match="on rank"):
        exchange_halos(overlap, worker, lambda *requests: MPI.Request.Waitall(list(requests)))


def test_a_reused_tag_matches_an_old_message(overlap, worker):
    halo = np.zeros(64, np.int32)
    with pytest.raises(calibrate.WrongResult, match="stale"):
        for trial in overlap.does_not_wait(size=SIZE, ranks=WORLD):
            # The bug: two messages a step with one tag, of which one is received.
            for _ in range(2):
                WORLD.Send(np.full(64, trial.token, np.int32), RIGHT, PREVIOUS)
            WORLD.Recv(halo, LEFT, PREVIOUS)
            _, following, sent = step(worker, NEXT, 0, trial.size)
            with trial.during([following, sent]):
                values = halo.copy()
            trial.verify(values)

    for _ in range(2):  # one message was left over from each of the two trials
        WORLD.Recv(halo, LEFT, PREVIOUS)
