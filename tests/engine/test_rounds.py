"""Trials are `(lead, delay, time left after)`, in milliseconds."""

import pytest

from calibrate._engine.rounds import Round
from tests.engine.harness import measurement, play, round_of

CLEAN, SLOW, STALL, LONG, MISS = (0, 0, 1), (0, 1, 0), (0, 1.6, 0), (0, 200, 0), (1, 0, 0)


def leads(reads, trials):
    """In windows, which are 1.01 ms."""
    requests = [play(reads.step(), lambda _, t=trial: measurement(*t))[1][0] for trial in trials]
    return [round(request.lead_ns / 1.01e6, 3) for request in requests]


@pytest.mark.parametrize(
    ("trials", "owed"), [([CLEAN] * 3, 17), ([CLEAN, SLOW, MISS], 27), ([LONG], 52)]
)
def test_what_a_pass_still_needs(trials, owed):
    assert round_of(trials)[1].owed == owed


@pytest.mark.parametrize(("misses", "expected"), [(7, False), (8, True)])
def test_keeps_missing(misses, expected):
    reads = round_of([CLEAN, CLEAN, SLOW] + [MISS] * misses)[1]
    assert (reads.keeps_missing, reads.count) == (expected, 3 + misses)


@pytest.mark.parametrize(("rate", "suspects"), [(None, 13), (0, 13), (0.05, 6), (0.2, 1)])
def test_stalls_are_excused_only_as_often_as_idle_reads_have_them(rate, suspects):
    ledger, reads = round_of([STALL] * 12 + [(0, 1.4, 0)] + [CLEAN] * 20)
    ledger.stall_rate = rate
    reads.excuse_stalls()
    assert len(reads.suspects) == suspects


def test_a_suspect_read_is_repeated_where_it_was():
    trials = [CLEAN, SLOW, SLOW, SLOW, CLEAN, CLEAN]
    reads = round_of([CLEAN] * 7)[1]
    assert leads(reads, trials) == [0.005, 0.286, 0.286, 0.286, 0.286, 0.573]
    assert reads.suspect_position == pytest.approx(0.382, abs=0.001)
    assert leads(round_of([CLEAN] * 7, survey=True)[1], trials)[:5] == [
        0.005,
        0.286,
        0.286,
        0.573,
        0.573,
    ]


@pytest.mark.parametrize(("overhead", "earliest", "latest"), [(0.1, 0.1, 0.75), (0.5, 0, 0.9)])
def test_leads_skip_the_overhead_unless_it_fills_the_window(overhead, earliest, latest):
    placed = leads(round_of([CLEAN], overhead=overhead)[1], [CLEAN] * 99)[1:]
    assert (min(placed), max(placed)) == pytest.approx((earliest, latest), abs=0.015)


@pytest.mark.parametrize(("left", "latest_ms"), [(0.05, 0.03), (0.01, 0)])
def test_leads_leave_room_for_the_read(left, latest_ms):
    trial = (0, 0, left)
    placed = leads(round_of([trial], overhead=0.005)[1], [trial] * 99)
    assert (min(placed), max(placed)) == pytest.approx((0, latest_ms), abs=0.001)


def test_every_third_synchronize_has_no_head_start():
    placed = leads(round_of([SLOW], "waits")[1], [SLOW] * 7)
    assert [lead == 0 for lead in placed] == [True, False, False] * 2 + [True]


@pytest.mark.parametrize(("first", "lead"), [(CLEAN, 0.286), (SLOW, 0.005)])
def test_the_sizing_trial_is_the_read_at_the_start(first, lead):
    ledger, reads = round_of([CLEAN, CLEAN, first])
    reads.begin_with(ledger.observations[-1])
    assert leads(reads, [CLEAN]) == [lead]


def test_a_new_size_is_first_read_where_the_last_suspect_was():
    ledger, earlier = round_of([CLEAN] * 7)
    reads = Round(ledger, (9,), 20, start_at=0.8)
    reads.begin_with(earlier.clean[0])
    assert leads(reads, [CLEAN]) == [0.6]
