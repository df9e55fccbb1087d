"""Copying a finished array out does not wait. Any operation on it queues behind the next one."""

import pytest

import calibrate

mx = pytest.importorskip("mlx.core")


def read_beside_a_sum(overlap, read):
    for trial in overlap.does_not_wait(size=(1, 1 << 20)):
        predecessor = mx.full((4,), trial.token)
        mx.eval(predecessor)
        trial.verify(trial.throughout(calibrate.successors.on_mlx(trial.size), read, predecessor))


def test_tolist_does_not_wait(overlap):
    read_beside_a_sum(overlap, mx.array.tolist)


def test_a_lazy_operation_is_a_violation(overlap):
    """It returns at once, so `throughout` evaluates it as part of the read."""
    with pytest.raises(calibrate.OrderingViolation):
        read_beside_a_sum(overlap, lambda x: x + 0)
