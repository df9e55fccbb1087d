"""`max_trials` is planned for, and the default needs few of them."""

import math

import pytest

from calibrate._engine.judge import CONVICTING_STAKE, Tally, payoff
from tests.engine.harness import answers_of, decide, drive, ending
from tests.hosts import STALLING, Host
from tests.model import Device
from tests.subjects import SUBJECTS


@pytest.mark.parametrize("name", ["does_not_wait", "waits", "returns_early", "waits, gated"])
def test_forty_trials_convict_a_steady_fault(name):
    checks = (SUBJECTS[name](Host(seed), seed, faulty=1).check(max_trials=40) for seed in range(40))
    assert [ending(each) for each in checks].count("violation") >= 38


@pytest.mark.parametrize("waits", [0, 1])
def test_nine_reads_in_ten_are_decided_within_eighty_trials(waits):
    checks = (decide(Device(seed, waits=waits, stalls=0.01), replays=False) for seed in range(50))
    assert sorted(each.evidence.turns for each in checks)[44] <= 80


@pytest.mark.parametrize("chance", [0.1, 0.5, 0.9])
@pytest.mark.parametrize(("subject", "control"), [(0, 0), (1, 1), (0.3, 0.3), (0.1, 0.8), (0, 1)])
def test_a_bet_both_ways_is_fair_at_best(chance, subject, control):
    def average(is_control, held):
        paid = (payoff(chance, is_control=is_control, is_held=each) for each in (True, False))
        return sum(map(math.prod, zip(paid, (held, 1 - held))))

    assert chance * average(False, subject) + (1 - chance) * average(True, control) <= 1 + 1e-12


def test_controls_alone_convict_nobody():
    evidence = decide(Device(waits=1), max_trials=45).evidence
    control = next(each for each in evidence.controls if each.request.both_ways)
    tally = Tally(20)
    for _ in range(20):
        tally.add(control)
    assert tally.stake > CONVICTING_STAKE
    assert not tally.convicts


def test_a_subject_that_is_not_held_loses_a_bet_both_ways():
    device, stakes = Device(waits=1), []

    def mended_once_the_bet_begins(request):
        device.waits *= not request.both_ways
        stakes.append(request.both_ways and request.phase == "evidence")
        return answers_of(device)(request)

    check = drive(mended_once_the_bet_begins, max_trials=60)
    assert any(stakes)
    assert ending(check) != "violation"


@pytest.mark.parametrize("host", STALLING)
def test_a_tight_budget_convicts_no_correct_read_on_a_host_that_stalls(host):
    reads = (SUBJECTS["does_not_wait"](STALLING[host](seed), seed) for seed in range(40))
    assert "violation" not in {ending(each.check(max_trials=60, replays=False)) for each in reads}
