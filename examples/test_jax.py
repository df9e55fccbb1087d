"""On the CPU, copying a finished array out does not wait. Indexing it is one more computation."""

import numpy as np
import pytest

import calibrate

jax = pytest.importorskip("jax")


def read_beside_a_loop(overlap, read):
    cpu = jax.devices("cpu")[0]
    for trial in overlap.does_not_wait(size=(1, 1 << 22)):
        predecessor = jax.device_put(np.full(4096, trial.token, np.float32), cpu)
        predecessor.block_until_ready()
        with trial.during(calibrate.successors.on_jax(trial.size, cpu)):
            value = read(predecessor)
        trial.verify(value)


def test_asarray_does_not_wait(overlap):
    read_beside_a_loop(overlap, np.asarray)


def test_indexing_is_a_violation(overlap):
    with pytest.raises(calibrate.OrderingViolation):
        read_beside_a_loop(overlap, lambda x: float(x[0]))
