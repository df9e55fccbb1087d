"""`call` under `returns_early`, on real threads and event loops."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import calibrate
from tests.measure.real_time import nap, report_of


@pytest.fixture
def pool():
    with ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.mark.parametrize(("share", "verdict"), [(0, "pass"), (0.9, "violation")])
def test_a_submit_that_blocks_for_a_share_of_its_job(pool, share, verdict):
    def submit(size):
        if share:
            nap(size * share)
        return pool.submit(nap, size * (1 - share))

    def body(trial):
        assert trial.call(submit, trial.size).done()

    report = report_of(calibrate.returns_early, body)
    assert report.verdict == verdict
    assert ("nap(size * share)" in str(report)) == bool(share)


@pytest.mark.parametrize(("blocks", "verdict"), [(False, "pass"), (True, "violation")])
def test_a_gated_launch(pool, blocks, verdict):
    def body(trial):
        gate = threading.Event()
        trial.hold(gate.set)
        trial.call(lambda: (blocks and gate.wait(), pool.submit(gate.wait))[1])

    assert report_of(calibrate.returns_early, body, size=None, gated=True).verdict == verdict


def test_a_launch_whose_handle_is_a_task_is_awaited():
    def body(trial):
        return trial.call(asyncio.create_task, asyncio.sleep(trial.size / 1e6))

    assert report_of(calibrate.returns_early, body, asyncio.run).verdict == "pass"
