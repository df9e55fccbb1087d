import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.model import KNOBS, MS, Device, S, shapes


@pytest.mark.parametrize("shape", shapes().values(), ids=shapes())
def test_the_search_reaches_the_margin_within_the_limits(shape):
    device = Device(shape=shape)
    report = device.report(size=KNOBS, margin=50)
    assert report.verdict == "pass"
    assert report.margin >= 50
    assert device.longest < 1 * S
    for size in device.sizes:
        assert all(
            type(size[k]) is int and low <= size[k] <= high for k, (low, high) in KNOBS.items()
        )


@pytest.mark.parametrize("seed", range(2))
def test_the_search_leaves_settings_whose_windows_the_read_hides(seed):
    device = Device(seed, shape=lambda tasks, work: (0, tasks * work * 4), read=3 * MS)
    assert device.report(size=KNOBS).verdict == "pass"


def test_the_search_is_seeded():
    first, second = (Device(shape=shapes()["ring"]) for _ in range(2))
    assert first.report(size=KNOBS).size == second.report(size=KNOBS).size
    assert first.sizes == second.sizes


def test_a_wait_is_found_with_several_knobs_and_max_window_kept():
    device = Device(shape=lambda tasks, work: (0, tasks * work * 1000), waits=1)
    assert device.report(size=KNOBS).verdict == "violation"
    assert device.longest < 1 * S


def test_knobs_without_effect_are_a_calibration_failure():
    report = Device(shape=lambda tasks, work: (0, 0), read=1 * MS).report(size=KNOBS)
    assert report.verdict == "calibration-failure"


def test_one_named_knob_needs_no_search():
    assert set(Device(shape=lambda n: (0, n * 1000)).report(size={"n": (1, 9999)}).size) == {"n"}


def test_only_a_cold_run_needs_scikit_optimize():
    def without_it(seed):
        script = f"""
import sys
sys.modules["skopt"] = None
from tests.model import *
report = Device({seed}, shape=shapes()["launch-bound"]).report(size=KNOBS, cache=True)
print(report.verdict, report.profile)"""
        return subprocess.run(
            [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True
        )

    assert "pytest-calibrate[search]" in without_it(1).stderr
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        Device(shape=shapes()["launch-bound"]).report(size=KNOBS, cache=True)
    assert without_it(2).stdout.split() == ["pass", "hit"]
