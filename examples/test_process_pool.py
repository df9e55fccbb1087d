"""The same in another process, whose futures turn done a little after their work has ended."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

import calibrate

# Not forked: by now the test process may have threads.
SPAWN = multiprocessing.get_context("spawn")
worker = {}


def keep(lock):
    worker["lock"] = lock


def task(size):
    with worker["lock"]:
        return sum(range(size))


@pytest.fixture(scope="module")
def lock():
    return SPAWN.Lock()


@pytest.fixture(scope="module")
def pool(lock):
    with ProcessPoolExecutor(1, SPAWN, initializer=keep, initargs=(lock,)) as pool:
        yield pool


def test_result_does_not_wait(overlap, pool):
    for trial in overlap.does_not_wait(size=(1, 1 << 30)):
        predecessor = pool.submit(int, trial.token)
        predecessor.result()
        with trial.during(pool.submit(task, trial.size)):
            value = predecessor.result()
        trial.verify(value)


def test_result_behind_the_successors_lock_is_a_violation(overlap, pool, lock):
    with pytest.raises(calibrate.OrderingViolation):
        for trial in overlap.does_not_wait(size=(1, 1 << 30)):
            predecessor = pool.submit(int, trial.token)
            predecessor.result()
            with trial.during(pool.submit(task, trial.size)), lock:
                value = predecessor.result()
            trial.verify(value)
