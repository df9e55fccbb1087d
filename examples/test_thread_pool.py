"""A finished future's result is there at once, unless reading it takes the workers' lock."""

import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import calibrate


@pytest.fixture
def pool():
    with ThreadPoolExecutor(1) as pool:
        yield pool


def test_result_does_not_wait(overlap, pool):
    for trial in overlap.does_not_wait(size=(1, 1 << 20)):
        predecessor = pool.submit(int, trial.token)
        predecessor.result()
        successor = calibrate.successors.on_thread(trial.size, pool)
        trial.verify(trial.throughout(successor, predecessor.result))


def test_result_behind_the_successors_lock_is_a_violation(overlap, pool):
    lock = threading.Lock()

    def task(size):
        with lock:
            hashlib.pbkdf2_hmac("sha256", b"", b"", size)

    with pytest.raises(calibrate.OrderingViolation):
        for trial in overlap.does_not_wait(size=(1, 1 << 24)):
            predecessor = pool.submit(int, trial.token)
            predecessor.result()
            with trial.during(pool.submit(task, trial.size)), lock:
                value = predecessor.result()
            trial.verify(value)


def test_the_successors_own_result_waits(overlap, pool):
    for trial in overlap.waits(size=(1, 1 << 20)):
        successor = calibrate.successors.on_thread(trial.size, pool)
        with trial.during(successor):
            successor.result()
