"""A queue keeps to its timeout. A wrapper that gives each of its tries the whole of it does not."""

import queue

import pytest

import calibrate


def get_with_a_retry(jobs, timeout):
    try:
        return jobs.get(timeout=timeout)
    except queue.Empty:
        return jobs.get(timeout=timeout)


def wait_for_nothing(overlap, get):
    for trial in overlap.times_out():
        with pytest.raises(queue.Empty):
            trial.call(get, queue.Queue(), trial.seconds)


def test_get_keeps_to_its_timeout(overlap):
    wait_for_nothing(overlap, lambda jobs, timeout: jobs.get(timeout=timeout))


def test_a_retry_is_a_violation(overlap):
    with pytest.raises(calibrate.OrderingViolation, match="ends late"):
        wait_for_nothing(overlap, get_with_a_retry)
