"""Keywords for the measured function, a range of seconds, and a dose that is optional."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import calibrate
from calibrate.successors import on_thread
from tests.measure.real_time import LOOPS, report_of, sleep_on_the_loop, sleep_with_the_gil
from tests.model import assert_replays


def check(claim, body, run=None, **keywords):
    report = report_of(claim, body, run, size=None, **keywords)
    assert_replays(report)
    return report


def first_trial(claim, **keywords):
    trials = iter(claim("check", cache=False, **keywords))
    return next(trials), trials


@pytest.mark.parametrize("claim", ["is_prompt", "times_out", "releases_gil", "runs_concurrently"])
def test_every_keyword_reaches_the_function(claim):
    trial, _loop = first_trial(getattr(calibrate, claim))
    keywords = {"wait": False, "done": 0, "function": 1, "self": 2}
    assert trial.call(lambda **given: given, **keywords) == keywords


def test_a_launch_gets_its_own_keywords_and_not_ours():
    trial, _loop = first_trial(calibrate.returns_early)
    waited = []
    handle = trial.call(dict, started=1, done=bool, wait=waited.append)
    assert [handle] == waited == [{"started": 1}]


def test_a_read_gets_its_own_keywords_and_not_ours():
    trial, _loop = first_trial(calibrate.does_not_wait)
    values = trial.throughout(on_thread(1), dict, handle=1, read=2, started=lambda handle: True)
    assert values[0] == {"handle": 1, "read": 2}


@pytest.mark.parametrize(
    ("seconds", "least"),
    [((2, 3), 2), ((2, 3.0), 2.0), ([0.1 + 0.2, 1], 0.301), ((1e-9, 1), 0.001)],
)
def test_the_first_delay_is_the_least_that_is_in_range(seconds, least):
    trial, _loop = first_trial(calibrate.times_out, seconds=seconds)
    assert (trial.seconds, type(trial.seconds)) == (least, type(least))


def test_a_prompt_call_covers_whole_seconds_and_finds_its_profile(cache):
    for profile in ("miss", "hit"):
        loop = calibrate.is_prompt("check", seconds=(1, 2), trials=2, within=0.3)
        given = {trial.call(int, trial.seconds) for trial in loop}
        assert (given, loop.report.size, loop.report.profile) == ({1, 2}, 2000, profile)
    assert_replays(loop.report)


@pytest.mark.parametrize(("workers", "expected"), [(4, "pass"), (2, "violation")])
def test_a_map_that_fans_out(workers, expected):
    def body(trial):
        assert trial.call(lambda: list(pool.map(time.sleep, [trial.seconds] * 4))) == [None] * 4

    with ThreadPoolExecutor(workers) as pool:
        report = check(calibrate.runs_concurrently, body)
    assert report.verdict == expected
    assert ("ran at a time" in str(report)) == (expected == "violation")


@pytest.mark.parametrize(("slots", "expected"), [(4, "pass"), (1, "violation")])
def test_a_gather_that_fans_out(slots, expected):
    async def body(trial):
        semaphore = asyncio.Semaphore(slots)

        async def job():
            async with semaphore:
                await asyncio.sleep(trial.seconds)

        await trial.call(lambda: asyncio.gather(*(job() for _ in range(4))))

    assert check(calibrate.runs_concurrently, body, asyncio.run).verdict == expected


@pytest.mark.parametrize(("takes", "expected"), [(0, "pass"), (0.1, "violation")])
def test_a_bound_needs_no_delay(takes, expected):
    report = check(
        calibrate.is_prompt, lambda t: t.call(threading.Event().wait, takes), within=0.05
    )
    assert (report.verdict, report.size) == (expected, None)
    assert "delay" not in str(report)


@pytest.mark.parametrize("holds", [False, True])
def test_a_delay_is_the_dose_of_the_gil(holds):
    def sleep(seconds):
        return sleep_with_the_gil(int(seconds * 1e6)) if holds else time.sleep(seconds)

    report = check(calibrate.releases_gil, lambda trial: trial.call(sleep, trial.seconds))
    assert report.verdict == ("violation" if holds else "pass")
    assert report.size >= (10 if holds else 150)


@pytest.mark.parametrize("run", LOOPS)
def test_a_loop_that_only_a_long_back_off_blocks(run):
    async def back_off(seconds):
        await sleep_on_the_loop(min(seconds, 0.1))
        time.sleep(max(0, seconds - 0.1))

    report = check(calibrate.does_not_block_loop, lambda t: t.call(back_off, t.seconds), run)
    assert report.verdict == "violation"


class Finished:
    """As a process of `sh`: its wait blocks, and returns an object that can be awaited too."""

    def wait(self):
        return self

    def __await__(self):
        raise AssertionError("there is no loop")


def test_a_blocking_wait_may_return_an_awaitable():
    trial, _loop = first_trial(calibrate.returns_early)
    assert isinstance(trial.call(Finished, done=bool, wait=Finished.wait), Finished)


def test_a_call_that_returns_an_awaitable_with_no_loop_is_told_what_it_was():
    trial, _loop = first_trial(calibrate.times_out)
    with pytest.raises(calibrate.UsageError, match="returned a Finished"):
        trial.call(Finished)
