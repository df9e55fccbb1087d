"""A negative control shows that a loop can fail: give it a read that is known to block."""

import pytest

import calibrate


def test_a_read_that_drains_the_successor_is_caught(overlap):
    with pytest.raises(calibrate.OrderingViolation) as caught:
        for trial in overlap.does_not_wait(size=(1, 1 << 20)):
            successor = calibrate.successors.on_thread(trial.size)
            with trial.during(successor):
                successor.result()

    assert caught.value.report.verdict == "violation"
