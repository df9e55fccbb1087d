"""The claims that inject `trial.seconds`, and functions that run at once, in virtual time."""

import re

import pytest

from tests.claims.test_modelled import altered, subject
from tests.engine.harness import ending, report_of
from tests.model import MS, US
from tests.subjects import BoundedStop, Jobs, Stop, Timeout, Wait


def endings(kind, settings, **limits):
    checks = [subject(kind, seed, blind=seed % 2, **settings).check(**limits) for seed in range(4)]
    for each in checks:
        assert not re.search(r"\b(reads?|successor|size=)\b", str(report_of(each)), re.IGNORECASE)
    return {ending(each) for each in checks}


@pytest.mark.parametrize(
    ("stop", "expected"),
    [
        ({"share": 0}, "pass"),
        ({"share": 0.05}, "pass"),
        ({"share": 0, "latency": 40 * MS}, "pass"),
        ({"share": 0, "latency": 300 * MS}, "size-limit"),
        ({"share": 1}, "violation"),
        ({"share": 0.2}, "violation"),
        ({"share": 1, "latency": 300 * MS}, "violation"),
        ({"share": 1, "start": 15 * MS}, "violation"),
        ({"share": 1, "faulty": 0.4}, "violation"),
    ],
    ids=str,
)
def test_is_prompt(stop, expected):
    assert endings(Stop, stop) == {expected}


@pytest.mark.parametrize(
    ("stop", "within", "expected"),
    [
        ({"share": 0, "latency": 10 * MS}, 15, "pass"),
        ({"share": 0, "latency": 300 * MS}, 400, "pass"),
        ({"share": 0, "latency": 18 * MS}, 15, "violation"),
        ({"share": 0, "latency": 1500 * MS}, 15, "violation"),
        ({"share": 1}, 15, "violation"),
        ({"share": 0.2}, 15, "violation"),
        ({"share": 0}, 2000, "size-limit"),
    ],
    ids=str,
)
def test_is_prompt_within_a_bound(stop, within, expected):
    limits = {"within_ns": within * MS, "time_limit_ns": 120_000 * MS}
    assert endings(BoundedStop, stop, **limits) == {expected}


@pytest.mark.parametrize(
    ("timeout", "expected"),
    [
        ({"factor": 1}, "pass"),
        ({"factor": 1.04}, "pass"),
        ({"factor": 1, "tick": 15.6 * MS}, "pass"),
        ({"factor": 1, "latency": 50 * MS}, "pass"),
        ({"factor": 1, "cap": 100 * MS}, "violation"),
        ({"factor": 1, "latency": 400 * MS}, "violation"),
        *(({"factor": each}, "violation") for each in (0.001, 0.5, 0.85, 1.15, 5, 1000)),
    ],
    ids=str,
)
def test_times_out(timeout, expected):
    assert endings(Timeout, timeout) == {expected}


@pytest.mark.parametrize(
    ("factor", "words"), [(0.5, "early, by a factor of 2"), (5, "late, by a factor of 5")]
)
def test_a_timeout_is_told_its_side_and_factor(factor, words):
    assert f"{words}:" in str(report_of(subject(Timeout, factor=factor).check()))


@pytest.mark.parametrize(
    ("wait", "expected"),
    [
        ({"share": 0}, "pass"),
        ({"share": 0.03}, "pass"),
        ({"share": 0, "latency": 20 * MS}, "pass"),
        ({"share": 1, "cap": 30 * MS}, "pass"),
        ({"share": 0, "tick": int(15.6 * MS)}, "pass"),
        ({"share": 0.3, "tick": int(15.6 * MS)}, "violation"),
        ({"share": 0.15}, "violation"),
        ({"share": 1, "start": 20 * MS}, "violation"),
        ({"share": 1}, "violation"),
        ({"share": 1, "tick": 10**15}, "instrument-blind"),
        ({"share": 0, "bystander": 0.5}, "host-contention"),
    ],
    ids=str,
)
def test_does_not_spin(wait, expected):
    assert endings(Wait, wait) == {expected}


def test_a_spin_that_mostly_queues_for_a_core_is_still_one():
    def crowded(request, seen):
        return {"cpu_ns": seen.call_ns // 20, "queued_ns": seen.call_ns * 19 // 20}

    limits = {"largest": 1000, "in_seconds": True}
    assert ending(altered(subject(Wait), crowded, **limits)) == "violation"


@pytest.mark.parametrize("cpu", [5 * US, 2 * MS])
def test_a_call_that_does_not_wait_neither_spins_nor_passes(cpu):
    limits = {"largest": 1000, "in_seconds": True}
    check = altered(subject(Wait), lambda *_: {"cpu_ns": cpu, "call_ns": cpu}, **limits)
    assert ending(check) == "size-has-no-effect"


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [
        ({"count": 6, "slots": 6}, "pass"),
        ({"count": 200, "slots": 200, "each": 500 * US}, "pass"),
        ({"count": 6, "slots": 2}, "violation"),
        ({"count": 6, "slots": 5}, "violation"),
        ({"count": 6, "slots": 5, "latency": 100 * MS}, "violation"),
        ({"count": 200, "slots": 199}, "violation"),
        ({"count": 256, "slots": 1}, "violation"),
    ],
    ids=str,
)
def test_at_once(jobs, expected):
    assert endings(Jobs, jobs) == {expected}


def test_functions_that_take_turns_keep_to_max_window():
    check = subject(Jobs, count=100, slots=1).check()
    assert max(each.seen.both_ns for each in check.evidence.trials) <= 1000 * MS


def test_a_fixed_cost_of_each_function_that_no_window_dwarfs_accuses_nothing():
    assert not endings(Jobs, {"count": 200, "slots": 200, "each": 2 * MS}) & {"pass", "violation"}


def test_a_fixed_cost_that_leaves_the_size_no_room_accuses_nothing():
    assert "violation" not in endings(Jobs, {"count": 200, "slots": 200, "each": 4 * MS})
