"""A gate holds the successor until the read returns, so there is nothing to size."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import calibrate


@pytest.fixture
def pool():
    with ThreadPoolExecutor(1) as pool:
        yield pool


def test_result_does_not_wait(overlap, pool):
    for trial in overlap.does_not_wait(gated=True):
        predecessor = pool.submit(int, trial.token)
        predecessor.result()
        gate = threading.Event()
        trial.hold(gate.set)
        with trial.during(pool.submit(gate.wait)):
            value = predecessor.result()
        trial.verify(value)


def test_a_read_queued_behind_the_successor_is_a_violation(overlap, pool):
    with pytest.raises(calibrate.OrderingViolation):
        for trial in overlap.does_not_wait(gated=True):
            gate = threading.Event()
            trial.hold(gate.set)
            with trial.during(pool.submit(gate.wait)):
                value = pool.submit(int, trial.token).result()
            trial.verify(value)


def test_the_successors_own_result_waits(overlap, pool):
    for trial in overlap.waits(gated=True):
        gate = threading.Event()
        trial.hold(gate.set)
        successor = pool.submit(gate.wait)
        with trial.during(successor):
            successor.result()
