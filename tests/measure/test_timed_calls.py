"""The claims that inject `trial.seconds`, on real threads and event loops."""

import asyncio
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import trio

import calibrate
from tests.measure.real_time import LOOPS, report_of, sleep_on_the_loop, trio_run
from tests.model import assert_replays


def check(claim, body, run=None, **keywords):
    report = report_of(claim, body, run, size=None, **keywords)
    assert_replays(report)
    return report


def stopping(is_prompt):
    def sit_out(stopped, seconds):
        time.sleep(seconds)

    def body(trial):
        stopped = threading.Event()
        target = threading.Event.wait if is_prompt else sit_out
        worker = threading.Thread(target=target, args=(stopped, trial.seconds))
        worker.start()
        assert trial.call(lambda: (stopped.set(), worker.join(), "stopped")[-1]) == "stopped"

    return body


def test_a_prompt_stop_passes_and_says_what_it_cannot_show():
    report = check(calibrate.is_prompt, stopping(True))
    assert report.verdict == "pass"
    assert "cannot show that the delay was in place" in str(report)


def test_a_slow_stop_shows_the_thread_that_sat_the_delay_out():
    report = check(calibrate.is_prompt, stopping(False))
    assert report.verdict == "violation"
    assert "worker.join()" in str(report)
    assert "in sit_out" in str(report)


def test_within_convicts_a_call_that_is_late_whatever_the_delay():
    def body(trial):
        trial.call(lambda seconds: time.sleep(0.06), trial.seconds)

    assert "where 15 ms is allowed" in str(check(calibrate.is_prompt, body, within=0.015))


@pytest.mark.parametrize("wrapped", [False, True], ids=["coroutine function", "lambda"])
def test_a_task_reaches_its_delay_before_it_is_stopped(wrapped):
    async def serve(seconds):
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(seconds)
        await asyncio.sleep(seconds)

    async def shut_down(task):
        task.cancel()
        await asyncio.wait([task])

    async def body(trial):
        task = asyncio.create_task(serve(trial.seconds))
        await trial.call((lambda each: shut_down(each)) if wrapped else shut_down, task)

    report = check(calibrate.is_prompt, body, asyncio.run)
    assert report.verdict == "violation"
    assert "in serve" in str(report)


@pytest.mark.parametrize(("factor", "words"), [(1, "pass"), (0.01, "ends early"), (5, "ends late")])
def test_a_timeout_is_measured_though_it_raises(factor, words):
    def body(trial):
        with pytest.raises(queue.Empty):
            trial.call(queue.Queue().get, True, factor * trial.seconds)

    assert words in str(check(calibrate.times_out, body))


@pytest.mark.parametrize("error", [StopIteration("own"), SystemExit(3), KeyError("own")], ids=repr)
@pytest.mark.parametrize("claim", ["is_prompt", "times_out", "does_not_spin"])
def test_the_calls_own_error_surfaces_unchanged(claim, error):
    def fail(seconds):
        raise error

    made = getattr(calibrate, claim)("check", cache=False)
    trials = iter(made)
    with pytest.raises(type(error)) as raised:
        (trial := next(trials)).call(fail, trial.seconds)
    assert raised.value is error
    next(trials)
    assert len(made.report.observations) == 1
    trials.close()


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (0.3, "violation")])
def test_a_trio_timeout_may_lie_around_the_measurement(factor, verdict):
    async def body(trial):
        with trio.move_on_after(factor * trial.seconds) as scope:
            await trial.call(trio.sleep_forever)
        assert scope.cancelled_caught

    assert check(calibrate.times_out, body, trio_run).verdict == verdict


@pytest.mark.parametrize("run", LOOPS)
@pytest.mark.parametrize("claim", [calibrate.times_out, calibrate.does_not_spin])
def test_a_sleep_on_a_loop_keeps_its_time_and_does_not_spin(claim, run):
    report = check(claim, lambda trial: trial.call(sleep_on_the_loop, trial.seconds), run)
    assert report.verdict == "pass"


def test_a_timeout_that_is_ignored_takes_few_turns_of_the_loop():
    turns = []

    async def body(trial):
        turns.append(trial.seconds)
        await trial.call(asyncio.sleep, 0.6)

    report = check(calibrate.times_out, body, asyncio.run)
    assert report.verdict == "violation"
    assert len(turns) < len(report.observations)


def test_a_wait_that_sleeps_does_not_spin():
    report = check(calibrate.does_not_spin, lambda t: t.call(threading.Event().wait, t.seconds))
    assert report.verdict == "pass"


def burn(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


@pytest.mark.parametrize("is_elsewhere", [False, True])
def test_a_spin_shows_its_line_on_whichever_thread(is_elsewhere):
    with ThreadPoolExecutor(1) as pool:

        def wait(seconds):
            return pool.submit(burn, seconds).result() if is_elsewhere else burn(seconds)

        report = check(calibrate.does_not_spin, lambda trial: trial.call(wait, trial.seconds))
    assert report.verdict == "violation"
    assert "in burn" in str(report)


@pytest.mark.parametrize("run", LOOPS)
def test_a_spin_on_a_loop_shows_its_line(run):
    async def keep_yielding(seconds):
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            await sleep_on_the_loop(0)

    report = check(calibrate.does_not_spin, lambda t: t.call(keep_yielding, t.seconds), run)
    assert report.verdict == "violation"
    assert "in keep_yielding" in str(report)


@pytest.mark.parametrize("claim", ["does_not_wait", "waits", "returns_early"])
def test_seconds_sizes_the_claims_about_work(claim):
    injected = set()

    def body(trial):
        injected.add(trial.seconds)
        if claim == "returns_early":
            trial.call(pool.submit, time.sleep, trial.seconds)
            return
        with trial.during(work := pool.submit(time.sleep, trial.seconds)):
            claim == "waits" and work.result()

    with ThreadPoolExecutor(1) as pool:
        report = check(getattr(calibrate, claim), body)
    assert report.verdict == "pass"
    assert {report.size / 1000, 0.001} <= injected <= {n / 1000 for n in range(1, 1001)}
