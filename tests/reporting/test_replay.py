"""Endings that the trial brings about itself. The engine's tests replay all the others."""

import json
from concurrent.futures import Future

import pytest

import calibrate
from calibrate._reporting.replay import replay
from calibrate.successors import on_thread


def never_ends(trial):
    with trial.during(Future()):
        pass


def never_reads_as_done(trial):
    with trial.during(None, done=lambda _: False, wait=lambda _: None):
        pass


def reads_a_wrong_value(trial):
    trial.verify(trial.throughout(on_thread(trial.size), int))


@pytest.mark.parametrize(
    ("body", "ending"),
    [
        (never_ends, "time-limit"),
        (never_reads_as_done, "bad-handle"),
        (reads_a_wrong_value, "wrong-result"),
    ],
)
def test_a_stored_report_replays_to_its_ending(body, ending):
    limits = {"time_limit": 0.1, "max_window": 0.05} if body is never_ends else {}
    check = calibrate.does_not_wait("check", size=(1, 1000), cache=False, **limits)
    with pytest.raises((AssertionError, calibrate.CalibrationError)):
        for trial in check:
            body(trial)
    stored = json.loads(json.dumps(check.report.to_dict()))
    decision = replay(stored)
    assert (decision.cause or decision.verdict, decision.summary) == (ending, stored["summary"])
