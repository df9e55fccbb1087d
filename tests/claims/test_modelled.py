"""The claims about a call or a pair, and repeated reads, decided in virtual time."""

import itertools
import math
import random
from dataclasses import replace

import pytest

from calibrate._model.measurements import Pair
from calibrate._model.request import BOTH, BOTH_REVERSED, COLD, FIRST, SECOND
from tests.engine.harness import drive, ending, report_of
from tests.hosts import Host
from tests.model import MS, US
from tests.subjects import Activities, Call, Heartbeat, LoopStall


def subject(kind, seed=0, blind=False, **settings):
    host = Host(seed)
    host.queued = None if blind else 0
    return kind(host, seed, **{"faulty": 1, "contention": 0} | settings)


def altered(model, alter, **limits):
    """`alter` takes a request and its measurement, and gives the fields to change."""

    def answer(request):
        seen = model.answer(request)
        return replace(seen, **alter(request, seen))

    return drive(answer, model.claim, **limits)


@pytest.mark.parametrize("blind", [False, True])
@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ({"share": 0}, "pass"),
        ({"share": 0.05}, "pass"),
        ({"share": 0, "stall": 6 * MS}, "pass"),
        ({"share": 0, "latency": 250 * MS}, "pass"),
        ({"share": 0.15}, "violation"),
        ({"share": 1}, "violation"),
        ({"share": 0.9, "faulty": 0.4}, "violation"),
        ({"share": 0.35, "latency": 250 * MS}, "violation"),
        ({"share": 0, "stall": 15 * MS}, "violation"),
        ({"share": 0, "stall": 15 * MS, "latency": 300 * MS}, "violation"),
        ({"share": 0, "stall": 40 * MS, "faulty": 0.25}, "violation"),
        ({"share": 0, "tick": 15.6 * MS}, "host-contention"),
        ({"share": 0, "stall": 25 * MS, "tick": 15.6 * MS}, "violation"),
    ],
    ids=str,
)
def test_heartbeat_endings(call, expected, blind):
    assert {ending(subject(Heartbeat, seed, blind, **call).check()) for seed in range(2)} == {
        expected
    }


@pytest.mark.parametrize("blind", [False, True])
@pytest.mark.parametrize(("stall", "expected"), [(5 * MS, "pass"), (25 * MS, "violation")])
def test_with_no_size_only_a_long_stall_counts(stall, expected, blind):
    assert ending(subject(LoopStall, blind=blind, stall=stall).check()) == expected


@pytest.mark.parametrize(
    ("stall", "within", "expected"), [(25, 30, "pass"), (35, 30, "violation"), (4, 2, "violation")]
)
@pytest.mark.parametrize("kind", [LoopStall, Heartbeat])
def test_within_replaces_the_tolerated_stall(kind, stall, within, expected):
    model = subject(kind, share=0, stall=stall * MS)
    assert ending(model.check(within_ns=within * MS)) == expected


@pytest.mark.parametrize(("largest", "expected"), [(20_000, "pass"), (1 << 20, "violation")])
def test_a_whole_call_may_hold_for_up_to_within(largest, expected):
    check = subject(Heartbeat, share=1).check(largest=largest, within_ns=30 * MS)
    assert ending(check) == expected


@pytest.mark.parametrize(("within", "expected"), [(None, "pass"), (15 * MS, "violation")])
def test_a_small_share_of_a_long_call_is_a_fault_only_over_within(within, expected):
    assert ending(subject(Heartbeat, share=0.06).check(within_ns=within)) == expected


def test_a_small_share_of_the_smallest_size_is_no_fixed_cost():
    assert ending(subject(Heartbeat, share=0.06).check(smallest=300_000, largest=330_000)) == "pass"


@pytest.mark.parametrize(
    ("latency", "stall", "within", "expected"),
    [
        (0, 0.5, None, "pass"),
        (0, 5, None, "size-limit"),
        (0, 5, 2, "violation"),
        (0, 5, 8, "pass"),
        (5, 1, None, "pass"),
        (1100, 0, None, "pass"),
        (0, 1100, None, "violation"),
        (0, 10_000, None, "violation"),
    ],
)
def test_a_call_with_no_dose_lasts_as_long_as_it_lasts(latency, stall, within, expected):
    model = subject(LoopStall, latency=latency * MS, stall=stall * MS)
    assert ending(model.check(within_ns=within and within * MS)) == expected


def test_a_pass_gives_the_longest_gap():
    check = subject(LoopStall, stall=7 * MS, faulty=0.3).check()
    assert "its longest block was 7 ms" in check.decision.summary


def test_stalls_do_not_convict_a_hold_that_is_just_within_its_bound():
    def lengthened(request, seen):  # by a stall that falls in the hold, planted or not
        held = request.planted_ns if request.is_stand_in else 27 * MS
        return {"gap_ns": held + 8 * MS * (chance.random() < 0.3), "call_ns": 50 * MS}

    for seed in range(10):
        chance, limits = random.Random(seed), {"sized": False, "largest": 1, "within_ns": 30 * MS}
        assert ending(altered(subject(LoopStall, seed), lengthened, **limits)) != "violation"


def test_a_heartbeat_that_sees_no_fault_passes_nothing():
    assert ending(subject(Heartbeat, blur=float("inf")).check()) == "instrument-blind"
    assert ending(subject(LoopStall, blur=float("inf")).check()) == "instrument-blind"


@pytest.mark.parametrize(("crowded_for", "expected"), [(30, "pass"), (math.inf, "host-contention")])
def test_planted_faults_that_are_lost_in_queueing_do_not_blame_the_heartbeat(crowded_for, expected):
    plants = itertools.count()

    def crowded(request, seen):
        is_lost = request.planted_ns and next(plants) < crowded_for
        return {"queued_ns": seen.gap_ns} if is_lost else {}

    assert ending(altered(subject(Heartbeat, share=0), crowded)) == expected


@pytest.mark.parametrize(("stall", "expected"), [(0, "pass"), (40 * MS, "violation")])
def test_a_gap_in_which_a_hypervisor_had_the_core_tells_nothing(stall, expected):
    chance = random.Random(0)

    def stolen(request, seen):
        is_stolen = chance.random() < 0.3
        return {"gap_ns": 100 * MS, "stolen_ns": 90 * MS} if is_stolen else {}

    limits = {"sized": False, "largest": 1}
    assert ending(altered(subject(LoopStall, stall=stall), stolen, **limits)) == expected


def test_a_gap_that_the_run_queue_explains_accuses_nothing():
    chance = random.Random(0)

    def descheduled(request, seen):
        lost = chance.choice([0, 15 * MS])
        return {"gap_ns": seen.gap_ns + lost, "queued_ns": lost, "absent_ns": lost}

    assert ending(altered(subject(Heartbeat, share=0), descheduled)) == "pass"


def test_a_hold_that_hides_in_the_heartbeats_queueing_is_no_pass():
    def on_one_core(request, seen):
        hides = seen.gap_ns < 4 * MS and not request.is_stand_in
        return {"gap_ns": 0, "absent_ns": seen.gap_ns} if hides else {}

    assert ending(altered(subject(Heartbeat, share=0.4), on_one_core)) == "violation"


@pytest.mark.parametrize("share", [0.4, 1])
def test_a_hold_is_found_though_both_threads_queue_through_most_of_it(share):
    def loaded(request, seen):
        queued = dict.fromkeys(("queued_ns", "holder_queued_ns"), 3 * seen.gap_ns)
        call = {"call_ns": 4 * seen.call_ns, "call_queued_ns": 3 * seen.call_ns}
        return {} if request.is_stand_in else {"gap_ns": 4 * seen.gap_ns, **queued, **call}

    assert ending(altered(subject(Heartbeat, share=share), loaded)) == "violation"


@pytest.mark.parametrize(
    ("largest", "expected"), [(200, "size-limit"), (6000, "size-limit"), (16_000, "violation")]
)
def test_a_hold_in_a_call_that_cannot_grow(largest, expected):
    assert ending(subject(Heartbeat, share=1).check(largest=largest)) == expected


@pytest.mark.parametrize(
    ("launch", "limits", "expected"),
    [
        ({"share": 0}, {}, "pass"),
        ({"share": 0.04}, {}, "pass"),
        ({"share": 0, "contention": 30 * MS}, {}, "pass"),
        ({"share": 0.3}, {"margin": 2}, "pass"),
        ({"share": 0.3}, {}, "violation"),
        ({"share": 0.9}, {}, "violation"),
        ({"share": 1}, {}, "violation"),
        ({"share": 0.5, "latency": 250 * MS}, {}, "violation"),
        ({"share": 0, "contention": 300 * MS}, {}, "pass"),
        ({"share": 0, "contention": 450 * MS}, {}, "pass"),
        ({"share": 0.5}, {"smallest": 9000, "largest": 9000}, "size-limit"),
    ],
    ids=str,
)
def test_returns_early_endings(launch, limits, expected):
    assert ending(subject(Call, **launch).check(**limits)) == expected


@pytest.mark.parametrize(
    ("pair", "limits", "expected"),
    [
        ({"share": 0}, {}, "pass"),
        ({"share": 0, "cold": 10 * MS}, {}, "pass"),
        ({"share": 0.3}, {}, "pass"),
        ({"share": 0.2}, {"smallest": 100_000, "largest": 200_000}, "pass"),
        ({"share": 0.7}, {}, "violation"),
        ({"share": 1}, {}, "violation"),
        ({"share": 1, "cold": 10 * MS}, {}, "violation"),
        ({"share": 1, "cold": 100 * MS}, {}, "violation"),
        ({"share": 1, "latency": 250 * MS}, {}, "violation"),
    ],
    ids=str,
)
def test_runs_concurrently_endings(pair, limits, expected):
    assert ending(subject(Activities, **pair).check(**limits)) == expected


def test_a_pair_is_measured_in_every_order():
    runs = [each.request.runs for each in subject(Activities, share=0).check().evidence.tally.run]
    assert {each[-3] for each in runs} == {"first", "second", "both", "both-reversed"}


@pytest.mark.parametrize(
    "alter",
    [
        lambda request, seen: {"queued_ns": seen.both_ns},
        lambda request, seen: (
            {"first_ns": 2 * seen.first_ns, "second_ns": 2 * seen.second_ns}
            if request.crowded
            else {}
        ),
    ],
    ids=["by the run queue", "beside a busy core"],
)
def test_a_pair_that_lacks_a_core_is_not_accused(alter):
    assert ending(altered(subject(Activities, noise=0), alter)) == "host-contention"


@pytest.mark.parametrize(("share", "wrong"), [(0, "violation"), (1, "pass")])
def test_noisy_activities_give_no_wrong_verdict(share, wrong):
    noisy = (subject(Activities, seed, share=share, noise=0.4) for seed in range(8))
    assert wrong not in {ending(each.check(replays=False)) for each in noisy}


@pytest.mark.parametrize("tick", [1.1 * MS, 15.6 * MS])
def test_two_brief_sleeps_in_turn_that_end_on_one_tick_do_not_overlap(tick):
    def on_a_tick(sleep):
        return 50 * US if sleep < 10 * US else round(math.ceil(sleep / tick) * tick)

    def answer(request):
        sleep, runs = request.size[0] * US, set(request.runs)
        return Pair(
            cold_ns=on_a_tick(2 * sleep) * (COLD in runs),
            first_ns=on_a_tick(sleep) * (FIRST in runs),
            second_ns=on_a_tick(sleep) * (SECOND in runs),
            both_ns=on_a_tick(2 * sleep) * bool({BOTH, BOTH_REVERSED} & runs),
        )

    assert ending(drive(answer, "runs-concurrently")) == "violation"


def test_a_pair_whose_fixed_latency_overlaps_says_so():
    text = str(report_of(subject(Activities, latency=250 * MS).check()))
    assert "what trial.size adds" in text
    assert "what trial.size adds" not in str(report_of(subject(Activities).check()))


def test_a_call_whose_share_hides_behind_its_latency_is_caught():
    model = subject(Call, share=0.15, latency=10 * MS, noise=0)
    check = model.check(largest=1 << 22, max_window_ns=3000 * MS)  # room for 15% to reach the bar
    assert ending(check) == "violation"


def repeated(delay_of, seed=0):
    """Reads as `throughout` spaces them. `delay_of` takes chance, a read's index and its place."""
    chance = random.Random(seed)

    def answer(request):
        work = (50 * US + request.size[0] * US) * chance.lognormvariate(0, 0.05)
        window = 0 if request.idle else work
        step = max(15 * US, (window - request.lead_ns) / request.reads)
        reads = []
        for index in range(request.reads):
            at = request.lead_ns + index * step
            left = max(0, window - at)
            reads.append((round(5 * US + delay_of(chance, index, at, left)), round(at), left))
            if not request.idle and reads[-1][0] >= left:
                break
        took, at, left = max(reads)
        return {
            "read_ns": took,
            "lead_ns": at,
            "overslept_ns": 0,
            "remaining_ns": round(max(0, left - took)),
            "pending_before": left > 0,
            "pending_after": left > took,
            "reads": sum(request.idle or left > took for took, _, left in reads),
            "typical_ns": sorted(reads)[(len(reads) - 1) // 2][0],
            "queued_ns": 0,
        }

    return answer


@pytest.mark.parametrize(
    ("delay_of", "expected"),
    [
        (lambda chance, index, at, left: 0, "pass"),
        (lambda chance, index, at, left: left * (chance.random() < 0.02), "violation"),
        (lambda chance, index, at, left: left * (left < at / 9), "violation"),
        (lambda chance, index, at, left: left * (index == 0), "violation"),
    ],
    ids=["never", "one in fifty", "in the last tenth", "the first read"],
)
def test_repeated_reads_that_wait(delay_of, expected):
    assert {ending(drive(repeated(delay_of, seed))) for seed in range(8)} == {expected}


def test_a_wait_in_the_last_tenth_is_found_beside_contention():
    def both(chance, index, at, left):
        return max(200 * US * (left > 0), left * (left < at / 9))

    assert {ending(drive(repeated(both, seed))) for seed in range(8)} == {"violation"}


def test_repeated_reads_that_stall_by_themselves_are_not_accused():
    def stalls(chance, *_):
        return 250 * MS * (chance.random() < 0.02)

    assert "violation" not in {ending(drive(repeated(stalls, seed))) for seed in range(8)}
