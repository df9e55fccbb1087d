import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.engine.devices import DEVICES
from tests.engine.harness import answers_of, decide, drive, ending, timed_by_us
from tests.model import MS, US, Device, S


@pytest.mark.parametrize("name", DEVICES)
def test_each_hard_device_gets_its_verdicts(name):
    device, *expected = DEVICES[name]
    for seed in range(3):
        found = [ending(decide(Device(seed, **device), c)) for c in ("does-not-wait", "waits")]
        assert found == expected, f"seed {seed}"


@pytest.mark.parametrize("trial", range(14, 46, 2))
def test_a_device_that_speeds_up_during_a_bet_is_still_convicted(trial):
    for seed in range(6):
        check = decide(Device(100 * seed + trial, faster_from=trial), "waits", replays=False)
        assert ending(check) == "violation"


def between(low, high):
    return st.floats(0, 1).map(lambda share: low * (high / low) ** share)


devices = st.fixed_dictionaries(
    {"seed": st.integers(0, 1 << 20), "largest": st.integers(0, 30).map(lambda n: 1 << n)},
    optional={
        "per_task": between(1, 5 * MS),
        "power": st.sampled_from([1, 2, 3]),
        "overhead": between(1 * US, 10 * MS),
        "read": between(1 * US, 10 * MS),
        "stalls": st.floats(0, 0.1),
        "jitter": st.floats(0, 0.2),
        "launch_share": st.floats(0, 0.7),
        "sleeps": st.booleans(),
    },
)


@given(devices)
def test_a_read_that_does_not_wait_is_never_accused(device):
    assert ending(decide(Device(**device))) != "violation"
    assert ending(decide(Device(**device), "waits")) != "pass"


@given(devices)
def test_a_read_that_waits_never_passes(device):
    assert ending(decide(Device(**device, waits=1))) != "pass"
    assert ending(decide(Device(**device, waits=1), "waits")) != "violation"


@given(devices, st.sampled_from([0, 1]))
def test_limits_are_kept(fields, waits):
    device = Device(**fields, waits=waits)
    decide(device, max_trials=120)
    assert 1 <= min(device.sizes) <= max(device.sizes) <= device.largest
    assert device.longest < 2 * S
    assert len(device.sizes) <= 120


def test_reads_are_spread_from_the_launch_until_a_wait_would_be_negligible():
    trials = decide(Device(jitter=0)).evidence.subjects
    shares = sorted(each.seen.lead_ns / each.figures.window_ns for each in trials)
    assert shares[0] < 0.001
    assert 0.7 < shares[-1] <= 0.875
    assert max(b - a for a, b in zip(shares, shares[1:])) < 0.1


def test_slow_idle_reads_clear_the_runtime():
    """From the moment of accusation every read is slow, whatever is in flight."""
    device = Device(waits=1)

    def answer(request):
        fields = answers_of(device)(request)
        if device.longest > 200 * MS and request.size == (1,):
            fields["read_ns"] = 1000 * MS
        return fields

    assert drive(answer).decision.verdict == "calibration-failure"


def test_a_window_made_of_queueing_is_not_believed():
    """Load arrives after the baseline, and every read then slips in before a late start."""
    device = Device(waits=1)

    def answer(request):
        device.late_start = 0 if request.phase in ("warm-up", "baseline") else 600 * US
        return answers_of(device)(request)

    assert ending(drive(answer)) == "violation"


@pytest.mark.parametrize("seed", range(12))
def test_queueing_that_spares_the_smallest_successor_is_not_believed_either(seed):
    """As in a process pool on a busy host: real work loses its turn, before and after."""
    device = Device(seed, waits=1, overhead=200 * US)

    def answer(request):
        turns = [device.random.choice([0, 3 * MS, 8 * MS]) * (request.size[0] > 1) for _ in "12"]
        device.late_start, device.late_flag = turns
        return answers_of(device)(request)

    assert ending(drive(answer)) == "violation"


def test_a_flag_that_is_always_done_is_a_bad_handle():
    answer = answers_of(Device())
    engine = drive(lambda r: answer(r) | {"pending_before": False, "pending_after": False})
    assert ending(engine) == "bad-handle"


@pytest.mark.parametrize(
    ("late_sleep", "beside_spinner", "in_process", "expected"),
    [
        (5 * MS, 400 * MS, True, "host-contention"),
        (5 * MS, 10 * MS, True, "violation"),
        (0, 400 * MS, True, "violation"),
        (5 * MS, 400 * MS, False, "violation"),
    ],
)
def test_contention_needs_both_a_late_sleep_and_a_slow_read_beside_a_spinner(
    late_sleep, beside_spinner, in_process, expected
):
    device = Device(waits=1)

    def answer(request):
        lead = request.lead_ns and request.lead_ns + late_sleep * (not request.idle)
        fields = timed_by_us(device, request, lead) | {"in_process": in_process, "times_blocked": 1}
        return fields | {"read_ns": beside_spinner} if request.crowded else fields

    assert ending(drive(answer)) == expected
    assert ending(drive(answer, "waits")) == expected.replace("violation", "pass")


def test_a_successor_that_never_lets_a_sleep_end_is_contention():
    device = Device()

    def answer(request):
        whole = request.size[0] * device.per_task * 1.5
        lead = request.lead_ns and request.lead_ns + whole
        return timed_by_us(device, request, lead)

    assert ending(drive(answer, largest=20_000)) == "host-contention"


def test_limits_end_the_check():
    assert ending(decide(Device(), max_trials=15)) == "trial-limit"
    assert ending(decide(Device(), time_limit_ns=3 * MS)) == "time-limit"


def test_calibrate_only_stops_before_the_evidence():
    engine = decide(Device(waits=1), calibrate_only=True)
    assert ending(engine) == "calibrated"
    assert not [o for o in engine.evidence.trials if o.request.phase == "evidence"]
    assert ending(decide(Device(largest=200, read=5 * MS), calibrate_only=True)) == "size-limit"


def test_ranks_are_sized_for_the_fastest_successor_and_the_slowest_read():
    ranks = [Device(1, per_task=4 * US), Device(2), Device(3, per_task=2 * US, read=300 * US)]
    engine = drive(lambda request: [answers_of(rank)(request) for rank in ranks])
    assert ending(engine) == "pass"
    assert min(t.request.size[0] for t in engine.evidence.tally.run) * US >= 10 * 300 * US


def test_one_waiting_rank_is_enough():
    ranks = [Device(1), Device(2, per_task=2 * US, waits=1), Device(3)]
    engine = drive(lambda request: [answers_of(rank)(request) for rank in ranks])
    assert ending(engine) == "violation"
    assert engine.evidence.held[0].held_ranks == (1,)


def test_one_rank_without_overlap_prevents_a_pass():
    ranks = [Device(1), Device(2, launch_share=1)]
    engine = drive(lambda request: [answers_of(rank)(request) for rank in ranks])
    assert ending(engine) == "launch-blocks"


@pytest.mark.parametrize("turns", [0, 2000], ids=["not counted", "many"])
@pytest.mark.parametrize(
    ("beside_spinner", "expected"), [(300 * MS, "host-contention"), (200 * US, "violation")]
)
def test_a_read_that_blocks_often_is_tried_beside_a_spinner(turns, beside_spinner, expected):
    """It may be made of turns for the GIL, or be a wait that polls."""
    device = Device(waits=1)

    def answer(request):
        fields = timed_by_us(device, request) | {"times_blocked": turns}
        return fields | {"read_ns": beside_spinner} if request.crowded else fields

    assert ending(drive(answer)) == expected


@pytest.mark.parametrize(
    ("hogs", "largest", "beside_spinner", "expected"),
    [
        (True, 500, 5 * MS, "host-contention"),
        (True, 100, 5 * MS, "host-contention"),
        (True, 100, 10 * US, "violation"),
        (False, 500, 5 * MS, "violation"),
    ],
)
def test_a_short_successor_that_runs_whole_while_we_nap(hogs, largest, beside_spinner, expected):
    device = Device(waits=1)

    def answer(request):
        naps = hogs and request.lead_ns and not request.idle and len(device.sizes) % 2
        lead = 900 * US if naps else 0
        fields = timed_by_us(device, request, lead) | {"times_blocked": 1}
        return fields | {"read_ns": beside_spinner} if request.crowded else fields

    assert ending(drive(answer, largest=largest)) == expected


@pytest.mark.parametrize("seed", range(20))
def test_jitter_does_not_hide_a_successor_that_needs_polling(seed):
    assert (
        ending(decide(Device(seed, needs_polling=True, jitter=0.5, largest=3000)))
        == "needs-polling"
    )
