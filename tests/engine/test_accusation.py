"""Trials are `(lead, delay, time left after)`, in milliseconds."""

import itertools
from dataclasses import replace

import pytest

from calibrate._engine.accusation import cross_examine, host_contention
from calibrate._engine.records import Request
from tests.engine.harness import measurement, play, round_of

WAIT, FREE, QUICK = (0, 300, 0), (0, 0, 300), (0, 0, 0.1)


def examined(trials, controls, more=(WAIT,), claim="does-not-wait", smallest=QUICK, earlier=()):
    """The ending, and the phases of the trials that it took."""
    ledger, reads = round_of(trials, claim, earlier=earlier)
    ledger.enter(Request((1,), "baseline"), (measurement(*smallest),))
    answers = {"control": iter(controls), "evidence": itertools.cycle(more)}
    steps = cross_examine(ledger, reads, list(reads.suspects), at_limit=False)
    decision, requests = play(steps, lambda r: measurement(*next(answers[r.phase])))
    return decision and (decision.cause or decision.verdict), requests


def cycle(*trials):
    return itertools.cycle(trials)


def test_controls_are_run_until_chance_is_ruled_out():
    ending, requests = examined([WAIT] * 3, cycle(QUICK))
    assert (ending, {(r.phase, r.idle) for r in requests}) == ("violation", {("control", False)})
    assert len(requests) == 16  # C(3 + 17, 3) is the first over 1,000


@pytest.mark.parametrize(("earlier", "fresh"), [(QUICK, 3), ((0, 0, 90), 16)])
def test_only_trials_in_much_smaller_windows_are_controls(earlier, fresh):
    assert len(examined([WAIT] * 3, cycle(QUICK), earlier=[earlier] * 30)[1]) == fresh


def test_idle_reads_are_the_controls_where_the_smallest_window_is_long():
    ending, requests = examined([WAIT] * 3, cycle((0, 0, 0)), smallest=WAIT)
    assert (ending, {r.idle for r in requests}) == ("violation", {True})


@pytest.mark.parametrize(
    ("controls", "ending"),
    [
        (cycle(QUICK, QUICK, QUICK, QUICK, QUICK, (0, 130, 0)), "violation"),
        (cycle((0, 130, 0), QUICK, QUICK), "too-noisy"),
        (cycle(QUICK, QUICK, (0, 110, 0)), "violation"),
        (cycle((0, 130, 0)), "too-noisy"),
    ],
)
def test_long_controls_speak_for_the_runtime(controls, ending):
    assert examined([WAIT] * 3, controls)[0] == ending


def test_old_controls_do_not_outvote_fresh_ones():
    ending, requests = examined([WAIT] * 9, cycle((0, 130, 0)), earlier=[QUICK] * 40)
    assert ending == "too-noisy"
    assert len(requests) < 100


def test_one_short_control_does_not_outvote_the_other_fresh_ones():
    slowed = cycle((0, 130, 0), (0, 130, 0), QUICK)
    assert examined([WAIT] * 9, slowed, earlier=[QUICK] * 12)[0] == "too-noisy"


def test_a_few_long_controls_do_not_end_the_examination():
    controls = itertools.chain([(0, 130, 0)] * 3, cycle(QUICK))
    assert examined([WAIT] * 3, controls)[0] == "violation"


def test_a_long_control_calls_for_more_reads():
    ending, requests = examined([WAIT] * 3, itertools.chain([(0, 130, 0)], cycle(QUICK)))
    assert (ending, requests[3].phase) == ("violation", "evidence")


def test_reads_beside_a_spinning_thread_are_no_controls():
    ledger, reads = round_of([WAIT] * 3)
    for _ in range(20):
        crowded = Request((1,), "diagnosis", idle=True, crowded=True)
        ledger.enter(crowded, (measurement(*QUICK),))
    steps = cross_examine(ledger, reads, reads.suspects, at_limit=False)
    assert len(play(steps, lambda _: measurement(*QUICK))[1]) == 17


def test_a_short_window_that_varies_is_no_device_speeding_up():
    trials = [(0, 0, 20)] * 20 + [(0, 20, 0)] * 3
    more = [(0, 0, 9)] * 6 + [(0, 20, 0)] * 3
    assert examined(trials, cycle(QUICK), more)[0] == "violation"


def test_controls_are_compared_with_the_typical_read_and_not_the_longest():
    trials = [(0, 50, 0)] * 7 + [(0, 150, 0)] * 3
    assert examined(trials, cycle((0, 35, 0)))[0] == "too-noisy"


def test_for_waits_controls_are_compared_with_the_early_reads():
    trials, late_flag = [(0, 0, 5)] * 4 + [(3, 0, 2)] * 8, (0, 0, 2)
    assert examined(trials, cycle(late_flag), [(0, 0, 5)], "waits", late_flag)[0] == "violation"


@pytest.mark.parametrize(
    ("claim", "trials", "at_limit", "words"),
    [
        ("does-not-wait", [WAIT] * 3, False, "it grew with the window"),
        ("does-not-wait", [WAIT, (0, 400, 0), WAIT], True, "there is, the longest 400 ms"),
        ("waits", [FREE] * 3, False, "does not wait for the successor"),
    ],
)
def test_a_violation_says_what_convicted(claim, trials, at_limit, words):
    ledger, reads = round_of(trials, claim)
    steps = cross_examine(ledger, reads, reads.suspects, at_limit=at_limit)
    assert words in play(steps, lambda _: measurement(*QUICK))[0].summary


def test_too_few_long_reads_leave_the_matter_open():
    assert examined([WAIT] * 3 + [FREE] * 20, cycle(QUICK), more=[FREE])[0] is None


def test_rare_long_reads_are_sought_until_they_convict():
    assert (
        examined([WAIT] * 3 + [FREE] * 20, cycle(QUICK), more=[FREE] * 3 + [WAIT])[0] == "violation"
    )


def test_a_device_that_speeds_up_leaves_the_matter_open_at_once():
    ending, requests = examined([FREE] * 20 + [WAIT] * 3, cycle(QUICK), more=[(0, 70, 0)])
    assert ending is None
    assert sum(request.phase == "evidence" for request in requests) <= 4


@pytest.mark.parametrize(("flag", "ending"), [(2, "violation"), (4, "size-has-no-effect")])
def test_for_waits_the_time_left_must_outgrow_the_smallest_sizes(flag, ending):
    trials = [(0, 0, 5)] * 6 + [(3, 0, 2)] * 6
    late_flag = (0, 0, flag)
    assert examined(trials, cycle(late_flag), [(0, 0, 5)], "waits", late_flag)[0] == ending


@pytest.mark.parametrize(
    ("read", "late_sleep", "beside_spinner", "contention"),
    [(12, 5, 0, True), (20, 5, 6, False), (20, 5, 7, True), (12, 0.5, 99, False)],
)
def test_host_contention(read, late_sleep, beside_spinner, contention):
    ledger, _ = round_of([])
    seen = replace(measurement(1 + late_sleep, read, 0), in_process=True)
    long = [ledger.enter(Request((9,), "evidence", lead_ns=1_000_000), (seen,))]
    spinners = iter([0, beside_spinner, 0, 0])

    def answer(request):
        assert request.crowded
        return measurement(0, next(spinners), 0)

    assert bool(play(host_contention(ledger, (9,), long), answer)[0]) is contention
