import math

import numpy as np
import pytest

import calibrate
from calibrate._engine.judge import ROOM
from tests.model import Device

FIGURES = {"read_ns": 5, "pending_before": True, "pending_after": True, "remaining_ns": 9}


def new_check(**keywords):
    return calibrate.does_not_wait("check", **{"size": (1, 8)} | keywords)


@pytest.mark.parametrize(
    ("keyword", "values"),
    [
        (
            "size",
            [8, (8, 1), (0, 8), (1, 2, 3), (1.0, 8), (True, 8), "18", {}, {"a": (2, 1)}],
        ),
        ("margin", [ROOM, 1, 0.5, math.nan, math.inf, "10", None]),
        ("trials", [0, 2.5, True]),
        ("max_trials", [0, 1 << 24]),
        ("max_window", [0, -1, math.nan]),
        ("time_limit", [0, -1, math.nan]),
        ("lock", [-1, math.nan, "off"]),
        ("cache", [3, ""]),
        ("ranks", [2]),
    ],
)
def test_a_bad_keyword_is_named(keyword, values):
    for value in values:
        with pytest.raises(calibrate.UsageError, match=keyword):
            new_check(**{keyword: value})


def test_an_unknown_keyword_lists_the_known_ones():
    with pytest.raises(TypeError, match=r"'margins'.*max_window"):
        new_check(margins=3)


def test_numpy_numbers_are_numbers():
    assert (
        Device().report(size=(np.int64(1), np.int32(9999)), margin=np.float32(12)).verdict == "pass"
    )


@pytest.mark.parametrize(
    "field", ["read_ns", "remaining_ns", "lead_ns", "launch_ns", "pending_after"]
)
@pytest.mark.parametrize("value", [-1, math.nan, math.inf, "5", None, 10**400])
def test_a_bad_figure_is_refused_in_its_own_trial(field, value):
    for trial in new_check():
        with pytest.raises(calibrate.UsageError, match=field):
            trial.record(**FIGURES | {field: value})
        break


def test_a_check_runs_once():
    check = new_check(size=(1, 9999))
    Device().feed(check)
    with pytest.raises(calibrate.UsageError, match="only once"):
        iter(check)


def test_a_trial_needs_a_measurement():
    with pytest.raises(calibrate.UsageError, match="without a measurement"):
        list(new_check())


def test_a_trial_takes_one_measurement_and_only_in_its_turn():
    trials = iter(new_check())
    first = next(trials)
    first.record(**FIGURES)
    with pytest.raises(calibrate.UsageError, match="exactly one"):
        first.record(**FIGURES)
    next(trials)
    with pytest.raises(calibrate.UsageError, match="is over"):
        first.verify(first.token)


def test_hold_belongs_to_gated_checks_and_they_need_it():
    sized, gated = iter(new_check()), iter(new_check(gated=True))
    with pytest.raises(calibrate.UsageError, match="gated=True"):
        next(sized).hold(print)
    with pytest.raises(calibrate.UsageError, match="hold"):
        next(gated).record(**FIGURES)


def test_ragged_values_are_verified_element_by_element():
    for trial in new_check():
        trial.verify([[trial.token], [trial.token] * 2])
        break
