"""When the experiment changes the size, and what that costs in virtual time."""

import itertools
from dataclasses import replace
from statistics import median

import pytest

from calibrate._claims.placement import MIDDLE
from calibrate._engine.fit import calibration
from tests.engine.devices import DEVICES
from tests.engine.harness import answers_of, decide, drive, ending, timed_by_us
from tests.model import MS, US, Device, S


@pytest.mark.parametrize(
    ("name", "claim", "trials", "milliseconds"),
    [
        ("ordinary", "does-not-wait", 35, 13),
        ("tight", "does-not-wait", 36, 2.2),
        ("cubic", "does-not-wait", 45, 45),
        ("noisy", "does-not-wait", 120, 500),
        ("contended", "does-not-wait", 60, 3200),
        ("read grows", "does-not-wait", 80, 600),
        ("waits", "does-not-wait", 70, 1500),
        ("waits", "waits", 42, 1500),
        ("ordinary", "waits", 50, 1400),
        ("launch blocks", "does-not-wait", 26, 1000),
    ],
)
def test_the_median_cost(name, claim, trials, milliseconds):
    devices = [Device(seed, **DEVICES[name][0]) for seed in range(7)]
    for device in devices:
        decide(device, claim)
    assert median(len(device.sizes) for device in devices) <= trials
    assert median(device.elapsed for device in devices) <= milliseconds * MS


def test_a_stall_after_clean_reads_does_not_lengthen_the_window_again():
    device, turns = Device(contention=200 * US), itertools.count()

    def answer(request):
        fields = timed_by_us(device, request)
        if request.phase == "evidence" and next(turns) == 12:
            fields["read_ns"] += round(50 * MS)
        return fields

    engine = drive(answer)
    assert ending(engine) == "pass"
    assert engine.evidence.slow[-1].figures.delay_ns > 49 * MS
    assert engine.evidence.level.window_ns < 5 * MS


def test_a_wait_for_a_share_of_an_uneven_window_is_not_taken_for_a_bounded_delay():
    """The reads in the middle get the longer windows, and so wait as long as the early ones."""
    device = Device(waits=1, waits_for=0.25, jitter=0)

    def answer(request):
        device.overhead = 20 * US + request.lead_ns * (request.position == MIDDLE)
        return timed_by_us(device, request)

    assert ending(drive(answer, largest=50_000)) == "size-limit"


@pytest.mark.parametrize("name", ["much contended", "contended late"])
def test_a_delay_that_was_found_bounded_stays_so_while_the_window_jitters(name):
    seeds = (12, 15, 30, 38, 45, 200, 211, 420, 424)
    assert {ending(decide(Device(seed, **DEVICES[name][0]))) for seed in seeds} == {"pass"}


def test_the_margin_is_over_the_reads_beside_the_successor():
    assert decide(Device(contention=8 * US), margin=1000).evidence.level.window_ns > 17 * MS


def test_a_coarse_sleep_enlarges_the_window():
    device = Device()
    engine = drive(lambda r: device.answer(r.size[0], r.idle, r.lead_ns and r.lead_ns + 2 * MS))
    assert ending(engine) == "pass"
    assert 2 * MS <= engine.evidence.level.window_ns <= 20 * MS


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
    assert engine.evidence.span_ns(engine.evidence.level) <= 1e9


def test_waits_does_not_pass_on_its_last_two_reads_returning_early():
    device = Device(waits=1, largest=9000)

    def answer(request):
        device.waits = len(device.sizes) < before_the_last_two
        return answers_of(device)(request)

    before_the_last_two = len(decide(Device(waits=1, largest=9000), "waits").evidence.trials) - 2
    assert ending(drive(answer, "waits", largest=9000)) != "pass"


def test_waits_cannot_accuse_without_a_smaller_size_to_compare():
    engine = drive(answers_of(Device()), "waits", smallest=9000, largest=9000)
    assert ending(engine) == "size-limit"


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
    """The largest window is only just long enough, so a check is undecided now and then."""
    fields = {"waits": 0.4, "contention": 89 * MS, "launch_share": 0.29, "read_per_task": 22}
    endings = [ending(decide(Device(seed, **fields))) for seed in range(10)]
    assert {*endings} <= {"violation", "size-limit"}
    assert endings.count("violation") >= 8


@pytest.mark.parametrize("seed", range(3))
def test_a_read_that_fills_much_of_the_window_still_lets_the_successor_start(seed):
    assert ending(decide(Device(seed, waits=1, late_start=500 * US, read_per_task=400))) != "pass"


@pytest.mark.parametrize("seed", range(2))
def test_slow_reads_always_ask_for_a_longer_window(seed):
    assert (
        ending(decide(Device(seed, contention=550 * US, faster_from=23, read_per_task=13)))
        == "pass"
    )


def test_a_window_that_shrinks_towards_the_overhead_is_enlarged_again():
    run = decide(Device(faster_from=20, overhead=200 * US)).evidence.tally.run
    assert min(each.request.window_ns for each in run) > 4 * 200 * US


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
        {"sleeps": False, "faster_from": 36, "read_per_task": 52, "largest": 12_000},
        {"launch_share": 0.36, "faster_from": 26, "largest": 120_000},
        {"contention": 175 * MS},
    ],
)
def test_waits_convicts_a_read_that_only_seems_to_wait(fields):
    assert ending(decide(Device(**fields), "waits")) == "violation"


def test_a_profile_with_a_long_window_leaves_time_to_pass():
    contended = replace(
        calibration(decide(Device()).evidence),
        size=(800_000,),
        window_ns=0.8 * S,
        read_latency_ns=60 * MS,
    )
    engine = decide(Device(), profile=contended, time_limit_ns=10 * S)
    assert ending(engine) == "pass"
    assert engine.evidence.level.window_ns < 2 * MS


def test_a_profile_that_falls_short_is_not_tried_again_one_task_larger():
    for seed in range(40):
        fields = {"overhead": 100 * US, "jitter": 0.15}
        hint = calibration(decide(Device(seed, per_task=5 * US, **fields)).evidence)
        found = decide(Device(seed + 1000, per_task=3.5 * US, **fields), profile=hint)
        sizes = list(found.evidence.levels)
        assert all(larger[0] > 1.1 * smaller[0] for smaller, larger in zip(sizes, sizes[1:]))


def disturbed_in_a_long_read(disturb):
    """A `waits` check, in which `disturb` rewrites the first read of a long window."""
    device, disturbed = Device(waits=1), []

    def answer(request):
        fields = answers_of(device)(request)
        if request.phase == "evidence" and fields["read_ns"] > 150 * MS and not disturbed:
            disturbed.append(request)
            return fields | disturb(fields["read_ns"])
        return fields

    return drive(answer, "waits")


@pytest.mark.parametrize(
    ("disturb", "long_reads"),
    [
        (lambda ns: {"read_ns": 10_000, "pending_after": True, "remaining_ns": ns}, 26),
        (lambda ns: {"read_ns": 10_000, "pending_before": False, "lead_ns": ns}, 3),
    ],
    ids=["returns early", "comes too late"],
)
def test_waits_gathers_again_if_a_long_read_is_not_clean(disturb, long_reads):
    engine = disturbed_in_a_long_read(disturb)
    assert ending(engine) == "pass"
    assert sum(each.seen.read_ns > 50 * MS for each in engine.evidence.tally.run) >= long_reads


def test_waits_does_not_pass_on_a_read_that_is_slow_by_itself_at_that_size():
    assert ending(decide(Device(read_per_task=1200), "waits")) == "size-limit"


def test_a_correct_read_passes_in_a_window_that_outgrows_late_load():
    device = Device()

    def answer(request):
        device.late_start = 0 if request.phase in ("warm-up", "baseline") else 600 * US
        return answers_of(device)(request)

    engine = drive(answer)
    assert ending(engine) == "pass"
    assert engine.evidence.level.window_ns > 2 * 600 * US


def test_a_correct_read_passes_in_a_window_that_outgrows_queueing():
    device = Device()

    def answer(request):
        device.late_start = 3 * MS * (request.size[0] > 1 and len(device.sizes) % 4 > 0)
        return answers_of(device)(request)

    engine = drive(answer)
    assert ending(engine) == "pass"
    assert engine.evidence.level.window_ns > 2 * 3 * MS


@pytest.mark.parametrize("seed", range(1, 5))
def test_waits_gives_up_on_a_read_whose_own_cost_outlasts_the_successor(seed):
    device = Device(seed, waits=1, read_per_task=400, launch_share=0.74)
    assert ending(decide(device, "waits")) == "size-limit"


@pytest.mark.parametrize(("waits", "verdict"), [(0, "pass"), (1, "violation")])
def test_a_fixed_latency_does_not_leave_the_size_untried(waits, verdict):
    engine = decide(Device(waits=waits, late_start=250 * MS))
    assert ending(engine) == verdict
    assert engine.evidence.size[0] * US >= 200 * MS


@pytest.mark.parametrize(("sleep", "expected"), [(20, "violation"), (300, "violation")])
def test_a_read_that_only_sleeps_does_not_wait(sleep, expected):
    device = Device()

    def answer(request):
        fields = timed_by_us(device, request)
        left = fields["remaining_ns"] - sleep * MS
        asleep = {"read_ns": sleep * MS, "remaining_ns": max(0, left), "pending_after": left > 0}
        return fields | asleep if fields["pending_before"] else fields

    assert ending(drive(answer, "waits")) == expected
    assert ending(drive(answer, "waits", largest=5000)) == "size-limit"


@pytest.mark.parametrize("seed", [*range(30), 900164, 900647, 901604, 901799, 921923, 921980])
def test_jitter_does_not_carry_a_successor_far_past_max_window(seed):
    device = Device(seed, waits=1, waits_for=0.25, jitter=0.3)
    assert ending(decide(device, replays=False)) in ("violation", "size-limit")
    assert device.longest < 1.8 * S


def test_a_shorter_window_is_not_given_up_on_before_it_has_been_slow():
    device = Device(933925, waits=1, waits_for=0.25, jitter=0.25)
    assert ending(decide(device)) in ("violation", "size-limit")
