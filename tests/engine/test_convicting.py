"""The way from a first slow read to a violation wastes no long trial."""

from statistics import median

import pytest

from calibrate._claims.placement import EARLY, next_position
from calibrate._engine.claim import Aim
from tests.engine.harness import drive, ending, timed_by_us
from tests.model import MS, US, Device, S


def drive_altered(device, alter, **limits):
    def answer(request):
        fields = timed_by_us(device, request)
        alter(request, fields)
        return fields

    return drive(answer, **limits)


def convict(device, alter=lambda request, fields: None, **limits):
    engine = drive_altered(device, alter, **limits)
    assert ending(engine) == "violation"
    return engine.evidence


def long_trials(evidence):
    return [each for each in evidence.trials if each.figures.window_ns > 100 * MS]


def test_a_delay_that_follows_the_window_takes_one_read_at_each_size():
    for seed in range(10):
        device = Device(seed, waits=1)
        evidence = drive(lambda request, device=device: timed_by_us(device, request)).evidence
        levels = (each.subjects for each in evidence.levels.values() if each.subjects)
        _, *on_the_way = (subjects for subjects in levels if not subjects[0].request.bar_ns)
        assert {len(subjects) for subjects in on_the_way} == {1}
        assert {subjects[0].request.position for subjects in on_the_way} == {EARLY}


@pytest.mark.parametrize(("share", "reads"), [(1, 0), (0.8, 1)])
def test_the_last_size_on_the_way_is_read_only_where_that_could_shorten_the_bet(share, reads):
    def waits_for_a_share_of_short_work(request, fields):
        if fields["read_ns"] < 30 * MS:
            fields["read_ns"], whole = round(share * fields["read_ns"]), fields["read_ns"]
            fields["remaining_ns"] += whole - fields["read_ns"]

    evidence = convict(Device(waits=1, jitter=0), waits_for_a_share_of_short_work, margin=100)
    *_, last_on_the_way, of_the_bet = evidence.levels.values()
    assert len(last_on_the_way.subjects) == reads
    assert of_the_bet.window_ns < 260 * MS


def test_a_read_that_polls_past_the_end_is_not_taken_for_jitter():
    device = Device(waits=1, jitter=0, overhead=500 * US)

    def answer(request):
        fields = timed_by_us(device, request)
        if 3 * MS < fields["read_ns"] < 50 * MS:
            fields["read_ns"] = round(1.5 * fields["read_ns"])
        return fields

    engine = drive(answer)
    assert ending(engine) == "violation"
    assert sum(level.window_ns > 150 * MS for level in engine.evidence.levels.values()) == 1


@pytest.mark.parametrize("overhead_us", [20, 100, 250, 500, 1000, 2000, 5000])
def test_steady_work_is_run_long_only_to_be_timed_once_and_then_in_the_bet(overhead_us):
    pilot, *bets = long_trials(convict(Device(waits=1, jitter=0, overhead=overhead_us * US)))
    assert 200 * MS < pilot.figures.window_ns < 235 * MS
    assert pilot.request.phase == "calibration"
    assert all(each.is_held for each in bets)


@pytest.mark.parametrize("read_us", [90, 100])
def test_a_wait_is_not_first_dwarfed_in_a_window_nearly_as_long_as_the_bet(read_us):
    """With so much room, no step on the way is needed for safety."""
    device = Device(waits=1, jitter=0, read=read_us * US)
    pilot, *bets = long_trials(convict(device, max_window_ns=round(60 * S)))
    assert pilot.figures.window_ns > 200 * MS
    assert all(each.is_held for each in bets)


def test_a_bounded_delay_that_the_end_cut_short_passes_without_a_window_for_a_bet():
    device = Device(contention=15 * MS, jitter=0, read=100 * US)
    engine = drive(lambda request: timed_by_us(device, request))
    assert ending(engine) == "pass"
    assert any(t.figures.to_the_end and t.figures.net_ns > 10 * MS for t in engine.evidence.slow)
    assert 150 * MS <= engine.evidence.level.window_ns < 200 * MS


def test_uneven_work_gets_more_headroom_than_steady_work():
    def first_window(seed, jitter):
        return convict(Device(seed, waits=1, jitter=jitter)).held[0].request.window_ns

    steady, uneven = (median(first_window(s, jitter) for s in range(21)) for jitter in (0.005, 0.1))
    assert uneven > 1.05 * steady


def test_a_read_that_overran_a_short_window_is_bet_on_in_the_first_long_one():
    def back_off(request, fields):
        if 10 * MS < fields["read_ns"] < 100 * MS:
            fields["read_ns"] *= 2

    subjects = long_trials(convict(Device(waits=1, jitter=0), back_off))[-4:]
    assert [each.request.phase for each in subjects] == ["calibration", *["evidence"] * 3]


def test_the_bar_of_an_overrun_that_was_mostly_queueing_goes_by_what_is_left():
    def queue(request, fields):
        if not request.idle:
            fields["queued_ns"] = round(1.6 * fields["read_ns"])
            fields["read_ns"] = 2 * fields["read_ns"]

    evidence = convict(Device(waits=1, jitter=0), queue)
    assert all(each.is_held for each in evidence.subjects if each.request.bar_ns)


def test_a_read_that_just_misses_the_bar_gets_a_longer_window_at_once():
    """Though the size's other trials say that its window is long enough."""
    shares = iter([0.99, 0.85])

    def quicker(request, fields):
        if request.bar_ns and fields["read_ns"] > 100 * MS:
            fields["read_ns"] = round(next(shares, 1) * fields["read_ns"])

    evidence = convict(Device(waits=1, jitter=0), quicker)
    missed = [each for each in evidence.subjects if each.request.bar_ns and not each.is_held]
    assert len(missed) == 1
    assert all(each.request.bar_ns for each in evidence.subjects if each.number > missed[0].number)


def test_a_bet_goes_back_to_the_longest_delay_after_a_brief_late_one():
    evidence = convict(Device(waits=1))
    early = evidence.held[-1]
    late = early._replace(request=early.request._replace(position=0.85), held_ranks=())
    evidence.subjects.append(late)
    assert next_position(evidence, Aim(220 * MS, False, early, is_bet=True)) == EARLY


def test_nine_bets_in_ten_take_only_three_held_reads():
    held = [len(convict(Device(seed, waits=1, jitter=0), replays=False).held) for seed in range(60)]
    assert held.count(3) >= 54


def test_a_low_max_trials_gets_a_coin_that_takes_fewer_trials():
    evidence = convict(Device(waits=1), max_trials=70)
    assert evidence.held[0].request.chance > convict(Device(waits=1)).held[0].request.chance


def test_work_that_quickens_during_a_bet_gets_a_longer_window_and_no_lower_bar():
    device = Device(waits=1, jitter=0)

    def quicken_after_the_first_held_read(request, fields):
        if request.bar_ns and not request.idle:
            device.per_task = 0.6 * US

    evidence = convict(device, quicken_after_the_first_held_read)
    assert not any(each.request.at_limit for each in evidence.subjects)
    assert min(each.request.bar_ns for each in evidence.held) >= 200 * MS


def costs_more_after_work(extra_ns, from_size):
    def alter(request, fields):
        if request.size[0] >= from_size:
            fields["read_ns"] += round(extra_ns)
            fields["remaining_ns"] = round(max(10 * US, fields["remaining_ns"] - extra_ns))
            fields["pending_after"] &= fields["remaining_ns"] > 10 * US

    return alter


def test_a_cost_that_cannot_explain_the_delay_is_measured_once_on_the_way():
    evidence = convict(Device(waits=1, jitter=0), costs_more_after_work(MS, from_size=5000))
    dear = [each for each in evidence.levels.values() if 10 * MS < each.window_ns < 40 * MS]
    assert {len(level.idle) for level in dear if level.subjects} == {1}


def test_a_cost_that_has_grown_is_known_before_any_bet():
    evidence = convict(Device(waits=1, jitter=0), costs_more_after_work(20 * MS, from_size=100_000))
    bets = [each.request for each in evidence.subjects if each.request.bar_ns]
    assert min(each.own_ns for each in bets) >= 20 * MS


@pytest.mark.parametrize("from_size", range(100_000, 300_000, 20_000))
def test_a_cost_that_jumps_just_below_the_size_of_a_bet_is_not_convicted(from_size):
    """Contention drives the size up, and the cost then looks like a wait for the work's end."""
    device = Device(contention=40 * MS, jitter=0, read=100 * US)
    engine = drive_altered(device, costs_more_after_work(260 * MS, from_size))
    assert ending(engine) != "violation"


def test_a_cost_that_explained_the_last_slow_read_is_known_before_the_next_size_is_read():
    for seed in range(10):
        device = Device(seed, read_per_task=230, launch_share=0.46, late_flag=1.4 * MS)
        evidence = drive(lambda request, device=device: timed_by_us(device, request)).evidence
        first_slow = evidence.slow[0]
        later = [each for each in evidence.subjects if each.request.size > first_slow.request.size]
        assert all(each.request.own_ns > 100 * each.request.size[0] for each in later)
