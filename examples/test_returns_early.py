"""A pool's submit returns at once. One that applies back-pressure waits for room first."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

import calibrate


def derive_key(rounds):
    return hashlib.pbkdf2_hmac("sha256", b"secret", b"salt", rounds)


@pytest.fixture
def pool():
    with ThreadPoolExecutor(1) as pool:
        yield pool


def test_submit_returns_early(overlap, pool):
    for trial in overlap.returns_early(size=(1, 1 << 24)):
        trial.call(pool.submit, derive_key, trial.size)


def test_a_submit_that_waits_for_its_first_half_is_a_violation(overlap, pool):
    def submit_halves(rounds):
        pool.submit(derive_key, rounds).result()
        return pool.submit(derive_key, rounds)

    with pytest.raises(calibrate.OrderingViolation):
        for trial in overlap.returns_early(size=(1, 1 << 24)):
            trial.call(submit_halves, trial.size)
