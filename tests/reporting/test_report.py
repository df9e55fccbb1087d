import json
import pickle

import pytest

import calibrate
from tests.model import MS, US, Device


@pytest.mark.parametrize("per_task", [1 * US, 2 * MS])
@pytest.mark.parametrize("seed", range(5))
def test_calibration_finds_the_devices_figures(per_task, seed):
    report = Device(seed, per_task=per_task).report(margin=1000)
    assert report.per_task_ns == pytest.approx(per_task, rel=0.25)
    assert report.read_latency_ns == pytest.approx(10 * US, rel=0.25)
    assert report.margin >= 1000


def test_overhead_is_measured():
    assert Device(overhead=3 * MS).report().overhead_ns == pytest.approx(3 * MS, rel=0.25)


def test_a_pass_gives_its_range_and_its_clean_trials():
    report = Device().report()
    assert f"It covers sizes up to {report.size}. Clean trials, by their window: " in str(report)
    assert sum(each.outcome == "clean" for each in report.observations) >= 20


@pytest.mark.parametrize(
    ("device", "words"),
    [
        ({"contention": 3 * MS}, "taken for contention"),
        ({"largest": 50}, "below the 10x asked for"),
        ({"sleeps": False}, "late wait would go unseen"),
        ({"read_per_task": 260}, "late wait would go unseen"),
    ],
)
def test_a_pass_says_what_qualifies_it(device, words):
    report = Device(**device).report()
    assert report.verdict == "pass"
    assert words in str(report)
    assert words not in str(Device().report())


def test_a_violation_is_an_assertion_error_with_its_trials():
    check = calibrate.does_not_wait("copy", size=(1, 1 << 20))
    with pytest.raises(calibrate.OrderingViolation, match="The read waits") as caught:
        Device(waits=1).feed(check)
    assert isinstance(caught.value, AssertionError)
    assert caught.value.report is check.report
    assert "completed-across-read" in str(caught.value)
    assert "control" in str(caught.value)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_violation_at_the_limit_gives_the_longest_window():
    assert "every window there is, the longest 5." in str(Device(waits=1, largest=5000).report())


def test_a_calibration_failure_is_no_assertion_error_and_names_the_culprit(monkeypatch):
    monkeypatch.setenv("CUDA_LAUNCH_BLOCKING", "1")
    monkeypatch.setattr("sys.gettrace", lambda: print)
    with pytest.raises(calibrate.CalibrationError) as caught:
        Device(launch_share=1).feed(calibrate.does_not_wait("copy", size=(1, 1 << 20)))
    assert not isinstance(caught.value, AssertionError)
    assert caught.value.report.cause == "launch-blocks"
    for words in ("threshold of", "What to change", "CUDA_LAUNCH_BLOCKING=1", "debugger"):
        assert words in str(caught.value)


@pytest.mark.parametrize("device", [{}, {"waits": 1}, {"launch_share": 1}])
def test_to_dict_is_plain_json(device):
    def plain(value):
        if type(value) is dict:
            return all(map(plain, value.values()))
        if type(value) is list:
            return all(map(plain, value))
        return type(value) in (str, int, float, bool, type(None))

    data = Device(**device).report().to_dict()
    assert plain(data)
    assert json.loads(json.dumps(data, allow_nan=False))["format_version"] == 1


def test_a_report_is_incomplete_until_the_loop_ends():
    check = calibrate.does_not_wait("copy", size=(1, 8))
    assert (check.report.verdict, check.report.size, check.report.margin) == (
        "incomplete",
        None,
        None,
    )
    for _ in check:
        break
    assert check.report.verdict == "incomplete"


def test_names_cannot_put_control_characters_on_the_terminal():
    assert r"a\x1b[2J\nb" in str(Device().report(name="a\x1b[2J\nb"))
