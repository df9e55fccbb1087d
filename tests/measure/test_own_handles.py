"""A user's own `done` and `wait`: a wait alone, and functions that do not tell the truth."""

import asyncio
import threading
import time
from functools import partial

import pytest

import calibrate
from tests.measure.real_time import hold, report_of


class Fence:
    """Work that is only a time of day, with no query."""

    def __init__(self, size, behind=None):
        self.began = behind.end if behind else time.perf_counter()
        self.end = self.began + size / 1e6

    def left(self):
        return max(0, self.end - time.perf_counter())

    def wait(self):
        if left := self.left():
            time.sleep(left)


def read(trial, holds, **functions):
    with trial.during(fence := Fence(trial.size), **functions):
        holds or fence.wait()


def synchronize(trial, holds, **functions):
    read(trial, not holds, **functions)


def launch(trial, holds, **functions):
    def blocking(size):
        (fence := Fence(size)).wait()
        return fence

    trial.call(Fence if holds else blocking, trial.size, **functions)


def pair(trial, holds, **functions):
    queue = []

    def enqueue():
        is_busy = queue and not holds and queue[-1].left()
        queue.append(Fence(trial.size, queue[-1] if is_busy else None))
        return queue[-1]

    trial.together(enqueue, enqueue, **functions)


BODIES = {
    calibrate.does_not_wait: read,
    calibrate.waits: synchronize,
    calibrate.returns_early: launch,
    calibrate.runs_concurrently: pair,
}
LIES = {
    "blocks": ({"done": lambda fence: fence.wait() or True, "wait": Fence.wait}, "wait= alone"),
    "always true": ({"done": bool, "wait": Fence.wait}, "done="),
    "true halfway": (
        {"done": lambda fence: fence.left() <= (fence.end - fence.began) / 2, "wait": Fence.wait},
        "false until",
    ),
    "keeps the GIL": ({"wait": lambda fence: hold(round(fence.left() * 1e6))}, "kept the GIL"),
}


@pytest.mark.parametrize("holds", [True, False])
@pytest.mark.parametrize("claim", BODIES)
def test_an_object_with_only_a_wait(claim, holds):
    report = report_of(claim, partial(BODIES[claim], holds=holds))
    assert report.verdict == ("pass" if holds else "violation")


@pytest.mark.parametrize("handle", [None, "any value"])
def test_a_wait_alone_is_called_once_with_whatever_the_handle_is(handle):
    calls = []

    def body(trial):
        fence = Fence(trial.size)
        trial.throughout(handle, int, wait=lambda given: calls.append(given) or fence.wait())

    report = report_of(calibrate.does_not_wait, body)
    assert report.verdict == "pass"
    assert calls == [handle] * report.launches


def test_a_wait_alone_works_on_an_event_loop():
    async def body(trial):
        async with trial.during(Fence(trial.size)):
            await asyncio.sleep(0)

    assert report_of(calibrate.does_not_wait, body, asyncio.run).verdict == "pass"


def test_a_wait_alone_raises_the_works_error():
    with pytest.raises(KeyError, match="mine"):
        report_of(calibrate.waits, partial(read, holds=True, wait=lambda _: {}["mine"]))


def test_a_wait_alone_that_never_returns_is_a_calibration_failure():
    never = threading.Event()
    body = partial(read, holds=True, wait=lambda _: never.wait())
    with pytest.raises(calibrate.CalibrationError, match="still pending"):
        report_of(calibrate.does_not_wait, body, time_limit=0.1, max_window=0.05)
    never.set()


def test_a_wait_alone_that_must_be_awaited_is_refused():
    with pytest.raises(calibrate.UsageError, match="Give done= too"):
        report_of(calibrate.waits, partial(read, holds=True, wait=asyncio.sleep))


@pytest.mark.parametrize("lie", LIES)
@pytest.mark.parametrize("claim", BODIES)
def test_a_handle_that_does_not_tell_the_truth_is_named_before_its_work_runs_long(claim, lie):
    functions, words = LIES[lie]
    with pytest.raises(calibrate.CalibrationError, match=words) as caught:
        report_of(claim, partial(BODIES[claim], holds=True, **functions), max_window=1)
    assert caught.value.report.cause == "bad-handle"
    assert max(each.size for each in caught.value.report.observations) < 1e6


@pytest.mark.parametrize("slow", ["done", "wait"])
def test_a_function_that_is_slow_whatever_the_size_is_believed(slow):
    functions = {"done": lambda fence: not fence.left(), "wait": Fence.wait}
    honest = functions[slow]
    functions[slow] = lambda fence: time.sleep(0.06) or honest(fence)
    body = partial(launch, holds=True, **functions)
    assert report_of(calibrate.returns_early, body, trials=4, max_window=1).verdict == "pass"


def test_every_launch_is_counted():
    launches = []

    def body(trial):
        trial.together(*[lambda: launches.append(1) or Fence(trial.size)] * 2)

    def at_once(trial):
        trial.at_once(*[lambda: launches.append(1) or Fence(trial.size).wait()] * 3)

    for each in (body, at_once):
        launches.clear()
        report = report_of(calibrate.runs_concurrently, each, trials=3, max_window=0.1)
        assert report.launches == len(launches)
        assert f"trials made {len(launches)} launches" in str(report)
