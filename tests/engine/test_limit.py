"""A pass may rest on the longest window that the limits allow, so that must really be the limit."""

import itertools

import pytest

from tests.engine.harness import answers_of, decide, drive, ending
from tests.hosts import Independent, Periodic
from tests.model import MS, Device, S
from tests.subjects import CachedReads, Call, SingleRead


@pytest.mark.parametrize("stalled", [(5,), (4, 6), (3, 4, 5)], ids=str)
@pytest.mark.parametrize("start", [250 * MS, 400 * MS])
def test_stalls_do_not_keep_the_size_from_being_tried(start, stalled):
    device = Device(waits=1, late_start=start, jitter=0.001)
    launches = itertools.count(1)

    def answer(request):
        fields = answers_of(device)(request)
        if not request.idle and ((launch := next(launches)) in stalled or launch % 6 == 0):
            fields["remaining_ns"] += round(240 * MS)
        return fields

    assert ending(drive(answer)) == "violation"


@pytest.mark.parametrize("host", [Independent, Periodic])
@pytest.mark.parametrize("kind", [SingleRead, CachedReads, Call])
def test_a_fault_behind_a_latency_does_not_pass_on_a_host_that_stalls(kind, host):
    def verdict(seed):
        stalling = host(seed)
        stalling.stall = 250 * MS
        return kind(stalling, seed, faulty=1, latency=380 * MS).check().decision.verdict

    verdicts = [verdict(seed) for seed in range(15)]
    assert "pass" not in verdicts
    assert verdicts.count("violation") >= 10


def test_a_pass_says_when_max_window_left_the_size_no_room():
    def late():
        return Device(waits=1, late_start=600 * MS)

    (note,) = [each for each in decide(late()).decision.notes if "max_window" in each]
    assert "the smallest size takes 600 ms" in note
    assert ending(decide(late(), max_window_ns=2 * S)) == "violation"


@pytest.mark.parametrize("fields", [{}, {"late_start": 250 * MS}, {"per_task": 300 * MS}], ids=str)
def test_a_pass_at_a_size_that_was_tried_does_not_blame_max_window(fields):
    decision = decide(Device(**fields)).decision
    assert decision.verdict == "pass"
    assert not any("max_window" in each for each in decision.notes)


@pytest.mark.parametrize("seed", range(20))
def test_a_launch_that_blocks_is_made_no_longer_than_it_takes_to_tell(seed):
    device = Device(seed, launch_share=1, per_task=1000 + 50 * seed, jitter=0.02)
    assert ending(decide(device)) == "launch-blocks"
    assert device.longest < 140 * MS
