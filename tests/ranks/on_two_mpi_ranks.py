"""Run under `mpiexec -n 2`, a few tests at a time: most of these end the job badly."""

import time

import numpy as np
import pytest
from mpi4py import MPI

import calibrate
from tests.model import Device

WORLD = MPI.COMM_WORLD
SIZE = (1, 1 << 20)


def test_unpolled(overlap):
    values = np.zeros(1 << 24)
    with pytest.raises(calibrate.CalibrationError, match="only when it is polled"):
        for trial in overlap.does_not_wait(size=(1, len(values)), ranks=WORLD):
            with trial.during(WORLD.Iallreduce(MPI.IN_PLACE, values[: trial.size])):
                pass


def test_a_launch_returns_early(overlap):
    for trial in overlap.returns_early(size=SIZE, ranks=WORLD):
        trial.call(calibrate.successors.on_thread, trial.size)


def test_cannot_calibrate(overlap):
    Device(launch_share=1).feed(overlap.does_not_wait(size=SIZE, ranks=WORLD))


def test_fails_on_one_rank():
    assert WORLD.rank == 0


def test_sticks(overlap):
    for trial in overlap.does_not_wait(size=SIZE, ranks=WORLD, time_limit=0.1, max_window=0.05):
        if WORLD.rank == 1:
            time.sleep(600)
        trial.record(**Device().answer(1))


def test_never_receives(overlap):
    for trial in overlap.does_not_wait(size=SIZE, ranks=WORLD, time_limit=0.1, max_window=0.05):
        if WORLD.rank == 1:
            WORLD.recv(source=0)
        trial.record(**Device().answer(1))
