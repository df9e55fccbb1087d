import itertools

import pytest

from tests.engine.harness import drive, ending, report_of
from tests.model import MS, US

WINDOW = 80 * US


def runtime(
    waits=lambda: False, timeout=float("inf"), leaks=False, blocks=False, starts=0, **extra
):
    """Answers for a gated successor, whose read may wait for it up to a timeout."""

    def answer(request):
        fields = {"read_ns": 5 * US, "remaining_ns": WINDOW, "lead_ns": request.lead_ns, **extra}
        pending = not request.idle and not (leaks and request.lead_ns > WINDOW)
        fields |= {"pending_before": pending, "pending_after": pending}
        if request.hold_ns and blocks:
            forced = {"launch_ns": request.launch_hold_ns, "gate_forced": "before-read"}
            return fields | forced | {"pending_before": False, "pending_after": False}
        if request.hold_ns and pending and request.lead_ns >= starts and waits():
            if timeout < request.hold_ns:
                return fields | {"read_ns": timeout}
            forced = {"read_ns": request.hold_ns, "gate_forced": "during-read"}
            return fields | forced | {"pending_after": False}
        return fields

    return answer


def always():
    return True


def one_in(count, *, inverted=False):
    turns = itertools.count(1)
    return lambda: (next(turns) % count == 0) != inverted


@pytest.mark.parametrize(
    ("make", "does_not_wait", "waits"),
    [
        (lambda: runtime(), "pass", "violation"),
        (lambda: runtime(always), "violation", "pass"),
        (lambda: runtime(one_in(8)), "violation", "violation"),
        (lambda: runtime(one_in(6, inverted=True)), "violation", "violation"),
        (lambda: runtime(always, starts=WINDOW / 2), "violation", "violation"),
        (lambda: runtime(always, timeout=40 * MS), "pass", "violation"),
        (lambda: runtime(leaks=True), "gate-does-not-hold", "gate-does-not-hold"),
        (lambda: runtime(blocks=True), "launch-blocks", "launch-blocks"),
    ],
)
def test_gated_endings(make, does_not_wait, waits):
    assert ending(drive(make(), gated=True)) == does_not_wait
    assert ending(drive(make(), "waits", gated=True)) == waits


def test_a_pass_needs_every_clean_read():
    assert len(drive(runtime(), gated=True).evidence.tally.run) == 20
    assert len(drive(runtime(always), "waits", gated=True).evidence.tally.run) >= 20


@pytest.mark.parametrize(("outlasted", "expected"), [(30, "violation"), (4, "late-flag")])
def test_a_read_must_wait_for_what_comes_after_the_gate(outlasted, expected):
    def answer(request):
        fields = runtime(always)(request)
        rest = {"pending_after": True, "remaining_ns": outlasted * MS}
        return fields | rest if "gate_forced" in fields else fields

    assert ending(drive(answer, "waits", gated=True)) == expected


def test_a_read_that_gives_up_before_a_long_deadline_does_not_wait():
    assert ending(drive(runtime(always, timeout=400 * MS), "waits", gated=True)) == "violation"


def test_a_violation_rests_on_deadlines_beyond_any_time_slice():
    held = drive(runtime(always), gated=True).evidence.held
    assert len(held) >= 3
    assert min(each.request.hold_ns for each in held) > 200 * MS


@pytest.mark.parametrize("every", [18, 19, 20])
def test_an_early_return_that_is_too_rare_to_convict_is_no_pass(every):
    assert ending(drive(runtime(one_in(every, inverted=True)), "waits", gated=True)) != "pass"


def test_early_returns_only_at_the_launch_name_started():
    engine = drive(runtime(always, starts=WINDOW / 2), "waits", gated=True)
    assert "started=" in str(report_of(engine))
    assert "started=" not in str(report_of(drive(runtime(), "waits", gated=True)))


def test_stalled_launches_are_no_failure_unless_they_keep_stalling():
    free, blocked, stalls = runtime(), runtime(blocks=True), one_in(3, inverted=True)
    engine = drive(lambda request: (blocked if stalls() else free)(request), gated=True)
    assert ending(engine) == "pass"


def test_reads_that_turn_slow_whatever_is_in_flight_are_no_violation():
    waiting = runtime(always, timeout=900 * MS)

    def answer(request):
        return waiting(request) | ({"read_ns": 900 * MS} if request.phase == "control" else {})

    assert ending(drive(answer, gated=True)) != "violation"


@pytest.mark.parametrize("claim", ["does-not-wait", "waits"])
def test_a_gate_that_spins_is_contention(claim):
    waiting = runtime(always, in_process=True)

    def answer(request):
        late = {"lead_ns": request.lead_ns + 5 * MS}
        return waiting(request) | late | ({"read_ns": 300 * MS} if request.crowded else {})

    assert ending(drive(answer, claim, gated=True)) == "host-contention"


def test_calibrate_only():
    assert ending(drive(runtime(always), gated=True, calibrate_only=True)) == "calibrated"


@pytest.mark.parametrize(("claim", "waits"), [("does-not-wait", bool), ("waits", always)])
def test_the_gate_is_proved_three_times_even_for_a_single_trial(claim, waits):
    third = one_in(3)

    def answer(request):
        return runtime(waits, leaks=request.hold_ns and third())(request)

    assert ending(drive(answer, claim, gated=True, trials=1)) == "gate-does-not-hold"


def test_deadlines_allow_for_a_slow_read_and_a_slow_launch():
    engine = drive(runtime(read_ns=100 * MS, launch_ns=100 * MS), gated=True)
    assert ending(engine) == "pass"
    for each in engine.evidence.tally.run:
        assert min(each.request.hold_ns, each.request.launch_hold_ns) > 300 * MS


def test_a_control_a_little_slower_than_idle_clears_nobody():
    waiting = runtime(always)

    def answer(request):
        return waiting(request) | ({"read_ns": 5 * MS} if request.phase == "control" else {})

    assert ending(drive(answer, gated=True)) == "violation"


@pytest.mark.parametrize("claim", ["does-not-wait", "waits"])
def test_a_long_successor_is_not_taken_for_a_held_one(claim):
    def unheld(request):
        pending = not request.idle and request.lead_ns < 5 * MS
        fields = {"read_ns": 5 * US, "lead_ns": request.lead_ns, "remaining_ns": 5 * MS * pending}
        return fields | {"pending_before": pending, "pending_after": pending}

    assert ending(drive(unheld, claim, gated=True)) == "gate-does-not-hold"


def test_an_early_return_convicts_only_once_the_gate_is_proved():
    second = one_in(2)
    engine = drive(lambda r: runtime(leaks=r.hold_ns and second())(r), "waits", gated=True)
    assert ending(engine) == "gate-does-not-hold"
