"""The claims about a call or a pair, and repeated reads, decided in virtual time."""

import itertools
import math
import random
from dataclasses import replace
from statistics import median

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


def test_stalls_do_not_convict_a_hold_that_is_just_within_its_bound():
    def lengthened(request, seen):  # by a stall that falls in the hold, planted or not
        held = request.planted_ns if request.idle else 27 * MS
        return {"gap_ns": held + 8 * MS * (chance.random() < 0.3), "call_ns": 50 * MS}

    for seed in range(10):
        chance, limits = random.Random(seed), {"sized": False, "largest": 1, "within_ns": 30 * MS}
        assert ending(altered(subject(LoopStall, seed), lengthened, **limits)) != "violation"


def test_a_heartbeat_that_misses_a_short_fault_gets_a_longer_window():
    assert ending(subject(Heartbeat, share=0.3, blur=3 * MS).check()) == "violation"
    passed = subject(Heartbeat, share=0, blur=3 * MS).check()
    assert min(each.request.tolerance_ns for each in passed.evidence.tally.run) > 2 * MS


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


def test_a_gap_that_the_run_queue_explains_accuses_nothing():
    chance = random.Random(0)

    def descheduled(request, seen):
        lost = chance.choice([0, 15 * MS])
        return {"gap_ns": seen.gap_ns + lost, "queued_ns": lost, "absent_ns": lost}

    assert ending(altered(subject(Heartbeat, share=0), descheduled)) == "pass"


def test_a_hold_that_hides_in_the_heartbeats_queueing_is_no_pass():
    def on_one_core(request, seen):
        hides = seen.gap_ns < 4 * MS and not request.idle
        return {"gap_ns": 0, "absent_ns": seen.gap_ns} if hides else {}

    assert ending(altered(subject(Heartbeat, share=0.4), on_one_core)) == "violation"


@pytest.mark.parametrize("share", [0.4, 1])
def test_a_hold_is_found_though_both_threads_queue_through_most_of_it(share):
    def loaded(request, seen):
        queued = dict.fromkeys(("queued_ns", "holder_queued_ns"), 3 * seen.gap_ns)
        call = {"call_ns": 4 * seen.call_ns, "call_queued_ns": 3 * seen.call_ns}
        return {} if request.idle else {"gap_ns": 4 * seen.gap_ns, **queued, **call}

    assert ending(altered(subject(Heartbeat, share=share), loaded)) == "violation"


@pytest.mark.parametrize(("largest", "expected"), [(200, "size-limit"), (6000, "violation")])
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
        ({"share": 0, "contention": 300 * MS}, {}, "size-limit"),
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
        ({"share": 1, "latency": 250 * MS}, {}, "violation"),
    ],
    ids=str,
)
def test_runs_concurrently_endings(pair, limits, expected):
    assert ending(subject(Activities, **pair).check(**limits)) == expected


@pytest.mark.parametrize(("cold", "warmed"), [(10 * MS, 20), (0, 3)])
def test_a_pair_is_warmed_while_that_matters_and_measured_in_every_order(cold, warmed):
    check = subject(Activities, share=0, cold=cold, noise=0).check()
    runs = [each.request.runs for each in check.evidence.tally.run]
    assert [each[0] == "cold" for each in runs[:20]] == [True] * warmed + [False] * (20 - warmed)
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


@pytest.mark.parametrize(("cold", "is_warmed"), [(0, False), (10 * MS, False), (60 * MS, True)])
def test_a_bet_on_a_pair_is_warmed_only_if_a_cold_start_could_pass_for_the_loss(cold, is_warmed):
    check = subject(Activities, cold=cold, noise=0).check()
    assert ending(check) == "violation"
    bets = [each for each in check.evidence.trials if each.request.chance]
    assert {COLD in each.request.runs for each in bets} == {is_warmed}
    controls = [each.figures.delay_ns for each in bets if each.request.phase == "control"]
    assert median(controls) < 4 * MS
    shares = [each.figures.delay_ns / each.request.window_ns for each in check.evidence.held]
    assert median(shares) == pytest.approx(1, abs=0.2)


def test_a_pair_whose_fixed_latency_overlaps_says_so():
    text = str(report_of(subject(Activities, latency=250 * MS).check()))
    assert "what the size adds" in text
    assert "what the size adds" not in str(report_of(subject(Activities).check()))


def test_only_the_proofs_of_a_call_take_four_times_its_latency():
    check = subject(Call, share=0, latency=10 * MS, noise=0).check()
    assert ending(check) == "pass"
    windows = [each.request.window_ns / (10 * MS) for each in check.evidence.tally.run]
    assert all(2 <= each < 3 for each in windows[:20])
    assert [each >= 4 for each in windows[20:]] == [True] * 3


def test_a_call_whose_share_hides_behind_its_latency_is_caught_by_the_proofs():
    model = subject(Call, share=0.15, latency=10 * MS, noise=0)
    check = model.check(largest=1 << 22, max_window_ns=3000 * MS)  # room for 15% to reach the bar
    assert ending(check) == "violation"
    assert {each.standing for each in check.evidence.subjects[:20]} == {"clean"}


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


def test_steady_contention_seldom_breaks_a_run_at_the_works_end():
    def a_turn_at_the_gil(chance, index, at, left):
        return 200 * US * chance.lognormvariate(0, 0.1) * (left > 0)

    checks = [drive(repeated(a_turn_at_the_gil, seed)) for seed in range(20)]
    assert {ending(each) for each in checks} == {"pass"}
    # The first few trials are slow, until the window has grown.
    broken = [each.evidence.slow[-1].number > each.evidence.subjects[7].number for each in checks]
    assert sum(broken) <= 6


def test_a_wait_in_the_last_tenth_is_found_beside_contention():
    def both(chance, index, at, left):
        return max(200 * US * (left > 0), left * (left < at / 9))

    assert {ending(drive(repeated(both, seed))) for seed in range(8)} == {"violation"}


def test_a_bet_on_the_first_of_repeated_reads_makes_one_on_each_side():
    check = drive(repeated(lambda chance, index, at, left: left))
    assert ending(check) == "violation"
    assert {each.request.reads for each in check.evidence.trials if each.request.chance} == {1}


def test_a_window_with_one_read_does_not_count_towards_a_pass():
    long_waits = []

    def until_the_bet(chance, index, at, left):
        long_waits.extend([left] * (left > 100 * MS))
        return left * (not long_waits)

    check = drive(repeated(until_the_bet))
    assert ending(check) == "pass"
    assert [each.outcome for each in check.evidence.subjects if each.request.reads == 1] == [
        "not-held"
    ]
    assert {each.request.reads for each in check.evidence.tally.run} == {64}


def test_repeated_reads_that_stall_by_themselves_are_not_accused():
    def stalls(chance, *_):
        return 250 * MS * (chance.random() < 0.02)

    assert "violation" not in {ending(drive(repeated(stalls, seed))) for seed in range(8)}
