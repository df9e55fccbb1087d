"""Trials are `(lead, delay, time left after)`, in milliseconds."""

import pytest

from calibrate._engine import patterns
from tests.engine.harness import round_of


def sharing(share, window, leads):
    return [(lead, share * (window - lead), (1 - share) * (window - lead)) for lead in leads]


def delayed(delay, window, leads):
    return [(lead, delay, window - lead - delay) for lead in leads]


@pytest.mark.parametrize(
    ("trials", "accusers"),
    [
        ([(0, 200, 0)] * 3, 3),
        ([(0, 200, 0)] * 2, 0),
        ([(0, 190, 0)] * 3, 0),
        ([(0, 210, 0), (0, 210, 0), (100, 110, 0)], 3),
        ([(0, 210, 0), (0, 210, 0), (120, 90, 0)], 0),
        ([(0, 250, 0)] * 3 + [(0, 0, 140)] * 4, 0),  # stalls far longer than the window
    ],
)
def test_outgrew_time_slices(trials, accusers):
    assert len(patterns.outgrew_time_slices(*round_of(trials))) == accusers


@pytest.mark.parametrize(
    ("trials", "accusers"),
    [
        ([(0, 5, 0)] * 10, 10),
        ([(0, 5, 0)] * 9, 0),
        ([(0, 5, 0)] * 10 + [(0, 0, 5)], 10),
        ([(0, 5, 0)] * 10 + [(0, 0, 5)] * 2, 0),
        ([(3, 2, 0)] * 10 + [(1, 0, 4)] * 9, 10),  # only late in the window
        ([(3, 2, 0)] * 10 + [(1, 0, 4)] * 9 + [(0, 5, 0)], 10),
        ([(3, 2, 0)] * 10 + [(0, 2, 3)], 10),
        ([(3, 2, 0)] * 10 + [(0, 2, 3)] * 2, 0),  # the delay has a bound of its own
        ([(0, 0.021, 0)] * 10, 10),
        ([(0, 0.019, 0)] * 10, 0),  # not three idle reads
    ],
)
def test_waited_trial_after_trial(trials, accusers):
    assert len(patterns.waited_trial_after_trial(*round_of(trials))) == accusers


LEADS = (0, 0, 0, 60, 60, 60)


@pytest.mark.parametrize(
    ("trials", "earlier", "accusers"),
    [
        (sharing(0.5, 120, LEADS), (), 6),
        (sharing(0.5, 90, LEADS), (), 0),
        (sharing(0.5, 120, [0] * 6), (), 0),  # nothing shows that it grows
        (sharing(0.5, 120, [0] * 6), sharing(0.5, 20, [0] * 3), 6),
        (sharing(0.5, 120, [0] * 6), sharing(0.5, 20, [0] * 2), 0),
        (sharing(0.5, 120, [0] * 5), sharing(0.5, 20, [0] * 3), 0),
        (sharing(0.5, 120, [0] * 6), sharing(1, 20, [0] * 3), 0),  # contention, at 60
        (sharing(0.5, 120, LEADS) + sharing(0.7, 120, [30] * 2), (), 6),
        (sharing(0.5, 120, LEADS) + sharing(0.7, 120, [30] * 3), (), 0),
        (sharing(0.5, 120, LEADS) + sharing(0.6, 120, [30] * 3), (), 9),
        (delayed(0, 120, LEADS), (), 0),
    ],
)
def test_took_a_fixed_share(trials, earlier, accusers):
    assert len(patterns.took_a_fixed_share(*round_of(trials, earlier=earlier))) == accusers


@pytest.mark.parametrize(
    ("trials", "expected"),
    [
        (delayed(20, 120, LEADS), True),
        (delayed(20, 120, LEADS) + delayed(0, 120, LEADS), True),
        (delayed(20, 120, LEADS) + delayed(0, 120, (*LEADS, 0)), False),  # only now and then
        (delayed(20, 120, [0] * 6), False),
        (delayed(20, 120, (0, 0, 0, 40, 40, 40)), False),  # too little difference in time left
        (delayed(20, 120, (0, 0, 60, 60, 60)), False),
        (delayed(20, 120, [0] * 3) + delayed(40, 120, [60] * 3), False),
        (sharing(0.3, 120, LEADS), False),
        (sharing(0.3, 120, [0] * 6) + [(0, 36, 500)] * 3, False),  # stalls in the drain
        ([(0, 80, 500)] * 6 + delayed(0, 120, LEADS), False),  # in every slow read's
        (delayed(20, 120, LEADS) + delayed(40, 120, [30] * 3), False),
    ],
)
def test_stopped_growing(trials, expected):
    assert patterns.stopped_growing(*round_of(trials)) is expected


@pytest.mark.parametrize(
    ("counts", "chance"), [((3, 3, 0, 18), 1 / 1330), ((3, 4, 1, 4), 17 / 70), ((0, 5, 2, 5), 1)]
)
def test_fishers_exact_test(counts, chance):
    assert patterns.chance_of(*counts) == pytest.approx(chance)


@pytest.mark.parametrize(
    ("trials", "count"),
    [
        ([(0, 200, 0)] * 2, 2),
        ([(0, 200, 0), (0, 190, 0)], 0),
        ([(0, 200, 0)] * 2 + [(0, 0, 140)] * 3, 0),  # pauses far longer than the window
        ([(0, 200, 2000)] * 2, 0),  # short beside their window
    ],
)
def test_too_long_to_forgive(trials, count):
    assert len(patterns.too_long_to_forgive(round_of(trials)[0])) == count
