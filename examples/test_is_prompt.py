"""A reporter that waits on an event stops at once. One that sleeps sits out its interval."""

import threading
import time

import pytest

import calibrate


class Reporter:
    def __init__(self, interval):
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self.run, args=(interval,))
        self.thread.start()

    def run(self, interval):
        while not self.stopping.wait(interval):
            pass  # it would report here

    def stop(self):
        self.stopping.set()
        self.thread.join()


class SleepyReporter(Reporter):
    def run(self, interval):
        while not self.stopping.is_set():
            time.sleep(interval)


def stop_one(overlap, kind):
    for trial in overlap.is_prompt():
        trial.call(kind(interval=trial.seconds).stop)


def test_stop_is_prompt(overlap):
    stop_one(overlap, Reporter)


def test_a_sleep_is_a_violation(overlap):
    with pytest.raises(calibrate.OrderingViolation, match=r"time\.sleep\(interval\)"):
        stop_one(overlap, SleepyReporter)
