"""The sequential rule: what a pass needs, and the two error rates."""

import itertools
import math

import pytest

from calibrate._engine import constants
from calibrate._engine.weigh import _likelihood
from tests.engine.harness import answers_of, decide, drive, ending
from tests.engine.test_gated import one_in, runtime
from tests.model import MS, US, Device


@pytest.mark.parametrize(("slow_reads", "clean_reads"), [(0, 20), (1, 40), (2, 50)])
def test_a_slow_read_starts_a_longer_run(slow_reads, clean_reads):
    answer, turns = answers_of(Device()), itertools.count()

    def with_waits(request):
        fields = answer(request)
        if request.phase == "evidence" and next(turns) in (3, 9)[:slow_reads]:
            left = fields["remaining_ns"]
            fields |= {"read_ns": left, "remaining_ns": 10 * US, "pending_after": False}
        return fields

    experiment = drive(with_waits)
    assert (ending(experiment), len(experiment.evidence.run)) == ("pass", clean_reads)


def test_a_delay_that_comes_back_in_clean_reads_is_followed_up_less():
    assert len(decide(Device(contention=2 * MS)).evidence.run) == 30


@pytest.mark.parametrize("innocent", [0.01, 0.25, constants.MOSTLY])
def test_chance_wins_the_bet_no_more_often_than_stated_however_long_it_goes_on(innocent):
    """Sums the chance of every path of 300 innocent reads that ever reaches the stake."""
    rates = [rate for rate in constants.HELD_RATES if rate > innocent]
    stake, paths, lost = -math.log(constants.FALSE_VIOLATION), {0: 1.0}, 0.0
    for reads in range(1, 301):
        paths = {
            hits: paths.get(hits, 0) * (1 - innocent) + paths.get(hits - 1, 0) * innocent
            for hits in range(reads + 1)
        }
        for hits in list(paths):
            counts = (hits, reads - hits)
            if _likelihood(rates, *counts) - _likelihood([innocent], *counts) >= stake:
                lost += paths.pop(hits)
    assert 0 < lost <= constants.FALSE_VIOLATION


def test_a_wait_on_one_read_in_four_is_caught():
    endings = [ending(decide(Device(seed, waits=0.25))) for seed in range(40)]
    assert endings.count("violation") == 40


@pytest.mark.parametrize("every", [4, 6, 20])
def test_a_gated_read_that_stalls_for_a_fixed_time_is_not_accused(every):
    assert ending(drive(runtime(one_in(every), timeout=400 * MS), gated=True)) != "violation"


def test_an_early_return_that_was_seen_is_followed_up():
    ended = [decide(Device(seed, waits=0.9), "waits") for seed in range(40)]
    assert sum(ending(each) == "pass" and bool(each.evidence.slow) for each in ended) <= 2


def test_slow_reads_in_a_window_too_short_to_convict_are_reported():
    decision = decide(Device(waits=0.5, largest=900)).decision
    assert decision.cause == "size-limit"
    assert "reads were slow" in decision.notes[0]
    assert "A larger size would settle it" in decision.advice


@pytest.mark.parametrize(("waits", "verdict"), [(1, "pass"), (0, "violation")])
def test_waits_from_a_large_smallest_size(waits, verdict):
    assert ending(decide(Device(waits=waits), "waits", smallest=400_000)) == verdict


@pytest.mark.parametrize(("queued", "slow_reads"), [(None, 1), (0, 1), (200 * US, 0)])
def test_run_queue_time_excuses_a_slow_read(queued, slow_reads):
    answer, turns = answers_of(Device()), itertools.count()

    def descheduled(request):
        fields = answer(request)
        if request.phase == "evidence" and not next(turns):
            left = fields["remaining_ns"] - 200 * US
            fields |= {"read_ns": 210 * US, "remaining_ns": left, "queued_ns": queued}
        return fields

    assert len(drive(descheduled).evidence.slow) == slow_reads


def test_run_queue_time_does_not_excuse_a_wait_that_spins():
    answer = answers_of(Device(waits=1))
    spins = drive(lambda request: (f := answer(request)) | {"queued_ns": f["read_ns"]})
    assert ending(spins) == "violation"
