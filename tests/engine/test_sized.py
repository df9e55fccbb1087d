"""Verdicts that depend on the size, in virtual time."""

import pytest

from tests.engine.harness import answers_of, decide, drive, ending, timed_by_us
from tests.model import MS, US, Device, S


def test_a_coarse_sleep_still_finds_a_window():
    device = Device()
    engine = drive(lambda r: device.answer(r.size[0], r.idle, r.lead_ns and r.lead_ns + 16 * MS))
    assert ending(engine) == "pass"


@pytest.mark.parametrize(("long_waits", "expected"), [(1, "pass"), (2, "too-noisy")])
def test_long_waits_that_then_stop(long_waits, expected):
    device, long_reads = Device(waits=1), []

    def answer(request):
        fields = answers_of(device)(request)
        long_reads.extend([request] * (fields["read_ns"] > 201 * MS))
        device.waits = len(long_reads) < long_waits
        return fields

    assert ending(drive(answer)) == expected


def test_a_device_that_slows_down_is_brought_back_within_max_window():
    device = Device(read=30 * MS)

    def answer(request):
        device.per_task = (1 if len(device.sizes) < 25 else 3) * US
        return answers_of(device)(request)

    engine = drive(answer)
    assert ending(engine) == "pass"
    assert engine.evidence.work_ns(engine.evidence.level) <= S


def test_at_the_limit_slow_reads_beside_late_sleeps_are_contention():
    device = Device(waits=0.4)

    def answer(request):
        lead = request.lead_ns and request.lead_ns + 2 * MS
        return timed_by_us(device, request, lead)

    assert ending(drive(answer, largest=7000)) == "host-contention"


def test_two_stalled_controls_do_not_end_a_bet_at_the_limit():
    device, stalls = Device(waits=1, sleeps=False), [3 * MS] * 2

    def answer(request):
        fields = answers_of(device)(request)
        if request.phase == "control" and request.bar_ns and stalls:
            fields["read_ns"] += round(stalls.pop())
        return fields

    assert ending(drive(answer, largest=100)) == "violation"
    assert not stalls


def test_occasional_waits_stand_out_from_long_contention():
    """The largest window is only just long enough, so a check is often undecided."""
    fields = {"waits": 0.4, "contention": 89 * MS, "launch_share": 0.29, "read_per_task": 22}
    endings = [ending(decide(Device(seed, **fields))) for seed in range(10)]
    assert {*endings} <= {"violation", "size-limit"}
    assert "violation" in endings


@pytest.mark.parametrize("seed", range(3))
def test_a_read_that_fills_much_of_the_window_still_lets_the_successor_start(seed):
    assert ending(decide(Device(seed, waits=1, late_start=500 * US, read_per_task=400))) != "pass"


@pytest.mark.parametrize("seed", range(2))
def test_slow_reads_always_ask_for_a_longer_window(seed):
    assert (
        ending(decide(Device(seed, contention=550 * US, faster_from=23, read_per_task=13)))
        == "pass"
    )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "fields",
    [
        {"contention": 14 * MS, "late_start": 380 * US, "read_per_task": 330},
        {"overhead": 1.7 * US, "read_per_task": 180},
    ],
)
def test_a_read_that_grows_in_a_window_of_overhead_is_not_accused(fields, seed):
    assert ending(decide(Device(seed, **fields))) != "violation"


@pytest.mark.parametrize(
    "fields",
    [
        {"launch_share": 0.36, "faster_from": 26, "largest": 120_000},
        {"contention": 175 * MS},
    ],
)
def test_waits_convicts_a_read_that_only_seems_to_wait(fields):
    assert ending(decide(Device(**fields), "waits")) == "violation"


@pytest.mark.parametrize("seed", range(10))
def test_waits_does_not_pass_once_the_work_has_become_too_short_to_convict(seed):
    device = Device(seed, sleeps=False, faster_from=36, read_per_task=52, largest=12_000)
    assert ending(decide(device, "waits")) in ("violation", "too-noisy")


def test_waits_does_not_pass_on_a_read_that_is_slow_by_itself_at_that_size():
    assert ending(decide(Device(read_per_task=1200), "waits")) == "size-limit"


@pytest.mark.parametrize("seed", range(1, 5))
def test_waits_gives_up_on_a_read_whose_own_cost_outlasts_the_successor(seed):
    device = Device(seed, waits=1, read_per_task=400, launch_share=0.74)
    assert ending(decide(device, "waits")) == "size-limit"


@pytest.mark.parametrize(("waits", "verdict"), [(0, "pass"), (1, "violation")])
def test_a_fixed_latency_does_not_leave_the_size_untried(waits, verdict):
    engine = decide(Device(waits=waits, late_start=250 * MS))
    assert ending(engine) == verdict
    assert engine.evidence.size[0] * US >= 200 * MS


@pytest.mark.parametrize("sleep", [20, 300, 450])
def test_a_read_that_only_sleeps_does_not_wait(sleep):
    device = Device()

    def answer(request):
        fields = timed_by_us(device, request)
        left = fields["remaining_ns"] - sleep * MS
        asleep = {"read_ns": sleep * MS, "remaining_ns": max(0, left), "pending_after": left > 0}
        return fields | asleep if fields["pending_before"] else fields

    assert ending(drive(answer, "waits")) == "violation"


@pytest.mark.parametrize("seed", [*range(30), 900164, 900647, 901604, 901799, 921923, 921980])
def test_jitter_does_not_carry_a_successor_far_past_max_window(seed):
    device = Device(seed, waits=1, waits_for=0.25, jitter=0.3)
    assert ending(decide(device, replays=False)) in ("violation", "size-limit")
    assert device.longest < 1.8 * S


def test_a_shorter_window_is_not_given_up_on_before_it_has_been_slow():
    device = Device(933925, waits=1, waits_for=0.25, jitter=0.25)
    assert ending(decide(device)) in ("violation", "size-limit")


def outlasted_by(left_ns, *, chance=1.0, queued_ns=0, **limits):
    """A read that waits for all but the end of the work."""
    device = Device(waits=1)

    def answer(request):
        fields = timed_by_us(device, request)
        if fields["pending_before"] and device.random.random() < chance:
            left = {"remaining_ns": left_ns + 10 * US, "drain_queued_ns": queued_ns}
            return fields | left | {"pending_after": True}
        return fields

    return drive(answer, "waits", **limits)


@pytest.mark.parametrize(
    ("left", "within", "expected"),
    [
        (0.3, None, "pass"),
        (4, None, "late-flag"),
        (4, 6, "pass"),
        (4, 2, "violation"),
        (14, None, "violation"),
        (60, None, "violation"),
        (60, 80, "pass"),
    ],
)
def test_waits_never_dwarfs_what_is_left(left, within, expected):
    engine = outlasted_by(left * MS, within_ns=within and within * MS)
    assert ending(engine) == expected
    assert ("within=" in (engine.decision.advice or "")) == (expected == "late-flag")


def test_what_is_left_is_excused_where_the_work_lacked_a_core():
    assert ending(outlasted_by(14 * MS, queued_ns=13.5 * MS, chance=0.3)) == "pass"


def test_work_that_is_always_unfinished_is_no_pass_however_much_it_lacked_a_core():
    assert ending(outlasted_by(60 * MS, queued_ns=59.5 * MS)) == "host-contention"


def test_one_early_return_rules_out_a_pass():
    engine = outlasted_by(20 * MS, chance=0.04, trials=100)
    assert engine.evidence.slow
    assert ending(engine) != "pass"


def test_a_read_may_outlast_the_work_by_any_time():
    device = Device(waits=1)

    def settles(request):
        fields = timed_by_us(device, request)
        return fields | {"read_ns": fields["read_ns"] + request.size[0] * 700}

    assert ending(drive(settles, "waits")) == "pass"


@pytest.mark.parametrize(
    ("patience", "cpu_ns", "expected"),
    [(70, 20 * US, "violation"), (150, 20 * US, "violation"), (150, 0, "size-limit")],
    ids=["asleep", "asleep for long", "unknown"],
)
def test_a_wait_with_a_timeout_is_no_contention(patience, cpu_ns, expected):
    device = Device(contention=patience * MS)
    engine = drive(lambda r: timed_by_us(device, r) | {"cpu_ns": cpu_ns, "times_blocked": 1})
    assert ending(engine) == expected
