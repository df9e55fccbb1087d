"""A simulated device in virtual time, whose right verdict is known. Times are nanoseconds."""

import json
import math
import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Optional

import calibrate
from calibrate._reporting.replay import replay

US, MS, S = 1e3, 1e6, 1e9


@dataclass
class Device:
    seed: int = 0
    largest: int = 1 << 24
    per_task: float = 1 * US
    power: float = 1
    overhead: float = 20 * US
    jitter: float = 0.05
    late_start: float = 0
    late_flag: float = 0
    launch_share: float = 0  # of the work, spent before the launch returns
    faster_from: float = math.inf  # the trial from which the work takes a quarter
    read: float = 10 * US
    read_per_task: float = 0
    read_jitter: float = 0.1
    drain: float = 10 * US
    stalls: float = 0  # the chance that a step of the host's is held up
    stall: float = 3 * MS
    contention: float = 0
    sleeps: bool = True
    needs_polling: bool = False
    waits: float = 0  # the chance that a read waits
    waits_for: float = 1  # this share of the time left
    waits_from: float = 0  # once this share of the work is done
    shape: Optional[Callable] = None  # (launch, work) of a size, for several knobs

    def __post_init__(self):
        self.random = random.Random(self.seed)
        self.sizes, self.elapsed, self.longest = [], 0, 0

    def answer(self, size, idle=False, lead_ns=0):
        self.sizes.append(size)
        launch, work = (0, 0) if idle else self._launch_and_work(size)
        start = 0 if idle else self.late_start
        launched = launch + self._stall()
        lead = 300 + lead_ns * self.sleeps + self._stall()
        began = launched + lead
        end = max(start + work, launch) + lead * (self.needs_polling and not idle)
        left = max(0, end - began)

        cost = self.read + (self.read_per_task and self.read_per_task * size)
        read = self._about(cost, self.read_jitter) + self._stall()
        if began >= start + self.waits_from * work:
            waits = self.random.random() < self.waits
            read += left * self.waits_for if waits else min(left, self.contention)
        seen_end = end + (self.late_flag if left else 0)
        remaining = max(0, seen_end - began - read) + self._about(self.drain, 0.1) + self._stall()

        self.elapsed += began + read + remaining
        self.longest = max(self.longest, work)
        return {
            "launch_ns": round(launched),
            "lead_ns": round(lead),
            "read_ns": round(read),
            "remaining_ns": round(remaining),
            "pending_before": began < seen_end,
            "pending_after": began + read < seen_end,
        }

    def work(self, size):
        launch, work = self._launch_and_work(size)
        return max(0, self.late_start + work - launch)

    def _launch_and_work(self, size):
        if self.shape:
            launch, work = self.shape(**size)
            return launch, self._about(self.overhead + work, self.jitter)
        work = self.per_task * size**self.power / (4 if len(self.sizes) >= self.faster_from else 1)
        work = self._about(self.overhead + work, self.jitter)
        return self.launch_share * work, work

    def _about(self, median, sigma):
        return median * self.random.lognormvariate(0, sigma)

    def _stall(self):
        return self._about(self.stall, 0.7) if self.random.random() < self.stalls else 0

    def feed(self, check):
        for trial in check:
            trial.record(**self.answer(trial.size, trial.idle, trial.lead_ns))

    def report(self, claim=calibrate.does_not_wait, name="model", **keywords):
        keywords = {"size": (1, self.largest), "cache": False, "lock": False} | keywords
        check = claim(name, **keywords)
        with suppress(calibrate.OrderingViolation, calibrate.CalibrationError):
            self.feed(check)
        assert_replays(check.report)
        return check.report


def assert_replays(report):
    stored = json.loads(json.dumps(report.to_dict()))
    again = replay(stored)
    assert (again.verdict, again.cause, again.summary, list(again.deciding)) == (
        stored["verdict"],
        stored["cause"],
        stored["summary"],
        stored["deciding"],
    )


def shapes():
    """Two-knob workloads: each gives the time that the launch takes, and the work."""

    def launch_bound(tasks, work):
        return tasks * 5 * US, tasks * work * 10

    def peaked(tasks, work):
        # Past 64, more work a task takes a faster path.
        return 0, tasks * 400 * math.exp(-(math.log(work / 64) ** 2) / 2)

    def ring(tasks, work):
        # The launch blocks once 256 tasks are queued.
        return max(0, tasks - 256) * work * 3, tasks * work * 3

    return {"launch-bound": launch_bound, "not monotonic": peaked, "ring": ring}


KNOBS = {"tasks": (1, 8192), "work": (1, 4096)}
