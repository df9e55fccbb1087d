"""A thread that tells of the work's end, and lacks a core, gives neither a fault nor a pass."""

import os
import threading
import time
from functools import partial

import pytest

import calibrate
from calibrate._measure.accounts import processes
from calibrate._measure.accounts.runqueue import RunQueue
from calibrate._measure.accounts.waiters import WaiterQueue
from calibrate._runtimes.waiter import of_wait
from tests.measure.real_time import nap, report_of
from tests.measure.test_own_handles import BODIES

pytestmark = pytest.mark.skipif(not RunQueue().is_known, reason="needs run-queue times")


def verdict_of(claim, body):
    try:
        return report_of(claim, body, max_window=0.1, time_limit=8).verdict
    except calibrate.CalibrationError as error:
        return error.report.verdict


def test_a_waiters_account_can_be_read_until_it_is_closed():
    handle = of_wait(int)
    queue, thread = WaiterQueue(handle.waiter), handle.waiter.thread
    assert queue.total_ns() == 0
    handle.wait()
    thread.join(0.05)
    assert RunQueue.time_run_by(thread) is not None
    queue.close()
    thread.join(60)
    assert not thread.is_alive()


@pytest.mark.parametrize("claim", [calibrate.waits, calibrate.runs_concurrently])
def test_a_waiter_that_never_has_a_core_decides_nothing(claim, monkeypatch):
    class AlwaysQueued(WaiterQueue):
        def __init__(self, waiter):
            super().__init__(waiter)
            self.began = time.perf_counter_ns()

        def total_ns(self):
            return time.perf_counter_ns() - self.began

    monkeypatch.setattr("calibrate._measure.attempt.WaiterQueue", AlwaysQueued)
    assert verdict_of(claim, partial(BODIES[claim], holds=False)) == "calibration-failure"


def test_a_thread_that_ends_late_on_a_crowded_host_decides_nothing(monkeypatch):
    def is_forgotten(thread):
        return not os.path.exists(f"/proc/self/task/{thread.native_id}")

    def body(trial):
        worked = threading.Event()
        thread = threading.Thread(target=lambda: (nap(trial.size), worked.set(), nap(40_000)))
        thread.start()
        with trial.during(thread, done=is_forgotten):
            worked.wait()

    monkeypatch.setattr(processes, "_probe", lambda: 100.0)
    assert verdict_of(calibrate.waits, body) == "calibration-failure"
