"""The claims about a call or a pair, and repeated reads, decided in virtual time."""

import random

import pytest

from tests.engine.harness import drive, ending
from tests.model import MS, US

BOTH = {"pending_before": True, "pending_after": True}
HEARTBEATS = ("releases-gil", "does-not-block-loop")


def work(request, chance):
    return (50 * US + request.size[0] * US) * chance.lognormvariate(0, 0.05)


def calls(share=0.0, fixed=0, seed=0, queued=0, holds=1.0, bystander=0):
    """A call whose heartbeat stops for a share of its work, and for a fixed time."""
    chance = random.Random(seed)

    def answer(request):
        took = work(request, chance)
        held = (share * took + fixed) * (chance.random() < holds and not request.idle)
        gap = round(max(held + 80 * US, bystander))
        lost = queued and chance.choice([0, queued])
        window = round(took + fixed)
        figures = {"read_ns": gap + lost, "remaining_ns": max(0, window - gap), "window_ns": window}
        return BOTH | figures | {"queued_ns": lost}

    return answer if queued is not None else _blind(calls(share, fixed, seed))


def _blind(answer):
    return lambda request: answer(request) | {"queued_ns": None}


@pytest.mark.parametrize("claim", HEARTBEATS)
@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ({}, "pass"),
        ({"share": 0.05}, "pass"),
        ({"fixed": 6 * MS}, "pass"),
        ({"queued": 30 * MS}, "pass"),
        ({"queued": None}, "pass"),
        ({"share": 0.15}, "violation"),
        ({"share": 1}, "violation"),
        ({"share": 1, "queued": 8 * MS}, "violation"),
        ({"share": 1, "queued": None}, "violation"),
        ({"share": 0.9, "holds": 0.4}, "violation"),
        ({"fixed": 15 * MS}, "violation"),
        ({"fixed": 40 * MS}, "violation"),
        ({"bystander": 40 * MS}, "host-contention"),
    ],
    ids=str,
)
def test_heartbeat_endings(claim, call, expected):
    assert {ending(drive(calls(seed=seed, **call), claim)) for seed in range(3)} == {expected}


@pytest.mark.parametrize(("fixed", "expected"), [(5 * MS, "pass"), (40 * MS, "violation")])
def test_with_no_size_only_a_long_stall_counts(fixed, expected):
    assert ending(drive(calls(fixed=fixed), HEARTBEATS[0], largest=1, sized=False)) == expected


@pytest.mark.parametrize(("queued", "expected"), [(0, "violation"), (None, "size-limit")])
def test_in_a_short_window_only_the_run_queue_tells_a_hold_from_a_time_slice(queued, expected):
    assert ending(drive(calls(1, queued=queued), HEARTBEATS[0], largest=30_000)) == expected


@pytest.mark.parametrize("share", [0.4, 1])
def test_a_hold_is_found_though_both_threads_queue_through_most_of_it(share):
    def answer(request):
        alone = calls(share)(request)
        gap, rest = 4 * alone["read_ns"], 4 * alone["remaining_ns"]
        queued = {"queued_ns": gap * 3 // 4, "doubt_ns": gap * 3 // 4}
        return alone | queued | {"read_ns": gap, "remaining_ns": rest}

    assert ending(drive(answer, HEARTBEATS[1])) == "violation"


def test_a_call_too_brief_to_watch_is_no_pass():
    assert ending(drive(calls(1), HEARTBEATS[1], largest=200)) == "size-limit"


def launches(share=0.0, fixed=30 * US):
    chance = random.Random(0)

    def answer(request):
        took = work(request, chance)
        figures = {
            "read_ns": round(fixed + share * took),
            "remaining_ns": round((1 - share) * took),
        }
        return BOTH | figures | {"pending_after": share < 1}

    return answer


@pytest.mark.parametrize(
    ("launch", "limits", "expected"),
    [
        ({}, {}, "pass"),
        ({"share": 0.04}, {}, "pass"),
        ({"fixed": 30 * MS}, {}, "pass"),
        ({"share": 0.3}, {"margin": 2}, "pass"),
        ({"share": 0.3}, {}, "violation"),
        ({"share": 0.9}, {}, "violation"),
        ({"share": 1}, {}, "violation"),
        ({"fixed": 300 * MS}, {}, "size-limit"),
        ({"share": 0.5}, {"smallest": 9000, "largest": 9000}, "size-limit"),
    ],
    ids=str,
)
def test_returns_early_endings(launch, limits, expected):
    assert ending(drive(launches(**launch), "returns-early", **limits)) == expected


def pairs(lost, crowded=0.0, queued=0.0, noise=0.0, seed=0):
    """Each figure is a share of the shorter activity."""
    chance = random.Random(seed)

    def answer(request):
        window = work(request, chance)
        share = crowded if request.crowded else max(0, chance.gauss(lost, noise))
        shares = {
            "read_ns": share,
            "queued_ns": queued,
            "doubt_ns": abs(chance.gauss(0, 2 * noise)),
        }
        shares |= {"window_ns": 1, "remaining_ns": max(0, 1 - share)}
        return BOTH | {key: round(window * each) for key, each in shares.items()}

    return answer


@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        ({"lost": 0}, "pass"),
        ({"lost": 0.4}, "pass"),
        ({"lost": 0.7}, "violation"),
        ({"lost": 1}, "violation"),
        ({"lost": 1, "crowded": 1}, "host-contention"),
        ({"lost": 1, "queued": 1}, "host-contention"),
    ],
    ids=str,
)
def test_runs_concurrently_endings(pair, expected):
    assert ending(drive(pairs(**pair), "runs-concurrently", margin=2)) == expected


@pytest.mark.parametrize(("lost", "wrong"), [(0, "violation"), (1, "pass")])
def test_the_longer_activitys_noise_gives_no_wrong_verdict(lost, wrong):
    noisy = (pairs(lost, noise=4, seed=seed) for seed in range(8))
    assert wrong not in {ending(drive(each, "runs-concurrently", margin=2)) for each in noisy}


def repeated(delay_of, seed=0):
    """Reads as `throughout` spaces them. `delay_of` takes chance, a read's index and its place."""
    chance = random.Random(seed)

    def answer(request):
        window = 0 if request.idle else work(request, chance)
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


def test_a_pass_takes_300_repeated_reads_in_at_least_five_windows():
    run = drive(repeated(lambda *_: 0)).evidence.run
    assert 5 <= len(run) <= 8
    assert sum(each.seen.reads for each in run) >= 300


def test_repeated_reads_that_stall_by_themselves_are_not_accused():
    def stalls(chance, *_):
        return 250 * MS * (chance.random() < 0.02)

    assert "violation" not in {ending(drive(repeated(stalls, seed))) for seed in range(8)}
